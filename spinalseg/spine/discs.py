"""A named disc, and how a user's own discs combine with those that were found."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from spinalseg.errors import Refusal
from spinalseg.geometry.points import Points
from spinalseg.spine.anatomy import EXTRA_VERTEBRAE, NEIGHBOURS, SPINE, VERTEBRAE

GUESS_MARK = "?"
MAX_ASIDE_MM = 45.0  # A point further from the canal belongs to another scan.
MAX_SHARE_OF_LEVEL = 0.4  # A point further from a disc, along the canal, lies in the middle of a vertebra.
LEAST_LEVEL_MM = 12.0


@dataclass(frozen=True)
class Disc:
    """An intervertebral disc, marked in the middle of the canal where the disc's plane crosses it.

    Parameters
    ----------
    above, below : str
        The vertebrae on each side, such as "C2" and "C3".
    ras : tuple of float
        Its place in mm.
    is_guess : bool
        Whether its name or its place is unsure.
    could_be : tuple of str
        Other names that the scan does not rule out.
    is_faint : bool
        Whether it was placed by the spacing of its neighbours more than by its own look.

    Examples
    --------
    >>> disc = spinalseg.Disc("L1", "L2", (0.0, -20.0, 35.0), is_guess=True)
    >>> disc.name, disc.label
    ('L1-L2', 'L1-L2?')
    """

    above: str
    below: str
    ras: tuple[float, ...]
    is_guess: bool = False
    could_be: tuple[str, ...] = ()
    is_faint: bool = False

    @classmethod
    def numbered(cls, number: int, ras: Sequence[float] | Any) -> Self:
        """By Spinal Cord Toolbox's count, in which 3 is C2-C3."""
        return cls(VERTEBRAE[number - 1], VERTEBRAE[number], tuple(map(float, ras)))

    @classmethod
    def from_record(cls, stored: dict[str, Any]) -> Self:
        """From its entry in a result's record."""
        above, below = stored["name"].split("-")
        return cls(
            above, below, tuple(stored["ras"]), stored["is_guess"], tuple(stored["could_be"]), stored["is_faint"]
        )

    @property
    def name(self) -> str:
        """Such as "C2-C3"."""
        return f"{self.above}-{self.below}"

    @property
    def label(self) -> str:
        """The name, followed by "?" if it is a guess."""
        return self.name + GUESS_MARK * self.is_guess

    def record(self) -> dict[str, Any]:
        """Its entry in a result's record."""
        return {
            "name": self.name,
            "ras": list(self.ras),
            "is_guess": self.is_guess,
            "could_be": list(self.could_be),
            "is_faint": self.is_faint,
        }


def as_points(discs: Sequence[Disc]) -> Points:
    """Labelled points, which `discs_from_points` reads back."""
    return Points.of([disc.ras for disc in discs], tuple(disc.label for disc in discs))


def describe_discs(discs: Sequence[Disc]) -> str:
    """One sentence for the console or a panel."""
    if not discs:
        return "No discs can be made out."
    guesses = sum(disc.is_guess for disc in discs)
    extent = f"Discs {discs[0].label} to {discs[-1].label}" if len(discs) > 1 else f"Disc {discs[0].label}"
    return extent + (f"; {guesses} of {len(discs)} marked ? as a guess." if guesses else ".")


def discs_from_points(points: Points) -> list[Disc]:
    """From the top down. A lone point whose label names no level stands for C2-C3."""
    pairs = [_vertebrae_named(label) for label in points.labels]
    if pairs == [None]:
        if _LEVEL_IN_LABEL.search(points.labels[0]):
            raise Refusal(
                f'The point\'s label "{points.labels[0]}" names a level, but no disc. '
                "Label it with the vertebrae above and below its disc, such as C2-C3."
            )
        pairs = [("C2", "C3")]
    discs = [
        Disc(*pair, tuple(point.tolist()), label.strip().endswith(GUESS_MARK))
        for pair, point, label in zip(pairs, points.ras, points.labels)
        if pair
    ]
    own = [disc.name for disc in discs if not disc.is_guess]
    if not discs or None in pairs or len(set(own)) < len(own):
        found = ", ".join(f'"{label}"' for label in points.labels) or "none"
        raise Refusal(
            f"Each disc point needs its own disc as its label, such as C2-C3; the labels are {found}. Rename them."
        )
    return sorted(discs, key=lambda disc: SPINE.index(disc.below))


