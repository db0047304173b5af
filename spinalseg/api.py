"""What users call. It alone validates input, loads models, runs a method and builds the record.

Each function imports its own steps, so that a command pays only for the libraries that it uses.
"""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from numpy.typing import ArrayLike

from spinalseg import models
from spinalseg.errors import Refusal
from spinalseg.intensities import hounsfield_scale, mr_scale
from spinalseg.io.files import PathLike, require_writable, split_name
from spinalseg.io.images import read_volume
from spinalseg.io.seeds import read_points
from spinalseg.points import Points, require_in_image
from spinalseg.probes import SAME_SCAN, agreement, take_probes
from spinalseg.progress import Progress, ProgressCallback
from spinalseg.results import Segmentation
from spinalseg.structures import CANAL, CORD, STRUCTURES
from spinalseg.volume import Array, Volume

if TYPE_CHECKING:
    from datetime import date

    from spinalseg.cord.method import EnergyName
    from spinalseg.measure.agreement import Agreement
    from spinalseg.measure.change import Acquisition, Change
    from spinalseg.measure.profile import Profile

Image = Volume | PathLike
Mask = Segmentation | Volume | PathLike
Seeds = Points | PathLike | ArrayLike


def segment_canal(
    image: Image,
    seeds: Seeds | None = None,
    *,
    model: PathLike | None = None,
    series: str | None = None,
    progress: ProgressCallback | None = None,
) -> Segmentation:
    """The bony spinal canal in a CT. Optional seeds steer it: those labelled "outside" push, and all others pull."""
    from spinalseg.canal.boosting import Pyramid
    from spinalseg.canal.method import find_canal, in_one_piece

    steps, points, path = Progress(progress), _points(seeds), models.model_path(CANAL.key, model)
    pyramid = models.load_model(path, CANAL.key, Pyramid.from_arrays)
    with steps.step("Reading", 0.0):
        scan = _volume(image, series)
        to_hu = hounsfield_scale(scan)
        require_in_image(points.ras, scan.grid)
    inside, outside = points.ras[~points.is_outside], points.ras[points.is_outside]
    canal = find_canal(scan, to_hu, pyramid, inside, outside, steps)
    with steps.step("Filling the mask", 0.88):
        fractions = in_one_piece(canal.tube.partial_volumes(scan.grid, steps), canal.line)
    notices = [CANAL.note, *canal.notices]
    if to_hu.offset:
        notices.append(f"The values were stored as HU + {to_hu.offset:.0f}, and were read so.")
    provenance = {
        "model": models.identity(path),
        "settings": {},
        "seeds": {"inside_ras": inside.tolist(), "outside_ras": outside.tolist()},
        "ends": {"upper": str(canal.top), "lower": str(canal.bottom)},
    }
    return Segmentation(
        CANAL,
        scan.grid,
        fractions,
        canal.line,
        canal.doubts,
        notices,
        steps.seconds,
        take_probes(scan, canal.line),
        provenance,
    )


