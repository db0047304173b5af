"""A smooth curve in even steps, from its upper end to its lower."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from spinalseg.geometry.volume import Array

STEP_MM = 1.0


@dataclass(frozen=True, eq=False)
class CentreLine:
    """Points (n, 3) in RAS that lie `STEP_MM` apart, the upper first."""

    points_ras: Array

    @classmethod
    def through(cls, points_ras: Array, smoothing_mm: float = 0.0) -> Self:
        """From two or more points in order, upper end first."""
        points = _in_even_steps(np.asarray(points_ras, float))
        return cls(_in_even_steps(smoothed(points, smoothing_mm / STEP_MM)) if smoothing_mm else points)

    @property
    def distances_mm(self) -> Array:
        """Of each point from the upper end, along the line."""
        return arc_lengths(self.points_ras)

    @property
    def length_mm(self) -> float:
        """From the first point to the last."""
        return float(self.distances_mm[-1])

    @property
    def tangents(self) -> Array:
        """Unit vectors towards the lower end."""
        return unit(np.gradient(self.points_ras, axis=0))

    def at(self, distance_mm: ArrayLike) -> Array:
        """The points at distances from the upper end. Past an end, that end is given."""
        return interpolate_rows(distance_mm, self.distances_mm, self.points_ras)

    def locate(self, point_ras: ArrayLike) -> tuple[float, float]:
        """A point's distance along the line, which runs on straight past its ends, and its distance from it."""
        offsets = np.asarray(point_ras) - self.points_ras
        nearest = np.linalg.norm(offsets, axis=1).argmin()
        along = offsets[nearest] @ self.tangents[nearest]
        aside = np.linalg.norm(offsets[nearest] - along * self.tangents[nearest])
        return round(float(self.distances_mm[nearest] + along), 3), float(aside)

    def extended(self, above_mm: float, below_mm: float) -> Self:
        """Continued straight, along the direction of the last 10 mm at each end."""
        points = self.points_ras
        back = min(round(10 / STEP_MM), len(points) - 1)
        above = points[0] + np.arange(STEP_MM, above_mm + 1e-6, STEP_MM)[::-1, None] * unit(points[0] - points[back])
        below = points[-1] + np.arange(STEP_MM, below_mm + 1e-6, STEP_MM)[:, None] * unit(
            points[-1] - points[-1 - back]
        )
        return type(self)(np.concatenate([above, points, below]))


def unit(vectors: Array) -> Array:
    """The vectors (..., 3) scaled to length 1. A zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def arc_lengths(points: Array) -> Array:
    """Each point's distance from the first, along the straight steps between them."""
    return np.concatenate([[0.0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])


def interpolate_rows(at: ArrayLike, known_at: Array, rows: Array) -> Array:
    """Linear interpolation of each column of `rows`, which are known at increasing places."""
    return np.stack([np.interp(np.asarray(at), known_at, column) for column in rows.T], -1)


def smoothed(points: Array, sigma: float) -> Array:
    """Gaussian smoothing that keeps the ends' direction and, by adding back its smoothed residual, the bends."""
    pad = int(6 * sigma) + 1
    padded = np.pad(points, ((pad, pad), (0, 0)), "reflect", reflect_type="odd")
    # Mirroring about a fitted end point, not the last one, keeps one noisy point from steering the end.
    span = min(len(points), int(2 * sigma) + 2)
    for part, end in ((slice(pad), points[:span]), (slice(-pad, None), points[::-1][:span])):
        padded[part] += 2 * (np.polyfit(np.arange(span), end, 1)[1] - end[0]) if span > 2 else 0
    once = scipy.ndimage.gaussian_filter1d(padded, sigma, axis=0)
    return (2 * once - scipy.ndimage.gaussian_filter1d(once, sigma, axis=0))[pad:-pad]


def _in_even_steps(points: Array) -> Array:
    distances = arc_lengths(points)
    count = max(int(distances[-1] / STEP_MM + 1e-6), 1) + 1
    return interpolate_rows(np.arange(count) * STEP_MM, distances, points)
