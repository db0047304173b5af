"""Exports a mask as DICOM."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from spinalseg.api.inputs import Mask, load_mask
from spinalseg.errors import Refusal, one_of
from spinalseg.io.files import PathLike, require_writable
from spinalseg.probes import SAME_SCAN, agreement
from spinalseg.progress import Progress, ProgressCallback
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
    from spinalseg.dicom.choice import choose_stack
    from spinalseg.dicom.export import is_our_export, write_rtstruct, write_seg
    from spinalseg.dicom.regions import regions_on

    steps = Progress(progress)
    write = one_of({"rtstruct": write_rtstruct, "seg": write_seg}, file_format, "file format")
    chosen = None if structure is None else one_of(STRUCTURES, structure, "structure")
    with steps.step("Reading", 0.0):
        source = choose_stack(Path(dicom), series).stack
        require_writable(Path(output), is_our_export, [mask if isinstance(mask, str | os.PathLike) else None])
        known = load_mask(mask)
        if known.probes is not None and agreement(known.probes, source.read()) < SAME_SCAN:
            raise Refusal(
                "The mask was made from another scan than this DICOM series. Give the series that it was made from."
            )
    shown = chosen or known.structure or usual_structure(source.series.modality)
    with steps.step("Tracing", 0.3):
        regions = regions_on(known.fractions, source.grid(), shown, margin_mm, steps)
        write(regions, source, known.doubts, Path(output))
    return [region.name for region in regions]
