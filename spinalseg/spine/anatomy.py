"""The vertebrae, their usual heights, and what a canal can hold."""

from enum import IntEnum
from itertools import pairwise

VERTEBRAE = [
    "",
    *(f"{part}{n}" for part, count in (("C", 7), ("T", 12), ("L", 5), ("S", 5)) for n in range(1, count + 1)),
]
"""Numbered as in Spinal Cord Toolbox: C1 is 1 and T1 is 8, and disc k lies above vertebra k."""

EXTRA_VERTEBRAE = {"T13": "T12", "L6": "L5"}
"""Those that only some people have, each with the vertebra above it, which it resembles."""

SPINE = [*VERTEBRAE[:20], "T13", *VERTEBRAE[20:25], "L6", *VERTEBRAE[25:]]
"""Every vertebra that anyone has, in order."""

VARIANT_DISCS = (("T11", "L1"), ("T12", "T13"), ("T13", "L1"), ("L4", "S1"), ("L5", "L6"), ("L6", "S1"))
NEIGHBOURS = sorted([*pairwise(VERTEBRAE), *VARIANT_DISCS], key=lambda pair: [SPINE.index(name) for name in pair])
"""The vertebrae above and below every disc that anyone has, from the top down."""

HEIGHTS_MM = {
    "C2": 16.0, "C3": 17.9, "C4": 16.7, "C5": 16.2, "C6": 16.0, "C7": 17.0,
    "T1": 19.7, "T2": 21.4, "T3": 22.1, "T4": 22.8, "T5": 23.2, "T6": 23.8,
    "T7": 24.2, "T8": 24.8, "T9": 25.3, "T10": 26.6, "T11": 29.0, "T12": 31.0,
    "L1": 33.0, "L2": 33.7, "L3": 33.2, "L4": 31.6, "L5": 25.5, "S1": 25.0, "S2": 27.0,
}  # fmt: skip
"""From disc to disc along an adult's canal.

They combine the gaps between vertebral centres in VerSe (Sekuboyina et al. 2021) with those between the training
scans' discs. C2 starts where the PAM50 template puts its border with C1, since there is no disc.
"""

C1_HEIGHT_MM = 12.0  # As in the PAM50 template.

NAMED = VERTEBRAE[2:27]
"""What the reader tells apart. "C2" includes all that lies above it, and "S2" the rest of the sacrum."""


class Contents(IntEnum):
    """What a line passes through. From the head downwards these can only come in this order, between two NO_SPINE."""

    NO_SPINE = 0
    BRAIN_STEM = 1
    CORD = 2
    SAC = 3  # With no cord in it.
    CANAL = 4  # In which neither cord nor fluid can be made out, as in CT.


def usual_vertebra(name: str) -> str:
    """The vertebra itself or, for one that most people lack, the one that it resembles."""
    return EXTRA_VERTEBRAE.get(name, name)
