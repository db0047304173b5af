"""Trains the canal's pyramid. Each tree learns from the mistakes that the coarser ones let through."""

from dataclasses import dataclass

import numpy as np

from spinalseg.canal.boosting import BINS, Pyramid, Tree, binned
from spinalseg.canal.features import PLACEMENTS, TEMPLATES, VOXEL_MM, Features, IntegralImage
from spinalseg.errors import Refusal
from spinalseg.geometry.resample import regrid
from spinalseg.geometry.volume import Array, Volume
from spinalseg.intensities import hounsfield_scale
from spinalseg.io.images import read_image
from spinalseg.progress import Progress
from spinalseg.training.adaboost import Samples, grow_tree
from spinalseg.training.cases import Case, TracedCanal, traced_canal
from spinalseg.training.ct_warps import Crop, Source, labelled_source, random_crop, random_phantom

CROPS = 2400
PHANTOMS = 12
POOL = 2000
MINING_THRESHOLDS = (0.15, 0.2)  # Looser than at run time, so that the finer trees know more than they will meet.


@dataclass(frozen=True)
class Level:
    """How one tree of the pyramid is taught: what counts as canal and as not, and how many learners each depth has."""

    canal_within_mm: float
    other_beyond_mm: float
    learners: tuple[int, ...]
    canal_share: float


LEVELS = (Level(5.0, 12, (24, 50, 60), 0.5), Level(3.5, 8, (40, 70, 90), 0.5), Level(2.5, 6, (80, 130, 150), 0.35))


def train_canal(cases: list[Case], seed: int, effort: float, progress: Progress) -> Pyramid:
    """The three trees, from warped crops of the cases and of phantoms."""
    rng = np.random.default_rng(seed)
    with progress.step("Warping the scans", 0.0):
        crops = _crops(cases, effort, rng, progress)
    trees: list[Tree] = []
    for index, level in enumerate(LEVELS):
        with progress.step(f"Growing tree {index + 1} of {len(LEVELS)}", 0.25 * (index + 1)):
            coarser = Pyramid(tuple(trees))
            miner = grow_tree(_samples(crops[::5], coarser, None, level, rng, progress), (50,), 0.5, rng)
            samples = _samples(crops, coarser, miner, level, rng, progress)
            trees.append(grow_tree(samples, level.learners, level.canal_share, rng))
    return Pyramid(tuple(trees))


def _source(scan: Volume, canal: TracedCanal | None) -> Source:
    return labelled_source(regrid(scan, [VOXEL_MM] * 3, hounsfield_scale(scan)).upright(), canal)


def _crops(cases: list[Case], effort: float, rng: np.random.Generator, progress: Progress) -> list[Crop]:
    scans = [(case, image) for case in cases if (image := case.file("image"))]
    if all(case.facts.get("region") == "no-spine" for case, _ in scans):
        raise Refusal("No training case has an image of a spine. Add image.nii.gz and centreline.json to some.")
    # Regions get shares by the square root of their size, so that many scans of one do not drown the others.
    regions = [case.facts.get("region") for case, _ in scans]
    shares = np.array([regions.count(region) ** -0.5 for region in regions])
    crops = []
    for (case, image), share in zip(scans, shares / shares.sum()):
        source = _source(read_image(image), None if case.facts.get("region") == "no-spine" else traced_canal(case))
        crops += [random_crop(source, rng) for _ in range(int(np.ceil(share * CROPS * effort)))]
        progress.tick()
    for _ in range(int(np.ceil(PHANTOMS * effort))):
        source = _source(*random_phantom(rng))
        crops += [random_crop(source, rng) for _ in range(12)]
    return crops


def _samples(
    crops: list[Crop], coarser: Pyramid, miner: Tree | None, level: Level, rng: np.random.Generator, progress: Progress
) -> Samples:
    """The line's voxels, and others that the coarser trees pass.

    A quick `miner` tree picks out the hardest of those, which is hard-negative mining.
    """
    codes = _random_codes(rng)
    features = Features.from_codes(codes)
    values, labels = [], []
    for crop in crops:
        integral = IntegralImage(crop.hu)
        # The core is as wide in a small spine as in a large one, since the track's support is read in a fixed square.
        canal = np.argwhere((crop.distance_mm >= 0) & (crop.distance_mm * crop.scale <= level.canal_within_mm))
        other = coarser.candidates(crop.hu, integral, progress, MINING_THRESHOLDS)
        distance = crop.distance_mm[tuple(other.T)]
        # Far mistakes mislead the cascade and near ones do not, so each kind has its own quota.
        far = other[distance > 20]
        groups = [(canal, 30), (far, 20), (other[(distance > level.other_beyond_mm) & (distance <= 20)], 18)]
        if miner:
            far = rng.permutation(far)[:2500]
            groups.append((far[miner.probability(integral, far) > 0.6], 50))
        drawn = [rng.permutation(group)[:quota] for group, quota in groups]
        values.append(integral.evaluate(features, np.concatenate(drawn)))
        labels.append(np.arange(len(values[-1])) < len(drawn[0]))
        progress.tick()
    low, high = np.quantile(np.concatenate([part[::10] for part in values]), [0.01, 0.99], axis=0).astype(np.float32)
    width = np.maximum(high - low, 1) / BINS
    bins = np.concatenate([binned(part, low, width) for part in values])
    return Samples(codes, low, width, np.ascontiguousarray(bins.T), np.concatenate(labels))


def _random_codes(rng: np.random.Generator) -> Array:
    """A draw from the paper's pool, leaning to boxes near the voxel, where the canal's own wall is."""
    nearness = np.array([1 / (1 + (shift / 5) ** 2) for _, shift in PLACEMENTS])
    placements = rng.choice(len(PLACEMENTS), (POOL, 3), p=nearness / nearness.sum())
    return np.column_stack([rng.integers(len(TEMPLATES), size=POOL), placements]).astype(np.uint8)
