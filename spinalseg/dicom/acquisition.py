"""When and how a scan was taken, from its DICOM header or its BIDS sidecar."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from pathlib import Path

from spinalseg.io.files import split_name
from spinalseg.measure.change import Acquisition

_SCANNER = {
    "maker": ("Manufacturer",),
    "model": ("ManufacturerModelName", "ManufacturersModelName"),
    "serial number": ("DeviceSerialNumber",),
}
_SEQUENCE = ("MagneticFieldStrength", "RepetitionTime", "EchoTime", "InversionTime", "FlipAngle")
_DATES = ("AcquisitionDate", "AcquisitionDateTime", "SeriesDate", "StudyDate")


def read_acquisition(path: Path) -> Acquisition:
    if path.is_dir():
        from spinalseg.dicom.series import choose_series

        return _parsed(choose_series(path).first.get, time_unit_ms=1)
    if split_name(path)[1] == ".dcm":
        return read_dicom_acquisition(path)
    try:
        return _parsed(
            dict(json.loads(path.with_name(split_name(path)[0] + ".json").read_bytes())).get, time_unit_ms=1000
        )
    except (OSError, ValueError, TypeError):
        return Acquisition()


def read_dicom_acquisition(path: Path) -> Acquisition:
    import pydicom

    return _parsed(pydicom.dcmread(path, stop_before_pixels=True).get, time_unit_ms=1)


def _parsed(lookup: Callable[[str], object], time_unit_ms: float) -> Acquisition:
    scanner = {name: str(value).casefold() for name, keys in _SCANNER.items() for key in keys if (value := lookup(key))}
    sequence, days = {}, []
    for key in _SEQUENCE:
        with suppress(ValueError):
            sequence[key] = float(str(lookup(key))) * (time_unit_ms if key.endswith("Time") else 1)
    for key in _DATES:
        with suppress(ValueError):
            days.append(date.fromisoformat(str(lookup(key)).replace("-", "")[:8]))
    return Acquisition(days[0] if days else None, scanner, sequence)
