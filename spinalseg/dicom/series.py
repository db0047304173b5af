"""A DICOM folder as series, each with its true geometry. ITK's series reader would drop a tilt and hide a gap."""

import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.dataelem import RawDataElement
from pydicom.errors import InvalidDicomError

from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Array, Grid, Volume
from spinalseg.io.images import quiet_itk, read_image
from spinalseg.io.lps import FLIP

MIN_SLICES = 3
POSITION_TOLERANCE = 0.1  # Of the distance between slices; scanners round their positions.
_PIXEL_DATA, _UNDEFINED_LENGTH = 0x7FE00010, 0xFFFFFFFF
_CT_AND_MR = {
    f"1.2.840.10008.5.1.4.1.1.{kind}{form}" for kind in ("2", "4") for form in ("", ".1")
}  # Plain and enhanced.


@dataclass(frozen=True, eq=False)
class Series:
    slices: list[pydicom.FileDataset]  # In order along their normal, without pixels.

    @property
    def first(self) -> pydicom.FileDataset:
        return self.slices[0]

    @property
    def files(self) -> list[Path]:
        return [Path(str(header.filename)) for header in self.slices]

    @property
    def uid(self) -> str:
        return str(self.first.SeriesInstanceUID)

    def __str__(self) -> str:
        """Free text is left out, because it can name the patient."""
        count = self.first.get("NumberOfFrames", 1) if len(self.slices) == 1 else len(self.slices)
        return f"{self.first.get('SeriesNumber') or self.uid} ({self.first.get('Modality')}, {count} slices)"

    def grid(self) -> Grid:
        if len(self.slices) == 1:
            raise Refusal(f"Series {self} is one multi-frame file. Convert it to one file per slice.")
        positions = np.array([header.ImagePositionPatient for header in self.slices], float)
        self._require_even(positions)
        affine = np.eye(4)
        across, down = np.array(self.first.ImageOrientationPatient, float).reshape(2, 3)
        row_mm, column_mm = map(float, self.first.PixelSpacing)
        step = (positions[-1] - positions[0]) / (len(positions) - 1)
        affine[:3] = np.column_stack([across * column_mm, down * row_mm, step, positions[0]])
        return Grid((int(self.first.Columns), int(self.first.Rows), len(positions)), FLIP @ affine)

    def read(self) -> Volume:
        if len(self.slices) == 1:
            return read_image(self.files[0])
        grid = self.grid()
        grid.require_within_limits()
        voxels = np.empty(grid.shape[::-1], np.int16)
        with quiet_itk():
            for k, path in enumerate(self.files):
                try:
                    pixels = sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))[0]
                except RuntimeError as error:
                    raise _broken(path) from error
                if pixels.ndim > 2:
                    raise Refusal(f"Series {self} holds colour images. Give the scanner's original series.")
                # Each slice has its own slope and intercept, so a later one may not fit the type so far.
                if voxels.dtype == np.int16 and (pixels.astype(np.int16) != pixels).any():
                    voxels = voxels.astype(np.float32)
                voxels[k] = pixels
        return Volume(voxels.T, grid.ijk_to_ras)

    def _require_even(self, positions: Array) -> None:
        gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
        if gaps.min() < 1e-3:
            raise Refusal(
                f"Series {self} has several images at one position: a time series, or several echoes. Export one."
            )
        usual, even = np.median(gaps), np.linspace(positions[0], positions[-1], len(positions))
        if np.linalg.norm(positions - even, axis=1).max() > POSITION_TOLERANCE * usual:
            worst = int(abs(gaps - usual).argmax())
            raise Refusal(
                f"Series {self} has missing or uneven slices: "
                f"a gap of {gaps[worst]:.2f} mm between {self.files[worst].name} "
                f"and {self.files[worst + 1].name}, where most are {usual:.2f} mm. Export the whole series again."
            )


def choose_series(folder: Path, wanted: str | None = None) -> Series:
    """The one volume in a folder or below it."""
    found = find_series(sorted(path for path in folder.rglob("*") if path.is_file()))
    if not found:
        raise Refusal(f"{folder} holds no DICOM series of CT or MR slices. Give the folder of one, or an image file.")
    chosen = [series for series in found if wanted in (None, series.uid, str(series.first.get("SeriesNumber")))]
    if len(chosen) != 1:
        numbers = [series.first.get("SeriesNumber") for series in found]
        listing = "; ".join(
            f"{series} {series.uid}" if numbers.count(n) > 1 else str(series) for series, n in zip(found, numbers)
        )
        problem = "several series" if chosen else f"no series {wanted}"
        raise Refusal(f"{folder} holds {problem}. Pick one with --series: {listing}.")
    return chosen[0]


def find_series(files: list[Path]) -> list[Series]:
    """Scouts, reports, structure sets, copies and files that are not DICOM are passed over."""
    groups: dict[tuple[object, ...], dict[str, pydicom.FileDataset]] = defaultdict(dict)
    for path in files:
        header = _header(path)
        if header is not None:
            orientation = np.array(header.get("ImageOrientationPatient", ()), float).round(2) + 0.0
            groups[header.SeriesInstanceUID, header.Rows, header.Columns, *orientation][header.SOPInstanceUID] = header
    volumes = [list(group.values()) for group in groups.values()]
    return [
        Series(sorted(slices, key=_height)) for slices in volumes if len(slices) >= MIN_SLICES or _frames(slices[0]) > 1
    ]


def _frames(header: pydicom.Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def _height(header: pydicom.Dataset) -> float:
    if _frames(header) > 1:
        return 0.0
    across, down = np.array(header.ImageOrientationPatient, float).reshape(2, 3)
    return float(np.cross(across, down) @ np.array(header.ImagePositionPatient, float))


def _header(path: Path) -> pydicom.FileDataset | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # They quote values, which can name the patient.
            header = pydicom.dcmread(path, defer_size=1024)
    except InvalidDicomError as error:
        if path.suffix.lower() in (".dcm", ".ima") and not path.name.startswith("."):
            raise _broken(path) from error
        return None
    except Exception as error:  # A cut can fall anywhere, and pydicom raises whatever it meets there.
        raise _broken(path) from error
    kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    if kind and kind not in _CT_AND_MR:
        return None
    pixels = next((element for tag, element in header.items() if tag == _PIXEL_DATA), None)  # Without loading them.
    if not isinstance(pixels, RawDataElement):
        raise _broken(path)
    if pixels.length != _UNDEFINED_LENGTH and pixels.value_tell + pixels.length > path.stat().st_size:
        raise _broken(path)
    placed = all(header.get(name) for name in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"))
    return header if (placed or _frames(header) > 1) and "LOCALIZER" not in header.get("ImageType", ()) else None


def _broken(path: Path) -> Refusal:
    return Refusal(f"The DICOM file {path} is truncated or damaged. Copy it again.")
