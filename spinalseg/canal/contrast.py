"""Contrast in the sac, whose inner edge a ray would otherwise take for the wall."""

import numpy as np
from scipy import ndimage

from spinalseg.geometry.volume import Array

MIN_CONTRAST_HU = 180.0
FLUID_HU = 25.0
SAC_RADIUS_MM = 6.5
LEVEL_MM = 31  # Any stretch this long has a foramen.


def wash_out_contrast(profiles_hu: Array, step_mm: float) -> Array:
    """Turns contrast into plain fluid, in place, and returns the sections that held any.

    Unlike bone, contrast lies near the line on all sides and has no foramina.
    """
    ring = profiles_hu[..., : int(SAC_RADIUS_MM / step_mm)].max(-1)
    least_hu = ndimage.minimum_filter1d(ndimage.median_filter(np.quantile(ring, 0.15, axis=1), 5), LEVEL_MM)
    has_contrast = ndimage.maximum_filter1d(least_hu > MIN_CONTRAST_HU, LEVEL_MM)
    if has_contrast.any():
        sac_hu = ndimage.median_filter(np.quantile(ring, 0.35, axis=1), LEVEL_MM)[has_contrast, None, None]
        rays = profiles_hu[has_contrast]
        entered = np.logical_or.accumulate(rays > 0.75 * sac_hu, -1)
        # The sac ends at the bottom of the dip beyond it, or where it touches brighter bone.
        dip = (rays < 0.7 * sac_hu) & (np.diff(rays, append=np.inf) > -10)
        left = np.logical_or.accumulate(entered & (dip | (rays > sac_hu + 200)), -1)
        profiles_hu[has_contrast] = np.where(left, rays, FLUID_HU)
    return has_contrast
