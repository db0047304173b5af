"""Narrowings: dips in the front-to-back diameter or the area that stand out from their surroundings and the noise."""

from dataclasses import dataclass, replace

import numpy as np

from spinalseg.geometry.volume import Array
from spinalseg.measure.dips import AREA, DIAMETER, END_MM, SAME_SITE_MM, find_dips
from spinalseg.measure.levels import place_name
from spinalseg.measure.profile import Profile
from spinalseg.reliability import GOOD

REFERENCE_GAP_MM, REFERENCE_MM = 10, 20
MIN_REFERENCE_MM = 3
MIN_REDUCTION = 0.05  # A dip that is no smaller than its references only lies between two bulges.
SACRUM_BELOW_DISC_MM = 6.0  # Further below L5-S1, the canal and the sac taper.
TAPER_MM, TAPERED_SHARE = 40, 0.5  # An end that shrinks this much within this length is a tip.


@dataclass(frozen=True)
class Narrowing:
    """One row of the table, as docs/measures.md defines it."""

    distance_mm: float
    r_mm: float
    a_mm: float
    s_mm: float
    level: str
    diameter_ap_mm: float
    area_mm2: float
    reference_above_mm: float
    reference_below_mm: float
    compression_percent: float
    area_reduction_percent: float
    dip_in: str
    rank: int
    area_reliability: str
    diameter_ap_reliability: str
    doubts: str


def find_narrowings(profile: Profile) -> list[Narrowing]:
    """List the places where a profile dips, in its area or its front-to-back diameter, by more than is normal there.

    Parameters
    ----------
    profile : Profile
        From `measure_mask`.

    Returns
    -------
    list of Narrowing
        From the top down, with `rank` 1 for the deepest. Their fields are the columns of docs/measures.md.

    Examples
    --------
    The CT phantom has a spur on its front wall, at height 0.

    >>> (narrowing,) = spinalseg.find_narrowings(spinalseg.measure_mask("demo/phantom-canal.seg.nrrd"))
    >>> narrowing.rank, abs(narrowing.s_mm) < 2
    (1, True)
    """
    usable = _untapered(profile)
    dips = [dip for figure in (DIAMETER, AREA) for dip in find_dips(profile, figure, usable)]
    normal = usable.copy()
    for dip in dips:
        normal[dip.rows] = False
    sites: dict[int, list[str]] = {}
    for dip in (each for each in dips if _reduction(profile[each.figure], each.row, normal) > MIN_REDUCTION):
        site = next((row for row in sites if abs(row - dip.row) <= SAME_SITE_MM), dip.row)
        sites.setdefault(site, []).append(dip.figure)
    found = [_measured(profile, row, sites[row], normal) for row in sorted(sites)]
    deepest_first = sorted(found, key=_depth_percent, reverse=True)
    return [replace(each, rank=1 + deepest_first.index(each)) for each in found]


def smallest_section(profile: Profile, figure: str) -> int:
    """The row at which a figure is least, leaving out the sacrum, a tapering end and the mask's ends."""
    rows = np.flatnonzero(_untapered(profile))
    inner = rows[END_MM:-END_MM] if len(rows) > 4 * END_MM else rows if len(rows) else np.flatnonzero(profile.whole)
    return int(inner[profile[figure][inner].argmin()])


def _untapered(profile: Profile) -> Array:
    """The whole sections, without those in the sacrum and those in which the conus or the sac tapers to its end."""
    sacrum_mm = min((disc.start_mm for disc in profile.discs if disc.name.endswith("S1")), default=np.inf)
    rows = np.flatnonzero(profile.whole)
    areas = profile[AREA][rows]
    is_tapering = areas[-1] < TAPERED_SHARE * areas[-TAPER_MM:].max()
    last_row = rows[-TAPER_MM:][areas[-TAPER_MM:].argmax()] if is_tapering else rows[-1]
    if is_tapering and sacrum_mm < rows[-1]:
        last_row = rows[-1]  # The sacrum is the better guide, since L5-S1 may lie in the taper.
    return profile.whole & (profile["distance_mm"] <= min(sacrum_mm + SACRUM_BELOW_DISC_MM, last_row))


def _references(values: Array, row: int, normal: Array) -> Array:
    """The means above and below a site. They skip every dip, and are NaN where the mask has no room."""
    rows = np.arange(len(values))
    above = values[normal & (rows <= row - REFERENCE_GAP_MM)][-REFERENCE_MM:]
    below = values[normal & (rows >= row + REFERENCE_GAP_MM)][:REFERENCE_MM]
    return np.array([side.mean() if len(side) >= MIN_REFERENCE_MM else np.nan for side in (above, below)])


def _reduction(values: Array, row: int, normal: Array) -> float:
    """As a share of the references' mean. One side serves if the other has none."""
    references = _references(values, row, normal)
    return float(1 - values[row] / np.nanmean(references)) if np.isfinite(references).any() else np.nan


def _measured(profile: Profile, row: int, figures: list[str], normal: Array) -> Narrowing:
    """At the section's own values, which no smoothing has rounded off."""
    near = np.arange(row - 2, row + 3)
    row = int(near[np.nanargmin(profile[figures[0]][near])])
    above_mm, below_mm = _references(profile[DIAMETER], row, normal).tolist()
    return Narrowing(
        **{name: float(profile[name][row]) for name in ("distance_mm", "r_mm", "a_mm", "s_mm", DIAMETER, AREA)},
        level=place_name(profile, row),
        reference_above_mm=above_mm,
        reference_below_mm=below_mm,
        compression_percent=100 * _reduction(profile[DIAMETER], row, normal),
        area_reduction_percent=100 * _reduction(profile[AREA], row, normal),
        dip_in=" and ".join("diameter" if figure == DIAMETER else "area" for figure in dict.fromkeys(figures)),
        rank=0,
        area_reliability=profile.reliability.of_area,
        diameter_ap_reliability=profile.reliability.of_diameter_ap,
        doubts=profile.doubts_at(row),
    )


def _depth_percent(narrowing: Narrowing) -> float:
    """The greater reduction, unless the area is unreliable and the diameter dips too."""
    if narrowing.area_reliability != GOOD and "diameter" in narrowing.dip_in:
        return narrowing.compression_percent
    return max(narrowing.compression_percent, narrowing.area_reduction_percent)
