"""Exports a mask as DICOM."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from spinalseg.api.inputs import Mask, load_fractions
from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Volume
from spinalseg.io.files import PathLike, require_writable
from spinalseg.probes import SAME_SCAN, agreement
from spinalseg.progress import Progress, ProgressCallback
from spinalseg.results import Segmentation
from spinalseg.structures import STRUCTURES, usual_structure

if TYPE_CHECKING:
    pass


def export(
    mask: Mask,
    dicom: PathLike,
    output: PathLike,
    *,
    structure: str | None = None,
    margin_mm: float | None = None,
    file_format: Literal["rtstruct", "seg"] = "rtstruct",
    series: str | None = None,
    progress: ProgressCallback | None = None,
) -> list[str]:
    """Writes the mask, and its margin, as DICOM that refers to the source series. Returns the structures' names."""
    from spinalseg.dicom.export import write_rtstruct, write_seg
    from spinalseg.dicom.regions import regions_on
    from spinalseg.dicom.series import choose_series
    from spinalseg.io.masks import named_structure, recorded_probes

    steps = Progress(progress)
    with steps.step("Reading", 0.0):
        source = choose_series(Path(dicom), series)
        require_writable(Path(output), [*source.files, None if isinstance(mask, Segmentation | Volume) else mask])
        fractions = load_fractions(mask)
        probes = (
            mask.probes
            if isinstance(mask, Segmentation)
            else None
            if isinstance(mask, Volume)
            else recorded_probes(Path(mask))
        )
        if probes is not None and agreement(probes, source.read()) < SAME_SCAN:
            raise Refusal(
                "The mask was made from another scan than this DICOM series. Give the series that it was made from."
            )
    if structure:
        shown = STRUCTURES[structure]
    elif isinstance(mask, Segmentation):
        shown = mask.structure
    else:
        shown = (None if isinstance(mask, Volume) else named_structure(Path(mask))) or usual_structure(
            source.first.get("Modality")
        )
    with steps.step("Tracing", 0.3):
        regions = regions_on(fractions, source.grid(), shown, margin_mm, steps)
        {"rtstruct": write_rtstruct, "seg": write_seg}[file_format](regions, source, Path(output))
    return [region.name for region in regions]
