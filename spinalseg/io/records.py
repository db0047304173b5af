"""The JSON record that goes beside each mask that we write. No two files share one."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from spinalseg.doubts import Doubt
from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Grid, Volume
from spinalseg.io.files import IMAGE_SUFFIXES, file_sha256, read_bytes, split_name
from spinalseg.io.images import read_image
from spinalseg.results import RECORD_FORMAT, AnnotatedMask, CordInside, Origin
from spinalseg.spine.discs import Disc
from spinalseg.structures import STRUCTURES

Record = dict[str, Any]


def record_path(mask_path: Path) -> Path:
    """`mask.json` for `mask.nii.gz` or, if another mask of that name has taken it, `mask.nii.gz.json`."""
    stem, suffix = split_name(mask_path)
    plain, full = mask_path.with_name(stem + ".json"), mask_path.with_name(mask_path.name + ".json")
    if full.exists():
        return full
    owner = _owner(plain, stem)
    return full if owner and split_name(owner)[1] != suffix else plain


def read_record(mask_path: Path) -> Record | None:
    """The record of this very file, if there is one of ours."""
    path, (stem, suffix) = record_path(mask_path), split_name(mask_path)
    record = parse_record(path)
    if record and "suffix" not in record:
        return record if _owner(path, stem) else None
    return record if record and record["suffix"] == suffix else None


def parse_record(path: Path) -> Record | None:
    """The record in a file, or None if the file is missing or is not one of ours."""
    try:
        record = json.loads(read_bytes(path))
    except (Refusal, ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) and record.get("program") == "spinalseg" and "format" in record else None


def _owner(plain: Path, stem: str) -> Path | None:
    """The mask that a record describes, if it is still there."""
    if (record := parse_record(plain)) is None:
        return None
    suffixes = [record["suffix"]] if record.get("suffix") in IMAGE_SUFFIXES else IMAGE_SUFFIXES
    names = [stem + spelling for suffix in suffixes for spelling in (suffix, suffix.upper())]
    masks = [path for name in names if (path := plain.with_name(name)).exists()]
    if "suffix" not in record:  # Release 1.0 did not name it, and the scan itself may have the same stem.
        masks = list(filter(_holds_fractions, masks))
    return min(masks, key=lambda path: abs(path.stat().st_mtime - plain.stat().st_mtime), default=None)


def _holds_fractions(path: Path) -> bool:
    try:
        voxels = read_image(path).voxels
    except Refusal:
        return False
    return bool(voxels.min() >= 0 and voxels.max() <= 1 and np.count_nonzero(voxels) < voxels.size / 2)


def grid_record(grid: Grid) -> Record:
    """By which a record knows that its mask has not been replaced by that of another scan."""
    return {"shape": list(grid.shape), "ijk_to_ras": grid.ijk_to_ras[:3].round(6).tolist()}


def annotated(mask: Volume, mask_path: Path) -> AnnotatedMask:
    """A mask as it was read, with all that its record says of it."""
    # A mask that was unzipped or converted keeps the record that its original left behind.
    record = parse_record(record_path(mask_path))
    if record is None:
        return AnnotatedMask(mask)
    try:
        if record["format"] > RECORD_FORMAT:
            raise Refusal(f"The record of {mask_path} was written by a newer release. Upgrade SpinalSeg.")
        if "grid" in record and not _overlies(record["grid"], mask.grid):
            notice = "The record beside this mask describes one that lay elsewhere. Its discs and doubts are not used."
            return AnnotatedMask(mask, notices=(notice,))
        # Release 1.0's records have no checksum, so they cannot vouch for their masks.
        is_untouched = not record.get("corrected") and record.get("sha256") == file_sha256(mask_path)
        return AnnotatedMask(
            mask,
            STRUCTURES.get(record.get("structure", "")),
            tuple(map(Disc.from_record, record.get("discs", ()))),
            _doubts(record),
            tuple(record.get("notices", ())),
            np.loadtxt(record["probes"], ndmin=2) if record.get("probes") else None,
            CordInside(np.loadtxt(cord["sections"], ndmin=2), _doubts(cord)) if (cord := record.get("cord")) else None,
            Origin.AUTOMATIC if is_untouched else Origin.EDITED,
        )
    except Refusal:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Refusal(
            f"The record {record_path(mask_path)} is damaged ({error}). Segment the scan again, or delete the record."
        ) from error


def _doubts(record: Record) -> tuple[Doubt, ...]:
    return tuple(Doubt(**doubt | {"centre_ras": tuple(doubt["centre_ras"])}) for doubt in record.get("doubts", ()))


def _overlies(stored: Record, grid: Grid) -> bool:
    """An editor may crop a mask or reorder its axes, but leaves its voxels where they were."""
    written = Grid(tuple(stored["shape"]), np.vstack([stored["ijk_to_ras"], (0, 0, 0, 1)]))
    corners = written.to_ijk(grid.corners_ras())
    return bool(abs(corners - corners.round()).max() < 0.05)
