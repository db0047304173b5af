"""The path's shapes, placed in the world."""

import numpy as np
from scipy import ndimage

from spinalseg.cord.outline import RAYS
from spinalseg.cord.path import CordPath
from spinalseg.cord.shapes import HALF_SIZE, SIZE
from spinalseg.cord.stack import Stack
from spinalseg.geometry.centreline import interpolate_rows
from spinalseg.geometry.sections import Sections, ray_angles, ray_steps
from spinalseg.geometry.tube import Tube
from spinalseg.geometry.volume import Array, Volume


def path_tube(path: CordPath, shapes: Array, ends_ras: Array, stack: Stack) -> tuple[Tube, Array]:
    """The path's outlines in each of the scan's slices between the ends, and their fractional rows in the path."""
    grid = stack.fine.grid
    centres = grid.to_ijk(stack.to_ras(path.track))
    first, last = np.clip(np.rint(grid.to_ijk(ends_ras)[:, 2]), 0, grid.shape[2] - 1)
    slices = np.arange(first, last + 1)
    rows = np.interp(slices, centres[:, 2], np.arange(len(centres)))
    step_mm = 0.25
    steps, angles = ray_steps(RAYS, 11, step_mm), ray_angles(RAYS)[:, None]
    used, which = np.unique(path.shapes, return_inverse=True)
    at = np.broadcast_arrays(
        used[:, None, None], HALF_SIZE[0] + steps * np.cos(angles), HALF_SIZE[1] + steps * np.sin(angles)
    )
    radii = (ndimage.map_coordinates(shapes, at, order=1) > 0.5).sum(-1)[which] * step_mm
    along = interpolate_rows(rows, np.arange(len(centres)), np.column_stack([centres[:, :2], np.maximum(radii, 1.5)]))
    sections = Sections.in_slices(grid.to_ras(np.column_stack([along[:, :2], slices])), grid)
    return Tube(sections, along[:, 2:]), rows


def path_mask(path: CordPath, shapes: Array, stack: Stack) -> Volume:
    """The paper's result: the path's probabilistic shapes, on the search's grid."""
    track, shapes = path.track, shapes[path.shapes]
    corner = track.min(0)
    k, i, j = (track - corner).T
    mask = np.zeros((i.max() + SIZE[0], j.max() + SIZE[1], len(k)), np.float32)
    for row, shape in enumerate(shapes):
        mask[i[row] : i[row] + SIZE[0], j[row] : j[row] + SIZE[1], row] = shape
    # Repeating the end shapes keeps the interpolation from thinning the scan's outermost slices.
    return Volume(
        np.pad(mask, ((0, 0), (0, 0), (1, 1)), "edge"),
        stack.coarse.grid.shifted((*(corner[1:] - HALF_SIZE), corner[0] - 1)),
    )
