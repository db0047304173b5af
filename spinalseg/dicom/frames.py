"""DICOM as a list of frames. Whatever the packaging, each has its own position, pixel size and rescaling."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np
import pydicom
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from spinalseg.dicom.sources import PREAMBLE_BYTES, SLICE_SUFFIXES, Source, starts_as_dicom
from spinalseg.geometry.volume import Array

_CT, _MR = "1.2.840.10008.5.1.4.1.1.2", "1.2.840.10008.5.1.4.1.1.4"
_MODALITIES = {  # Plain, enhanced and legacy-converted.
    **dict.fromkeys((_CT, f"{_CT}.1", f"{_CT}.2"), "CT"),
    **dict.fromkeys((_MR, f"{_MR}.1", f"{_MR}.4"), "MR"),
}
DAMAGED, UNREADABLE, NOT_DICOM = "truncated or damaged", "not readable", "not DICOM"
NOT_A_SCAN, SCOUT = "not a CT or MR image", "a scout"

# What can tell apart the volumes of one series: the words for it, its functional group, and its attribute.
_VARIANTS = (
    ("echo", "MREchoSequence", "EffectiveEchoTime"),
    ("echo", None, "EchoTime"),
    ("echo", None, "EchoNumbers"),
    ("kind of image", "MRImageFrameTypeSequence", "FrameType"),
    ("kind of image", "CTImageFrameTypeSequence", "FrameType"),
    ("kind of image", None, "ImageType"),
    ("time point", "FrameContentSequence", "TemporalPositionIndex"),
    ("time point", None, "TemporalPositionIdentifier"),
    ("diffusion weighting", "MRDiffusionSequence", "DiffusionBValue"),
    ("kernel", "CTReconstructionSequence", "ConvolutionKernel"),
    ("acquisition", None, "AcquisitionNumber"),
    ("time point", None, "TriggerTime"),
)
VARIANT_WORDS = (*(words for words, *_ in _VARIANTS), "pixel size", "volume")


@dataclass(frozen=True)
class SeriesId:
    """The patient's identifier keeps apart series whose other identifiers an anonymiser made equal."""

    uid: str
    number: str
    modality: str
    patient: str = field(repr=False)

    def __str__(self) -> str:
        return self.number or self.uid


@dataclass(frozen=True, eq=False, slots=True)
class Frame:
    """One picture, placed in LPS."""

    source: Source
    index: int  # Within its file.
    series: SeriesId
    instance: str
    position: Array
    orientation: Array  # (2, 3): along a row, and down a column.
    pixel_mm: tuple[float, float]  # In the same order.
    shape: tuple[int, int]  # In the same order.
    rescale: tuple[float, float]  # Slope and intercept.
    stack_id: str
    variants: tuple[str, ...]  # One for each of `VARIANT_WORDS`.


@dataclass(frozen=True)
class PassedOver:
    """A file that gives no frames, or frames that make no volume."""

    source: Source
    reason: str
    series: SeriesId | None = None
    could_be_slice: bool = False  # It is damaged, and nothing that is left of it says otherwise.


def gather_frames(sources: Iterable[Source]) -> tuple[list[Frame], list[PassedOver]]:
    """One file's fault never stops the others from being read."""
    frames: list[Frame] = []
    passed: list[PassedOver] = []
    for source in sources:
        found = _frames_or_reason(source)
        if isinstance(found, PassedOver):
            passed.append(found)
        else:
            frames += found
    return frames, passed


