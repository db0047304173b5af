"""The learned term: each 1 mm pixel's log-odds of being cord, in any contrast.

The constants here define the region network's input, and so belong to the trained model.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from spinalseg.cord.settings import CORD_SETTINGS
from spinalseg.cord.stack import squares_around
from spinalseg.geometry.volume import Array
from spinalseg.networks import Network, sigmoid
from spinalseg.progress import Progress, on_two_cores

ENERGY = CORD_SETTINGS.energy


class Window(NamedTuple):
    """A square of image that the network reads around a block."""

    pixel_mm: int
    width_px: int
    side: int  # 0 for the block's own slice, -1 for its neighbour above and 1 for that below.


BLOCK = 4  # The network answers for 4 x 4 pixels at once, which makes it 16 times cheaper.
NEIGHBOUR_MM = 4.0
WINDOWS = (Window(1, 12, 0), Window(2, 14, 0), Window(4, 13, 0), Window(2, 8, -1), Window(2, 8, 1))
SCALING_WINDOW = 1  # Its mean and spread scale all of them.
MIN_SPREAD, MAX_SPREADS = 0.005, 5
FEATURE_COUNT = sum(window.width_px**2 for window in WINDOWS)
_MARGIN_PX = max(window.pixel_mm * window.width_px - BLOCK for window in WINDOWS) // 2
BLOCKS_AT_ONCE = 1024


class Patches:
    """Windows around each block: sharp ones near it, coarse ones far out, and the neighbouring slices."""

    def __init__(self, slices: Array, gap_mm: float) -> None:
        self.blocks = (len(slices), *(-(-count // BLOCK) for count in slices.shape[1:]))
        self._neighbour = max(1, round(NEIGHBOUR_MM / gap_mm))
        margins = [(_MARGIN_PX, _MARGIN_PX + -count % BLOCK) for count in slices.shape[1:]]
        by_pixel_mm = {1: np.pad(slices, [(0, 0), *margins], "edge")}
        for pixel_mm in (2, 4):
            by_pixel_mm[pixel_mm] = _halved(by_pixel_mm[pixel_mm // 2])
        self._windows = []
        for pixel_mm, width_px, _ in WINDOWS:
            step = BLOCK // pixel_mm
            starts = slice(_MARGIN_PX // pixel_mm - (width_px - step) // 2, None, step)
            everywhere = sliding_window_view(by_pixel_mm[pixel_mm], (width_px, width_px), (1, 2))
            self._windows.append(everywhere[:, starts, starts])

    def features(self, blocks_kij: Array) -> Array:
        """A row for each block, scaled by its own surroundings, so that neither units nor bias fields matter."""
        k, i, j = blocks_kij.T
        parts = []
        for everywhere, window in zip(self._windows, WINDOWS):
            slices = np.clip(k + window.side * self._neighbour, 0, self.blocks[0] - 1)
            parts.append(everywhere[slices, i, j].reshape(-1, window.width_px**2))
        features = np.concatenate(parts, 1)
        features -= parts[SCALING_WINDOW].mean(1, keepdims=True)
        features *= 1 / (parts[SCALING_WINDOW].std(1, keepdims=True) + np.float32(MIN_SPREAD))
        return np.clip(features, -MAX_SPREADS, MAX_SPREADS, out=features)


def _halved(slices: Array) -> Array:
    rows = slices[:, ::2] + slices[:, 1::2]
    return (rows[..., ::2] + rows[..., 1::2]) / np.float32(4)


class CordMap:
    """Log-odds, computed where they are asked for and kept, so that moving a seed reuses them."""

    def __init__(self, slices: Array, gap_mm: float, network: Network) -> None:
        self._shape, self._network, self._patches = slices.shape, network, Patches(slices, gap_mm)
        count, across, deep = self._patches.blocks
        self._log_odds = np.full((count, across, BLOCK, deep, BLOCK), -ENERGY.max_log_odds, np.float32)
        self._is_done = np.zeros(self._patches.blocks, bool)

    @property
    def log_odds(self) -> Array:
        """The whole stack [k, i, j]. Pixels not yet computed read as surely not cord."""
        count, across, deep = self._shape
        return self._log_odds.reshape(count, -1, self._log_odds.shape[3] * BLOCK)[:, :across, :deep]

    def presence(self, points_kij: Array, progress: Progress, slack_px: int = ENERGY.presence_slack_px) -> Array:
        """The probability of a cord's core within `slack_px` of each point."""
        margin_px = max(ENERGY.core_px) // 2
        self.compute_around(points_kij, np.sqrt(2) * (slack_px + margin_px), progress)
        is_cord = sigmoid(squares_around(self.log_odds, points_kij, slack_px + margin_px))
        is_core = ndimage.uniform_filter(is_cord, (1, *ENERGY.core_px))
        return is_core[:, margin_px:-margin_px, margin_px:-margin_px].max((1, 2))

    def compute_around(self, points_kij: Array, reach_px: Array | float, progress: Progress) -> None:
        """Runs the network on the blocks within a distance of each point, unless it has already."""
        middles_i, middles_j = (np.arange(count) * BLOCK + (BLOCK - 1) / 2 for count in self._is_done.shape[1:])
        k, i, j = points_kij.T[..., None, None]
        is_near = np.hypot(middles_i[:, None] - i, middles_j - j) <= np.reshape(reach_px, (-1, 1, 1)) + BLOCK / 2
        point, across, deep = np.nonzero(is_near)
        is_wanted = np.zeros_like(self._is_done)
        is_wanted[np.rint(k.ravel()).astype(int)[point], across, deep] = True
        blocks_kij = np.argwhere(is_wanted & ~self._is_done)
        batches = [blocks_kij[start : start + BLOCKS_AT_ONCE] for start in range(0, len(blocks_kij), BLOCKS_AT_ONCE)]
        on_two_cores(self._compute, batches, progress)
        self._is_done |= is_wanted

    def _compute(self, blocks_kij: Array) -> None:
        log_odds = self._network.log_odds(self._patches.features(blocks_kij)).reshape(-1, BLOCK, BLOCK)
        k, i, j = blocks_kij.T
        self._log_odds[k, i, :, j] = np.clip(log_odds, -ENERGY.max_log_odds, ENERGY.max_log_odds)
