"""The published energy (Kawahara 2013, section 2.2), which needs nothing learned but the shapes and two limits."""

import numpy as np
from scipy import ndimage

from spinalseg.cord.energy import Energy, LinearTerm, SpreadTerm
from spinalseg.cord.settings import CORD_SETTINGS
from spinalseg.cord.shapes import SIZE
from spinalseg.geometry.sections import ray_angles
from spinalseg.geometry.volume import Array

ENERGY = CORD_SETTINGS.energy
SEED_RAYS, SEED_STEPS = 16, 9


def paper_energy(slices: Array, gap_mm: float, seeds_kij: Array, shapes: Array, spread_limits: Array) -> Energy:
    """Equation 3 with both weights 1, and a term that holds the cord to the intensity that it has at the seeds."""
    cord_levels, fluid_levels = np.transpose([_levels_at(slices, seed_kij) for seed_kij in seeds_kij])
    polarity = -1 if (fluid_levels > ENERGY.bright_fluid_ratio * cord_levels).any() else 1
    expected = _expected_levels(slices, gap_mm, seeds_kij[:, 0].astype(int), cord_levels)
    means = mean_kernels(shapes)
    terms = (
        LinearTerm(slices, polarity * gradient_kernels(shapes)),
        SpreadTerm(slices, means, spread_limits),
        LinearTerm(_past_level(slices, expected, polarity), means),
    )
    return Energy(terms, ENERGY.paper_move_weight)


def gradient_kernels(shapes: Array) -> Array:
    """Equation 4 as kernels on the image, signed so that a gradient towards the centroid lowers the cost."""
    is_edge = np.hypot(*np.gradient(shapes, axis=(1, 2))) > ENERGY.strong_edge
    is_edge[:, [0, -1]] = is_edge[:, :, [0, -1]] = False
    positions = np.indices(SIZE)[:, None]
    centroids = (positions * shapes).sum((2, 3), keepdims=True) / (shapes.sum((1, 2), keepdims=True) + 1e-6)
    inwards = centroids - positions
    inwards /= np.hypot(*inwards) + 1e-6
    field = inwards * is_edge / np.maximum(is_edge.sum((1, 2), keepdims=True), 1)
    # Summing by parts moves the central difference from the image to the field that multiplies it.
    across, deep = ((np.roll(part, -1, axis) - np.roll(part, 1, axis)) / 2 for axis, part in enumerate(field, 1))
    return (across + deep).astype(np.float32)


def mean_kernels(shapes: Array) -> Array:
    """Kernels that average the pixels inside each shape."""
    is_inside = shapes > 0.5
    return (is_inside / np.maximum(is_inside.sum((1, 2), keepdims=True), 1)).astype(np.float32)


def _levels_at(slices: Array, seed_kij: Array) -> tuple[float, float]:
    """The cord's intensity at a seed, and the brightest that most rays from it meet before they leave the sac."""
    k, i, j = seed_kij
    angles, shares = ray_angles(SEED_RAYS)[:, None], np.linspace(0, 1, SEED_STEPS)
    across_mm, deep_mm = ENERGY.seed_reach_mm
    places = [i + across_mm * shares * np.cos(angles), j + deep_mm * shares * np.sin(angles)]
    pixels = ndimage.gaussian_filter(slices[int(k)], ENERGY.seed_smoothing_px) + ENERGY.dimmest_level
    rays = ndimage.map_coordinates(pixels, places, order=1, mode="nearest")
    is_core = across_mm * shares < ENERGY.seed_core_mm
    return float(np.median(rays[:, is_core])), float(np.median(rays[:, ~is_core].max(1)))


def _expected_levels(slices: Array, gap_mm: float, seed_slices: Array, cord_levels: Array) -> Array:
    """The cord's intensity in each slice. Between the seeds it follows the slices' mean, as the coil's gain does."""
    means = slices.mean((1, 2)) + ENERGY.dimmest_level
    gains = ndimage.gaussian_filter1d(means, ENERGY.level_smoothing_mm / gap_mm, mode="nearest")
    log_shares = np.interp(np.arange(len(slices)), seed_slices, np.log(cord_levels / gains[seed_slices]))
    return (gains * np.exp(log_shares))[:, None, None]


def _past_level(slices: Array, expected: Array, polarity: int) -> Array:
    """How far each pixel is brighter than a bright cord, as fat is, or darker than a dark one, as bone is.

    Both have stronger edges than the cord, so equation 4 alone would prefer them.
    """
    excess = polarity * np.log((slices + ENERGY.dimmest_level) / expected) - ENERGY.level_tolerance
    return (expected * np.clip(excess, 0, 1)).astype(np.float32)