def read_dataset(source: Source, with_pixels: bool = False) -> pydicom.FileDataset:
    """With or without a preamble. The caller silences pydicom's warnings, which can quote the patient's name."""
    with source.open("rb") as stream:
        is_explicit = stream.read(6)[4:].isupper()
        stream.seek(0)
        dataset = pydicom.dcmread(stream, stop_before_pixels=not with_pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian if is_explicit else ImplicitVRLittleEndian
    return dataset


def _frames_or_reason(source: Source) -> list[Frame] | PassedOver:
    try:
        if source.name.startswith("._") or not source.is_file():  # What macOS leaves beside a file, or a dead link.
            return PassedOver(source, NOT_DICOM)
        with source.open("rb") as stream:
            is_dicom, start = starts_as_dicom(stream), stream.read(PREAMBLE_BYTES + 4)
        if not is_dicom:
            is_stub = len(start) < PREAMBLE_BYTES + 4 and not any(start[:PREAMBLE_BYTES])
            suffix = PurePath(source.name).suffix.lower()
            is_numbered = not suffix.lstrip(".0123456789") and source.name[-1].isdigit()  # As IM0001 and a UID are.
            if suffix in SLICE_SUFFIXES or (is_stub and is_numbered):
                return PassedOver(source, DAMAGED, could_be_slice=is_stub)
            return PassedOver(source, NOT_DICOM)
        with warnings.catch_warnings(action="ignore"):
            return _frames_of(read_dataset(source), source)
    except PermissionError:
        return PassedOver(source, UNREADABLE, could_be_slice=True)
    except MemoryError:
        raise
    except Exception:  # A cut can fall anywhere, and pydicom raises whatever it meets there.
        return PassedOver(source, DAMAGED, could_be_slice=True)


def _frames_of(header: pydicom.FileDataset, source: Source) -> list[Frame] | PassedOver:
    sop_class = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    modality = _MODALITIES.get(sop_class, "") if sop_class else str(header.get("Modality") or "")
    is_cut = "BitsAllocated" not in header
    if modality not in ("CT", "MR") and (sop_class or modality):
        return PassedOver(source, NOT_A_SCAN)
    uid, number, patient = (str(header.get(name) or "") for name in ("SeriesInstanceUID", "SeriesNumber", "PatientID"))
    series = SeriesId(uid, number, modality, patient)
    if is_cut:
        return PassedOver(source, DAMAGED, series if series.number else None, could_be_slice=True)
    image_type = header.get("ImageType") or ()
    for is_unusable, reason in (
        ("LOCALIZER" in image_type, SCOUT),
        ("MOSAIC" in image_type, "a mosaic, with all its slices in one picture; convert it to NIfTI with dcm2niix"),
        (header.get("SamplesPerPixel", 1) != 1, "a colour image; give the scanner's original series"),
        ("BitsStored" not in header and header.BitsAllocated > 16, "a map of float pixels; give the original series"),
    ):
        if is_unusable:
            return PassedOver(source, reason, series)
    frames = [_frame(source, index, series, header, groups) for index, groups in enumerate(_functional_groups(header))]
    if None in frames:
        return PassedOver(source, "without a position, an orientation or a pixel size; export it with them", series)
    return [frame for frame in frames if frame]


def _functional_groups(header: pydicom.Dataset) -> Iterator[list[pydicom.Dataset]]:
    """For each frame: its own groups, and the shared ones. A plain slice has none."""
    shared = list(header.get("SharedFunctionalGroupsSequence") or ())
    own = header.get("PerFrameFunctionalGroupsSequence") or [pydicom.Dataset()]
    if len(own) != int(header.get("NumberOfFrames") or 1):
        own = [pydicom.Dataset()]  # Its frames have no positions of their own.
        header.pop("ImagePositionPatient", None)
        shared = []
    return ([each, *shared] for each in own)


def _frame(
    source: Source, index: int, series: SeriesId, header: pydicom.Dataset, groups: list[pydicom.Dataset]
) -> Frame | None:
    def value(group: str | None, name: str) -> Any:
        """From the frame's own group, the shared one, or the file's top level."""
        places = [each.get(group)[0] for each in groups if group and each.get(group)]
        return next((found for place in (*places, header) if (found := place.get(name)) not in (None, "")), None)

    position = value("PlanePositionSequence", "ImagePositionPatient")
    orientation = value("PlaneOrientationSequence", "ImageOrientationPatient")
    spacing = value("PixelMeasuresSequence", "PixelSpacing")
    if position is None or orientation is None or spacing is None:
        return None
    position, orientation = np.array(position, float).reshape(3), np.array(orientation, float).reshape(2, 3)
    pixel_mm, shape = (float(spacing[1]), float(spacing[0])), (int(header.Columns), int(header.Rows))
    if not (
        np.isfinite(position).all() and abs(np.linalg.norm(np.cross(*orientation)) - 1) < 0.05 and min(pixel_mm) > 0
    ):
        return None
    slope, intercept = (value("PixelValueTransformationSequence", f"Rescale{name}") for name in ("Slope", "Intercept"))
    instance = str(header.get("SOPInstanceUID") or "")
    is_multi_frame = "PerFrameFunctionalGroupsSequence" in header
    variants = [str(value(group, name)) for _, group, name in _VARIANTS]
    return Frame(
        source,
        index,
        series,
        instance,
        position,
        orientation,
        pixel_mm,
        shape,
        (float(slope or 1), float(intercept or 0)),
        str(value("FrameContentSequence", "StackID") or ""),
        (*variants, f"{np.round(pixel_mm, 3)} {shape}", instance * is_multi_frame),
    )
