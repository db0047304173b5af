"""Measures the change between two visits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from spinalseg.api.cord import segment_cord
from spinalseg.api.inputs import Image, Mask, Seeds, load_mask, load_volume
from spinalseg.api.measuring import measure_mask
from spinalseg.errors import Refusal
from spinalseg.geometry.resample import near_line
from spinalseg.geometry.volume import Volume
from spinalseg.intensities import mr_scale
from spinalseg.models import ModelPaths
from spinalseg.progress import Progress, ProgressCallback
from spinalseg.results import AnnotatedMask
from spinalseg.scan_samples import SAME_SCAN, agreement
from spinalseg.structures import CORD

if TYPE_CHECKING:
    from datetime import date

    from spinalseg.measure.change import Change
    from spinalseg.measure.visits import Acquisition, Visit

SURROUNDINGS_MM = 40.0  # Of the cord, which the registration looks at.
FINEST_MM = (0.4, 0.4, 0.9)


def measure_change(
    first: Image,
    second: Image,
    seeds: Seeds | None = None,
    *,
    masks: Sequence[Mask | None] = (None, None),
    series: Sequence[str | None] = (None, None),
    dates: tuple[date, date] | None = None,
    acquisitions: tuple[Acquisition, Acquisition] | None = None,
    model: ModelPaths = None,
    progress: ProgressCallback | None = None,
) -> Change:
    """Measure the change in the cord's area between two visits, over one registered stretch.

    Parameters
    ----------
    first, second : path or Volume
        Two MR scans of one person, in one contrast.
    seeds : path, Points or list of RAS triples, optional
        Points in the cord of the first scan, which limit the stretch.
    masks : pair, optional
        A ready mask or None for each visit. A ready mask is measured as it is.
    series : pair, optional
        Which series of each DICOM folder to read.
    dates : pair of datetime.date, optional
        For scans that do not carry their dates.
    acquisitions : pair, optional
        What the scans' headers say. The panels pass these, since their scans are in memory.
    model : path or list of paths, optional
        Models from `train`. Each takes the place of the shipped model of its own kind.
    progress : callable, optional
        Called on your thread with the step's name and the share that is done. Raise `Cancelled` in it to stop.

    Returns
    -------
    Change
        With `change_percent`, `change_percent_per_year`, `rescan_error_percent` and `doubts`, among the columns of
        docs/measures.md. Printing it gives one sentence.

    Raises
    ------
    Refusal
        If either cord is refused, if the scans share too little cord, or if they seem to be of two people.

    Examples
    --------
    >>> change = spinalseg.measure_change("demo/phantom-mr.nii.gz", "demo/phantom-mr-later.nii.gz")
    >>> round(change.change_percent)
    -2
    """
    from spinalseg.dicom.acquisition import read_acquisition
    from spinalseg.measure.change import change_over
    from spinalseg.measure.visits import Acquisition, compare, require_one_person

    if len(masks) != 2 or len(series) != 2:
        raise Refusal("Give one mask, and one series, for each of the two visits.")
    if seeds is not None and masks[0] is not None:
        raise Refusal("Seeds have no effect on a ready mask. Leave them out, or cut the mask to the stretch.")
    a, b = acquisitions or (
        Acquisition() if isinstance(image, Volume) else read_acquisition(Path(image), pick)
        for image, pick in zip((first, second), series)
    )
    if dates:
        a, b = replace(a, day=dates[0]), replace(b, day=dates[1])
    require_one_person(a, b)
    steps, visits = Progress(progress), []
    for index, (image, points, acquisition) in enumerate(((first, seeds, a), (second, None, b))):
        try:
            with steps.step(f"Segmenting visit {index + 1}", 0.3 * index):
                scan, ready = load_volume(image, series[index]), masks[index]
                mask = segment_cord(scan, points, model=model, progress=steps.pulse) if ready is None else ready
                visits.append(load_visit(f"visit {index + 1}", scan, load_mask(mask), acquisition, ready is not None))
        except Refusal as refusal:
            raise Refusal(f"Visit {index + 1}: {refusal}") from refusal
    with steps.step("Registering", 0.6):
        return change_over(visits[0], [compare(visits[0], visits[1], steps)])


def load_visit(name: str, scan: Volume, mask: AnnotatedMask, acquisition: Acquisition, is_ready: bool) -> Visit:
    """All of a ready mask is final. Of our own, only the slices that a reviewer has painted are."""
    from spinalseg.measure.masks import is_painted
    from spinalseg.measure.visits import Visit

    if mask.structure and mask.structure.key != CORD.key:
        raise Refusal("The mask is not of the cord. Give the cord's mask.")
    profile = measure_mask(replace(mask, discs=()))
    is_elsewhere = scan.grid.contains(profile.line.points_ras).mean() < 0.9
    if is_elsewhere or (mask.scan_samples is not None and agreement(mask.scan_samples, scan) < SAME_SCAN):
        raise Refusal("The mask was made from another scan. Give each visit its own mask, in the visits' order.")
    is_final = np.full(len(profile.whole), is_ready) | is_painted(mask.fractions, profile.line.points_ras)
    image = near_line(scan, mr_scale(scan), profile.line, SURROUNDINGS_MM, FINEST_MM)
    return Visit(name, image, scan.grid, mask.fractions, profile, acquisition, is_final)
