"""Our rows under Spinal Cord Toolbox's column names, so that scripts written for it keep working."""

import numpy as np

from spinalseg.geometry.volume import Grid
from spinalseg.measure.levels import VERTEBRAE
from spinalseg.measure.profile import Profile

_NAMES = {
    "area_mm2": "MEAN(area)",
    "area_sd_mm2": "STD(area)",
    "diameter_ap_mm": "MEAN(diameter_AP)",
    "diameter_rl_mm": "MEAN(diameter_RL)",
    "eccentricity": "MEAN(eccentricity)",
    "solidity": "MEAN(solidity)",
    "length_mm": "SUM(length)",
}


def toolbox_row(row: dict[str, object], profile: Profile, upright: Grid, filename: str) -> dict[str, object]:
    """A row of a profile, of a level or of a stretch. Slices count upwards from the image's lowest."""
    if "distance_mm" in row:
        within = profile["distance_mm"] == row["distance_mm"]
        row = {"length_mm": 1.0, "area_sd_mm2": 0.0} | row
    elif "level" in row:
        within = profile["level"] == row["level"]
    else:
        length_mm, _, side, _ = str(row["stretch"]).split()
        along = profile["from_c2c3_mm"] * (1 if side == "below" else -1)
        within = (along >= 0) & (along < float(length_mm))
    slices = np.rint(upright.to_ijk(profile.line.points_ras[within])[:, 2]).astype(int)
    level = str(row.get("level", ""))
    return {
        "Filename": filename,
        "Slice (I->S)": ":".join(map(str, dict.fromkeys((slices.min(), slices.max())))),
        "VertLevel": VERTEBRAE.index(level) or "",
        **{theirs: row[ours] for ours, theirs in _NAMES.items()},
    }
