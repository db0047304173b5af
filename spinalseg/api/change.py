"""Measures the change between two visits."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from spinalseg.api.cord import CordSession
from spinalseg.api.inputs import Image, Seeds, load_points
from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Volume
from spinalseg.models import ModelPaths
from spinalseg.progress import Progress, ProgressCallback

if TYPE_CHECKING:
    from datetime import date

    from spinalseg.measure.change import Acquisition, Change


def measure_change(
    first: Image,
    second: Image,
    seeds: Seeds | None = None,
    *,
    dates: tuple[date, date] | None = None,
    acquisitions: tuple[Acquisition, Acquisition] | None = None,
    model: ModelPaths = None,
    progress: ProgressCallback | None = None,
) -> Change:
    """The change in cord area from the first visit to the second. Seeds, on the first, limit the stretch."""
    from spinalseg.dicom.acquisition import read_acquisition
    from spinalseg.measure import change
    from spinalseg.measure.registration import register

    a, b = acquisitions or (
        change.Acquisition() if isinstance(image, Volume) else read_acquisition(Path(image))
        for image in (first, second)
    )
    if dates:
        a, b = replace(a, day=dates[0]), replace(b, day=dates[1])
    change.require_one_person(a, b)
    steps, scans, cords = Progress(progress), [], []
    for number, (image, points) in enumerate(((first, seeds), (second, None)), 1):
        try:
            with steps.step(f"Segmenting visit {number}", 0.3 * (number - 1)):
                session = CordSession(image, model=model, progress=steps.pulse)
                seeds_ras = None if points is None else load_points(points).ras
                cords.append(session.segment(seeds_ras, progress=steps.pulse))
                scans.append(session.tracers.holding(seeds_ras, Progress()).stack.fine)
        except Refusal as refusal:
            raise Refusal(f"Visit {number}: {refusal}") from refusal
    with steps.step("Registering", 0.6):
        halfway = register((scans[0], scans[1]), (cords[0].line, cords[1].line), steps)
    with steps.step("Measuring", 0.9):
        return change.measure_change((cords[0], cords[1]), halfway, (a, b))
