"""The outline's last step: onto the image's steepest slope.

The network leans a little towards its labels' habits, which differ by contrast and by size. The slope does not.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from spinalseg.cord.settings import CORD_SETTINGS
from spinalseg.geometry.sections import ALONG_AROUND_OUT
from spinalseg.geometry.tube import Tube
from spinalseg.geometry.volume import Array, Volume

EDGE = CORD_SETTINGS.edge
OFFSETS_MM = np.arange(-EDGE.steps, EDGE.steps + 1) * EDGE.step_mm
BLUR_REACH = 4  # Standard deviations, as in scipy's Gaussian filter.
AREA_WAVE, FLATNESS_WAVE = 0, 2  # By how often each repeats around a section.


class Edge(NamedTuple):
    """What the image itself shows beside an outline."""

    offsets_mm: Array  # [section, ray]: outwards towards the steepest point, where the edge is clear.
    width_mm: Array  # [section]: the length over which the steepest slope would make the whole step.


def find_edge(image: Volume, tube: Tube) -> Edge:
    """The edge beside each radius of a tube that has a section in each of a run of the image's slices."""
    pixel_mm = image.grid.spacing_mm[:2]
    blur_mm = np.minimum(EDGE.blur_px * pixel_mm, EDGE.max_blur_mm)
    ribbon = _blurred_ribbon(image, tube, blur_mm)
    slopes = np.diff(ribbon)
    shift_mm, strength = _steepest(slopes)

    # Blur draws a convex edge in by its variance over twice the radius. Interpolation adds a sixth of a pixel squared.
    variance_mm2 = (blur_mm**2 + pixel_mm**2 / 6).mean()
    shift_mm += np.minimum(variance_mm2 / (2 * tube.radii_mm.mean(1, keepdims=True)), EDGE.max_shrinkage_mm)

    clear_strength = np.quantile(strength, EDGE.clear_quantile, axis=1, keepdims=True) + 1e-9
    clarity = np.interp(strength / clear_strength, EDGE.clear_strength, (0, 1))
    offsets_mm = _mainly_size(clarity * shift_mm * np.exp(-((shift_mm / EDGE.max_shift_mm) ** 4)))

    # Summed around the section, so that rays with little contrast count for little.
    width_mm = EDGE.step_mm * np.ptp(ribbon, axis=-1).sum(1) / (abs(slopes).max(-1).sum(1) + 1e-9)
    return Edge(offsets_mm, width_mm)


def _mainly_size(offsets_mm: Array) -> Array:
    """Keeps whole what changes a section's area and its flatness. The rest of a slope's answer is largely noise."""
    waves = np.fft.rfft(offsets_mm)
    shares = np.full(waves.shape[1], EDGE.detail_share)
    shares[[AREA_WAVE, FLATNESS_WAVE]] = 1
    return np.fft.irfft(waves * shares, offsets_mm.shape[1])


def _blurred_ribbon(image: Volume, tube: Tube, blur_mm: Array) -> Array:
    spacing_mm = image.grid.spacing_mm
    points_ras = tube.sections.ray_points(tube.radii_mm[..., None] + OFFSETS_MM)
    near = image.cropped(image.grid.box_around(points_ras[:, :, -1], BLUR_REACH * EDGE.max_blur_mm))
    near = near.with_voxels(ndimage.gaussian_filter(near.voxels, (*blur_mm / spacing_mm[:2], 0)))
    smoothing = (EDGE.smoothing_along_mm / spacing_mm[2], EDGE.smoothing_rays, 0)
    return ndimage.gaussian_filter(near.sample(points_ras), smoothing, mode=ALONG_AROUND_OUT)


def _steepest(slopes: Array) -> tuple[Array, Array]:
    """Mean shift from the middle of each ray to the nearest peak of its slope. Returns that, and the slope there.

    Only slopes from cord to fluid count, which rise or fall as most do. One the other way is the dura's.
    """
    places_mm = ((OFFSETS_MM[1:] + OFFSETS_MM[:-1]) / 2).astype(np.float32)

    def window(centres_mm: Array) -> Array:
        return np.exp(-0.5 * ((places_mm - centres_mm[..., None]) / EDGE.window_mm) ** 2)

    shift_mm = np.zeros(slopes.shape[:-1], np.float32)
    polarity = np.sign((slopes * window(shift_mm)).sum())
    slopes = np.maximum(polarity * slopes, 0)
    for _ in range(EDGE.iterations):
        pull = slopes * window(shift_mm)
        shift_mm = pull @ places_mm / (pull.sum(-1) + 1e-9)
    return shift_mm, pull.sum(-1)
