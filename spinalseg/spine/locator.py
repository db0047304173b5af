"""Finds lines in an MR that may be the middle of the canal, in any contrast, with or without a cord in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from spinalseg.convolutions import Branch, ConvolutionalNetwork, Layer
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.resample import regrid
from spinalseg.geometry.ridge import cheapest_track
from spinalseg.geometry.volume import Array, Grid, Volume
from spinalseg.networks import sigmoid

SPACING_MM = (2.0, 2.0, 6.0)
CELL_PX = 4  # The network answers once for each square of 4 x 4 pixels.
SURROUNDINGS_CELLS = (3, 7, 7)  # Each pixel is scaled by the mean and spread of about 55 mm around it.
MIN_SPREAD = 0.02  # Keeps the noise in air from being scaled up like tissue.
LIKELY = 0.3  # A cell with this probability neither draws a track nor repels it.
GAP_WEIGHT = 0.5  # Makes crossing a stretch that shows nothing cheap, so that a signal void does not end a track.
MOVE_COSTS = np.array([0, 0.04, 0.3, 0.9])  # By cells moved from one slice to the next. The sacral canal lies flat.
SEED_GAIN = 1000.0
SMOOTHING_MM = 7.0

_IN_SLICE, _ACROSS_SLICES, _HALVING = (1, 3, 3), (3, 1, 1), (1, 2, 2)
BRANCHES = {
    "locator": Branch(
        1,
        (
            Layer(16, (1, 6, 6), _HALVING),
            Layer(32, (1, 4, 4), _HALVING),
            Layer(32, _ACROSS_SLICES, is_residual=True),
            Layer(32, _IN_SLICE, is_residual=True),
            Layer(32, _ACROSS_SLICES, dilation=2, is_residual=True),
            Layer(32, _IN_SLICE, dilation=2, is_residual=True),
            Layer(32, _ACROSS_SLICES, dilation=3, is_residual=True),
            Layer(3, (1, 1, 1), is_output=True),
        ),
    )
}
"""For each cell: the log-odds that the canal's middle is near, and the way to it along i and j, in cells."""


def standardised(slices: Array) -> Array:
    """Slices [k, i, j] of whole cells, scaled by their surroundings so that a coil's bias does not matter.

    NaN marks what lies outside the scan, and becomes zero.
    """
    count, across, deep = slices.shape
    is_in_scan = np.isfinite(slices)
    values = np.sqrt(np.where(is_in_scan, slices, 0))

    def around_each_cell(pixels: Array) -> Array:
        rows = pixels.reshape(count, across // CELL_PX, CELL_PX, deep).sum(2, np.float32)
        sums = sum(rows[..., column::CELL_PX] for column in range(CELL_PX))
        return ndimage.uniform_filter(sums, SURROUNDINGS_CELLS, mode="constant")

    coverage = np.maximum(around_each_cell(is_in_scan), 1e-3)
    mean = around_each_cell(values) / coverage
    spread = np.sqrt(np.maximum(around_each_cell(values**2) / coverage - mean**2, 0)) + MIN_SPREAD
    mean, spread = (each.repeat(CELL_PX, 1).repeat(CELL_PX, 2) for each in (mean, spread))
    return np.clip((values - mean) / spread, -4, 4) * is_in_scan


@dataclass(frozen=True, eq=False)
class Candidate:
    """A line that may be the canal, and how strongly the locator responds along it."""

    line: CentreLine
    evidence: float


@dataclass(frozen=True, eq=False)
class CanalMap:
    """The locator's answers for one orientation of a scan. Arrays are indexed [k, i, j], lowest slice first."""

    cells: Grid
    log_odds: Array
    offsets: Array  # To the canal's middle along i and j, in cells.

    @classmethod
    def of(cls, upright: Volume, network: ConvolutionalNetwork) -> Self:
        """From an image with values of about 0 to 1."""
        is_in_scan = np.isfinite(upright.voxels)
        image = regrid(upright.with_voxels(np.where(is_in_scan, upright.voxels, 0)), SPACING_MM)
        if not is_in_scan.all():
            coverage = regrid(upright.with_voxels(is_in_scan), SPACING_MM).voxels
            image = image.with_voxels(np.where(coverage > 0.5, image.voxels / np.maximum(coverage, 0.5), np.nan))
        slices = image.voxels.transpose(2, 0, 1)
        slices = np.pad(slices, [(0, 0), *((0, -n % CELL_PX) for n in slices.shape[1:])], constant_values=np.nan)
        answers = network.run("locator", standardised(slices)[None, ..., None])[0]
        count, across, deep, _ = answers.shape
        middle = (CELL_PX - 1) / 2
        cells = Grid((across, deep, count), image.grid.shifted((middle, middle, 0), (CELL_PX, CELL_PX, 1)))
        return cls(cells, answers[..., 0], answers[..., 1:])

    def candidates(self, likely: float = LIKELY) -> Iterator[Candidate]:
        """The best line, then the best that keeps clear of it, and so on."""
        gains = self._gains(likely)
        while gains.max() > 0:
            track_kij, _ = cheapest_track(-gains, MOVE_COSTS, free_ends=True)
            yield self._candidate(track_kij, np.empty((0, 3)), likely)
            taken = np.zeros(gains.shape, bool)
            taken[tuple(track_kij.T)] = True
            gains[ndimage.maximum_filter(taken, (3, 5, 5))] = -1

    def through(self, seeds_ras: Array) -> Candidate:
        """The best line that passes the user's seeds, and runs on beyond them as far as the canal shows."""
        gains = self._gains(LIKELY)
        seeds = self.cells.to_ijk(seeds_ras)
        for i, j, k in np.clip(np.rint(seeds), 0, np.array(self.cells.shape) - 1).astype(int):
            gains[k, i, j] += SEED_GAIN
        return self._candidate(cheapest_track(-gains, MOVE_COSTS, free_ends=True)[0], seeds, LIKELY)

    def _gains(self, likely: float) -> Array:
        gains = sigmoid(self.log_odds) - likely
        return np.where(gains > 0, gains, GAP_WEIGHT * gains)

    def _candidate(self, track_kij: Array, seeds_ijk: Array, likely: float) -> Candidate:
        """Where the cells show nothing, the line runs straight from one seed or sure cell to the next."""
        log_odds = self.log_odds[tuple(track_kij.T)]
        points = self._middles(track_kij)[sigmoid(log_odds) > likely]
        is_clear_of_seeds = (abs(points[:, None, 2] - seeds_ijk[:, 2]) > 1).all(1)
        points = np.concatenate([points[is_clear_of_seeds], seeds_ijk])
        points = points[np.argsort(-points[:, 2], kind="stable")]
        if np.ptp(points[:, 2]) < 1:  # One slice gives no direction.
            points = points.mean(0) + np.outer((0.5, -0.5), (0, 0, 1))
        return Candidate(CentreLine.through(self.cells.to_ras(points), SMOOTHING_MM), float(log_odds.clip(0).sum()))

    def _middles(self, track_kij: Array) -> Array:
        """As (i, j, k): where the cells around each cell of the track place the canal's middle, on average."""
        steps = np.indices((3, 3)).reshape(2, -1).T - 1
        near = np.clip(track_kij[:, None, 1:] + steps, 0, np.array(self.cells.shape[:2]) - 1)
        cells = track_kij[:, :1], near[..., 0], near[..., 1]
        weights = sigmoid(self.log_odds[cells])[..., None] ** 2 + 1e-12
        middles = ((near + self.offsets[cells]) * weights).sum(1) / weights.sum(1)
        return np.column_stack([middles, track_kij[:, 0]])
