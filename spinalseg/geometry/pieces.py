"""Keeps a tube's mask in one piece, and one mask inside another."""

import numpy as np
import scipy

from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Grid, Volume


def in_one_piece(fractions: Volume, line: CentreLine) -> Volume:
    """Keeps the largest piece at or over 0.5, with the line's own voxels, lest coarse ones break a narrow canal."""
    mask = fractions.voxels >= 0.5
    points = line.at(np.arange(1, line.length_mm - 1, 0.25))
    mask[tuple(np.rint(fractions.grid.to_ijk(points[fractions.grid.contains(points, 0.49)])).astype(int).T)] = True
    pieces, count = scipy.ndimage.label(mask, np.ones((3, 3, 3)))
    if count > 1:
        mask = pieces == np.bincount(pieces[mask]).argmax()
    return fractions.with_voxels(np.where(mask, np.maximum(fractions.voxels, 0.5), np.minimum(fractions.voxels, 0.49)))


def holding(outer: Volume, inner: Volume) -> Volume:
    """The outer mask, grown until no voxel has less of it than of the inner one. Both lie on one scan's voxels."""
    corners = outer.grid.to_ijk(np.concatenate([outer.grid.corners_ras(), inner.grid.corners_ras()])).round()
    both = Grid(tuple(int(n) + 1 for n in np.ptp(corners, axis=0)), outer.grid.shifted(corners.min(0)))
    return Volume(np.maximum(outer.placed_on(both).voxels, inner.placed_on(both).voxels), both.ijk_to_ras)
