"""Random walks alternating with topology refinement (Wang 2015, section III-C.3)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array, Volume
from spinalseg.progress import Progress
from spinalseg.walks import topology
from spinalseg.walks.walker import walk

MAX_WALKS = 6
MIN_SD_IN_EDGES = 0.2  # A very clean scan would otherwise admit no virtual point.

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
    probability: Array  # Of each voxel's walker reaching the foreground first.

    @property
    def line(self) -> CentreLine:
        return CentreLine.through(self.mask.grid.to_ras(self.medial.points[::-1]), smoothing_mm=5.0)


def cascade(search: Search, mask: Array, progress: Progress | None = None) -> Iterator[Stage]:
    """Yields the classifier's `mask`, and then each walk's result until the line's length is stable."""
    values, min_sd = np.ascontiguousarray(search.image.voxels), MIN_SD_IN_EDGES * search.edge
    line, reached = topology.refine(mask, values, search.guide, min_sd), None
    yield Stage(search.image.with_voxels(mask), line, mask)
    for _ in range(MAX_WALKS):
        if progress:
            progress.tick()
        reached = walk(values, *search.place_seeds(line, mask), search.edge, start=reached)
        mask = _touching(reached > 0.5, search.core)
        before, line = line, topology.refine(mask, values, search.guide, min_sd)
        yield Stage(search.image.with_voxels(mask), line, reached)
        if line.admitted.sum() <= before.admitted.sum():
            return


def _touching(mask: Array, core: Array) -> Array:
    pieces, _ = ndimage.label(mask)
    return np.isin(pieces, np.unique(pieces[mask & core]))
