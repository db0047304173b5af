"""Slices in which an artefact hides the cord or shows a false one. The path is carried across them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from spinalseg.cord.settings import CORD_SETTINGS
from spinalseg.cord.stack import Stack, squares_around
from spinalseg.geometry.volume import Array

ARTEFACTS = CORD_SETTINGS.artefacts


@dataclass(frozen=True, eq=False)
class Artefacts:
    """Each array has a value for each slice of a path."""

    is_void: Array
    has_ghost: Array

    @classmethod
    def along(cls, points_kij: Array, stack: Stack) -> Self:
        """Around a point in each of a run of slices."""
        squares = squares_around(stack.slices, points_kij, ARTEFACTS.ghost_reach_px)
        is_void = _is_void(squares, stack.gap_mm)
        return cls(is_void, _has_ghost(squares, stack.fine.grid.spacing_mm[:2]) & ~is_void)

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.is_void[rows], self.has_ghost[rows])

    def spoil(self, gap_mm: float) -> Array:
        """Whether each slice is hit, or is near enough to one to be blended with it."""
        margin = int(ARTEFACTS.margin_mm / gap_mm)
        return ndimage.maximum_filter1d(self.is_void | self.has_ghost, 2 * margin + 1)


def _is_void(squares: Array, gap_mm: float) -> Array:
    """The cord and its fluid are far darker than both above and below, as they are beside metal."""
    length = 2 * int(ARTEFACTS.void_length_mm / 2 / gap_mm) + 3
    distances_px = np.hypot(*np.indices(squares.shape[1:]) - ARTEFACTS.ghost_reach_px)

    def share_left(radius_px: float) -> Array:
        means = squares[:, distances_px <= radius_px].mean(1)
        return means / (ndimage.grey_closing(means, length) + 1e-9)

    is_dark = share_left(ARTEFACTS.sac_radius_px) < ARTEFACTS.void_share
    return is_dark & (share_left(ARTEFACTS.core_radius_px) < ARTEFACTS.dimmed_cord_share)


def _has_ghost(squares: Array, scan_pixel_mm: Array) -> Array:
    """The slice's detail repeats a few millimetres away, along either axis.

    Anatomy is mirrored but never shifted, so a peak in the autocorrelation is a copy that motion has made.
    """
    smooth = ndimage.gaussian_filter(squares, (0, ARTEFACTS.ghost_smoothing_px, ARTEFACTS.ghost_smoothing_px))
    detail = np.diff(np.diff(smooth, axis=1), axis=2)
    detail = np.sign(detail) * np.sqrt(abs(detail))  # Keeps a few bright edges from deciding alone.
    has_ghost = np.zeros(len(squares), bool)
    for along_axis, pixel_mm in zip((detail, detail.swapaxes(1, 2)), scan_pixel_mm):
        if pixel_mm <= ARTEFACTS.max_ghost_pixel_mm:
            has_ghost |= _highest_peak(_autocorrelations(along_axis)) > ARTEFACTS.ghost_peak
    return has_ghost


def _autocorrelations(detail: Array) -> Array:
    """[shift, slice], for shifts along the first axis within each slice."""
    shifts = range(1, ARTEFACTS.max_ghost_shift_px + 1)
    products = np.array([np.einsum("kij,kij->k", detail[:, shift:], detail[:, :-shift]) for shift in shifts])
    return products / (np.einsum("kij,kij->k", detail, detail) + 1e-9)


def _highest_peak(correlations: Array) -> Array:
    """How far any shift stands above zero, and above the lowest value at both shorter and longer shifts."""
    before = np.minimum.accumulate(correlations)
    after = np.minimum.accumulate(correlations[::-1])[::-1]
    return np.asarray((correlations - np.maximum(np.maximum(before, after), 0)).max(0))
