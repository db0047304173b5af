"""RTSTRUCT and SEG files that refer to their source series. Patient identifiers go nowhere else."""

import hashlib
import warnings
from collections.abc import Sequence
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np
import pydicom
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import UID, ImplicitVRLittleEndian, RTStructureSetStorage

from spinalseg.dicom.pixels import save_dataset
from spinalseg.dicom.regions import Region
from spinalseg.dicom.stacks import Stack
from spinalseg.doubts import Doubt
from spinalseg.errors import Refusal
from spinalseg.io.files import atomically
from spinalseg.io.lps import flip_lps
from spinalseg.version import VERSION

_REQUIRED = (
    "PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyInstanceUID", "StudyDate", "StudyTime",
    "StudyID", "ReferringPhysicianName", "AccessionNumber", "FrameOfReferenceUID", "PositionReferenceIndicator",
)  # fmt: skip
_OPTIONAL = ("IssuerOfPatientID", "StudyDescription")
MAKER = "SpinalSeg"
MAX_DESCRIPTION = 1024  # Characters of DICOM's short text.
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
_MARGIN_COLOUR = (255, 120, 60)


def _item(**elements: Any) -> Dataset:
    item = Dataset()
    for name, value in elements.items():
        setattr(item, name, value)
    return item


def _uid(regions: list[Region], series: Stack, role: str) -> UID:
    """The same input gets the same identifiers, and any other input gets others."""
    digest = hashlib.sha256(f"{series.series.uid} {VERSION} {role}".encode())
    for region in regions:
        digest.update(
            region.name.encode() + region.cells.ijk_to_ras.tobytes() + np.packbits(region.cells.voxels).tobytes()
        )
    return UID(f"2.25.{int.from_bytes(digest.digest()[:16])}")


def is_our_export(path: Path) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            header = pydicom.dcmread(path, stop_before_pixels=True)
            return bool(header.Manufacturer == MAKER and header.get("ApprovalStatus", "UNAPPROVED") == "UNAPPROVED")
    except Exception:  # It may be any file at all.
        return False


def _source_headers(series: Stack) -> list[Dataset]:
    """One for each slice, once it is known that an export can refer to them."""
    if len(series.sources) < len(series.frames):
        raise Refusal(f"Series {series} is stored as multi-frame files. Export it as one file per slice.")
    headers: list[Dataset] = [series.header(index) for index in range(len(series.frames))]
    for name in ("StudyInstanceUID", "FrameOfReferenceUID", "SOPClassUID", "Modality"):
        if not all(header.get(name) for header in headers):
            raise Refusal(f"The series has no {name}, so nothing can refer to it. Export it again with that tag.")
    return headers


def _description(doubts: Sequence[Doubt]) -> str:
    if not doubts:
        return ""
    return shorten("Check these stretches, from the upper end: " + "; ".join(map(str, doubts)), MAX_DESCRIPTION)


