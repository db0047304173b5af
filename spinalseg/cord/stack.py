"""The scan as the cord's steps see it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spinalseg.geometry.resample import regrid
from spinalseg.geometry.volume import Array, Volume
from spinalseg.intensities import Scale
from spinalseg.progress import Progress

FINEST_MM = (0.4, 0.4, 0.9)
SEARCH_PIXEL_MM, SEARCH_GAP_MM = 1.0, 2.0


@dataclass(frozen=True, eq=False)
class Stack:
    """Two copies with intensities of about 0..1, both with i to the right, j to the front and k downwards."""

    fine: Volume  # The scan's own voxels, unless those are finer than the outline can use.
    coarse: Volume  # For the search.

    @classmethod
    def of(cls, upright: Volume, scale: Scale, progress: Progress) -> Self:
        scan, spacing_mm = upright.flipped(2), upright.grid.spacing_mm
        if (spacing_mm >= FINEST_MM).all():
            fine = scan.with_voxels(scale(scan.voxels))
        else:
            fine = regrid(scan, np.maximum(spacing_mm, FINEST_MM), scale, progress)
        return cls(fine, regrid(fine, search_spacing_mm(fine), progress=progress))

    @property
    def slices(self) -> Array:
        return self.coarse.voxels.transpose(2, 0, 1)

    @property
    def gap_mm(self) -> float:
        return float(self.coarse.grid.spacing_mm[2])

    def to_track(self, ras: Array) -> Array:
        """World points as (slice, i, j) of the coarse copy."""
        return self.coarse.grid.to_ijk(ras)[..., [2, 0, 1]]

    def to_ras(self, track: Array) -> Array:
        return self.coarse.grid.to_ras(np.asarray(track)[..., [1, 2, 0]])


def search_spacing_mm(fine: Volume) -> list[float]:
    return [SEARCH_PIXEL_MM, SEARCH_PIXEL_MM, max(fine.grid.spacing_mm[2], SEARCH_GAP_MM)]
