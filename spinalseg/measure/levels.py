"""The same stretch in everyone: vertebral levels, and distances from the C2-C3 disc."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Array
from spinalseg.measure.profile import FIGURES, Level, Profile
from spinalseg.spine.anatomy import C1_HEIGHT_MM, HEIGHTS_MM, SPINE, usual_vertebra
from spinalseg.spine.discs import GUESS_MARK, MAX_ASIDE_MM, Disc, combined, disagreements
from spinalseg.structures import Structure

MIN_COVERAGE = 0.9
NEAR_DISC_MM = 12.0  # Past the outermost disc, where no vertebra is marked.


@dataclass(frozen=True, eq=False)
class Stretch:
    """The sections that one row of means is taken over."""

    title: dict[str, object]  # The row's first cells.
    within: Array
    vertebrae: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()  # About where it lies. Those about the mask there come from the profile.


def with_levels(profile: Profile, given: Sequence[Disc], found: Sequence[Disc]) -> Profile:
    """Adds "level" between neighbouring discs, and "from_c2c3_mm" (positive below it) if that disc is certain.

    `given` are the user's own discs, which win over those that were `found` in the scan.
    """
    discs = combined(given, found)
    places_mm = _places_mm(profile, discs)
    clashes = tuple(disagreements(given, found))

    def doubts_of(*borders: Disc) -> tuple[str, ...]:
        return (*clashes, *(f"{disc.name} is a guess" for disc in borders if disc.is_guess))

    between = [
        Level(
            upper.below, places_mm[upper], places_mm[lower], upper.is_guess or lower.is_guess, doubts_of(upper, lower)
        )
        for upper, lower in pairwise(places_mm)
        if upper.below == lower.above
    ]
    on_line = [Level(disc.name, mm, mm, disc.is_guess, doubts_of(disc)) for disc, mm in places_mm.items()]
    levels, size = list(between), float(np.median([_size(level) for level in between] or [1.0]))
    for disc in on_line:
        if disc.name == "C2-C3":
            levels = _with_top_two(levels, disc, size)
        elif disc.name.endswith("S1"):
            levels = _with_sacrum(levels, disc, size)
    profile = replace(profile, levels=tuple(levels), discs=tuple(on_line), disc_doubts=clashes)
    # With a whole list of the user's own, only the levels between its discs are listed.
    profile = _with_level_columns(profile, between if len(given) > 1 and len(discs) == len(given) else levels)
    if (anchor := profile.c2c3) and not anchor.is_guess:
        return profile.with_columns(from_c2c3_mm=profile["distance_mm"] - anchor.start_mm)
    return profile


def with_every_level(profile: Profile) -> Profile:
    """With C1, C2, S1 and S2 in the "level" column too, which a whole list of given discs leaves out."""
    return _with_level_columns(profile, profile.levels)


def place_name(profile: Profile, row: int) -> str:
    """The nearest disc, as "C5-C6", or the vertebra where it has none on that side. Empty if no level is known."""
    disc = min(profile.discs, key=lambda each: abs(each.start_mm - row), default=None)
    level = next((each for each in profile.levels if each.start_mm <= row < each.end_mm), None)
    reach_mm = (level.end_mm - level.start_mm) / 2 + 1 if level else NEAR_DISC_MM
    named = disc if disc and abs(disc.start_mm - row) <= reach_mm else level
    return named.label if named else ""


def _places_mm(profile: Profile, discs: Sequence[Disc]) -> dict[Disc, float]:
    places_mm = {}
    for disc in discs:
        places_mm[disc], aside_mm = profile.line.locate(disc.ras)
        if aside_mm > MAX_ASIDE_MM and 0 <= places_mm[disc] <= profile.line.length_mm:
            raise Refusal(
                f"The disc above {disc.below} is {aside_mm:.0f} mm from the mask. "
                "Check that the discs belong to this scan."
            )
    if (np.diff([mm for mm in places_mm.values() if 0 <= mm <= profile.line.length_mm]) <= 0).any():
        raise Refusal("The discs are out of order along the spine. Check their labels.")
    return places_mm


def _size(level: Level) -> float:
    """Its height over the usual one."""
    height_mm = level.end_mm - level.start_mm
    return float(np.clip(height_mm / HEIGHTS_MM.get(usual_vertebra(level.name), abs(height_mm) + 1e-9), 0.5, 1.3))


def _with_top_two(levels: list[Level], c2c3: Level, size: float) -> list[Level]:
    """No disc borders C1, so C1 and C2 take their usual heights at this spine's size, unless the user marked them."""
    named, lower = {level.name: level for level in levels}, c2c3
    for name, height_mm in (("C2", HEIGHTS_MM["C2"]), ("C1", C1_HEIGHT_MM)):
        lower = named.get(name) or replace(
            lower, name=name, start_mm=lower.start_mm - size * height_mm, end_mm=lower.start_mm
        )
        levels = levels if name in named else [lower, *levels]
    return levels


