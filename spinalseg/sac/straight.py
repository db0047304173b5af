"""The scan straightened along the spine, as the sac's walker and wall see it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array, Volume
from spinalseg.sac.classifier import OFFSETS_MM, PIXEL_MM, ROW_MM
from spinalseg.sac.settings import SAC_SETTINGS

WALK = SAC_SETTINGS.walk


@dataclass(frozen=True, eq=False)
class Straightened:
    """Arrays are [row, right, front]. A straight place is (right, front, -along) in mm from the top of the line."""

    rows: Sections
    values: Array  # NaN outside the scan.
    probability: Array  # The classifier's.

    @cached_property
    def fluid(self) -> Array:
        """The fluid's value near each row, which changes with the distance from the coil."""
        in_sac = np.where((self.probability > 0.5) & np.isfinite(self.values), self.values, np.inf)
        in_order = np.sort(in_sac.reshape(len(in_sac), -1))
        counts = np.isfinite(in_order).sum(1)
        known = np.flatnonzero(counts)
        if not len(known):
            return np.full(len(counts), np.nanmax(self.values))
        levels = in_order[known, (WALK.fluid_quantile * counts[known]).astype(int)]
        levels = ndimage.median_filter(
            np.interp(np.arange(len(counts)), known, levels), WALK.fluid_rows, mode="reflect"
        )
        return np.maximum(levels, 1e-3)

    def volume(self, by_row: Array) -> Volume:
        """Any such array at its straight places, with slices that run upwards."""
        affine = np.diag([PIXEL_MM, PIXEL_MM, ROW_MM, 1.0])
        affine[:3, 3] = OFFSETS_MM[0], OFFSETS_MM[0], -ROW_MM * (len(by_row) - 1)
        return Volume(np.ascontiguousarray(by_row[::-1].transpose(1, 2, 0)), affine)

    def places_of(self, points_ras: Array) -> Array:
        """The straight places of those points that lie beside the line."""
        places = []
        for point in points_ras:
            along_mm = CentreLine(self.rows.centres).locate(point)[0]
            if 0 <= (row := round(along_mm / ROW_MM)) < len(self.rows):
                offset = point - self.rows.centres[row]
                places.append((offset @ self.rows.right[row], offset @ self.rows.anterior[row], -along_mm))
        beside = np.reshape(places, (-1, 3))
        return np.asarray(beside[(abs(beside[:, :2]) < OFFSETS_MM[-1]).all(1)])
