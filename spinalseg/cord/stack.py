"""The scan as the cord's steps see it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spinalseg.cord.settings import CORD_SETTINGS
from spinalseg.geometry.resample import onto, regrid, world_grid
from spinalseg.geometry.volume import Array, Volume
from spinalseg.intensities import Scale
from spinalseg.progress import Progress

STACK = CORD_SETTINGS.stack

# The networks are trained on these.
FINEST_MM = (0.4, 0.4, 0.9)
SEARCH_PIXEL_MM, SEARCH_GAP_MM = 1.0, 2.0
ALREADY_SCALED = Scale(offset=0, gain=1, low=0, high=2)  # It only clips the overshoot of cubic interpolation.


@dataclass(frozen=True, eq=False)
class Stack:
    """Two copies with intensities of about 0..1, both with i to the right, j to the front and k downwards."""

    fine: Volume  # The scan's own voxels, unless those are finer than the outline can use.
    coarse: Volume  # For the search.

    @classmethod
    def of(cls, upright: Volume, scale: Scale, progress: Progress) -> Self:
        """From a scan whose own axes run to the right, to the front and upwards."""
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
        if (turns_deg < STACK.max_turns_deg).all():
            return cls.of(upright, scale, progress)
        world = world_grid(scan.grid.corners_ras(), STACK.resampled_voxel_mm)
        # Linear interpolation would blur the edge, and cost the cord over 1 % of its area.
        turned = onto(cls.of(upright, scale, progress).fine, world, outside=None, order=3)
        return cls.of(turned, ALREADY_SCALED, progress)

    @property
    def slices(self) -> Array:
        """The coarse copy as [k, i, j]."""
        return self.coarse.voxels.transpose(2, 0, 1)

    @property
    def gap_mm(self) -> float:
        """Between those slices."""
        return float(self.coarse.grid.spacing_mm[2])

    def to_kij(self, ras: Array) -> Array:
        """World points as (k, i, j) of the coarse copy."""
        return self.coarse.grid.to_ijk(ras)[..., [2, 0, 1]]

    def on_slices(self, ras: Array) -> Array:
        """The same, each moved to the nearest slice."""
        kij = self.to_kij(ras)
        kij[:, 0] = np.clip(np.rint(kij[:, 0]), 0, len(self.slices) - 1)
        return kij

    def fine_slices(self, ras: Array) -> Array:
        """The nearest slice of the fine copy to each world point."""
        return np.clip(np.rint(self.fine.grid.to_ijk(ras)[:, 2]), 0, self.fine.grid.shape[2] - 1).astype(int)

    def to_ras(self, kij: Array) -> Array:
        """The way back."""
        return self.coarse.grid.to_ras(np.asarray(kij)[..., [1, 2, 0]])


def search_spacing_mm(fine: Volume) -> list[float]:
    """The spacing of the coarse copy."""
    return [SEARCH_PIXEL_MM, SEARCH_PIXEL_MM, max(fine.grid.spacing_mm[2], SEARCH_GAP_MM)]


def squares_around(slices: Array, points_kij: Array, half_px: int) -> Array:
    """A square of pixels around each point, continued past the stack's edge with its last pixels."""
    k, i, j = np.rint(points_kij).astype(int).T
    offsets = np.arange(-half_px, half_px + 1)
    i, j = (np.clip(centres[:, None] + offsets, 0, count - 1) for centres, count in zip((i, j), slices.shape[1:]))
    return slices[k[:, None, None], i[:, :, None], j[:, None, :]]
