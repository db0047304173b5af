"""Where the canal stops in the sacrum."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spinalseg.canal.settings import CANAL_SETTINGS
from spinalseg.geometry.centreline import STEP_MM, CentreLine
from spinalseg.geometry.volume import Array
from spinalseg.spine.anatomy import HEIGHTS_MM
from spinalseg.spine.discs import GUESS_MARK, Disc
from spinalseg.spine.reading import Reading

LUMBOSACRAL_DISCS = {"L3-L4", "L4-L5", "L4-S1", "L5-L6", "L5-S1", "L6-S1", "S1-S2"}
SACRAL_VERTEBRAE = 5


@dataclass(frozen=True, eq=False)
class Sacrum:
    """The disc on top of it, and the spine's size, by which its vertebrae are counted."""

    disc: Disc
    size: float

    @classmethod
    def reached_by(cls, line: CentreLine, reading: Reading) -> Self | None:
        """None unless the line surely runs into it. The disc's name may be a level off."""
        disc = next((disc for disc in reading.discs if disc.below == "S1"), None)
        if disc and set(disc.could_be) <= LUMBOSACRAL_DISCS and line.locate(disc.ras)[0] < line.length_mm:
            return cls(disc, reading.size)
        return None

    def stop_mm(self, line: CentreLine, inside_ras: Array) -> float:
        """The lower border of S1, unless the user has put an inside point further down.

        Below that the canal is a thin crescent behind marrow that can be as dark as it is, and the wall strays there.
        """
        clicks_mm = [line.locate(point)[0] + CANAL_SETTINGS.ends.past_click_mm for point in inside_ras]
        return max([self._s2_starts_mm(line) - STEP_MM, *clicks_mm])

    def level_at_end(self, line: CentreLine) -> str:
        """The name of the vertebra in which the line ends."""
        below_s1 = (line.length_mm - self._s2_starts_mm(line)) / (self.size * HEIGHTS_MM["S2"])
        return f"S{np.clip(1 + np.ceil(below_s1), 1, SACRAL_VERTEBRAE):.0f}" + GUESS_MARK * self.disc.is_guess

    def _s2_starts_mm(self, line: CentreLine) -> float:
        return line.locate(self.disc.ras)[0] + self.size * HEIGHTS_MM["S1"]
