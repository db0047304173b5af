"""Trains the cord's shape model, spread limits and two networks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spinalseg.cord.model import CordModel
from spinalseg.cord.shapes import HALF_SIZE, ShapeModel
from spinalseg.cord.stack import Stack
from spinalseg.errors import Refusal
from spinalseg.geometry.resample import onto
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array, Volume
from spinalseg.intensities import mr_scale
from spinalseg.io.images import read_image
from spinalseg.networks import Network
from spinalseg.progress import Progress
from spinalseg.training.cases import Case
from spinalseg.training.cord_samples import outline_samples, region_samples
from spinalseg.training.mr_examples import Example, varied
from spinalseg.training.mr_synthesis import synthesise
from spinalseg.training.perceptron import fit_network

EXAMPLES_PER_ROUND = 250


@dataclass(frozen=True)
class Curriculum:
    """How one network is taught."""

    samples: Callable[[Example, int, np.random.Generator], tuple[Array, Array]]
    layers: tuple[int, ...]
    rounds: int
    per_example: int
    reach_mm: float
    synthetic_share: float
    off_cord_share: float
    cordless_share: float  # Of brain, and of the sac below the conus.
    rough_label_weight: float  # Of labels made by a tool or marked only fair, beside good ones drawn by people.


REGION = Curriculum(
    region_samples,
    layers=(320, 160, 96),
    rounds=100,
    per_example=170,
    reach_mm=34.0,
    synthetic_share=0.3,
    off_cord_share=0.22,
    cordless_share=0.09,
    rough_label_weight=0.8,
)
OUTLINE = Curriculum(
    outline_samples,
    layers=(256, 128, 64),
    rounds=200,
    per_example=200,
    reach_mm=18.0,
    synthetic_share=0.55,
    off_cord_share=0.0,
    cordless_share=0.0,
    rough_label_weight=0.2,
)


@dataclass(frozen=True, eq=False)
class Source:
    """A labelled scan, from which examples are cut."""

    case: Case
    example: Example
    centres_ijk: Array


def train_cord(cases: list[Case], seed: int, effort: float, progress: Progress) -> CordModel:
    """The shape model, the spread limits and both networks, from the labelled cases and invented cords."""
    rng = np.random.default_rng(seed)
    labelled = [(case, label) for case in cases if (label := case.file("label")) and not case.facts.get("duplicate_of")]
    with progress.step("Fitting the shape model", 0.0):
        sources = [
            _source(case, read_image(image), read_image(label))
            for case, label in labelled
            if (image := case.file("image"))
        ]
        if not sources:
            raise Refusal("No training case has both image.nii.gz and label.nii.gz. See docs/training.md.")
        shape = ShapeModel.fit(np.concatenate([_label_sections(read_image(label), rng) for _, label in labelled]))
    with progress.step("Teaching the region network", 0.05):
        region = teach(REGION, sources, [part for case in cases for part in _cordless(case)], effort, rng, progress)
    with progress.step("Teaching the outline network", 0.45):
        outline = teach(OUTLINE, sources, [], effort, np.random.default_rng([seed, 1]), progress)
    return CordModel(shape, _spread_limits(sources), region, outline)


def teach(
    curriculum: Curriculum,
    sources: list[Source],
    cordless: list[Example],
    effort: float,
    rng: np.random.Generator,
    progress: Progress,
) -> Network:
    """One network, from fresh examples in every round. People with many scans do not outweigh the others."""
    subjects = [source.case.facts["subject"] for source in sources]
    chances = np.array(
        [_worth(source, curriculum) / subjects.count(subject) ** 0.5 for source, subject in zip(sources, subjects)]
    )

    def example() -> Example:
        if cordless and rng.random() < curriculum.cordless_share:
            part = cordless[rng.integers(len(cordless))]
            return varied(part, part.centres_ijk, curriculum.reach_mm, rng)
        if rng.random() < curriculum.synthetic_share:
            return synthesise(min(curriculum.reach_mm, 26), rng, cordless=rng.random() < 3 * curriculum.cordless_share)
        source = sources[rng.choice(len(sources), p=chances / chances.sum())]
        return varied(
            source.example, source.centres_ijk, curriculum.reach_mm, rng, rng.random() < curriculum.off_cord_share
        )

    def draw() -> tuple[Array, Array]:
        features, targets = zip(
            *(curriculum.samples(example(), curriculum.per_example, rng) for _ in range(EXAMPLES_PER_ROUND))
        )
        return np.concatenate(features), np.concatenate(targets)

    return fit_network(
        draw, curriculum.layers, int(np.ceil(curriculum.rounds * effort)), int(rng.integers(1 << 30)), progress
    )


def _worth(source: Source, curriculum: Curriculum) -> float:
    """Longer scans hold more to learn."""
    facts, grid = source.case.facts, source.example.label.grid
    is_good = facts.get("label_kind", "manual") in ("manual", "corrected") and facts.get("quality", "good") == "good"
    return (1.0 if is_good else curriculum.rough_label_weight) * min(grid.shape[2], 150) ** 0.35


def _source(case: Case, scan: Volume, label: Volume) -> Source:
    image = Stack.of(scan.upright(), mr_scale(scan), Progress()).fine
    example = Example(image, onto(label.with_voxels(label.voxels > 0.5), image.grid))
    if not example.labelled_slices.any():
        raise Refusal(f"The label of {case.name} is empty, or does not lie on its image.")
    return Source(case, example, example.centres_ijk)


def _cordless(case: Case) -> list[Example]:
    if not (heights := case.landmarks.get("no_cord_s_mm")) or not (path := case.file("image")):
        return []
    scan = read_image(path)
    image = Stack.of(scan.upright(), mr_scale(scan), Progress()).fine
    middles = image.grid.to_ras([(*np.divide(image.grid.shape[:2], 2), k) for k in range(image.grid.shape[2])])[:, 2]
    beyond = [middles > mm if side == "above" else middles < mm for side, mm in heights.items()]
    parts = [image.with_voxels(image.voxels[..., slices]) for slices in beyond]
    return [Example(part, part.with_voxels(np.zeros_like(part.voxels)), complete=True) for part in parts]


def _label_sections(label: Volume, rng: np.random.Generator, count: int = 60) -> Array:
    """Axial sections around their centroids, at sizes from a wasted thoracic cord to a large cervical one."""
    label = label.upright()
    label = label.cropped(label.occupied_box(margin=1) or (slice(None),) * 3)
    label = label.with_voxels((label.voxels > 0.5).astype(np.float32))
    example = Example(label, label)
    centres = label.grid.to_ras(example.centres_ijk[rng.choice(np.flatnonzero(example.labelled_slices), count)])
    right, front = (np.arange(-half, half + 1) / rng.uniform(0.9, 1.1, (count, 1)) for half in HALF_SIZE)
    size = rng.uniform(0.8, 1.15, (count, 1, 1))
    return label.sample(
        Sections.in_slices(centres, label.grid).points(right[:, :, None] / size, front[:, None] / size), 0
    )


def _spread_limits(sources: list[Source]) -> Array:
    """Three standard deviations either side of the mean spread of the cord's intensities in a slice."""
    spreads = [
        np.mean(
            [
                example.image.voxels[..., k][example.label.voxels[..., k] > 0.5].std()
                for k in np.flatnonzero(example.labelled_slices)
            ]
        )
        for example in (source.example for source in sources)
    ]
    return (np.mean(spreads) + np.array([-3, 3]) * np.std(spreads)).astype(np.float32)
