"""Where the sac may be wrong, and why."""

import numpy as np
from scipy import ndimage, spatial

from spinalseg.doubts import Doubt, doubts_where
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.sections import ray_angles
from spinalseg.geometry.volume import Array, Volume
from spinalseg.reliability import GOOD, Reliability
from spinalseg.sac.extent import Stretch
from spinalseg.sac.settings import SAC_SETTINGS
from spinalseg.sac.wall import Wall
from spinalseg.spine.ends import End, doubts_at_ends

DOUBTS = SAC_SETTINGS.doubts


def find_doubts(wall: Wall, image: Volume, line: CentreLine, stretch: Stretch) -> list[Doubt]:
    """The doubts along the result's line, which lies within the scan."""
    tube = wall.tube
    rows = spatial.KDTree(tube.sections.centres).query(line.points_ras)[1]
    is_tapering = (stretch.bottom is End.TIP) & (line.distances_mm > line.length_mm - DOUBTS.taper_mm)
    is_bridged = wall.support[rows] < DOUBTS.bridged_support
    is_vague = _is_vague(wall, Reliability.of(image.grid))[rows]
    is_vague &= image.grid.contains(line.points_ras, -DOUBTS.edge_mm / image.grid.spacing_mm)
    across = np.clip(image.grid.to_ijk(tube.sections.ray_points(tube.radii_mm))[..., :2], -1, image.grid.shape[:2])
    is_clipped = ((across < -0.5) | (across > np.array(image.grid.shape[:2]) - 0.5)).any((1, 2))
    return [
        *doubts_where(is_bridged & ~is_tapering, line, "bridged gap"),
        *doubts_where(
            is_vague & ~is_bridged & ~is_tapering, line, "weak wall", DOUBTS.vague_length_mm, DOUBTS.vague_length_mm
        ),
        *doubts_where(tube.areas_mm2[rows] > DOUBTS.max_area_mm2, line, "odd area"),
        *doubts_where(is_clipped[rows], line, "cut by the scan's edge"),
        *doubts_at_ends(line, stretch.top is End.LOST, stretch.bottom is End.LOST, "open end"),
    ]


def _is_vague(wall: Wall, reliability: Reliability) -> Array:
    """A sagittal stack always blurs the sides, and its area says so already, so only its front and back count."""
    vagueness_mm = ndimage.gaussian_filter1d(wall.vagueness_mm, DOUBTS.vague_length_mm, axis=0)
    is_front_or_back = abs(np.cos(ray_angles(vagueness_mm.shape[1]))) < np.sin(np.radians(DOUBTS.front_and_back_deg))
    is_vague_all_around = (vagueness_mm.mean(1) > DOUBTS.vague_wall_mm) & (reliability.of_area == GOOD)
    return np.asarray(
        is_vague_all_around | (vagueness_mm[:, is_front_or_back].mean(1) > DOUBTS.vague_front_and_back_mm)
    )


def where_cord_sticks_out(sac: Volume, line: CentreLine, cord: Volume) -> list[Doubt]:
    """One of the two outlines is wrong there. Both masks lie on one scan's voxels."""
    excess = cord.voxels - sac.placed_on(cord.grid).voxels
    is_stray = excess > 0.5
    rows = spatial.KDTree(line.points_ras).query(cord.grid.to_ras(np.argwhere(is_stray)))[1]
    stray_mm2 = np.bincount(rows, excess[is_stray], len(line.points_ras)) * cord.grid.voxel_mm3
    slice_mm = cord.grid.spacing_mm[cord.grid.ras_order()[2]]
    length_mm = max(DOUBTS.stray_length_mm, round(slice_mm))
    is_far_out = ndimage.uniform_filter1d(stray_mm2.astype(float), length_mm) > DOUBTS.stray_cord_mm2
    return doubts_where(is_far_out, line, "cord outside the fluid")
