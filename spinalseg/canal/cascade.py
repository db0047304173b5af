"""Random walks alternating with topology refinement (Wang 2015, section III-C.3)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinalseg.canal import topology
from spinalseg.canal.seeds import BAND_VOXELS, near, place_seeds
from spinalseg.canal.track import SEED_PROBABILITY
from spinalseg.canal.walker import walk
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array, Volume
from spinalseg.progress import Progress

MAX_WALKS = 6


@dataclass(frozen=True, eq=False)
class Stage:
    """A tentative segmentation, on the part of the 2 mm grid round the spine."""

    mask: Volume
    medial: topology.MedialLine

    @property
    def line(self) -> CentreLine:
        return CentreLine.through(self.mask.grid.to_ras(self.medial.points[::-1]), smoothing_mm=5.0)


def cascade(
    scan: Volume, probability: Array, guide: Array, inside: Array, outside: Array, progress: Progress | None = None
) -> Iterator[Stage]:
    """Yields the classifier's seeds, and then each walk's result until the line's length is stable."""
    box = scan.grid.box_round(scan.grid.to_ras(guide), 2.0 * (BAND_VOXELS + 4))
    corner = np.array([part.start for part in box])
    scan, guide, inside, outside = scan.cropped(box), guide - corner, inside - corner, outside - corner
    hu = np.ascontiguousarray(scan.voxels)
    on_track = near(guide, 4, hu.shape)
    mask = (probability[box] > SEED_PROBABILITY) & on_track & ~near(outside, 3, hu.shape) | near(inside, 1, hu.shape)
    line, reached = topology.refine(mask, hu, guide), None
    yield Stage(scan.with_voxels(mask), line)
    for _ in range(MAX_WALKS):
        if progress:
            progress.tick()
        reached = walk(hu, *place_seeds(line, mask, hu, inside, outside), start=reached)
        mask = _touching(reached > 0.5, on_track)
        before, line = line, topology.refine(mask, hu, guide)
        yield Stage(scan.with_voxels(mask), line)
        if line.admitted.sum() <= before.admitted.sum():
            return


def _touching(mask: Array, core: Array) -> Array:
    pieces, _ = ndimage.label(mask)
    return np.isin(pieces, np.unique(pieces[mask & core]))
