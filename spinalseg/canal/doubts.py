"""Where the canal may be wrong, and why."""

import numpy as np
from scipy import ndimage

from spinalseg.canal.bone import Rays
from spinalseg.canal.settings import CANAL_SETTINGS
from spinalseg.canal.wall import Wall
from spinalseg.doubts import Doubt, doubts_where
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array, Volume
from spinalseg.spine.ends import End, doubts_at_ends

DOUBTS = CANAL_SETTINGS.doubts


def find_doubts(wall: Wall, hu: Volume, support: Array, top: End, bottom: End) -> list[Doubt]:
    """`support` is the classifier's probability at each section."""
    line = wall.line
    below_skull_mm = line.distances_mm if top is End.SKULL else np.full(len(support), np.inf)
    is_bridged = support < DOUBTS.bridged_support
    needed_support = np.where(_walk_confirms(wall), DOUBTS.confirmed_support, DOUBTS.sure_support)
    has_other_cause = is_bridged | wall.rays.has_contrast | (below_skull_mm <= DOUBTS.skull_fade_mm)
    is_unsure = (support < needed_support) & ~has_other_cause
    bone_share = ndimage.maximum_filter(wall.is_on_bone, DOUBTS.bone_within, mode=("reflect", "wrap")).mean(1)
    return [
        *doubts_where(is_bridged, line, "bridged gap", DOUBTS.min_weak_mm),
        *doubts_where(_is_blank(hu, line), line, "blank slices"),
        *doubts_where(_is_streaked(wall.rays), line, "metal"),
        *doubts_where(wall.rays.has_contrast, line, "contrast in the sac"),
        *doubts_where((bone_share < DOUBTS.min_bone_share) | is_unsure, line, "weak wall", DOUBTS.min_weak_mm),
        *doubts_where(_has_odd_area(wall.tube.areas_mm2, below_skull_mm), line, "odd area", DOUBTS.min_odd_mm),
        *doubts_at_ends(line, top is End.LOST, bottom is End.LOST, "open end"),
    ]


def _walk_confirms(wall: Wall) -> Array:
    """Whether the walk stopped at the bone that the rays found. Streaks and noise stop each of them elsewhere."""
    agrees = wall.is_on_bone & (abs(wall.rays.bone_mm - wall.walked_mm) < DOUBTS.near_walk_mm)
    length = DOUBTS.bone_within[0]
    agreeing, on_bone = (ndimage.uniform_filter1d(each.mean(1), length) for each in (agrees, wall.is_on_bone))
    return np.asarray(agreeing > DOUBTS.confirming_share * on_bone)


def _has_odd_area(areas_mm2: Array, below_skull_mm: Array) -> Array:
    usual_mm2 = ndimage.median_filter(areas_mm2, DOUBTS.usual_length_mm, mode="reflect")
    least_mm2 = np.maximum(DOUBTS.area_in_usual[0] * usual_mm2, DOUBTS.area_mm2[0])
    most_mm2 = np.minimum(DOUBTS.area_in_usual[1] * usual_mm2, DOUBTS.area_mm2[1])
    most_mm2[below_skull_mm <= DOUBTS.flare_mm] = DOUBTS.flare_factor * DOUBTS.area_mm2[1]
    return (areas_mm2 < least_mm2) | (areas_mm2 > most_mm2)


def _is_blank(hu: Volume, line: CentreLine) -> Array:
    """Whether a cross of voxels in the slice of each point has one value, to the nearest HU."""
    centres_ijk = np.clip(np.rint(hu.grid.to_ijk(line.points_ras)), 0, np.array(hu.grid.shape) - 1)
    in_slice_axes = np.eye(3)[list(hu.grid.ras_order()[:2])]
    steps = np.arange(-DOUBTS.blank_reach_voxels, DOUBTS.blank_reach_voxels + 1, 3)
    cross = (steps[:, None, None] * in_slice_axes).reshape(-1, 3)
    return np.ptp(hu.sample(hu.grid.to_ras(centres_ijk[:, None] + cross)), axis=1) < 0.5


def _is_streaked(rays: Rays) -> Array:
    """Metal beside the canal, or contents blacked out as only its streaks do."""
    has_metal = rays.profiles_hu.max((1, 2)) > DOUBTS.metal_hu
    core_hu = rays.profiles_hu[..., : int(DOUBTS.streak_core_mm / CANAL_SETTINGS.bone.step_mm)].mean((1, 2))
    return has_metal | (core_hu < np.minimum(rays.contents_hu, DOUBTS.max_contents_hu) - DOUBTS.streak_depth_hu)
