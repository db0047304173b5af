"""What RTSTRUCT and SEG files share. Patient identifiers go into those files, and nowhere else."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from textwrap import shorten
from typing import Any

import pydicom
from pydicom.dataset import Dataset

from spinalseg.dicom.stacks import Stack
from spinalseg.errors import Refusal

REQUIRED_TAGS = (
    "PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyInstanceUID", "StudyDate", "StudyTime",
    "StudyID", "ReferringPhysicianName", "AccessionNumber", "FrameOfReferenceUID", "PositionReferenceIndicator",
)  # fmt: skip
MAKER = "SpinalSeg"
UTF_8 = "ISO_IR 192"
MAX_DESCRIPTION = 1024  # Characters of DICOM's short text.


def item(**elements: Any) -> Dataset:
    """An item of a DICOM sequence, from keywords and their values."""
    found = Dataset()
    for name, value in elements.items():
        setattr(found, name, value)
    return found


def is_our_export(path: Path) -> bool:
    """Whether SpinalSeg wrote the file and nobody has approved it since, so that it may be replaced."""
    try:
        with warnings.catch_warnings(action="ignore"):
            header = pydicom.dcmread(path, stop_before_pixels=True)
            return bool(header.Manufacturer == MAKER and header.get("ApprovalStatus", "UNAPPROVED") == "UNAPPROVED")
    except Exception:  # It may be any file at all.
        return False


def source_headers(series: Stack) -> list[Dataset]:
    """One for each slice, once it is known that an export can refer to them. The first one's text is in UTF-8."""
    if len(series.sources) < len(series.frames):
        raise Refusal(f"Series {series} is stored as multi-frame files. Export it as one file per slice.")
    headers: list[Dataset] = [series.header(index) for index in range(len(series.frames))]
    for name in ("StudyInstanceUID", "FrameOfReferenceUID", "SOPClassUID", "Modality"):
        if not all(header.get(name) for header in headers):
            raise Refusal(f"The series has no {name}, so nothing can refer to it. Export it again with that tag.")
    with warnings.catch_warnings(action="ignore"):  # pydicom's quote values, which can name the patient.
        for element in headers[
            0
        ].iterall():  # Reading each one decodes it. A name keeps its bytes until it is replaced.
            if element.VR == "PN" and element.VM == 1:
                element.value = str(element.value)
    headers[0].SpecificCharacterSet = UTF_8
    return headers


def description_of(doubts: Sequence[str]) -> str:
    """The doubts as a structure's description, cut to the length that DICOM allows."""
    return shorten("Check, with distances from the upper end: " + "; ".join(doubts), MAX_DESCRIPTION) if doubts else ""
