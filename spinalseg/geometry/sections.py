"""Planes strung along a centre line, for canal, cord and measures alike."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spinalseg.geometry.centreline import CentreLine, unit
from spinalseg.geometry.volume import Array, Grid

# How scipy's filters continue an array [section, ray] or [section, ray, step] past its edges.
ALONG_AROUND, ALONG_AROUND_OUT = ("nearest", "wrap"), ("nearest", "wrap", "nearest")


@dataclass(frozen=True, eq=False)
class Sections:
    """Each plane is a centre and two perpendicular unit vectors, all (n, 3) in RAS. The upper plane comes first."""

    centres: Array
    right: Array
    anterior: Array

    @classmethod
    def across(cls, line: CentreLine, right_ras: Array | None = None) -> Self:
        """True sections, perpendicular to the line."""
        anterior = unit(np.cross(-line.tangents, (1.0, 0, 0) if right_ras is None else right_ras))
        return cls(line.points_ras, np.cross(anterior, -line.tangents), anterior)

    @classmethod
    def in_slices(cls, centres_ras: Array, upright: Grid) -> Self:
        """Sections that lie in the axial slices of an upright grid, however the line runs through them."""
        right, anterior, _ = upright.directions.T
        anterior = unit(anterior - (anterior @ right) * right)
        return cls(centres_ras, np.tile(right, (len(centres_ras), 1)), np.tile(anterior, (len(centres_ras), 1)))

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(self.centres[rows], self.right[rows], self.anterior[rows])

    def in_runs(self, length: int) -> list[Self]:
        """The sections in consecutive groups of at most this many."""
        return [self[start : start + length] for start in range(0, len(self), length)]

    def points(self, right_mm: Array, anterior_mm: Array) -> Array:
        """World positions (n, ..., 3) of in-plane offsets (n or 1, ...)."""
        right_mm, anterior_mm = np.broadcast_arrays(right_mm, anterior_mm)
        offsets = np.stack([right_mm, anterior_mm, np.ones_like(right_mm)], -1).reshape(len(right_mm), -1, 3)
        points = offsets @ np.stack([self.right, self.anterior, self.centres], 1)
        return points.reshape(len(self), *right_mm.shape[1:], 3)

    def ray_points(self, radii_mm: Array) -> Array:
        """World positions on evenly spread rays, for radii (n or 1, rays, ...)."""
        angles = ray_angles(radii_mm.shape[1]).reshape(-1, *[1] * (radii_mm.ndim - 2))
        return self.points(radii_mm * np.cos(angles), radii_mm * np.sin(angles))


def ray_angles(count: int) -> Array:
    """Radians from the right, through the front."""
    return np.arange(count) * (2 * np.pi / count)


def ray_steps(count: int, reach_mm: float, step_mm: float) -> Array:
    """Radii (1, rays, steps) that cover every ray from its centre outwards."""
    return np.tile(np.arange(step_mm / 2, reach_mm, step_mm), (1, count, 1))


def crossing_mm(profiles: Array, level: Array | float, first: Array | int, step_mm: float) -> Array:
    """How far out each ray first reaches `level`, from its step `first` on. Steps are as in `ray_steps`."""
    steps = np.arange(profiles.shape[-1])
    after = np.maximum(((profiles >= level) & (steps >= first)).argmax(-1), 1)[..., None]
    below, above = np.take_along_axis(profiles, after - 1, -1), np.take_along_axis(profiles, after, -1)
    between = np.clip((level - below) / np.maximum(above - below, 1e-3), 0, 1)
    return ((after - 0.5 + between) * step_mm)[..., 0]