def _with_sacrum(levels: list[Level], lowest_disc: Level, size: float) -> list[Level]:
    """The same for S1 and S2, which are fused."""
    named, upper = {level.name: level for level in levels}, lowest_disc
    for name in ("S1", "S2"):
        upper = named.get(name) or replace(
            upper, name=name, start_mm=upper.end_mm, end_mm=upper.end_mm + size * HEIGHTS_MM[name]
        )
        levels = levels if name in named else [*levels, upper]
    return levels


def _with_level_columns(profile: Profile, levels: Sequence[Level]) -> Profile:
    names, coverage = np.full(len(profile.whole), "", object), np.full(len(profile.whole), np.nan)
    for level in levels:
        within = _between(profile, level.start_mm, level.end_mm)
        names[within] = level.label
        coverage[within] = min((within & profile.whole).sum() / max(level.end_mm - level.start_mm - 1, 1), 1)
    profile = replace(profile, listed_levels=tuple(sorted(levels, key=lambda level: level.start_mm)))
    return profile.with_columns(level=names, level_coverage=coverage) if (names != "").any() else profile


def _between(profile: Profile, start_mm: float, end_mm: float) -> Array:
    return (profile["distance_mm"] >= start_mm) & (profile["distance_mm"] < end_mm)


def whole_mask(profile: Profile) -> Stretch:
    """The stretch of all a profile's sections."""
    return Stretch({"stretch": "whole mask"}, np.ones_like(profile.whole))


def stretch_below_c2c3(profile: Profile, length_mm: float) -> Stretch:
    """One that starts at the disc. A negative length runs upwards from it."""
    if profile.c2c3 is None:
        raise Refusal(
            "This stretch needs the C2-C3 disc as its anchor, and it is not among the discs given or found. "
            "If the scan shows it, place a point on it."
        )
    within = _between(profile, *sorted((profile.c2c3.start_mm, profile.c2c3.start_mm + length_mm)))
    _require_covered(profile, within, abs(length_mm), "from C2-C3")
    title = f"{abs(length_mm):g} mm {'below' if length_mm > 0 else 'above'} C2-C3"
    return Stretch({"stretch": title}, within, doubts=profile.c2c3.doubts)


def parse_levels(text: str) -> tuple[str, str]:
    """The first and the last vertebra of "C2:C3", or of "C3" alone."""
    names = re.split(r"\s*:\s*", text.strip().upper())
    if len(names) > 2 or not all(name and name in SPINE for name in names):
        raise Refusal(f'"{text}" is not a range of vertebrae. Write one as C3, or the first and the last as C2:C3.')
    first, last = sorted((names[0], names[-1]), key=SPINE.index)
    return first, last


def stretch_of_levels(profile: Profile, text: str) -> Stretch:
    """From the top of the first vertebra to the bottom of the last, as Spinal Cord Toolbox's `-vert` takes it."""
    first, last = parse_levels(text)
    levels = {level.name: level for level in profile.levels}
    if missing := [name for name in (first, last) if name not in levels]:
        known = f"only {profile.levels[0].name} to {profile.levels[-1].name}" if levels else "no level"
        raise Refusal(
            f"{missing[0]} is not among the levels: the discs given or found mark {known}. "
            + "".join(f"Note that {clash}. " for clash in profile.disc_doubts)
            + "Ask for other levels, or give the discs above and below it."
        )
    name = first if first == last else f"{first}:{last}"
    start_mm, end_mm = levels[first].start_mm, levels[last].end_mm
    within = _between(profile, start_mm, end_mm)
    _require_covered(profile, within, end_mm - start_mm - 1, f"of {name}")
    is_guess = levels[first].is_guess or levels[last].is_guess
    doubts = tuple(dict.fromkeys(levels[first].doubts + levels[last].doubts))
    return Stretch({"stretch": name + GUESS_MARK * is_guess}, within, tuple(dict.fromkeys((first, last))), doubts)


def stretch_towards_levels(profile: Profile, text: str) -> tuple[Stretch, list[str]]:
    """As much of those vertebrae as the mask has, with a notice if that is not all. A protocol fits every scan so."""
    first, last = map(SPINE.index, parse_levels(text))
    shown = [each for each in profile.levels if each.end_mm > 0 and each.start_mm < profile.line.length_mm]
    chosen = [each for each in shown if first <= SPINE.index(each.name) <= last]
    if not chosen:
        known = f"only {shown[0].name} to {shown[-1].name}" if shown else "no level"
        raise Refusal(f"The mask has none of {text}: its discs mark {known}. Ask for other levels, or give --discs.")
    top, bottom = chosen[0], chosen[-1]
    starts, stops = SPINE.index(top.name) == first, SPINE.index(bottom.name) == last
    start_mm = top.start_mm if starts or top is not shown[0] else -np.inf
    end_mm = bottom.end_mm if stops or bottom is not shown[-1] else np.inf
    doubts = tuple(dict.fromkeys(top.doubts + bottom.doubts))
    notices = [f"Of {text}, the mask has whole levels only from {top.name} to {bottom.name}."] * (
        not (starts and stops)
    )
    return Stretch({"stretch": text}, _between(profile, start_mm, end_mm), doubts=doubts), notices


