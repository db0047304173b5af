"""Points and lines as voxels, from which a walk's seeds are made."""

import numpy as np

from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array
from spinalseg.walks.topology import MedialLine


def near(points: Array, radius: float, shape: tuple[int, ...]) -> Array:
    """The voxels within `radius` of any point."""
    span = np.arange(-int(radius), int(radius) + 1)
    ball = np.stack(np.meshgrid(span, span, span), -1).reshape(-1, 3)
    voxels = np.rint(points).astype(int)[:, None] + ball[np.linalg.norm(ball, axis=1) <= radius]
    mask = np.zeros(shape, bool)
    mask.ravel()[np.ravel_multi_index(tuple(voxels.reshape(-1, 3).T), shape, mode="clip")] = True
    return mask


def unbroken(line: MedialLine) -> Array:
    """The admitted points, with more between them where the line runs steeply."""
    dense = CentreLine.through(line.points).points_ras
    rows = np.rint(dense[:, 2] - line.points[0, 2]).astype(int)
    return np.concatenate([line.points[line.admitted], dense[line.admitted[rows]]])
