"""Local narrowings of the front-to-back diameter, and how much of the canal the cord fills."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinalseg.errors import Refusal
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array, Volume
from spinalseg.measure.profile import Profile, measure_sections

MIN_DEPTH_MM, MIN_DEPTH_SHARE = 0.7, 0.1  # Less is within the noise of 1 mm voxels.
SURROUNDINGS_MM = 61
REFERENCE_GAP_MM, REFERENCE_MM = 10, 20
MIN_CONTAINED = 0.95


@dataclass(frozen=True)
class Narrowing:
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
    doubts: str


def find_narrowings(profile: Profile) -> list[Narrowing]:
    """From the top down. Reference stretches skip every narrowing, and one side serves if the other has none."""
    from scipy.signal import find_peaks  # Slow to import, and only needed here.

    rows, whole = np.arange(len(profile.whole)), profile.whole
    if whole.sum() < 5:
        return []
    depths = np.interp(rows, rows[whole], profile["diameter_ap_mm"][whole])
    smooth = ndimage.gaussian_filter1d(depths, 1.0)
    sites, found = find_peaks(-smooth, prominence=MIN_DEPTH_MM, wlen=SURROUNDINGS_MM, width=0, rel_height=0.9)
    deep = found["prominences"] >= MIN_DEPTH_SHARE * (smooth[sites] + found["prominences"])
    normal = whole.copy()
    for start, stop in zip(found["left_ips"][deep], found["right_ips"][deep]):
        normal[int(start) : int(stop) + 2] = False
    narrowings = []
    for site in sites[deep]:
        above = depths[normal & (rows <= site - REFERENCE_GAP_MM)][-REFERENCE_MM:]
        below = depths[normal & (rows >= site + REFERENCE_GAP_MM)][:REFERENCE_MM]
        references = [float(side.mean()) if len(side) >= 3 else np.nan for side in (above, below)]
        reference = np.nanmean(references) if np.isfinite(references).any() else np.nan
        narrowings.append(
            Narrowing(
                **{name: float(profile[name][site]) for name in ("distance_mm", "r_mm", "a_mm", "s_mm", "area_mm2")},
                level=profile["level"][site] if "level" in profile.columns else "",
                diameter_ap_mm=float(depths[site]),
                reference_above_mm=references[0],
                reference_below_mm=references[1],
                compression_percent=float(100 * (1 - depths[site] / reference)),
                doubts=profile.doubts_at(site),
            )
        )
    return narrowings


def narrowest_place(profile: Profile) -> str:
    row = int(np.nanargmin(profile["diameter_ap_mm"]))
    place = ", ".join(f"{profile[name][row]:.1f}" for name in ("r_mm", "a_mm", "s_mm"))
    return f"Smallest AP diameter {profile['diameter_ap_mm'][row]:.1f} mm, {row} mm from the top (RAS {place})."


def occupation_ratio(cord: Volume, profile: Profile, canal: Volume) -> Array:
    """Cord area over canal area, in the cord's planes. Scans that are not registered put cord outside the canal."""
    ijk = np.argwhere(cord.voxels > 0.5)
    points = cord.grid.to_ras(ijk[:: len(ijk) // 20000 + 1])
    heights = canal.grid.to_ras(np.argwhere(canal.voxels > 0.5))[:, 2]
    beside = (points[:, 2] > heights.min() + 5) & (points[:, 2] < heights.max() - 5)
    contained = (canal.sample(points[beside], 0) > 0.25).mean() if beside.any() else 0.0
    if contained < MIN_CONTAINED:
        raise Refusal(
            f"Only {contained:.0%} of the cord lies inside the canal, so the two scans are not registered. "
            "Register them and give both masks in one frame."
        )
    return profile["area_mm2"] / measure_sections(canal.upright(), Sections.across(profile.line))["area_mm2"]
