"""The outline's last step: onto the image's steepest slope.

The network leans a little towards its labels' habits, which differ by contrast and by size. The slope does not.
"""

import numpy as np
from scipy import ndimage

from spinalseg.geometry.tube import Tube
from spinalseg.geometry.volume import Array, Volume

BLUR_PX, MAX_BLUR_MM = 0.8, 1.0  # Without it, the slope is steepest wherever two voxels happen to meet.
WINDOW_MM = 0.5
MAX_SHIFT_MM = 0.7  # A slope further off is another edge.
OFFSETS_MM = np.arange(-8, 9) * 0.3


def edge_offsets(image: Volume, tube: Tube) -> tuple[Array, Array]:
    """How far each radius is from the steepest point of a clear edge beside it, and which rays a lesion hides."""
    spacing_mm = image.grid.spacing_mm
    blur_mm = np.minimum(BLUR_PX * spacing_mm[:2], MAX_BLUR_MM)
    points = tube.sections.ray_points(tube.radii_mm[..., None] + OFFSETS_MM)
    near = image.cropped(image.grid.box_round(points, 4))
    ribbon = near.with_voxels(ndimage.gaussian_filter(near.voxels, (*blur_mm / spacing_mm[:2], 0))).sample(points)
    ribbon = ndimage.gaussian_filter(ribbon, (1.5 / spacing_mm[2], 0.8, 0), mode=("nearest", "wrap", "nearest"))
    shift_mm, strength = _steepest(np.diff(ribbon), (OFFSETS_MM[1:] + OFFSETS_MM[:-1]) / 2)
    # Blur draws a convex edge in by its variance over twice the radius. Interpolation adds a sixth of a pixel squared.
    variance_mm2 = (blur_mm**2 + spacing_mm[:2] ** 2 / 6).mean()
    shift_mm += np.minimum(variance_mm2 / (2 * tube.radii_mm.mean(1, keepdims=True)), 0.3)
    is_clear = np.clip(2 * strength / (np.quantile(strength, 0.75, axis=1, keepdims=True) + 1e-9) - 0.3, 0, 1)
    return is_clear * shift_mm * np.exp(-((shift_mm / MAX_SHIFT_MM) ** 4)), _in_lesion(ribbon, spacing_mm[2])


def _in_lesion(ribbon: Array, gap_mm: float) -> Array:
    """Rays on which the cord's rim has turned most of the way from its usual value to the fluid's."""
    rim, beyond = ribbon[..., 1], ribbon[..., -4]
    length = 2 * int(25 / gap_mm) + 1
    usual = ndimage.median_filter(np.median(rim, 1), length, mode="reflect")[:, None]
    contrast = ndimage.median_filter(np.median(beyond - usual, 1), length, mode="reflect")[:, None]
    is_clear = abs(contrast) > 0.4 * np.minimum(usual, usual + contrast)
    hidden = (
        is_clear & ((rim - usual) * np.sign(contrast) > 0.6 * abs(contrast)) & (abs(beyond - rim) < 0.5 * abs(contrast))
    )
    return ndimage.maximum_filter(hidden, (2 * int(2 / gap_mm) + 1, 3), mode=("nearest", "wrap"))


def _steepest(slopes: Array, at_mm: Array) -> tuple[Array, Array]:
    """Mean shift, from the middle of each ray to the nearest peak of the slope, whether that rises or falls."""

    def window(centres_mm: Array) -> Array:
        return np.exp(-0.5 * ((at_mm - centres_mm[..., None]).astype(np.float32) / WINDOW_MM) ** 2)

    shift_mm = np.zeros(slopes.shape[:-1])
    slopes = np.maximum(slopes * np.sign((slopes * window(shift_mm)).sum(-1, keepdims=True)), 0)
    for _ in range(5):
        pull = slopes * window(shift_mm)
        shift_mm = pull @ at_mm / (pull.sum(-1) + 1e-9)
    return shift_mm, pull.sum(-1)