class CordSession:
    """One MR scan, with the energy computed on it so far. Segmenting again with other seeds reuses that energy."""

    def __init__(
        self,
        image: Image,
        *,
        model: PathLike | None = None,
        series: str | None = None,
        progress: ProgressCallback | None = None,
    ) -> None:
        from spinalseg.cord.model import CordModel
        from spinalseg.cord.poses import Poses

        steps, path = Progress(progress), models.model_path(CORD.key, model)
        cord_model, self._identity = models.load_model(path, CORD.key, CordModel.from_arrays), models.identity(path)
        with steps.step("Reading", 0.0):
            scan = _volume(image, series)
            self.grid, self.poses = scan.grid, Poses(scan, mr_scale(scan), cord_model, steps)
        self._setup_seconds = steps.seconds

    def find_seeds(self, progress: ProgressCallback | None = None) -> Array:
        """The cord's two ends in RAS, upper first, with waypoints between them where it is long."""
        return self.poses.find_seeds(Progress(progress))

    def segment(
        self,
        seeds: Seeds | None = None,
        *,
        energy: EnergyName = "learned",
        refine: bool = True,
        progress: ProgressCallback | None = None,
    ) -> Segmentation:
        from spinalseg.resample import onto

        if energy not in ("learned", "paper"):
            raise Refusal(f'There is no energy "{energy}". Choose "learned" or "paper".')
        steps = Progress(progress)
        seeds_ras = self.poses.find_seeds(steps) if seeds is None else _points(seeds).ras
        require_in_image(seeds_ras, self.grid)
        cord = self.poses.trace(seeds_ras, energy, refine, steps)
        with steps.step("Filling the mask", 0.9):
            fractions = cord.tube.partial_volumes(self.grid, steps)
            if not refine:
                axial = fractions.grid.ras_order()[2]
                reached = fractions.voxels.any(tuple({0, 1, 2} - {axial}), keepdims=True)
                fractions = fractions.with_voxels(onto(cord.path_mask, fractions.grid).voxels * reached)
        provenance = {
            "model": self._identity,
            "settings": {"energy": energy, "refine": refine},
            "seeds": {"ras": seeds_ras.tolist(), "found_automatically": seeds is None},
        }
        return Segmentation(
            CORD,
            self.grid,
            fractions,
            cord.line,
            cord.doubts,
            [],
            self._setup_seconds | steps.seconds,
            take_probes(self.poses.intensities, cord.line),
            provenance,
        )


def segment_cord(
    image: Image,
    seeds: Seeds | None = None,
    *,
    energy: EnergyName = "learned",
    refine: bool = True,
    model: PathLike | None = None,
    series: str | None = None,
    progress: ProgressCallback | None = None,
) -> Segmentation:
    """The cord in an MR, between the outer seeds and through any others. Without seeds, it finds them."""
    points = None if seeds is None else _points(seeds)
    session = CordSession(image, model=model, series=series, progress=progress)
    return session.segment(points, energy=energy, refine=refine, progress=progress)


def measure_mask(
    mask: Mask, *, discs: Seeds | Volume | None = None, canal: Mask | None = None, label: int | None = None
) -> Profile:
    """The profile of any mask. `discs` adds levels and the distance from C2-C3; `canal` adds the occupation ratio."""
    from spinalseg.measure import levels, narrowing
    from spinalseg.measure.profile import measure_profile

    fractions = _fractions(mask, label)
    profile = measure_profile(fractions)
    if canal is not None:
        profile = profile.with_columns(
            occupation_ratio=narrowing.occupation_ratio(fractions, profile, _fractions(canal))
        )
    if isinstance(discs, str | os.PathLike) and split_name(Path(discs))[1] in (".nii", ".nii.gz", ".nrrd"):
        discs = read_volume(discs)
    if isinstance(discs, Volume):
        return levels.with_levels(profile, levels.discs_from_image(discs, profile))
    return profile if discs is None else levels.with_levels(profile, levels.discs_from_points(_points(discs)))


def measure_change(
    first: Image,
    second: Image,
    seeds: Seeds | None = None,
    *,
    dates: tuple[date, date] | None = None,
    acquisitions: tuple[Acquisition, Acquisition] | None = None,
    model: PathLike | None = None,
    progress: ProgressCallback | None = None,
) -> Change:
    """The change in cord area from the first visit to the second. Seeds, on the first, limit the stretch."""
    from spinalseg.io.acquisition import read_acquisition
    from spinalseg.measure import change
    from spinalseg.measure.registration import register

    steps, scans, cords = Progress(progress), [], []
    for number, (image, points) in enumerate(((first, seeds), (second, None)), 1):
        try:
            with steps.step(f"Segmenting visit {number}", 0.3 * (number - 1)):
                session = CordSession(image, model=model, progress=steps.pulse)
                cords.append(session.segment(points, progress=steps.pulse))
                scans.append(session.poses.intensities)
        except Refusal as refusal:
            raise Refusal(f"Visit {number}: {refusal}") from refusal
    with steps.step("Registering", 0.6):
        halfway = register((scans[0], scans[1]), (cords[0].line, cords[1].line), steps)
    a, b = acquisitions or (
        change.Acquisition() if isinstance(image, Volume) else read_acquisition(Path(image))
        for image in (first, second)
    )
    if dates:
        a, b = replace(a, day=dates[0]), replace(b, day=dates[1])
    with steps.step("Measuring", 0.9):
        return change.measure_change((cords[0], cords[1]), halfway, (a, b))


