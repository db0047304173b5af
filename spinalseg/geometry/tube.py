"""A surface given by its radius along rays in each section: how both methods hold their result."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy import linalg, ndimage

from spinalseg.geometry.centreline import arc_lengths
from spinalseg.geometry.sections import Sections, ray_angles, ray_steps
from spinalseg.geometry.volume import Array, Grid, Volume
from spinalseg.progress import Progress, on_two_cores

MIN_RADIUS_MM = 0.5
NO_WEIGHT = 1e-4  # For `fit_radii`: such a radius decides only where no other does.
SUBSAMPLE_MM = 1.25
RUN_MM = 16  # A stretch this short is nearly straight, so the box around it holds few other voxels.
MAX_SLICE_THICKNESS_MM = 6.0  # Slices further apart than this have gaps between them.


@dataclass(frozen=True, eq=False)
class Tube:
    """An outline in each section, as radii on evenly spread rays from its centre."""

    sections: Sections
    radii_mm: Array  # (sections, rays)

    @classmethod
    def from_mask(cls, mask: Volume, sections: Sections, rays: int, reach_mm: float) -> Self:
        """Each radius is the length of its ray that lies in a mask of fractions."""
        step_mm = 0.5
        inside = mask.sample(sections.ray_points(ray_steps(rays, reach_mm, step_mm)))
        return cls(sections, np.maximum(inside.sum(-1) * step_mm, MIN_RADIUS_MM))

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(self.sections[rows], self.radii_mm[rows])

    @property
    def areas_mm2(self) -> Array:
        """Of each outline, in its own plane."""
        return np.pi * (self.radii_mm**2).mean(1)

    @property
    def centroids_ras(self) -> Array:
        """Of each outline."""
        angles = ray_angles(self.radii_mm.shape[1])
        moments = self.radii_mm**3 * (2 / 3) / (self.radii_mm**2).sum(1, keepdims=True)
        return self.sections.points(moments @ np.cos(angles), moments @ np.sin(angles))

    def about(self, centres_ras: Array) -> Self:
        """The same outlines, as radii from other centres in the same planes."""
        rays = self.radii_mm.shape[1]
        outline = self.sections.ray_points(self.radii_mm) - centres_ras[:, None]
        right, anterior = (
            np.einsum("nrc,nc->nr", outline, axis) for axis in (self.sections.right, self.sections.anterior)
        )
        radii = [
            np.interp(ray_angles(rays), angles, lengths, period=2 * np.pi)
            for angles, lengths in zip(np.arctan2(anterior, right), np.hypot(right, anterior))
        ]
        return type(self)(Sections(centres_ras, self.sections.right, self.sections.anterior), np.array(radii))

    def partial_volumes(self, grid: Grid, progress: Progress | None = None) -> Volume:
        """Each voxel's share inside the tube, on the part of `grid` around it."""
        reach_mm = self.radii_mm.max() + grid.spacing_mm.max()
        part = grid.part(grid.box_around(self.sections.centres, reach_mm + 2))
        soft = Volume(np.zeros(part.shape, np.float32), part.ijk_to_ras)
        shares = _Shares(self, grid)
        distances = arc_lengths(self.sections.centres)
        runs = np.split(np.arange(len(distances)), np.flatnonzero(np.diff(distances // RUN_MM)) + 1)

        def shares_near(run: Array) -> tuple[tuple[Array, ...], Array]:
            ijk, rows = shares.voxels_near(run, soft.grid)
            return tuple(ijk.T), shares.at(soft.grid.to_ras(ijk), rows)

        for voxels, values in on_two_cores(shares_near, runs, progress or Progress()):
            soft.voxels[voxels] = np.maximum(soft.voxels[voxels], values)
        return soft


class _Shares:
    """Finds each voxel's section and ray, and from those its share inside the surface."""

    def __init__(self, tube: Tube, grid: Grid) -> None:
        self.tube = tube
        sections = tube.sections
        self.normals = np.cross(sections.anterior, sections.right)
        self.steps = np.gradient(sections.centres, axis=0)
        self.gaps_mm = np.einsum("nc,nc->n", self.steps, self.normals)
        # Four times the rays, by Fourier interpolation, so that a lookup of the nearest is smooth enough.
        rays = tube.radii_mm.shape[1]
        radii = np.fft.irfft(np.fft.rfft(tube.radii_mm), 4 * rays) * 4
        slopes = (np.roll(radii, -1, 1) - np.roll(radii, 1, 1)) / (2 * ray_angles(4 * rays)[1])
        self.radii_mm = np.concatenate([radii, radii[:, :1]], 1)
        self.ray_cosines = np.concatenate([radii / np.hypot(radii, slopes), np.ones((len(radii), 1))], 1)
        extent = np.minimum(grid.spacing_mm, MAX_SLICE_THICKNESS_MM)
        counts = np.ceil(extent / SUBSAMPLE_MM - 1e-3).astype(int)
        cell = grid.directions * extent / counts
        self.subsamples = np.array(list(product(*(np.arange(n) - (n - 1) / 2 for n in counts)))) @ cell.T
        self.cell_widths_mm = (
            np.linalg.norm(sections.right @ cell, axis=1),
            np.linalg.norm(sections.anterior @ cell, axis=1),
        )
        self.half_voxel_mm = np.linalg.norm(grid.directions @ extent) / 2 + 0.25

    def voxels_near(self, run: Array, grid: Grid) -> tuple[Array, Array]:
        """Voxels that may touch a short run of sections, each with its fractional row."""
        near = self.tube[run]
        half_steps = self.steps[run, None] * 0.5
        outline = near.sections.ray_points(near.radii_mm)
        box = grid.box_around(np.stack([outline - half_steps, outline + half_steps]), 1.0)
        ijk = np.mgrid[box].reshape(3, -1).T
        rows = self._rows(grid.to_ras(ijk), np.full(len(ijk), run.mean()), 2)
        low = run[0] - 0.5 if run[0] else -np.inf
        high = run[-1] + 0.5 if run[-1] < len(self.steps) - 1 else np.inf
        ours = (rows > low - 0.5) & (rows < high + 0.5)
        return ijk[ours], rows[ours]

    def at(self, ras: Array, rows: Array) -> Array:
        depth_mm, _, rows = self._depth(ras, rows)
        past_end_mm = np.maximum(-0.5 - rows, rows - len(self.steps) + 0.5) * self.gaps_mm[self._nearest(rows)]
        depth_mm = np.minimum(depth_mm, -past_end_mm)
        shares = (depth_mm > 0).astype(np.float32)
        edge = abs(depth_mm) < self.half_voxel_mm
        points = (ras[edge, None] + self.subsamples).reshape(-1, 3)
        depth_mm, width_mm, rows = self._depth(points, np.repeat(rows[edge], len(self.subsamples)))
        within_ends = abs(rows - (len(self.steps) - 1) / 2) <= len(self.steps) / 2
        shares[edge] = (
            (np.clip(0.5 + depth_mm / width_mm, 0, 1) * within_ends).reshape(-1, len(self.subsamples)).mean(1)
        )
        return shares

    def _nearest(self, rows: Array) -> Array:
        return np.clip(np.rint(rows), 0, len(self.steps) - 1).astype(np.intp)

    def _rows(self, ras: Array, rows: Array, iterations: int) -> Array:
        """Newton's method for the plane that holds each point."""
        planes = np.einsum("nc,nc->n", self.tube.sections.centres, self.normals)
        for _ in range(iterations):
            row = self._nearest(rows)
            height_mm = np.einsum("nc,nc->n", ras, self.normals.take(row, 0)) - planes.take(row)
            rows = row + height_mm / self.gaps_mm.take(row)
        return rows

    def _depth(self, ras: Array, rows: Array) -> tuple[Array, Array, Array]:
        """Depth inside the wall, the width of a subsample across the wall, and the row."""
        sections = self.tube.sections
        rows = self._rows(ras, rows, 1)
        row = self._nearest(rows)
        offsets = ras - sections.centres.take(row, 0) - (rows - row)[:, None] * self.steps.take(row, 0)
        right = np.einsum("nc,nc->n", offsets, sections.right.take(row, 0))
        anterior = np.einsum("nc,nc->n", offsets, sections.anterior.take(row, 0))
        distance = np.hypot(right, anterior) + 1e-9
        ray = np.arctan2(anterior, right) / (2 * np.pi) % 1 * (self.radii_mm.shape[1] - 1)
        radius = ndimage.map_coordinates(self.radii_mm, [rows, ray], order=1, mode="nearest")
        width = (
            np.hypot(self.cell_widths_mm[0].take(row) * right, self.cell_widths_mm[1].take(row) * anterior) / distance
        )
        # A ramp across a curved wall holds more outside than in, by width squared over 24 radii.
        depth = (radius - distance - width**2 / (24 * radius)) * self.ray_cosines[row, ray.astype(np.intp)]
        return depth, width + 1e-6, rows


def fit_radii(
    radii_mm: Array, weights: Array, along: float, around: float, expected_mm: Array | float = 0.0, pull: float = 0.0
) -> Array:
    """The smooth surface nearest to weighted radii [section, ray]. A radius of weight 0 may be NaN.

    What is smoothed is the surface's departure from `expected_mm`. So where weights vanish, the surface follows the
    expected one and carries that departure across. `along` penalises its change from section to section, `around` its
    waves finer than an ellipse's, and `pull` the departure itself.
    """
    count, rays = radii_mm.shape
    waves = np.maximum(np.arange(rays // 2 + 1) - 2, 0)
    ring = np.fft.irfft(around * waves**2, rays)
    bands = np.zeros((rays + 1, count, rays))
    for offset in range(rays):
        bands[offset, :, : rays - offset] = ring[offset]
    bands[0] += weights + pull + 1e-9
    bands[0, 1:] += along
    bands[0, :-1] += along
    bands[rays, :-1] = -along
    right_side = np.where(weights > 0, weights * (radii_mm - expected_mm), 0).ravel()
    departure_mm = linalg.solveh_banded(bands.reshape(rays + 1, -1), right_side, lower=True, check_finite=False)
    return np.maximum(expected_mm + departure_mm.reshape(count, rays), MIN_RADIUS_MM)
