"""Of whom, when and how a scan was taken, from its DICOM header or from a BIDS sidecar, which uses the same names."""

import json
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from pathlib import Path

from spinalseg.dicom.sources import is_dicom_input
from spinalseg.io.files import split_name
from spinalseg.measure.change import Acquisition

_SCANNER = {
    "maker": ("Manufacturer",),
    "model": ("ManufacturerModelName", "ManufacturersModelName"),
    "serial number": ("DeviceSerialNumber",),
}
_SEQUENCE = ("MagneticFieldStrength", "RepetitionTime", "EchoTime", "InversionTime", "FlipAngle")
_DATES = ("AcquisitionDate", "AcquisitionDateTime", "SeriesDate", "StudyDate")
_PERSON = {"patient ID": "PatientID", "date of birth": "PatientBirthDate", "name": "PatientName"}


def read_acquisition(path: Path) -> Acquisition:
    """Of a scan as a user gives it."""
    if is_dicom_input(path):
        from spinalseg.dicom.choice import choose_stack

        return _parsed(choose_stack(path).stack.header().get, time_unit_ms=1)
    try:
        return _parsed(
            dict(json.loads(path.with_name(split_name(path)[0] + ".json").read_bytes())).get, time_unit_ms=1000
        )
    except (OSError, ValueError, TypeError):
        return Acquisition()


def read_dicom_acquisition(path: Path) -> Acquisition:
    """From one file of a series."""
    from spinalseg.dicom.frames import read_dataset

    return _parsed(read_dataset(path).get, time_unit_ms=1)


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
    return Acquisition(days[0] if days else None, scanner, sequence, person)
