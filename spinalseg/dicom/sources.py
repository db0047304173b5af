"""The files that may hold DICOM: in a folder, in a zip, beside a DICOMDIR, or one alone."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from spinalseg.errors import Refusal
from spinalseg.io.files import IMAGE_SUFFIXES, split_name

Source = Path | zipfile.Path
READ_ERRORS = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
SLICE_SUFFIXES = (".dcm", ".ima", ".dicom")
PREAMBLE_BYTES = 128
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")  # With which a file that has no preamble starts.


def is_dicom_input(path: Path) -> bool:
    """Whether a path that a user gave as a scan is to be read as DICOM."""
    if path.is_dir() or path.name.upper() == "DICOMDIR" or path.suffix.lower() in (".zip", *SLICE_SUFFIXES):
        return path.exists()
    if split_name(path)[1] in IMAGE_SUFFIXES or not path.is_file():
        return False
    try:
        with path.open("rb") as stream:
            return starts_as_dicom(stream)
    except OSError:
        return False


def starts_as_dicom(stream: IO[bytes]) -> bool:
    """Whether the stream starts as a DICOM file does, with or without the preamble. It is rewound."""
    start = stream.read(PREAMBLE_BYTES + 4)
    stream.seek(0)
    return start[PREAMBLE_BYTES:] == b"DICM" or (start[:2] in _FIRST_GROUPS and start[3:4] == b"\0")


def sources_in(path: Path) -> tuple[list[Source], int]:
    """The files, and how many folders could not be opened."""
    if path.name.upper() == "DICOMDIR" and path.is_file():
        path = path.parent
    if path.suffix.lower() == ".zip" and path.is_file():
        return list(_members(path)), 0
    if not path.is_dir():
        return [path], 0
    errors: list[OSError] = []
    files = [Path(parent, name) for parent, _, names in os.walk(path, onerror=errors.append) for name in names]
    return [file for file in sorted(files) if os.path.isfile(file)], len(errors)  # noqa: PTH113


def _members(path: Path) -> Iterator[zipfile.Path]:
    try:
        root = zipfile.Path(path)
    except READ_ERRORS as error:
        raise Refusal(f"{path} is not a whole zip file. Copy it again.") from error
    for entry in sorted(root.root.infolist(), key=lambda entry: entry.filename):
        if entry.flag_bits & 1:
            raise Refusal(f"{path} is protected by a password. Unpack it, and give the folder.")
        if not entry.is_dir():
            yield root / entry.filename
