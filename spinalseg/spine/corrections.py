"""What one click, drag or new name does to a list of discs."""

from collections.abc import Sequence
from dataclasses import replace

from spinalseg.geometry.volume import Array
from spinalseg.spine.discs import GUESS_MARK, Disc, combined, index_among

UNKNOWN_DISC = "C2-C3" + GUESS_MARK


def name_at(place_ras: Array, known: Sequence[Disc]) -> str:
    """The label for a new point: that of the nearest known disc, as a guess unless the point lies on a sure one."""
    if not known:
        return UNKNOWN_DISC
    nearest = min(known, key=lambda disc: float(((place_ras - disc.ras) ** 2).sum()))
    is_on_it = index_among(known, replace(nearest, ras=tuple(place_ras))) is not None
    return nearest.label if is_on_it else nearest.name + GUESS_MARK


def corrected(known: Sequence[Disc], edited: Disc) -> list[Disc] | None:
    """The edited disc in the place of the one that it lies on, if any, and the rest counted from it."""
    index = index_among(known, edited)
    if index is None:
        return None
    if edited.is_guess and edited.name == known[index].name:  # Only its place has changed.
        return [*known[:index], edited, *known[index + 1 :]]
    return combined([replace(edited, is_guess=False)], known)