def evaluate(mask: Mask, reference: Mask) -> Agreement:
    """Overlap and surface distances. The two may lie on different grids."""
    from spinalseg.measure.agreement import compare

    return compare(_fractions(mask), _fractions(reference))


def export(
    mask: Mask,
    dicom: PathLike,
    output: PathLike,
    *,
    structure: Literal["canal", "cord"] | None = None,
    margin_mm: float | None = None,
    file_format: Literal["rtstruct", "seg"] = "rtstruct",
    series: str | None = None,
    progress: ProgressCallback | None = None,
) -> list[str]:
    """Writes the mask, and its margin, as DICOM that refers to the source series. Returns the structures' names."""
    from spinalseg.io.dicom import choose_series
    from spinalseg.io.dicom_export import write_rtstruct, write_seg
    from spinalseg.io.masks import named_structure, recorded_probes
    from spinalseg.measure.regions import regions_on

    steps = Progress(progress)
    with steps.step("Reading", 0.0):
        source = choose_series(Path(dicom), series)
        require_writable(Path(output), [*source.files, None if isinstance(mask, Segmentation | Volume) else mask])
        fractions = _fractions(mask)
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
        shown = (None if isinstance(mask, Volume) else named_structure(Path(mask))) or (
            CANAL if source.first.get("Modality") == "CT" else CORD
        )
    with steps.step("Tracing", 0.3):
        regions = regions_on(fractions, source.grid(), shown, margin_mm, steps)
        {"rtstruct": write_rtstruct, "seg": write_seg}[file_format](regions, source, Path(output))
    return [region.name for region in regions]


def train(
    structure: Literal["canal", "cord"],
    cases: PathLike,
    output: PathLike,
    *,
    leave_out_fold: int | None = None,
    seed: int = 0,
    effort: float = 1.0,
    progress: ProgressCallback | None = None,
) -> None:
    """Trains a model for `model=`. `effort` scales the amount of training data."""
    from importlib.util import find_spec

    from spinalseg.training.cases import training_cases

    require_writable(Path(output))
    if not 0 < effort <= 20:
        raise Refusal("The effort must be above 0 and at most 20.")
    if structure == "canal":
        from spinalseg.training.canal import train_canal

        arrays = train_canal(
            training_cases(Path(cases), "ct", leave_out_fold), seed, effort, Progress(progress)
        ).to_arrays()
    else:
        if find_spec("sklearn") is None:
            raise Refusal('Training the cord needs scikit-learn. In the checkout, run: pip install ".[train]"')
        from spinalseg.training.cord import train_cord

        arrays = train_cord(
            training_cases(Path(cases), "mr", leave_out_fold), seed, effort, Progress(progress)
        ).to_arrays()
    models.save_model(output, structure, arrays)


def _volume(image: Image, series: str | None = None) -> Volume:
    return image if isinstance(image, Volume) else read_volume(image, series)


def _points(seeds: Seeds | None) -> Points:
    if isinstance(seeds, Points):
        return seeds
    return read_points(seeds) if isinstance(seeds, str | os.PathLike) else Points.of([] if seeds is None else seeds)


def _fractions(mask: Mask, label: int | None = None) -> Volume:
    from spinalseg.measure.masks import as_fractions

    return as_fractions(mask.fractions if isinstance(mask, Segmentation) else _volume(mask), label)
