"""Tells a narrowing of the bony canal from the waist that it has in every vertebra.

The canal is narrowest at the top of each lamina, and widens between one lamina and the next. Below the neck that alone
can take a quarter off its diameter, so a narrowing must also stand out from the waists around it.
"""

import numpy as np

from spinalseg.geometry.volume import Array

DEEPEST_WAIST = 0.27  # A deeper dip is a narrowing even if every vertebra has one.
MIN_SHORTFALL = 0.1  # How far a narrowing lies below the other waists.
OWN_WAIST_MM = 10  # To each side.
VERTEBRA_MM = 32  # Long enough to hold one waist, even in the loin.
VERTEBRAE_A_SIDE = 2


def is_usual_waist(values: Array, row: int, depth: float) -> bool:
    """Whether the dip at `row` is much like those of the vertebrae around it. `values` are 1 mm apart."""
    sides = [_waists(values[row::-1]), _waists(values[row:])]
    usual = [np.mean(side) for side in sides if side]
    return bool(usual and depth < DEEPEST_WAIST and values[row] > (1 - MIN_SHORTFALL) * np.mean(usual))


def _waists(onwards: Array) -> list[float]:
    """The least value in each of the next vertebrae, of those that the mask holds whole."""
    starts = OWN_WAIST_MM + VERTEBRA_MM * np.arange(VERTEBRAE_A_SIDE)
    vertebrae = [onwards[start : start + VERTEBRA_MM] for start in starts]
    return [float(each.min()) for each in vertebrae if len(each) == VERTEBRA_MM]
