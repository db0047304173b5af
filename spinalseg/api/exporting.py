"""Exports a mask as DICOM, segmenting the series first if there is none."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from spinalseg.api.inputs import Discs, Mask, load_mask
from spinalseg.api.measuring import measure_mask
from spinalseg.errors import Refusal, one_of
from spinalseg.io.files import PathLike, require_writable
from spinalseg.models import ModelPaths
from spinalseg.progress import Progress, ProgressCallback
from spinalseg.results import AnnotatedMask
from spinalseg.scan_samples import SAME_SCAN, agreement
from spinalseg.structures import STRUCTURES, usual_structure

if TYPE_CHECKING:
    from spinalseg.dicom.choice import Choice


@dataclass(frozen=True)
class ExportOptions:
    """As the options of `export`."""

    structure: str | None = None
    margins_mm: Sequence[float] = ()
    name: str | None = None
    levels: str | None = None
    discs: Discs | None = None
    into: PathLike | None = None
    file_format: str = "rtstruct"
    model: ModelPaths = None

    def __post_init__(self) -> None:
        """Refuses a misspelt choice before any file is read."""
        one_of(dict.fromkeys(("rtstruct", "seg")), self.file_format, "file format")
        if self.structure is not None:
            one_of(STRUCTURES, self.structure, "structure")


@dataclass(frozen=True)
class Exported:
    """The names that were written, and what the user should be told of them."""

    names: list[str]
    notices: list[str]
    doubts: list[str]


def export(
    mask: Mask | None,
    dicom: PathLike,
    output: PathLike,
    *,
    structure: str | None = None,
    margin_mm: float | Sequence[float] | None = None,
    name: str | None = None,
    levels: str | None = None,
    discs: Discs | None = None,
    into: PathLike | None = None,
    file_format: Literal["rtstruct", "seg"] = "rtstruct",
    model: ModelPaths = None,
    series: str | None = None,
    progress: ProgressCallback | None = None,
) -> list[str]:
    """Write a mask and its margins as DICOM that refers to the source series.

    Parameters
    ----------
    mask : path, Volume, Segmentation or None
        With None, the series is segmented first.
    dicom : path
        The folder or zip of the source series.
    output : path
        The file to write.
    structure : {"canal", "cord", "sac"}, optional
        What the mask shows, if it has no record, or what to segment.
    margin_mm : float or list of float, optional
        Each adds a structure that is grown by this much.
    name : str, optional
        The structure's name, of up to 16 characters. By default it is TG-263's.
    levels : str, optional
        Export only these vertebrae, such as "C1:L2".
    discs : path, Points, Volume or list of Disc, optional
        Your own discs, as labelled points or an image of levels. They win over those that were found.
    into : path, optional
        An RTSTRUCT whose structures the new file also holds. That file is not changed.
    file_format : {"rtstruct", "seg"}
        A SEG needs highdicom.
    model : path or list of paths, optional
        Models from `train`. Each takes the place of the shipped model of its own kind.
    series : str, optional
        Which series of a DICOM folder to read, by its number or UID.
    progress : callable, optional
        Called on your thread with the step's name and the share that is done. Raise `Cancelled` in it to stop.

    Returns
    -------
    list of str
        The names of the structures that were added.

    Raises
    ------
    Refusal
        If the mask is of another scan, if `into` has another frame of reference or one of the names, or if `output`
        is a file that SpinalSeg did not write.

    Examples
    --------
    >>> spinalseg.export(None, "planning-ct", "canal.dcm", margin_mm=5)
    ['SpinalCanal', 'SpinalCanal_PRV5']
    """
    from spinalseg.dicom.choice import choose_stack

    margins_mm = np.ravel([] if margin_mm is None else margin_mm).tolist()
    options = ExportOptions(structure, margins_mm, name, levels, discs, into, file_format, model)
    return export_on(mask, choose_stack(Path(dicom), series), Path(output), options, progress).names


def export_on(
    mask: Mask | None, choice: Choice, output: Path, options: ExportOptions, progress: ProgressCallback | None = None
) -> Exported:
    """The same for a series that is already chosen. Whatever can be refused before the work is."""
    from spinalseg.dicom import regions, rtstruct, seg
    from spinalseg.dicom.export import description_of, is_our_export
    from spinalseg.dicom.names import structure_names
    from spinalseg.dicom.structure_sets import read_structure_set

    steps, series = Progress(progress), choice.stack
    if options.file_format == "seg":
        if options.into:
            raise Refusal("Only an RTSTRUCT can be added to a structure set. Leave out --into or --format seg.")
        seg.require_highdicom()
    chosen = None if options.structure is None else STRUCTURES[options.structure]
    require_writable(output, is_our_export, [mask if isinstance(mask, str | os.PathLike) else None, options.into])
    with steps.step("Reading", 0.0):
        known = None if mask is None else load_mask(mask)
        structure = chosen or (known and known.structure) or usual_structure(series.series.modality)
        margins_mm = regions.checked_margins(options.margins_mm)
        names = structure_names(structure.tg263_name if options.name is None else options.name.strip(), margins_mm)
        clinics = read_structure_set(Path(options.into)) if options.into else None
        if clinics:
            rtstruct.require_room(clinics, series, names)
    if known is None:
        segment = getattr(import_module("spinalseg.api"), structure.segmenter)
        known = load_mask(segment(choice.read(), model=options.model, progress=progress))
    elif known.scan_samples is not None and agreement(known.scan_samples, series.read()) < SAME_SCAN:
        raise Refusal(
            "The mask was made from another scan than this DICOM series. Give the series that it was made from."
        )
    with steps.step("Tracing", 0.9):
        doubts = list(map(str, known.doubts))
        if options.levels is not None:
            known, doubts = _within_levels(known, options.levels, options.discs)
        source = regions.Source(known.fractions, structure, known.origin, description_of(doubts))
        write = seg.write_seg if options.file_format == "seg" else partial(rtstruct.write_rtstruct, clinics=clinics)
        write(regions.regions_on(source, series.grid(), names, margins_mm, steps), series, output)
    return Exported(names, list(known.notices), doubts)


def _within_levels(known: AnnotatedMask, levels: str, discs: Discs | None) -> tuple[AnnotatedMask, list[str]]:
    """The mask in the axial slices of those vertebrae, and the doubts that bear on that part."""
    from spinalseg.measure.levels import stretch_towards_levels

    profile = measure_mask(replace(known, cord_inside=None), discs=discs)
    stretch, notices = stretch_towards_levels(profile, levels)
    upright, (first, last) = known.fractions.upright(), np.flatnonzero(stretch.within)[[0, -1]]
    top, bottom = upright.grid.to_ijk(profile.line.at([first - 0.5, last + 0.5]))[:, 2]
    slices = np.arange(upright.grid.shape[2])
    is_kept = ((slices <= top) | stretch.within[0]) & ((slices >= bottom) | stretch.within[-1])
    from_top = [
        replace(doubt, start_mm=max(doubt.start_mm - first, 0), end_mm=min(doubt.end_mm, last) - first)
        for doubt in profile.doubts_within(stretch.within)
    ]
    cut = replace(known, fractions=upright.with_voxels(upright.voxels * is_kept), notices=(*known.notices, *notices))
    return cut, [*stretch.doubts, *map(str, from_top)]
