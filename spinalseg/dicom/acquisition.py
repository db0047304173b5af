"""Of whom, when and how a scan was taken, from its DICOM header or from a BIDS sidecar, which uses the same names."""

import json
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from spinalseg.dicom.sources import is_dicom_input
from spinalseg.io.files import split_name
from spinalseg.measure.visits import Acquisition

if TYPE_CHECKING:
    from pydicom import Dataset

_SCANNER = {
    "maker": ("Manufacturer",),
    "model": ("ManufacturerModelName", "ManufacturersModelName"),
    "serial number": ("DeviceSerialNumber",),
}
_SEQUENCE = ("MagneticFieldStrength", "RepetitionTime", "EchoTime", "InversionTime", "FlipAngle")
_DATES = ("AcquisitionDate", "AcquisitionDateTime", "SeriesDate", "StudyDate")
MIN_T2_ECHO_MS, MIN_T2_STAR_ECHO_MS, MAX_STIR_INVERSION_MS, MAX_T1_REPETITION_MS = 55.0, 7.0, 300.0, 1000.0
_PERSON = {"patient ID": "PatientID", "date of birth": "PatientBirthDate", "name": "PatientName"}


def read_acquisition(path: Path, series: str | None = None) -> Acquisition:
    """Of a scan as a user gives it."""
    if is_dicom_input(path):
        from spinalseg.dicom.choice import choose_stack

        return header_acquisition(choose_stack(path, series).stack.header())
    try:
        return _parsed(
            dict(json.loads(path.with_name(split_name(path)[0] + ".json").read_bytes())).get, time_unit_ms=1000
        )
    except (OSError, ValueError, TypeError):
        return Acquisition()


def read_dicom_acquisition(path: Path) -> Acquisition:
    """From one file of a series."""
    from spinalseg.dicom.frames import read_dataset

    return header_acquisition(read_dataset(path))


def header_acquisition(header: "Dataset") -> Acquisition:
    """What a DICOM header says of how and when its scan was made."""
    return _parsed(header.get, time_unit_ms=1)


def _parsed(lookup: Callable[[str], object], time_unit_ms: float) -> Acquisition:
    with warnings.catch_warnings(action="ignore"):  # pydicom's quote values, which can name the patient.
        person = {
            name: text for name, key in _PERSON.items() if (text := str(lookup(key) or "").casefold().strip(" ^"))
        }
    scanner = {name: str(value).casefold() for name, keys in _SCANNER.items() for key in keys if (value := lookup(key))}
    sequence, days = {}, []
    for key in _SEQUENCE:
        with suppress(ValueError):
            sequence[key] = float(str(lookup(key))) * (time_unit_ms if key.endswith("Time") else 1)
    for key in _DATES:
        with suppress(ValueError):
            days.append(date.fromisoformat(str(lookup(key)).replace("-", "")[:8]))
    return Acquisition(days[0] if days else None, scanner, sequence, person, _contrast(lookup, sequence))


def _contrast(lookup: Callable[[str], object], sequence: dict[str, float]) -> str:
    """By the sequence's kind and timing. Its free-text name is not used, because that can name the patient."""
    kind, echo_ms = str(lookup("ScanningSequence") or ""), sequence.get("EchoTime")
    if not kind or not echo_ms:
        return ""
    if "EP" in kind:
        return "EPI"
    if "GR" in kind:
        return "MTw" if "MT" in str(lookup("ScanOptions")) else "T2starw" if echo_ms > MIN_T2_STAR_ECHO_MS else "T1w"
    if inversion_ms := sequence.get("InversionTime"):
        return "STIR" if inversion_ms < MAX_STIR_INVERSION_MS else "FLAIR" if echo_ms > MIN_T2_ECHO_MS else "T1w"
    if echo_ms > MIN_T2_ECHO_MS:
        return "T2w"
    return "T1w" if sequence.get("RepetitionTime", 0) < MAX_T1_REPETITION_MS else "PDw"
