"""Where rays across the canal first meet bone, below voxel size, on the scan's own voxels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from spinalseg.canal.contrast import wash_out_contrast
from spinalseg.canal.settings import CANAL_SETTINGS
from spinalseg.geometry.sections import ALONG_AROUND_OUT, Sections, crossing_mm, ray_steps
from spinalseg.geometry.volume import Array, Volume
from spinalseg.progress import Progress, on_two_cores
from spinalseg.walks.topology import robust_mean_and_sd

BONE = CANAL_SETTINGS.bone
SECTIONS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class Rays:
    """What the rays of each section pass through."""

    profiles_hu: Array  # [section, ray, step], without any contrast.
    contents_hu: Array  # [section]
    has_contrast: Array  # [section]
    bone_mm: Array  # [section, ray]: how far out the ray meets bone, or NaN if it meets none.

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.profiles_hu[rows], self.contents_hu[rows], self.has_contrast[rows], self.bone_mm[rows])


def cast_rays(hu: Volume, sections: Sections, progress: Progress) -> Rays:
    """Samples the rays, and finds the bone on each."""
    steps_mm = ray_steps(BONE.rays, BONE.reach_mm, BONE.step_mm)
    parts = on_two_cores(lambda run: hu.sample(run.ray_points(steps_mm)), sections.in_runs(SECTIONS_AT_ONCE), progress)
    profiles_hu = _denoised(np.concatenate(parts))
    has_contrast = wash_out_contrast(profiles_hu, BONE.step_mm)
    near_line_hu = np.median(profiles_hu[:, ::4, : _steps(BONE.contents_radius_mm)], (1, 2))
    contents_hu = ndimage.median_filter(near_line_hu, BONE.contents_length_mm, mode="reflect")

    radii_mm, has_bone = _halfway_up_first_rise(profiles_hu - contents_hu[:, None, None], _noise_hu(profiles_hu))
    has_bone &= hu.grid.contains(sections.ray_points(radii_mm))
    neighbours_mm = ndimage.median_filter(np.where(has_bone, radii_mm, BONE.reach_mm), 3, mode="wrap")
    has_bone &= radii_mm > neighbours_mm - BONE.speck_mm
    return Rays(profiles_hu, contents_hu, has_contrast, np.where(has_bone, radii_mm, np.nan))


def _steps(length_mm: float) -> int:
    return round(length_mm / BONE.step_mm)


def _noise_hu(profiles_hu: Array) -> Array:
    """The standard deviation of the canal's contents near each section. Every other sample is enough."""
    core = profiles_hu[:, ::2, _steps(BONE.core_mm[0]) : _steps(BONE.core_mm[1]) : 2]
    _, noise_hu = robust_mean_and_sd(core.reshape(len(core), -1))
    return ndimage.gaussian_filter1d(ndimage.median_filter(noise_hu, BONE.noise_length_mm), BONE.noise_length_mm // 2)


def _denoised(profiles_hu: Array) -> Array:
    """Smoothed in place, only as much as the noise demands."""
    share = np.interp(_noise_hu(profiles_hu), BONE.noisy_hu, (0, 1)).astype(np.float32)
    if share.any():
        smooth = ndimage.gaussian_filter(profiles_hu, BONE.smoothing_steps, mode=ALONG_AROUND_OUT, truncate=2.5)
        profiles_hu += share[:, None, None] * (smooth - profiles_hu)
    return profiles_hu


def _halfway_up_first_rise(rises_hu: Array, noise_hu: Array) -> tuple[Array, Array]:
    """Where each ray is halfway from the contents to the first cortex, and whether it has one."""
    is_bone = rises_hu > np.maximum(BONE.rise_hu, BONE.rise_in_noises * noise_hu)[:, None, None]
    first = is_bone.argmax(-1)[..., None]
    cortex = np.minimum(first + np.arange(_steps(BONE.peak_within_mm) + 1), rises_hu.shape[-1] - 1)
    peak_hu = np.take_along_axis(rises_hu, cortex, -1).max(-1, keepdims=True)
    level_hu = BONE.wall_level * np.minimum(peak_hu, BONE.max_cortex_hu)
    foot = _steps(BONE.foot_mm)
    return crossing_mm(rises_hu, level_hu, first - foot, BONE.step_mm), first[..., 0] > foot
