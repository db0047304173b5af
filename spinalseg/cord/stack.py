"""The scan as the cord's steps see it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spinalseg.geometry.resample import onto, regrid, world_grid
from spinalseg.geometry.volume import Array, Volume
from spinalseg.intensities import Scale
from spinalseg.progress import Progress

FINEST_MM = (0.4, 0.4, 0.9)
MAX_TURNS_DEG = (25.0, 50.0, 50.0)  # Between the voxels' axes and the patient's right, front and top.
WORLD_VOXEL_MM = 0.9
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

    @classmethod
    def along(cls, axes_ras: Array, scan: Volume, scale: Scale, progress: Progress) -> Self:
        """With the patient's right, front and top along the columns of `axes_ras`, or nearly so.

        The scan's own voxels are sharper than resampled ones, so they are kept unless the patient lies too crooked.
        """
        uprights = [scan.upright(order) for order in scan.grid.ras_orders()]
        upright = max(uprights, key=lambda each: np.trace(each.grid.directions.T @ axes_ras))
        turns_deg = np.degrees(np.arccos(np.diag(upright.grid.directions.T @ axes_ras).clip(-1, 1)))
        if (turns_deg < MAX_TURNS_DEG).all():
            return cls.of(upright, scale, progress)
        world = world_grid(scan.grid.corners_ras(), WORLD_VOXEL_MM)
        # Linear interpolation would blur the edge, and cost the cord over 1 % of its area.
        turned = onto(cls.of(upright, scale, progress).fine, world, outside=None, order=3)
        return cls.of(turned, Scale(0, 1, 0, 2), progress)

    @property
    def slices(self) -> Array:
        return self.coarse.voxels.transpose(2, 0, 1)

    @property
    def gap_mm(self) -> float:
        return float(self.coarse.grid.spacing_mm[2])

    def to_track(self, ras: Array) -> Array:
        """World points as (slice, i, j) of the coarse copy."""
        return self.coarse.grid.to_ijk(ras)[..., [2, 0, 1]]

    def on_slices(self, ras: Array) -> Array:
        """The same, each moved to the nearest slice."""
        track = self.to_track(ras)
        track[:, 0] = np.clip(np.rint(track[:, 0]), 0, len(self.slices) - 1)
        return track

    def to_ras(self, track: Array) -> Array:
        return self.coarse.grid.to_ras(np.asarray(track)[..., [1, 2, 0]])


def search_spacing_mm(fine: Volume) -> list[float]:
    return [SEARCH_PIXEL_MM, SEARCH_PIXEL_MM, max(fine.grid.spacing_mm[2], SEARCH_GAP_MM)]
