"""Where the sac may be wrong, and why."""

import numpy as np
from scipy import ndimage, spatial

from spinalseg.doubts import Doubt, doubts_where
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.sections import ray_angles
from spinalseg.geometry.volume import Array, Volume
from spinalseg.reliability import GOOD, Reliability
from spinalseg.sac.extent import Stretch
from spinalseg.sac.wall import Wall
from spinalseg.spine.ends import End, doubts_at_ends

BRIDGED_SUPPORT = 0.5
VAGUE_WALL_MM, VAGUE_FRONT_AND_BACK_MM = 2.2, 1.9
FRONT_AND_BACK_DEG = 20.0
EDGE_MM = 3.0  # This near the scan's edge the classifier is unsure only of where the scan ends.
MAX_AREA_MM2 = 650.0
TAPER_MM = 20.0  # Near its tip the sac is meant to fade.
STRAY_CORD_MM2 = 6.0  # Less than this is two outlines disagreeing where the cord touches the dura.


def find_doubts(wall: Wall, image: Volume, line: CentreLine, stretch: Stretch) -> list[Doubt]:
    tube = wall.tube
    rows = spatial.KDTree(tube.sections.centres).query(line.points_ras)[1]
    is_tapering = (stretch.bottom is End.TIP) & (line.distances_mm > line.length_mm - TAPER_MM)
    is_bridged = wall.support[rows] < BRIDGED_SUPPORT
    is_vague = _is_vague(wall, Reliability.of(image.grid))[rows]
    is_vague &= image.grid.contains(line.points_ras, -EDGE_MM / image.grid.spacing_mm)
    across = np.clip(image.grid.to_ijk(tube.sections.ray_points(tube.radii_mm))[..., :2], -1, image.grid.shape[:2])
    is_clipped = ((across < -0.5) | (across > np.array(image.grid.shape[:2]) - 0.5)).any((1, 2))
    return [
        *doubts_where(is_bridged & ~is_tapering, line, "bridged gap"),
        *doubts_where(is_vague & ~is_bridged & ~is_tapering, line, "weak wall", min_mm=2, margin_mm=2),
        *doubts_where(tube.areas_mm2[rows] > MAX_AREA_MM2, line, "odd area"),
        *doubts_where(is_clipped[rows], line, "cut by the scan's edge"),
        *doubts_at_ends(line, stretch.top is End.LOST, stretch.bottom is End.LOST, "open end"),
    ]


def _is_vague(wall: Wall, reliability: Reliability) -> Array:
    """A sagittal stack always blurs the sides, and its area says so already, so only its front and back count."""
    vagueness_mm = ndimage.gaussian_filter1d(wall.vagueness_mm, 2.0, axis=0)
    is_front_or_back = abs(np.cos(ray_angles(vagueness_mm.shape[1]))) < np.sin(np.radians(FRONT_AND_BACK_DEG))
    is_vague_all_round = (vagueness_mm.mean(1) > VAGUE_WALL_MM) & (reliability.of_area == GOOD)
    return np.asarray(is_vague_all_round | (vagueness_mm[:, is_front_or_back].mean(1) > VAGUE_FRONT_AND_BACK_MM))


def where_cord_sticks_out(sac: Volume, line: CentreLine, cord: Volume) -> list[Doubt]:
    """One of the two outlines is wrong there. Both masks lie on one scan's voxels."""
    excess = cord.voxels - sac.placed_on(cord.grid).voxels
    is_stray = excess > 0.5
    rows = spatial.KDTree(line.points_ras).query(cord.grid.to_ras(np.argwhere(is_stray)))[1]
    stray_mm2 = np.bincount(rows, excess[is_stray], len(line.points_ras)) * cord.grid.voxel_mm3
    slice_mm = cord.grid.spacing_mm[cord.grid.ras_order()[2]]
    is_far_out = ndimage.uniform_filter1d(stray_mm2.astype(float), max(5, round(slice_mm))) > STRAY_CORD_MM2
    return doubts_where(is_far_out, line, "cord outside the fluid")
