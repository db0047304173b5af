"""The user's seeds, put in order and checked against the scan."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spinalseg.cord.region import CordMap
from spinalseg.cord.settings import CORD_SETTINGS
from spinalseg.cord.stack import Stack
from spinalseg.errors import Refusal
from spinalseg.geometry.points import describe
from spinalseg.geometry.volume import Array
from spinalseg.progress import Progress
from spinalseg.spine.anatomy import Contents
from spinalseg.spine.reading import Reading

EXTENT = CORD_SETTINGS.extent


@dataclass(frozen=True, eq=False)
class Seeds:
    """Two or more points in the cord, on different slices."""

    points_ras: Array  # Upper first.
    numbers: Array  # As the user counts them, from 1.

    @classmethod
    def checked(cls, points_ras: Array, stack: Stack) -> Self:
        """From points in any order. Too few of them, or too close ones, are refused."""
        if len(points_ras) < 2:
            raise Refusal(
                f"The cord needs two seeds, and {'only one was' if len(points_ras) else 'none were'} given. "
                "Place one in the cord at each end of the stretch."
            )
        grid = stack.fine.grid
        slices = grid.to_ijk(points_ras)[:, 2]
        order = np.argsort(slices, kind="stable")
        seeds = cls(points_ras[order], order + 1)
        if np.ptp(np.rint(slices)) == 0 or np.ptp(slices) * grid.spacing_mm[2] < EXTENT.min_seeds_apart_mm:
            raise Refusal(
                f"The seeds lie on one axial slice, or within {EXTENT.min_seeds_apart_mm:.0f} mm of it. "
                "Place one near each end of the stretch."
            )
        return seeds

    def name(self, index: int | np.integer) -> str:
        """For a message to the user."""
        return describe(self.numbers[index], self.points_ras[index])


def refuse_seeds_beside_cord(
    seeds: Seeds, reading: Reading, stack: Stack, cord_map: CordMap, progress: Progress
) -> None:
    """A seed with no cord under it is a mistake if there is cord beside it. Otherwise it may lie past an end."""
    absent, clear = EXTENT.beside_presence
    for index, seed_ras in enumerate(seeds.points_ras):
        along_mm, aside_mm = reading.line.locate(seed_ras)
        row = int(np.clip(round(along_mm), 0, len(reading.contents) - 1))
        if aside_mm > EXTENT.seed_slack_px and reading.contents[row] == Contents.CORD:
            places_kij = stack.on_slices(np.array([seed_ras, reading.line.points_ras[row]]))
            at_seed, on_line = cord_map.presence(places_kij, progress, EXTENT.seed_slack_px)
            if at_seed < absent and on_line > clear:
                raise Refusal(f"{seeds.name(index)} is not in the cord, which passes beside it. Move it into the cord.")