_TWO_VERTEBRAE = re.compile(r"(?<![A-Z\d])([CTLS])[-_ ]?0?(\d+)(?!\d)[\W_]*([CTLS]?)[-_ ]?0?(\d+)(?![\d.])")
_LEVEL_IN_LABEL = re.compile(
    r"(?<![A-Z])(TH|[CTLSD])[-_ ]?\d|^[\d\W_]*\d[\W_]*$|DIS[CK][_ ]?\d|SACR|LUMB|THORA|PMJ", re.IGNORECASE
)


def _vertebrae_named(label: str) -> tuple[str, str] | None:
    """Reads "C2-C3", "c2/3", "disc C7_T1", "Th11-12" or "3"."""
    text = re.sub(r"(?<![A-Z])(TH|D)(?=[-_ ]?\d)", "T", label.strip().removesuffix(GUESS_MARK).upper())
    if text.isdecimal():
        return (VERTEBRAE[int(text) - 1], VERTEBRAE[int(text)]) if 0 < int(text) < len(VERTEBRAE) else None
    for match in _TWO_VERTEBRAE.finditer(text):
        part, number, next_part, next_number = match.groups()
        for pair in NEIGHBOURS:
            if pair == (part + number, (next_part or pair[1][0]) + next_number):
                return pair
    return None


def combined(given: Sequence[Disc], found: Sequence[Disc]) -> list[Disc]:
    """The user's discs, with others counted from them.

    The others are the given discs that are marked as guesses or, if there are none, the found ones. One named disc
    renumbers them all. Several named discs also set the extent, so found ones then only fill the gaps between them.
    """
    named = [disc for disc in given if not disc.is_guess]
    guesses = [disc for disc in given if disc.is_guess]
    if not named:
        return list(guesses or found)
    if guesses and not _has_correction(named, guesses, found):
        return list(given)
    stretches = _guesses_between(named, guesses) if guesses else _found_between(named, found)
    if stretches is None:
        return named
    order = _order_of_vertebrae([*named, *(guesses or found)], named)
    reaches_out = bool(guesses) or len(named) == 1
    discs = _counted(stretches[0][::-1], named[0], -1, order)[::-1] if reaches_out else []
    for disc, following, between in zip(named, [*named[1:], None], stretches[1:]):
        counted = _counted(between, disc, 1, order)
        fits = (counted or [disc])[-1].below == following.above if following else reaches_out
        discs += [disc, *counted] if fits else [disc]
    return discs


def _guesses_between(named: Sequence[Disc], guesses: Sequence[Disc]) -> list[Sequence[Disc]]:
    """Those above the first named disc, and then those below each one."""
    downwards = sorted(guesses, key=lambda disc: -disc.ras[2])
    cuts = [sum(guess.ras[2] > disc.ras[2] for guess in guesses) for disc in named]
    return [downwards[start:stop] for start, stop in pairwise([0, *cuts, len(guesses)])]


def _found_between(named: Sequence[Disc], found: Sequence[Disc]) -> list[Sequence[Disc]] | None:
    """The same of the found discs, without the named ones' twins. None if a named disc has no twin to count from."""
    twins = [index for disc in named if (index := index_among(found, disc)) is not None]
    if len(twins) < len(named):
        return None
    return [found[above + 1 : below] for above, below in pairwise([-1, *twins, len(found)])]


