"""Where the canal may be wrong, and why."""

import numpy as np
from scipy import ndimage

from spinalseg.canal.wall import STEP_MM, Wall
from spinalseg.doubts import Doubt, doubts_where
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array, Volume
from spinalseg.spine.ends import End, doubts_at_ends

BRIDGED_SUPPORT, SURE_SUPPORT = 0.35, 0.78
METAL_HU = 2500.0
AREA_MM2 = (70.0, 800.0)


def find_doubts(wall: Wall, hu: Volume, support: Array, top: End, bottom: End) -> list[Doubt]:
    """`support` is the classifier's probability at each section."""
    line, areas = wall.line, wall.tube.areas_mm2
    usual_mm2 = ndimage.median_filter(areas, 81, mode="reflect")
    odd = (areas < 0.62 * usual_mm2) | (areas > 1.55 * usual_mm2) | (areas < AREA_MM2[0]) | (areas > AREA_MM2[1])
    if top is End.SKULL:  # The canal flares towards the foramen magnum.
        odd &= (line.distances_mm > 25) | (areas < usual_mm2) | (areas > 1.5 * AREA_MM2[1])
    # A wall counts as seen if that side shows bone within one vertebra's height.
    known = ndimage.maximum_filter(wall.seen, (21, 3), mode=("reflect", "wrap")).mean(1)
    unsure = (support >= BRIDGED_SUPPORT) & (support < SURE_SUPPORT)
    if top is End.SKULL:  # There the classifier fades because the canal ends.
        unsure &= line.distances_mm > 20
    doubts = [
        *doubts_where(support < BRIDGED_SUPPORT, line, "bridged gap", min_mm=4),
        *doubts_where(_blank(hu, line), line, "blank slices"),
        *doubts_where(_streaked(wall), line, "metal"),
        *doubts_where(wall.has_contrast, line, "contrast in the sac"),
        *doubts_where((known < 0.82) | unsure, line, "weak wall", min_mm=4),
        *doubts_where(odd, line, "odd area", min_mm=2),
    ]
    return doubts + doubts_at_ends(line, top is End.LOST, bottom is End.LOST, "open end")


def _blank(hu: Volume, line: CentreLine) -> Array:
    """Real tissue never has one value all round the canal within a slice."""
    ijk = np.clip(np.rint(hu.grid.to_ijk(line.points_ras)), 0, np.array(hu.grid.shape) - 1)
    offsets = np.eye(3)[list(hu.grid.ras_order()[:2])]
    around = ijk + np.arange(-15, 16, 3)[:, None, None, None] * offsets[:, None]
    return np.ptp(hu.sample(hu.grid.to_ras(around)), axis=(0, 1)) < 0.5


def _streaked(wall: Wall) -> Array:
    """Metal beside the canal, or contents blacked out as only its streaks do."""
    core = wall.profiles_hu[..., : int(3 / STEP_MM)]
    return (wall.profiles_hu > METAL_HU).any((1, 2)) | (core.mean((1, 2)) < np.minimum(wall.contents_hu, 60) - 150)
