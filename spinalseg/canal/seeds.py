"""Where the walker starts and stops (Wang 2015, section III-C.2). Positions are on the upright 2 mm grid."""

import numpy as np
from scipy import ndimage

from spinalseg.canal.topology import MedialLine
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array

BAND_VOXELS = 8  # Bone leaves the canal open at discs and foramina, so the walk also stops 16 mm from the line.
BONE_ABOVE_LINE_HU = 150.0


def near(points: Array, radius: float, shape: tuple[int, ...]) -> Array:
    """The voxels within `radius` of any point."""
    span = np.arange(-int(radius), int(radius) + 1)
    ball = np.stack(np.meshgrid(span, span, span), -1).reshape(-1, 3)
    voxels = np.rint(points).astype(int)[:, None] + ball[np.linalg.norm(ball, axis=1) <= radius]
    mask = np.zeros(shape, bool)
    mask.ravel()[np.ravel_multi_index(tuple(voxels.reshape(-1, 3).T), shape, mode="clip")] = True
    return mask


def place_seeds(line: MedialLine, previous: Array, hu: Array, inside: Array, outside: Array) -> tuple[Array, Array]:
    """Foreground and background seeds. `inside` and `outside` are the user's points, which overrule the rest."""
    on_line = near(_unbroken(line), 0, hu.shape) | near(inside, 1, hu.shape)
    vetoed = near(outside, 1.5, hu.shape)
    # Inheriting only the core keeps a leak through a foramen from feeding on itself.
    inherited = previous & line.appearance.admits(hu) & near(line.points, 2.5, hu.shape)
    pieces, _ = ndimage.label((on_line | inherited) & ~vetoed)
    foreground = np.isin(pieces, pieces[on_line & ~vetoed])
    bone = hu > line.appearance.mean_hu + BONE_ABOVE_LINE_HU
    return foreground, (bone | vetoed | ~near(line.points, BAND_VOXELS, hu.shape)) & ~foreground


def _unbroken(line: MedialLine) -> Array:
    """The admitted points, with more between them where the line runs steeply."""
    dense = CentreLine.through(line.points).points_ras
    rows = np.rint(dense[:, 2] - line.points[0, 2]).astype(int)
    return np.concatenate([line.points[line.admitted], dense[line.admitted[rows]]])