def chosen_stretch(profile: Profile, below_c2c3_mm: float | None, levels: str | None) -> Stretch:
    """The one that the options ask for, or else the whole mask."""
    if levels is not None:
        return stretch_of_levels(profile, levels)
    return whole_mask(profile) if below_c2c3_mm is None else stretch_below_c2c3(profile, below_c2c3_mm)


def each_level(profile: Profile) -> list[Stretch]:
    """Those of the "level" column, however little of each the mask covers."""
    if "level" not in profile.columns:
        raise Refusal(
            "A level needs the discs above and below it, and no two neighbouring discs along the mask were "
            "given or found. Add them."
        )
    return [
        Stretch({"level": level.label}, within, (level.name,), level.doubts)
        for level in profile.listed_levels
        if (within := profile["level"] == level.label).any()
    ]


def _require_covered(profile: Profile, within: Array, length_mm: float, place: str) -> None:
    covered_mm = (within & profile.whole).sum()
    if covered_mm < MIN_COVERAGE * length_mm or not covered_mm:
        raise Refusal(
            f"The mask covers only {covered_mm} of the {length_mm:.0f} mm {place}. "
            "Segment further, or ask for a shorter stretch."
        )


def means(profile: Profile, stretch: Stretch) -> dict[str, object]:
    """A row of means over the stretch's whole sections. Its last cell holds every doubt that bears on them."""
    used = profile.whole & stretch.within
    names = [*FIGURES, *(["occupation_ratio"] if "occupation_ratio" in profile.columns else [])]
    return {
        **stretch.title,
        "length_mm": float(used.sum()),
        **{name: profile.mean(name, used) for name in names},
        "area_sd_mm2": float(profile["area_mm2"][used].std()) if used.any() else np.nan,
        **profile.reliability.cells,
        "doubts": "; ".join(doubts_of(profile, stretch)),
    }


def doubts_of(profile: Profile, stretch: Stretch) -> list[str]:
    """Those about where the stretch lies, and then those about the mask within it."""
    return [*stretch.doubts, *map(str, profile.doubts_within(stretch.within))]


def below_c2c3(profile: Profile, length_mm: float) -> dict[str, object]:
    """Average a profile over a stretch that starts at the C2-C3 disc.

    Parameters
    ----------
    profile : Profile
        From `measure_mask`.
    length_mm : float
        The stretch's length downwards. A negative one runs upwards.

    Returns
    -------
    dict
        One row of means, whose `doubts` hold all that bears on them. docs/measures.md defines the columns.

    Raises
    ------
    Refusal
        If the profile has no C2-C3 disc, or does not cover the stretch.

    Examples
    --------
    >>> profile = spinalseg.measure_mask("demo/phantom-cord.seg.nrrd", discs="demo/phantom-mr_discs.mrk.json")
    >>> spinalseg.below_c2c3(profile, 30)["length_mm"]
    30.0
    """
    return means(profile, stretch_below_c2c3(profile, length_mm))


def over_levels(profile: Profile, levels: str) -> dict[str, object]:
    """Average a profile over one vertebra or several.

    Parameters
    ----------
    profile : Profile
        From `measure_mask`.
    levels : str
        One vertebra, as "C3", or the first and the last, as "C2:C3".

    Returns
    -------
    dict
        One row of means, whose `doubts` say if a level's name is a guess. docs/measures.md defines the columns.

    Raises
    ------
    Refusal
        If `levels` are not vertebrae, or the profile does not show them.

    Examples
    --------
    >>> profile = spinalseg.measure_mask("demo/phantom-cord.seg.nrrd", discs="demo/phantom-mr_discs.mrk.json")
    >>> round(spinalseg.over_levels(profile, "C3")["diameter_ap_mm"])
    8
    """
    return means(profile, stretch_of_levels(profile, levels))


def healthy_range(by_vertebra: Mapping[str, tuple[float, float]], vertebra: str) -> tuple[float, float]:
    """Two standard deviations either side of the mean, or NaN for a level that the table lacks."""
    mean, sd = by_vertebra.get(vertebra, (np.nan, np.nan))
    return mean - 2 * sd, mean + 2 * sd


def level_rows(profile: Profile, structure: Structure | None) -> list[dict[str, object]]:
    """A row of means for each level, with the structure's healthy range if it has one."""
    rows = []
    for stretch in each_level(profile):
        row = means(profile, stretch) | {"level_coverage": float(profile["level_coverage"][stretch.within][0])}
        if structure and structure.healthy_mm2:
            row["healthy_low_mm2"], row["healthy_high_mm2"] = healthy_range(structure.healthy_mm2, stretch.vertebrae[0])
        if structure and structure.healthy_ap_mm:
            low_mm, high_mm = healthy_range(structure.healthy_ap_mm, stretch.vertebrae[0])
            row |= {"healthy_low_ap_mm": low_mm, "healthy_high_ap_mm": high_mm}
        row["doubts"] = row.pop("doubts")  # It stays the last cell.
        rows.append(row)
    return rows
