"""The bony wall, placed below voxel size on the scan's own voxels, in planes across the centre line."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinalseg.canal.contrast import wash_out_contrast
from spinalseg.geometry.centreline import CentreLine, smoothed
from spinalseg.geometry.sections import Sections, ray_steps
from spinalseg.geometry.tube import Tube, fit_radii
from spinalseg.geometry.volume import Array, Volume
from spinalseg.progress import Progress, on_two_cores
from spinalseg.walks.wall import crossing_mm, limits_from_clicks

RAYS = 40
REACH_MM, STEP_MM = 20.0, 0.4
RISE_HU = 110.0  # Above the canal's contents, for a ray to count as having met bone.
RISE_IN_NOISES = 5.0
PEAK_WITHIN_MM = 2.4
MAX_CORTEX_HU = 1300.0  # Brighter is metal, whose bloom would push the wall into it.
WALL_LEVEL = 0.5  # Of the rise from contents to cortex: where a blurred step has its edge.
OPENING_MM = 21  # Longer than a foramen or the gap between two laminae.
BULGE_MM = 1.6
PASSES = 3


@dataclass(frozen=True, eq=False)
class Evidence:
    hu: Volume
    rough: Volume  # The cascade's mask.
    right_ras: Array
    inside_ras: Array
    outside_ras: Array


@dataclass(frozen=True, eq=False)
class Wall:
    tube: Tube
    line: CentreLine
    seen: Array  # (sections, rays): whether bone was found at the wall.
    contents_hu: Array  # (sections,)
    has_contrast: Array  # (sections,)
    profiles_hu: Array  # (sections, rays, steps)


def place_wall(evidence: Evidence, line: CentreLine, progress: Progress) -> Wall:
    """Fits the wall, moves the line to its middle, and fits again."""
    wall = _fit(evidence, line, progress)
    for _ in range(PASSES - 1):
        centres = wall.line.points_ras
        centres = np.where(evidence.hu.grid.contains(centres)[:, None], wall.tube.centroids_ras, centres)
        wall = _fit(evidence, CentreLine.through(smoothed(centres, 7.0)), progress)
    return wall


def _fit(evidence: Evidence, line: CentreLine, progress: Progress) -> Wall:
    sections = Sections.across(line, evidence.right_ras)
    steps, runs = ray_steps(RAYS, REACH_MM, STEP_MM), sections.in_runs(64)
    profiles = _denoised(
        np.concatenate(on_two_cores(lambda run: evidence.hu.sample(run.ray_points(steps)), runs, progress))
    )
    has_contrast = wash_out_contrast(profiles, STEP_MM)
    contents = ndimage.median_filter(np.median(profiles[:, ::4, :8], (1, 2)), 41, mode="reflect")
    radii, found = meet_bone(profiles, contents)
    found &= evidence.hu.grid.contains(sections.ray_points(radii))
    found &= radii > ndimage.median_filter(np.where(found, radii, REACH_MM), 3, mode="wrap") - 2  # Lone specks.
    least, most = limits_from_clicks(evidence.inside_ras, evidence.outside_ras, sections, RAYS)
    found &= (radii >= least) & (radii <= most)
    # The walk's own radius is the last resort, for a side on which no bone shows anywhere.
    walked = np.quantile(Tube.from_mask(evidence.rough, sections[::4], RAYS, 12.0).radii_mm, 0.6, axis=0) + 1.0
    seen = found & _is_wall(radii, found, np.maximum(walked, 7 * has_contrast[:, None]))

    def surface(along: float, around: float) -> Array:
        return fit_radii(np.where(seen, radii, walked), np.where(seen, 1.0, 1e-4), along, around)

    fitted = surface(along=4.0, around=0.03)
    for _ in range(2):
        seen = found & (radii < fitted + np.where(seen, 1.0, 0.6))
        fitted = surface(along=0.7, around=0.006)
    return Wall(Tube(sections, np.clip(fitted, least, most)), line, seen, contents, has_contrast, profiles)


def _noise_hu(profiles_hu: Array) -> Array:
    """The spread of the canal's contents near each section."""
    low, high = np.quantile(profiles_hu[:, ::2, 2:10:2], [0.16, 0.84], axis=(1, 2))
    return ndimage.gaussian_filter1d(ndimage.median_filter((high - low) / 2, 9), 4)


def _denoised(profiles_hu: Array) -> Array:
    """Smoothed along the wall, which does not move it, and only as much as the noise demands."""
    share = np.clip((_noise_hu(profiles_hu) - 15) / 25, 0, 1).astype(np.float32)[:, None, None]
    if share.any():
        smooth = ndimage.gaussian_filter(
            profiles_hu, (1.2, 0.7, 0.6), mode=("nearest", "wrap", "nearest"), truncate=2.5
        )
        profiles_hu += share * (smooth - profiles_hu)
    return profiles_hu


def meet_bone(profiles_hu: Array, contents_hu: Array) -> tuple[Array, Array]:
    """Where each ray is halfway up its first rise to bone, and whether it has one."""
    rise = profiles_hu - contents_hu[:, None, None]
    steps = np.arange(rise.shape[-1])
    is_bone = rise > np.maximum(RISE_HU, RISE_IN_NOISES * _noise_hu(profiles_hu))[:, None, None]
    first = is_bone.argmax(-1)[..., None]
    peak = np.where((steps >= first) & (steps <= first + PEAK_WITHIN_MM / STEP_MM), rise, 0).max(-1, keepdims=True)
    level = WALL_LEVEL * np.minimum(peak, MAX_CORTEX_HU)
    return crossing_mm(rise, level, first - 3, STEP_MM), is_bone.any(-1) & (first[..., 0] > 3)


def _is_wall(radii: Array, found: Array, walked: Array) -> Array:
    """Rejects bone that a ray met only after it left through a gap.

    A morphological opening along the canal removes outward bulges and keeps inward ones, which are disease.
    """
    reach = np.where(found, radii, REACH_MM)
    envelope = ndimage.grey_opening(reach, (OPENING_MM, 1), mode="reflect")
    envelope = np.minimum(envelope, ndimage.grey_opening(envelope, (1, 5), mode="wrap") + BULGE_MM)
    return (radii < envelope + BULGE_MM) & (radii < 2.0 * walked + 2)
