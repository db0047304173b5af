"""Contrast in the sac, whose inner edge a ray would otherwise take for the wall."""

import numpy as np
from scipy import ndimage

from spinalseg.canal.settings import CANAL_SETTINGS
from spinalseg.geometry.volume import Array

CONTRAST = CANAL_SETTINGS.contrast


def wash_out_contrast(profiles_hu: Array, step_mm: float) -> Array:
    """Turns contrast into plain fluid in rays [section, ray, step], in place. Returns the sections that held any.

    Unlike bone, contrast lies near the line on all sides and has no foramina.
    """
    peaks_hu = profiles_hu[..., : int(CONTRAST.sac_radius_mm / step_mm)].max(-1)
    darkest_side_hu = ndimage.median_filter(np.quantile(peaks_hu, CONTRAST.open_share, axis=1), CONTRAST.speck_mm)
    has_contrast = ndimage.grey_opening(darkest_side_hu, CONTRAST.level_mm) > CONTRAST.min_hu
    if has_contrast.any():
        sac_hu = ndimage.median_filter(np.quantile(peaks_hu, CONTRAST.sac_quantile, axis=1), CONTRAST.level_mm)
        rays_hu = profiles_hu[has_contrast]
        is_beyond = _beyond_sac(rays_hu, sac_hu[has_contrast, None, None])
        profiles_hu[has_contrast] = np.where(is_beyond, rays_hu, CONTRAST.fluid_hu)
    return has_contrast


def _beyond_sac(rays_hu: Array, sac_hu: Array) -> Array:
    """The sac ends at the bottom of the dip outside it, or where it touches brighter bone."""
    has_entered = np.logical_or.accumulate(rays_hu > CONTRAST.entered_share * sac_hu, -1)
    has_stopped_falling = np.diff(rays_hu, append=np.inf) > -CONTRAST.dip_floor_hu
    is_dip = (rays_hu < CONTRAST.dip_share * sac_hu) & has_stopped_falling
    is_bone = rays_hu > sac_hu + CONTRAST.bone_above_sac_hu
    return np.logical_or.accumulate(has_entered & (is_dip | is_bone), -1)
