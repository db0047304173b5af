"""The one writer of masks."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from spinalseg.errors import Refusal
from spinalseg.geometry.affines import is_sheared
from spinalseg.geometry.itk import to_itk
from spinalseg.geometry.volume import Grid, Volume
from spinalseg.io.files import PathLike, atomically, file_sha256, require_writable, split_name
from spinalseg.io.images import nifti_is_whole
from spinalseg.io.itk_files import itk_can_name, opened, quiet_itk, scratch_folder
from spinalseg.io.lps import FLIP
from spinalseg.io.ownership import is_our_mask
from spinalseg.io.records import Record, grid_record, parse_record, record_path
from spinalseg.results import Segmentation
from spinalseg.structures import STRUCTURES, Structure

SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".seg.nrrd")


def coded_structure(mask_path: Path) -> Structure | None:
    """What a .seg.nrrd file shows, by its one segment's code."""
    if split_name(mask_path)[1] != ".seg.nrrd":
        return None
    with opened(mask_path) as reader:
        tags = reader.GetMetaData("Segment0_Tags") if reader.HasMetaDataKey("Segment0_Tags") else ""
    return next((structure for structure in STRUCTURES.values() if f"^{structure.snomed_code}^" in tags), None)


def require_mask_target(
    path: Path, soft: bool, inputs: Iterable[PathLike | None] = (), grid: Grid | None = None
) -> None:
    """Refuses, before the work, a path that the mask or its record may not be written to."""
    suffix = split_name(path)[1]
    if suffix not in SUFFIXES:
        raise Refusal(f"{path.name} is not a format that masks are written in. End its name in {', '.join(SUFFIXES)}.")
    if soft and suffix == ".seg.nrrd":
        raise Refusal("A .seg.nrrd file holds whole voxels only. Write a soft mask as .nii.gz or .nrrd.")
    if grid is not None and is_sheared(grid.ijk_to_ras) and suffix.startswith(".nii"):
        raise Refusal(
            "The scan's grid is sheared, as by a gantry tilt, and NIfTI would be written square. "
            "Write the mask as .nrrd."
        )
    require_writable(path, is_our_mask, inputs)
    if record_path(path).exists() and parse_record(record_path(path)) is None:
        raise Refusal(
            f"The mask's record would overwrite {record_path(path)}, which is another kind of file. "
            "Choose another name."
        )


def save(result: Segmentation, path: PathLike, soft: bool = False) -> None:
    """Write a result's mask on the scan's grid, and its JSON record beside it.

    Parameters
    ----------
    result : Segmentation
        What to write.
    path : path
        Its name ends in .nii.gz, .nii, .nrrd or .seg.nrrd.
    soft : bool
        Write each voxel's fraction instead of 0 and 1. Areas are more exact that way.

    Raises
    ------
    Refusal
        If the format cannot hold the mask, or if the file exists and SpinalSeg did not write it.

    Examples
    --------
    >>> spinalseg.save(spinalseg.segment_cord("demo/phantom-mr.nii.gz"), "cord.nii.gz", soft=True)
    >>> float(spinalseg.read_volume("cord.nii.gz").voxels.max())
    1.0
    """
    path = Path(path)
    require_mask_target(path, soft, grid=result.grid)
    record = result.record()
    record["settings"] = record["settings"] | {"soft": soft}
    write_mask(result.mask(soft), path, record)


def write_mask(mask: Volume, path: Path, record: Record) -> None:
    """Writes any mask of ours, with its record."""
    with atomically(record_path(path)) as record_draft, atomically(path) as mask_draft:
        _write_draft(mask, mask_draft, STRUCTURES.get(record["structure"]))
        owner = {"suffix": split_name(path)[1], "sha256": file_sha256(mask_draft), "grid": grid_record(mask.grid)}
        record_draft.write_text(json.dumps(record | owner, indent=1), "utf-8")


def write_volume(volume: Volume, path: PathLike) -> None:
    """Writes an image with no record."""
    with atomically(Path(path)) as draft:
        _write_draft(volume, draft, None)


def _write_draft(volume: Volume, draft: Path, structure: Structure | None) -> None:
    suffix = split_name(draft)[1]
    if not itk_can_name(draft):
        with scratch_folder() as folder:
            _write_draft(volume, folder / draft.name, structure)
            shutil.copyfile(folder / draft.name, draft)
        return
    image = to_itk(Volume(volume.voxels, FLIP @ volume.ijk_to_ras))
    if suffix == ".seg.nrrd" and structure:
        for key, value in _segment_fields(volume, structure).items():
            image.SetMetaData(key, value)
    if suffix == ".nii":  # Meets a full disk here, before ITK meets it and prints on the console.
        draft.write_bytes(bytes(volume.voxels.nbytes + 352))
    try:
        with quiet_itk():
            sitk.WriteImage(image, str(draft), useCompression=suffix != ".nii", compressionLevel=1)
        _require_whole(draft, suffix, volume.voxels.nbytes)
    except (RuntimeError, Refusal) as error:
        raise OSError("the disk is full, or refused the file") from error


def _require_whole(draft: Path, suffix: str, voxel_bytes: int) -> None:
    """ITK's writers can return normally from a full disk."""
    if suffix.startswith(".nii"):
        with opened(draft) as reader:
            whole = nifti_is_whole(reader, draft)
    else:
        with draft.open("rb") as file:
            file.seek(-4, 2)
            whole = int.from_bytes(file.read(), "little") == voxel_bytes % 2**32
    if not whole:
        raise RuntimeError


def _segment_fields(volume: Volume, structure: Structure) -> dict[str, str]:
    box = volume.occupied_box() or (slice(0, 0),) * 3
    return {
        "Segment0_ID": structure.tg263_name,
        "Segment0_Name": structure.name,
        "Segment0_Color": " ".join(f"{channel:.6f}" for channel in np.array(structure.colour) / 255),
        "Segment0_LabelValue": "1",
        "Segment0_Layer": "0",
        "Segment0_Extent": " ".join(f"{part.start} {part.stop - 1}" for part in box),
        "Segment0_Tags": f"TerminologyEntry:{structure.terminology}|",
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
