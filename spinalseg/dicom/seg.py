"""Writes a DICOM SEG, through highdicom."""

import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from spinalseg.dicom.export import MAKER, REQUIRED_TAGS, UTF_8, item, source_headers
from spinalseg.dicom.regions import Region
from spinalseg.dicom.stacks import Stack
from spinalseg.errors import Refusal
from spinalseg.io.files import atomically
from spinalseg.version import VERSION

_ANATOMY = Code("123037004", "SCT", "Anatomical Structure")
_FOR_PLANNING = Code("130042", "DCM", "RT Dose Calculation Structure")
_MARGIN = Code("130057", "DCM", "Planning Organ At Risk Volume")


def require_highdicom() -> None:
    """Refuses a SEG, before the work, where highdicom is missing."""
    if find_spec("highdicom") is None:
        raise Refusal(
            'DICOM SEG needs highdicom, which Slicer 5.12 has. Outside Slicer, run pip install ".[seg]"; '
            "or write an RTSTRUCT."
        )


def write_seg(regions: Sequence[Region], series: Stack, path: Path) -> None:
    """Each file is a new instance in a new series."""
    import highdicom

    with warnings.catch_warnings(action="ignore"):  # highdicom's warnings quote the patient's name.
        headers = source_headers(series)
        for header in headers:  # Anonymisers drop tags that should only be emptied.
            header.update(item(**{name: "" for name in REQUIRED_TAGS if name not in header}))
        result = highdicom.seg.Segmentation(
            source_images=headers,
            pixel_array=np.stack([region.voxels_on(series.grid()).T for region in regions], -1),
            segmentation_type="BINARY",
            segment_descriptions=[_described(number, region) for number, region in enumerate(regions, 1)],
            series_instance_uid=generate_uid(None),
            series_number=901,
            sop_instance_uid=generate_uid(None),
            instance_number=1,
            manufacturer=MAKER,
            manufacturer_model_name=MAKER,
            software_versions=VERSION,
            device_serial_number="0",
            content_label="SPINALSEG",
        )
        result.SpecificCharacterSet = UTF_8  # highdicom 0.27 writes none.
        with atomically(path) as draft:
            result.save_as(draft)


def _described(number: int, region: Region) -> Any:
    import highdicom

    structure, origin = region.source.structure, region.source.origin.value
    algorithm = highdicom.AlgorithmIdentificationSequence(
        MAKER, Code("123110", "DCM", "Artificial Intelligence"), VERSION
    )
    described = highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=region.name,
        segmented_property_category=_FOR_PLANNING if region.is_margin else _ANATOMY,
        segmented_property_type=_MARGIN
        if region.is_margin
        else Code(structure.snomed_code, "SCT", structure.snomed_meaning),
        algorithm_type=origin or "MANUAL",  # A SEG has no word for "not known".
        algorithm_identification=algorithm if origin else None,
    )
    if region.source.description:
        described.SegmentDescription = region.source.description
    return described
