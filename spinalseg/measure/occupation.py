"""How much of the sac or the canal the cord fills."""

import numpy as np

from spinalseg.errors import Refusal
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array, Volume
from spinalseg.measure.profile import Profile, measure_sections

MIN_CONTAINED = 0.95


def occupation_ratio(cord: Volume, profile: Profile, canal: Volume) -> Array:
    """Cord area over canal area, in the cord's planes. Scans that are not registered put cord outside the canal."""
    ijk = np.argwhere(cord.voxels > 0.5)
    points = cord.grid.to_ras(ijk[:: len(ijk) // 20000 + 1])
    heights = canal.grid.to_ras(np.argwhere(canal.voxels > 0.5))[:, 2]
    beside = (points[:, 2] > heights.min() + 5) & (points[:, 2] < heights.max() - 5)
    contained = (canal.sample(points[beside], 0) > 0.25).mean() if beside.any() else 0.0
    if contained < MIN_CONTAINED:
        raise Refusal(
            f"Only {contained:.0%} of the cord lies inside the other mask, so the two scans are not registered, "
            "or one mask is wrong. Give both masks in one frame, and check them."
        )
    return profile["area_mm2"] / measure_sections(canal.upright(), Sections.across(profile.line))["area_mm2"]


def occupation_of_sac(sac: Profile, cord_sections: Array) -> Array:
    """The same in the sac's planes, from the rows of R, A, S and area that its record keeps of the cord."""
    along_mm = np.maximum.accumulate([sac.line.locate(point)[0] for point in cord_sections[:, :3]])
    return np.interp(sac["distance_mm"], along_mm, cord_sections[:, 3], np.nan, np.nan) / sac["area_mm2"]