def write_rtstruct(regions: list[Region], series: Stack, doubts: Sequence[Doubt], path: Path) -> None:
    headers, grid, now = _source_headers(series), series.grid(), datetime.now()
    source = headers[0]

    def image(k: int) -> Dataset:
        return _item(ReferencedSOPClassUID=headers[k].SOPClassUID, ReferencedSOPInstanceUID=headers[k].SOPInstanceUID)

    def contour(points_ras: np.ndarray) -> Dataset:
        return _item(
            ContourImageSequence=[image(round(grid.to_ijk(points_ras[0])[2]))],
            ContourGeometricType="CLOSED_PLANAR",
            NumberOfContourPoints=len(points_ras),
            ContourData=[f"{mm:.3f}" for mm in flip_lps(points_ras).ravel().tolist()],
        )

    images = _item(SeriesInstanceUID=series.series.uid, ContourImageSequence=[image(k) for k in range(len(headers))])
    study = _item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=source.StudyInstanceUID,
        RTReferencedSeriesSequence=[images],
    )
    numbered = list(enumerate(regions, 1))
    result = _item(
        SpecificCharacterSet="ISO_IR 192",
        **{name: source.get(name, "") for name in _REQUIRED},
        **{name: source.get(name) for name in _OPTIONAL if name in source},
        SOPClassUID=RTStructureSetStorage,
        SOPInstanceUID=_uid(regions, series, "rtstruct"),
        SeriesInstanceUID=_uid(regions, series, "rtstruct series"),
        Modality="RTSTRUCT",
        SeriesNumber=900,
        InstanceNumber=1,
        SeriesDescription="SpinalSeg",
        OperatorsName="",
        Manufacturer=MAKER,
        SoftwareVersions=VERSION,
        StructureSetLabel="SpinalSeg",
        StructureSetDate=now.strftime("%Y%m%d"),
        StructureSetTime=now.strftime("%H%M%S"),
        ApprovalStatus="UNAPPROVED",
        ReferencedFrameOfReferenceSequence=[
            _item(FrameOfReferenceUID=source.FrameOfReferenceUID, RTReferencedStudySequence=[study])
        ],
        StructureSetROISequence=[
            _item(
                ROINumber=n,
                ReferencedFrameOfReferenceUID=source.FrameOfReferenceUID,
                ROIName=region.name,
                ROIDescription=_description(doubts),
                ROIGenerationAlgorithm="AUTOMATIC",
            )
            for n, region in numbered
        ],
        ROIContourSequence=[
            _item(
                ReferencedROINumber=n,
                ROIDisplayColor=list(_MARGIN_COLOUR if region.is_margin else region.structure.colour),
                ContourSequence=[contour(points) for points in region.contours()],
            )
            for n, region in numbered
        ],
        RTROIObservationsSequence=[
            _item(
                ObservationNumber=n,
                ReferencedROINumber=n,
                RTROIInterpretedType="AVOIDANCE" if region.is_margin else "ORGAN",
                ROIInterpreter="",
            )
            for n, region in numbered
        ],
    )
    result.file_meta = FileMetaDataset()
    result.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian  # Its 32-bit lengths hold any contour.
    with atomically(path) as draft:
        save_dataset(result, draft)


def write_seg(regions: list[Region], series: Stack, doubts: Sequence[Doubt], path: Path) -> None:
    if find_spec("highdicom") is None:
        raise Refusal(
            'DICOM SEG needs highdicom, which Slicer 5.12 has. Outside Slicer, run pip install ".[seg]"; '
            "or write an RTSTRUCT."
        )
    with warnings.catch_warnings(action="ignore"):  # highdicom's warnings quote the patient's name.
        result = _segmentation(regions, series, _description(doubts))
        with atomically(path) as draft:
            result.save_as(draft)


def _segmentation(regions: list[Region], series: Stack, description: str) -> Dataset:
    import highdicom
    from pydicom.sr.coding import Code

    headers = _source_headers(series)
    for header in headers:  # Anonymisers drop tags that should only be emptied.
        header.update(_item(**{name: "" for name in _REQUIRED if name not in header}))
    algorithm = highdicom.AlgorithmIdentificationSequence(
        "SpinalSeg", Code("123110", "DCM", "Artificial Intelligence"), VERSION
    )
    descriptions = [
        highdicom.seg.SegmentDescription(
            segment_number=number,
            segment_label=region.name,
            segmented_property_category=Code("123037004", "SCT", "Anatomical Structure"),
            segmented_property_type=Code(region.structure.snomed_code, "SCT", region.structure.snomed_meaning),
            algorithm_type="AUTOMATIC",
            algorithm_identification=algorithm,
        )
        for number, region in enumerate(regions, 1)
    ]
    for each in descriptions:
        each.SegmentDescription = description
    return highdicom.seg.Segmentation(
        source_images=headers,
        pixel_array=np.stack([region.voxels_on(series.grid()).T for region in regions], -1),
        segmentation_type="BINARY",
        segment_descriptions=descriptions,
        series_instance_uid=_uid(regions, series, "seg series"),
        series_number=901,
        sop_instance_uid=_uid(regions, series, "seg"),
        instance_number=1,
        manufacturer=MAKER,
        manufacturer_model_name="SpinalSeg",
        software_versions=VERSION,
        device_serial_number="0",
    )
