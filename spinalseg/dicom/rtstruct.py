"""Writes an RTSTRUCT: a new one, or a copy of the clinic's own with our structures added."""

import warnings
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian, RTStructureSetStorage, generate_uid

from spinalseg.dicom.export import MAKER, REQUIRED_TAGS, UTF_8, item, source_headers
from spinalseg.dicom.pixels import save_dataset
from spinalseg.dicom.regions import Region
from spinalseg.dicom.stacks import Stack
from spinalseg.dicom.structure_sets import structure_names_in
from spinalseg.errors import Refusal
from spinalseg.io.files import atomically
from spinalseg.io.lps import flip_lps
from spinalseg.version import VERSION

_OPTIONAL_TAGS = ("IssuerOfPatientID", "StudyDescription")
_NO_LONGER_TRUE = ("ReviewDate", "ReviewTime", "ReviewerName", "InstanceCreatorUID", "DigitalSignaturesSequence")
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
_MARGIN_COLOUR = (255, 120, 60)


def require_room(clinics: Dataset, series: Stack, names: Sequence[str]) -> None:
    """Refuses a structure set of another scan, or one that already has one of these names."""
    frames = {each.get("FrameOfReferenceUID") for each in clinics.get("ReferencedFrameOfReferenceSequence", [])}
    frames |= {each.get("ReferencedFrameOfReferenceUID") for each in clinics.get("StructureSetROISequence", [])}
    if series.header().get("FrameOfReferenceUID") not in frames:
        raise Refusal(
            "The structure set has another frame of reference than this series. Give the series that it was drawn on."
        )
    taken = {name.strip().casefold() for name in structure_names_in(clinics).values()}
    if clashes := [name for name in names if name.casefold() in taken]:
        raise Refusal(f"The structure set already has a {' and a '.join(clashes)}. Give ours another name with --name.")


def write_rtstruct(regions: Sequence[Region], series: Stack, path: Path, clinics: Dataset | None = None) -> None:
    """Each file is a new instance in a new series, and is not approved."""
    headers, now = source_headers(series), datetime.now()
    with warnings.catch_warnings(action="ignore"):  # pydicom's quote values, which can name the patient.
        result = _empty_set(headers[0]) if clinics is None else _successor(clinics)
        result.update(
            item(
                SOPInstanceUID=generate_uid(None),
                SeriesInstanceUID=generate_uid(None),
                Manufacturer=MAKER,
                ManufacturerModelName=MAKER,
                SoftwareVersions=VERSION,
                InstanceCreationDate=now.strftime("%Y%m%d"),
                InstanceCreationTime=now.strftime("%H%M%S"),
                StructureSetDate=now.strftime("%Y%m%d"),
                StructureSetTime=now.strftime("%H%M%S"),
                ApprovalStatus="UNAPPROVED",
            )
        )
        _refer_to(result, headers)
        for region in regions:
            _add(result, region, series, headers)
        # Implicit VR's 32-bit lengths hold any contour, but a clinic's private tags need the VRs that they came with.
        is_explicit = getattr(result, "file_meta", {}).get("TransferSyntaxUID") == ExplicitVRLittleEndian
        result.file_meta = FileMetaDataset()
        result.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian if is_explicit else ImplicitVRLittleEndian
        with atomically(path) as draft:
            save_dataset(result, draft)


def _empty_set(source: Dataset) -> Dataset:
    return item(
        SpecificCharacterSet=UTF_8,
        **{name: source.get(name, "") for name in REQUIRED_TAGS},
        **{name: source.get(name) for name in _OPTIONAL_TAGS if name in source},
        SOPClassUID=RTStructureSetStorage,
        Modality="RTSTRUCT",
        SeriesNumber=900,
        InstanceNumber=1,
        SeriesDescription=MAKER,
        OperatorsName="",
        StructureSetLabel=MAKER,
    )


def _successor(clinics: Dataset) -> Dataset:
    clinics.PredecessorStructureSetSequence = [_reference(clinics)]
    for name in _NO_LONGER_TRUE:
        if name in clinics:
            delattr(clinics, name)
    return clinics


def _reference(instance: Dataset) -> Dataset:
    return item(ReferencedSOPClassUID=instance.SOPClassUID, ReferencedSOPInstanceUID=instance.SOPInstanceUID)


def _items(parent: Dataset, sequence: str) -> list[Dataset]:
    """A sequence that can be added to, which is made if the parent lacks it."""
    if not parent.get(sequence):
        setattr(parent, sequence, [])
    return getattr(parent, sequence)


def _found_or_added(parent: Dataset, sequence: str, key: str, new: Dataset) -> Dataset:
    items = _items(parent, sequence)
    if not any(each.get(key) == new.get(key) for each in items):
        items.append(new)
    return next(each for each in items if each.get(key) == new.get(key))


def _refer_to(result: Dataset, headers: list[Dataset]) -> None:
    """Lists the series under its study and its frame of reference, unless the set does already."""
    source = headers[0]
    frame = item(FrameOfReferenceUID=source.FrameOfReferenceUID)
    study = item(ReferencedSOPClassUID=_STUDY_CLASS, ReferencedSOPInstanceUID=source.StudyInstanceUID)
    images = item(SeriesInstanceUID=source.SeriesInstanceUID, ContourImageSequence=list(map(_reference, headers)))
    frame = _found_or_added(result, "ReferencedFrameOfReferenceSequence", "FrameOfReferenceUID", frame)
    study = _found_or_added(frame, "RTReferencedStudySequence", "ReferencedSOPInstanceUID", study)
    _found_or_added(study, "RTReferencedSeriesSequence", "SeriesInstanceUID", images)


def _add(result: Dataset, region: Region, series: Stack, headers: list[Dataset]) -> None:
    grid, observations = series.grid(), _items(result, "RTROIObservationsSequence")
    number = 1 + max(structure_names_in(result), default=0)
    contours = [
        item(
            ContourImageSequence=[_reference(headers[round(grid.to_ijk(points_ras[0])[2])])],
            ContourGeometricType="CLOSED_PLANAR",
            NumberOfContourPoints=len(points_ras),
            ContourData=[f"{mm:.3f}" for mm in flip_lps(points_ras).ravel().tolist()],
        )
        for points_ras in region.contours()
    ]
    _items(result, "StructureSetROISequence").append(
        item(
            ROINumber=number,
            ReferencedFrameOfReferenceUID=headers[0].FrameOfReferenceUID,
            ROIName=region.name,
            ROIDescription=region.source.description,
            ROIGenerationAlgorithm=region.source.origin.value,
        )
    )
    colour = _MARGIN_COLOUR if region.is_margin else region.source.structure.colour
    _items(result, "ROIContourSequence").append(
        item(ReferencedROINumber=number, ROIDisplayColor=list(colour), ContourSequence=contours)
    )
    observations.append(
        item(
            ObservationNumber=1 + max((int(each.ObservationNumber) for each in observations), default=0),
            ReferencedROINumber=number,
            RTROIInterpretedType="AVOIDANCE" if region.is_margin else "ORGAN",
            ROIInterpreter="",
        )
    )
