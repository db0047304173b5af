"""The change in the cord's area over two or more visits, in one anatomical stretch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spinalseg.geometry.volume import Array
from spinalseg.measure.visits import MIN_STRETCH_MM, Pair, Visit, too_little_shared

DAYS_A_YEAR = 365.25

# The root mean squares of the changes in cords that had not changed, rounded up. See docs/accuracy.md.
SAME_DAY = (0.3, "five pairs of T2* scans, each within one session")
OTHER_DAY = (1.1, "only two pairs of T2* scans from separate sessions, so the true figure may be larger")
OTHER_SCANNER = (1.5, "one man's scans on four scanners")


@dataclass(frozen=True)
class Change:
    """From the first visit to the last. The yearly rate uses every visit."""

    area1_mm2: float
    area2_mm2: float
    change_percent: float
    rescan_error_percent: float
    years: float | None
    change_percent_per_year: float | None
    length_mm: float
    doubts: tuple[str, ...]
    rescan_error_basis: str

    def __str__(self) -> str:
        yearly = "" if self.change_percent_per_year is None else f", or {self.change_percent_per_year:+.2f} % a year"
        return (
            f"{self.area1_mm2:.1f} to {self.area2_mm2:.1f} mm2 over {self.length_mm:.0f} mm: "
            f"{self.change_percent:+.2f} %{yearly}. Rescans like these, of unchanged cords, differ by about "
            f"{self.rescan_error_percent} %; this rests on {self.rescan_error_basis}."
        )

    def row(self) -> dict[str, object]:
        """As a table gives it."""
        return vars(self) | {"doubts": "; ".join(self.doubts)}


def change_over(first: Visit, pairs: Sequence[Pair], within: Array | None = None) -> Change:
    """Over the stretch that every visit shows whole. `within` limits it to some rows of the first visit's profile."""
    rows_mm = first.profile["distance_mm"]
    shared = np.ones(len(rows_mm)) if within is None else within.astype(float)
    if len(pairs) > 1:
        shared *= np.all([abs(rows_mm[:, None] - pair.first_mm).min(1) < 0.75 for pair in pairs], 0)
    weights = [np.interp(pair.first_mm, rows_mm, shared) for pair in pairs]
    length_mm = float(np.mean([each.sum() for each in weights]))
    if length_mm < MIN_STRETCH_MM:
        raise too_little_shared()
    means = np.array([np.average([pair.first_mm2, pair.later_mm2], 1, each) for pair, each in zip(pairs, weights)])
    areas_mm2 = means[:, 0].mean() * np.array([1, *(means[:, 1] / means[:, 0])])
    doubts = _doubts_along(first, pairs[0].first_mm[weights[0] > 0])
    for pair, each in zip(pairs, weights):
        doubts += [f"{pair.later.name}: " * (len(pairs) > 1) + doubt for doubt in pair.doubts]
        doubts += _doubts_along(pair.later, pair.later_mm[each > 0])
    if within is not None and length_mm < 0.8 * within.sum():
        doubts.append(f"the visits share only {length_mm:.0f} mm of the stretch")
    years = _years([first, *(pair.later for pair in pairs)])
    is_one_scanner = not any("scanner differs" in doubt for doubt in doubts)
    error_percent, basis = SAME_DAY if years is not None and not years.any() else OTHER_DAY
    if not is_one_scanner:
        error_percent, basis = OTHER_SCANNER
    return Change(
        float(areas_mm2[0]),
        float(areas_mm2[-1]),
        float(100 * (areas_mm2[-1] / areas_mm2[0] - 1)),
        error_percent,
        None if years is None else float(years[-1]),
        None if years is None or not years.any() else _yearly_percent(years, areas_mm2),
        length_mm,
        tuple(doubts),
        basis,
    )


def _years(visits: Sequence[Visit]) -> Array | None:
    """Since the first visit, if every visit has a date."""
    days = [visit.acquisition.day.toordinal() for visit in visits if visit.acquisition.day]
    return (np.array(days) - days[0]) / DAYS_A_YEAR if len(days) == len(visits) else None


def _yearly_percent(years: Array, areas_mm2: Array) -> float:
    """The slope of the best straight line, as a share of that line's area at the first visit."""
    slope, start_mm2 = np.polyfit(years, areas_mm2, 1)
    return float(100 * slope / start_mm2)


def _doubts_along(visit: Visit, along_mm: Array) -> list[str]:
    within = (visit.profile["distance_mm"] >= along_mm[0]) & (visit.profile["distance_mm"] <= along_mm[-1])
    return [
        *(f"{visit.name}: {notice}" for notice in visit.profile.notices),
        *(f"{visit.name}, {doubt}" for doubt in visit.profile.doubts_within(within)),
    ]
