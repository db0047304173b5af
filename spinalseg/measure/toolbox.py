"""Our rows under Spinal Cord Toolbox's column names, so that scripts written for it keep working."""

import numpy as np

from spinalseg.geometry.volume import Grid
from spinalseg.measure.levels import Stretch, means
from spinalseg.measure.profile import Profile
from spinalseg.spine.anatomy import VERTEBRAE

_NAMES = {
    "area_mm2": "MEAN(area)",
    "area_sd_mm2": "STD(area)",
    "diameter_ap_mm": "MEAN(diameter_AP)",
    "diameter_rl_mm": "MEAN(diameter_RL)",
    "eccentricity": "MEAN(eccentricity)",
    "solidity": "MEAN(solidity)",
    "length_mm": "SUM(length)",
    "area_reliability": "area_reliability",
    "diameter_ap_reliability": "diameter_ap_reliability",
    "doubts": "doubts",
}


def each_section(profile: Profile) -> list[Stretch]:
    """The profile's own rows, as stretches of 1 mm."""
    stretches = []
    for row in range(len(profile.whole)):
        level = next((each for each in profile.listed_levels if each.start_mm <= row < each.end_mm), None)
        within = profile["distance_mm"] == row
        stretches.append(Stretch({}, within, (level.name,), level.doubts) if level else Stretch({}, within))
    return stretches


def toolbox_row(profile: Profile, stretch: Stretch, upright: Grid, filename: str) -> dict[str, object]:
    """Slices count upwards from the image's lowest. T13 and L6 have no number there, so they keep their names."""
    row = means(profile, stretch)
    slices = np.rint(upright.to_ijk(profile.line.points_ras[stretch.within])[:, 2]).astype(int)
    return {
        "Filename": filename,
        "Slice (I->S)": ":".join(map(str, dict.fromkeys((slices.min(), slices.max())))),
        "VertLevel": ":".join(str(VERTEBRAE.index(name)) if name in VERTEBRAE else name for name in stretch.vertebrae),
        **{theirs: row[ours] for ours, theirs in _NAMES.items()},
    }