def _has_correction(named: Sequence[Disc], guesses: Sequence[Disc], found: Sequence[Disc]) -> bool:
    """Whether a list with guesses holds a name of the user's own, or is only as `spinalseg levels` wrote it."""
    names = [disc.name for disc in sorted([*named, *guesses], key=lambda disc: -disc.ras[2])]
    if any(upper.partition("-")[2] != lower.partition("-")[0] for upper, lower in pairwise(names)):
        return True
    twins = [found[index] for disc in named if (index := index_among(found, disc)) is not None]
    return any(twin.is_guess for twin in twins)


def index_among(found: Sequence[Disc], disc: Disc) -> int | None:
    """Which found disc a given one stands for, or None if it lies by none of them.

    People click on the disc itself, well in front of the canal, so only the distance along the canal counts.
    """
    if len(found) < 2:
        return None
    points = np.array([each.ras for each in found])
    index = int(np.linalg.norm(points - disc.ras, axis=1).argmin())
    step, offset = np.gradient(points, axis=0)[index], disc.ras - points[index]
    share_of_level = offset @ step / (step @ step)
    is_near = np.linalg.norm(offset - share_of_level * step) < MAX_ASIDE_MM
    return index if abs(share_of_level) < MAX_SHARE_OF_LEVEL and is_near else None


def disagreements(given: Sequence[Disc], found: Sequence[Disc]) -> list[str]:
    """A reason for each of the user's named discs that the scan speaks against."""
    clashes = []
    heights_mm = [disc.ras[2] for disc in found]
    for disc in (each for each in given if not each.is_guess and found and each.below not in ("C1", "C2")):
        nearest = min(found, key=lambda each: np.linalg.norm(np.subtract(each.ras, disc.ras)))
        index = index_among(found, disc)
        levels_off = min(
            abs(SPINE.index(name.partition("-")[2]) - SPINE.index(disc.below))
            for name in (nearest.name, *nearest.could_be)
        )
        if index is not None and disc.name not in (nearest.name, *nearest.could_be):
            clashes.append(f"the disc given as {disc.name} looks like {nearest.label}")
        elif index is None and min(heights_mm) < disc.ras[2] < max(heights_mm) and not nearest.is_guess:
            clashes.append(f"the point given as {disc.name} lies on no disc; the nearest is {nearest.name}")
        elif index is None and levels_off > 1 + np.linalg.norm(np.subtract(nearest.ras, disc.ras)) / LEAST_LEVEL_MM:
            clashes.append(f"the point given as {disc.name} lies near {nearest.label}")
    return clashes if len(clashes) <= 2 else [clashes[0], f"{len(clashes) - 1} more given discs disagree with the scan"]


def _order_of_vertebrae(discs: Sequence[Disc], named: Sequence[Disc]) -> list[str]:
    """The usual vertebrae, with any extra or missing one that the user named, or that was found under these names."""
    found_names = {disc.name for disc in discs if disc not in named}
    is_renumbered = any(disc.name not in found_names for disc in named)
    trusted = named if is_renumbered else discs  # A variant that was found under the wrong count is forgotten.
    present = {name for disc in trusted for name in (disc.above, disc.below)}
    skipped = {name for disc in trusted for name in SPINE[SPINE.index(disc.above) + 1 : SPINE.index(disc.below)]}
    return [name for name in SPINE if name in present or name not in {*EXTRA_VERTEBRAE, *skipped}]


def _counted(discs: Sequence[Disc], start: Disc, direction: int, order: list[str]) -> list[Disc]:
    """Renamed one by one away from `start`, for as far as there are discs with names."""
    counted: list[Disc] = []
    for step, disc in enumerate(discs, 1):
        index = order.index(start.below) + direction * step
        if not order.index("C3") <= index <= order.index("S1"):
            break
        is_guess = disc.is_faint or any(each.is_faint for each in counted)
        counted.append(replace(disc, above=order[index - 1], below=order[index], is_guess=is_guess, could_be=()))
    return counted
