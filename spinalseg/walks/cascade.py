"""Random walks alternating with topology refinement (Wang 2015, section III-C.3)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array, Volume
from spinalseg.progress import Progress
from spinalseg.walks import topology
from spinalseg.walks.settings import WALKS_SETTINGS
from spinalseg.walks.walker import walk

CASCADE = WALKS_SETTINGS.cascade

PlaceSeeds = Callable[[topology.MedialLine, Array], tuple[Array, Array]]
"""Gives the foreground and the background seeds, from the medial line and the mask before."""


@dataclass(frozen=True, eq=False)
class Search:
    """What one structure tells the cascade. Positions are (i, j, k) on the image, whose slices run upwards."""

    image: Volume
    edge: float  # The difference between neighbouring voxels that starts to hold a walker back.
    guide: Array  # A point in each slice, along which the medial line may grow.
    core: Array  # Pieces that do not touch these voxels are dropped.
    place_seeds: PlaceSeeds


@dataclass(frozen=True, eq=False)
class Stage:
    """A tentative segmentation."""

    mask: Volume
    medial: topology.MedialLine
    probability: Volume  # Of each voxel's walker reaching the foreground first.

    @property
    def line(self) -> CentreLine:
        """The medial line in the world, upper end first."""
        return CentreLine.through(self.mask.grid.to_ras(self.medial.points[::-1]), CASCADE.line_smoothing_mm)


def cascade(search: Search, mask: Array, progress: Progress | None = None) -> Iterator[Stage]:
    """Yields the classifier's `mask`, and then each walk's result until the line and the seeds stop growing."""
    image = search.image
    values, min_sd = np.ascontiguousarray(image.voxels), CASCADE.min_sd_in_edges * search.edge
    line, probability = topology.refine(mask, values, search.guide, min_sd), mask.astype(np.float32)
    yield Stage(image.with_voxels(mask), line, image.with_voxels(probability))
    line_length = seed_count = 0
    for _ in range(CASCADE.max_walks):
        foreground, background = search.place_seeds(line, mask)
        if line.admitted.sum() <= line_length and foreground.sum() < CASCADE.settled_growth * seed_count:
            return
        if progress:
            progress.tick()
        line_length, seed_count = line.admitted.sum(), foreground.sum()
        probability = walk(values, foreground, background, search.edge, start=probability)
        mask = _touching(probability > 0.5, search.core)
        line = topology.refine(mask, values, search.guide, min_sd)
        yield Stage(image.with_voxels(mask), line, image.with_voxels(probability))


def _touching(mask: Array, core: Array) -> Array:
    pieces, _ = ndimage.label(mask)
    return np.isin(pieces, np.unique(pieces[mask & core]))
