"""The user's seeds, put in order and checked against the scan."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spinalseg.cord.stack import Stack
from spinalseg.errors import Refusal
from spinalseg.geometry.points import describe
from spinalseg.geometry.volume import Array

MIN_APART_MM = 5.0


@dataclass(frozen=True, eq=False)
class Seeds:
    points_ras: Array  # Upper first.
    numbers: Array  # As the user counts them, from 1.

    @classmethod
    def checked(cls, points_ras: Array, stack: Stack) -> Self:
        if len(points_ras) < 2:
            raise Refusal(
                f"The cord needs two seeds, and {'only one was' if len(points_ras) else 'none were'} given. "
                "Place one in the cord at each end of the stretch."
            )
        grid = stack.fine.grid
        slices = grid.to_ijk(points_ras)[:, 2]
        order = np.argsort(slices, kind="stable")
        seeds = cls(points_ras[order], order + 1)
        if np.ptp(np.rint(slices)) == 0 or np.ptp(slices) * grid.spacing_mm[2] < MIN_APART_MM:
            raise Refusal(
                f"The seeds lie on one axial slice, or within {MIN_APART_MM:.0f} mm of it. "
                "Place one near each end of the stretch."
            )
        return seeds

    def name(self, index: int | np.integer) -> str:
        return describe(self.numbers[index], self.points_ras[index])
