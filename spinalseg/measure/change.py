"""The change in the cord's area between two visits, over the same anatomical stretch."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np

from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Array, Grid, Volume
from spinalseg.measure.profile import Profile, measure_profile
from spinalseg.measure.registration import Halfway
from spinalseg.results import Segmentation

RESCAN_ERROR_PERCENT = 0.4  # The root mean square of the changes on real rescans; see docs/accuracy.md.
MIN_STRETCH_MM = 8.0
MIN_MATCH, POOR_MATCH = 0.7, 0.8  # Two people fall short of the first; see docs/accuracy.md.
MAX_BORE_SHIFT_MM = 20.0


@dataclass(frozen=True)
class Acquisition:
    """What a scan's header or sidecar tells, where it does."""

    day: date | None = None
    scanner: dict[str, str] = field(default_factory=dict)
    sequence: dict[str, float] = field(default_factory=dict)
    person: dict[str, str] = field(default_factory=dict, repr=False)  # Only ever compared, never written.


@dataclass(frozen=True)
class Change:
    area1_mm2: float
    area2_mm2: float
    change_percent: float
    rescan_error_percent: float
    years: float | None
    change_percent_per_year: float | None
    length_mm: float
    doubts: tuple[str, ...]

    def __str__(self) -> str:
        yearly = "" if self.change_percent_per_year is None else f", or {self.change_percent_per_year:+.2f} % a year"
        return (
            f"{self.area1_mm2:.1f} to {self.area2_mm2:.1f} mm2 over {self.length_mm:.0f} mm: "
            f"{self.change_percent:+.2f} %{yearly}. "
            f"Rescans of unchanged cords differ by about {self.rescan_error_percent} %."
        )


def require_one_person(first: Acquisition, second: Acquisition) -> None:
    """People change their names, so the name counts only where there is nothing better."""
    shared = [key for key in first.person if key in second.person]
    telling = [key for key in shared if key != "name"] or shared
    if differing := [key for key in telling if first.person[key] != second.person[key]]:
        raise Refusal(
            f"The two visits are of two people: their headers differ in the {' and the '.join(differing)}. "
            "If they are one person's after all, convert them to NIfTI or correct the headers."
        )


def measure_change(
    cords: tuple[Segmentation, Segmentation], halfway: Halfway, acquisitions: tuple[Acquisition, Acquisition]
) -> Change:
    """Each cord was outlined on its own voxels. Only its geometry moves to the halfway space, so nothing is blurred."""
    if halfway.match < MIN_MATCH:  # Even if the headers agree: an anonymiser may give everyone one ID.
        raise Refusal(
            "The two visits do not match after registration. "
            "Check that they show the same person and stretch, in one contrast."
        )
    moves = (halfway.from_first, halfway.from_second)
    profiles = [
        measure_profile(Volume(cord.fractions.voxels, move @ cord.fractions.ijk_to_ras))
        for cord, move in zip(cords, moves)
    ]
    weights = _shared_stretch(profiles[0], profiles[1]), _shared_stretch(profiles[1], profiles[0])
    length_mm = float(np.mean([each.sum() for each in weights]))
    if length_mm < MIN_STRETCH_MM:
        raise Refusal(
            f"The two visits share under {MIN_STRETCH_MM:.0f} mm of cord. "
            "Give scans, and seeds, that cover the same levels."
        )
    before, after = (
        float(np.nansum(profile["area_mm2"] * each) / each.sum()) for profile, each in zip(profiles, weights)
    )
    percent = 100 * (after / before - 1)
    first_day, second_day = (each.day for each in acquisitions)
    years = (second_day - first_day).days / 365.25 if first_day and second_day else None
    doubts = _unlike(acquisitions, cords[0].grid, cords[1].grid)
    if halfway.match < POOR_MATCH:
        doubts.append("the visits match poorly after registration")
    heights_mm = []
    for visit, (cord, move, profile, each) in enumerate(zip(cords, moves, profiles, weights), 1):
        stretch = Grid((), move).to_ijk(profile.line.points_ras[each > 0])  # Back in the visit's own world.
        doubts += [f"visit {visit}: {notice}" for notice in cord.notices]
        heights_mm.append(stretch[:, 2].mean())
        start_mm, end_mm = (cord.line.locate(point)[0] for point in stretch[[0, -1]])
        doubts += [
            f"visit {visit}, {doubt}" for doubt in cord.doubts if doubt.start_mm < end_mm and doubt.end_mm > start_mm
        ]
    if (shift_mm := np.ptp(heights_mm)) > MAX_BORE_SHIFT_MM:
        doubts.append(f"the position in the bore differs by {shift_mm:.0f} mm")
    return Change(
        before,
        after,
        percent,
        RESCAN_ERROR_PERCENT,
        years,
        percent / years if years else None,
        length_mm,
        tuple(doubts),
    )


def _shared_stretch(profile: Profile, other: Profile) -> Array:
    """Each section's share in the stretch that is whole in both visits."""
    across = np.array([other.line.locate(point)[0] for point in profile.line.points_ras])
    return profile.whole * np.interp(across, other["distance_mm"], other.whole, left=0, right=0)


def _unlike(acquisitions: tuple[Acquisition, Acquisition], first: Grid, second: Grid) -> list[str]:
    a, b = acquisitions
    scanner = [name for name in a.scanner if a.scanner[name] != b.scanner.get(name, a.scanner[name])]
    sequence = [
        name for name in a.sequence if not np.isclose(a.sequence[name], b.sequence.get(name, a.sequence[name]), 0.05)
    ]
    before_mm, after_mm = (grid.spacing_mm[list(grid.ras_order())] for grid in (first, second))
    if not np.allclose(before_mm, after_mm, 0.05):
        sequence.append("voxel size")
    return [
        f"the {what} differs ({', '.join(names)})"
        for what, names in (("scanner", scanner), ("sequence", sequence))
        if names
    ]
