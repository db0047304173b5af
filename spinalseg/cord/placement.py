"""The path's shapes, placed in the world."""

import numpy as np
from scipy import ndimage

from spinalseg.cord.path import CordPath
from spinalseg.cord.ribbon import RAYS
from spinalseg.cord.settings import CORD_SETTINGS
from spinalseg.cord.shapes import HALF_SIZE, SIZE
from spinalseg.cord.stack import Stack
from spinalseg.geometry.centreline import interpolate_rows, smoothed
from spinalseg.geometry.sections import Sections, ray_angles, ray_steps
from spinalseg.geometry.tube import Tube
from spinalseg.geometry.volume import Array, Volume

PATH = CORD_SETTINGS.path
RAY_STEP_MM = 0.25


def path_tube(path: CordPath, shapes: Array, ends_ras: Array, stack: Stack) -> tuple[Tube, Array]:
    """The path's outlines in each of the scan's slices between the ends, and their fractional rows in the path."""
    grid, path_rows = stack.fine.grid, np.arange(len(path.shapes))
    centres_ijk = grid.to_ijk(stack.to_ras(path.points_kij))
    first, last = stack.fine_slices(ends_ras)
    slices = np.arange(first, last + 1)
    rows = np.interp(slices, centres_ijk[:, 2], path_rows)

    smoothing = PATH.smoothing_mm / grid.spacing_mm[2]
    centres_ij = smoothed(interpolate_rows(rows, path_rows, centres_ijk[:, :2]), smoothing)
    radii_mm = interpolate_rows(rows, path_rows, _radii_mm(path, shapes))
    radii_mm = ndimage.gaussian_filter1d(radii_mm, smoothing, axis=0, mode="nearest")
    return Tube(Sections.in_slices(grid.to_ras(np.column_stack([centres_ij, slices])), grid), radii_mm), rows


def _radii_mm(path: CordPath, shapes: Array) -> Array:
    steps_mm, angles = ray_steps(RAYS, HALF_SIZE[0] + 1, RAY_STEP_MM), ray_angles(RAYS)[:, None]
    used, which = np.unique(path.shapes, return_inverse=True)
    across, deep = HALF_SIZE[0] + steps_mm * np.cos(angles), HALF_SIZE[1] + steps_mm * np.sin(angles)
    is_inside = ndimage.map_coordinates(shapes, np.broadcast_arrays(used[:, None, None], across, deep), order=1) > 0.5
    waves = np.fft.rfft(is_inside.sum(-1) * RAY_STEP_MM)[:, : PATH.outline_waves + 1]
    return np.maximum(np.fft.irfft(waves, RAYS), PATH.min_radius_mm)[which]


def path_mask(path: CordPath, shapes: Array, stack: Stack) -> Volume:
    """The paper's result: the path's probabilistic shapes, on the search's grid."""
    first_k, first_i, first_j = path.points_kij.min(0)
    corners_ij = path.points_kij[:, 1:] - (first_i, first_j)
    mask = np.zeros((*corners_ij.max(0) + SIZE, len(corners_ij)), np.float32)
    for row, ((i, j), shape) in enumerate(zip(corners_ij, shapes[path.shapes])):
        mask[i : i + SIZE[0], j : j + SIZE[1], row] = shape
    # Repeating the end shapes keeps the interpolation from thinning the scan's outermost slices.
    mask = np.pad(mask, ((0, 0), (0, 0), (1, 1)), "edge")
    return Volume(mask, stack.coarse.grid.shifted((first_i - HALF_SIZE[0], first_j - HALF_SIZE[1], first_k - 1)))
