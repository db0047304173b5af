"""What makes a case the same scan as before: its pixels and its geometry, whatever else lies in its folder."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from spinalseg.cohort.cases import Case
from spinalseg.dicom.sources import sources_in
from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Volume
from spinalseg.io.files import data_files, file_sha256


def scan_digest(scan: Volume) -> str:
    """The same for any file format, axis order and type of number."""
    upright = scan.upright()
    total = hashlib.sha256(repr((upright.grid.shape, (upright.grid.corners_ras().round(1) + 0.0).tolist())).encode())
    for k in range(upright.grid.shape[2]):
        total.update(np.ascontiguousarray(upright.voxels[..., k].T, np.float32).data)
    return total.hexdigest()


def mask_digest(scan: str, fractions: Volume) -> str:
    """Of the voxels that are at least half inside, on the scan with that digest."""
    inside = np.packbits(fractions.upright().voxels >= 0.5).tobytes()
    return hashlib.sha256(
        scan.encode() + (fractions.grid.corners_ras().mean(0).round(1) + 0.0).tobytes() + inside
    ).hexdigest()


def files_digest(path: str | Path | None) -> str:
    """Of a file's bytes, or of a folder's files. It is quicker than reading the scan, and changes with it."""
    return _of_files([] if path is None else _files(Path(path)))


def release_1_0_correction_names(case: Case, corrected_at: float | None) -> Iterator[str]:
    """The names that release 1.0 may have given this case's correction, from all the files then in its folder.

    Files may have been added since, so it also tries those older than the correction, and the slices alone.
    """
    files = _files(Path(case.image))
    choices = [files]
    if Path(case.image).is_dir():
        choices += [
            [file for file in files if file.is_file() and file.stat().st_mtime <= (corrected_at or 0)],
            _slice_files(case),
        ]
    for chosen in choices:
        yield hashlib.sha256(f"{_of_files(chosen)} {case.series}".encode()).hexdigest()[:16]


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        return [file for file in sorted(path.rglob("*")) if file.suffix.lower() not in (".json", ".fcsv")]
    return [path, *data_files(path)]


def _of_files(files: Iterable[Path]) -> str:
    """What is missing, or closed to us, adds nothing."""
    readable = (file for file in files if os.access(file, os.R_OK) and file.is_file())
    return hashlib.sha256(b"".join(bytes.fromhex(file_sha256(file)) for file in readable)).hexdigest()


def _slice_files(case: Case) -> list[Path]:
    from spinalseg.dicom.frames import gather_frames

    try:
        frames, _ = gather_frames(sources_in(Path(case.image))[0])
    except Refusal:
        return []
    return sorted({Path(str(frame.source)) for frame in frames})
