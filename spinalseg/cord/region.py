"""The learned term: each 1 mm pixel's log-odds of being cord, in any contrast."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from spinalseg.geometry.volume import Array
from spinalseg.networks import Network, sigmoid
from spinalseg.progress import Progress

BLOCK = 4  # The network answers for 4 x 4 pixels at once, which makes it 16 times cheaper.
NEIGHBOUR_MM = 4.0
WINDOWS = ((1, 12, 0), (2, 14, 0), (4, 13, 0), (2, 8, -1), (2, 8, 1))  # Pixel size, width, and which slice.
FEATURE_COUNT = sum(width**2 for _, width, _ in WINDOWS)
MAX_LOG_ODDS = 4.0
CORE_PX = (5, 3)  # Fits inside a small or flattened cord.
_MARGIN = 24


def windows_on(slices: Array, track: Array, half_px: int) -> Array:
    """Squares round the track's points, continued past the stack's edge with its last pixels."""
    k, i, j = np.rint(track).astype(int).T
    span = np.arange(-half_px, half_px + 1)
    i, j = (np.clip(centre[:, None] + span, 0, n - 1) for centre, n in zip((i, j), slices.shape[1:]))
    return slices[k[:, None, None], i[:, :, None], j[:, None, :]]


class Patches:
    """Windows round each block: sharp ones near it, coarse ones far out, and the neighbouring slices."""

    def __init__(self, slices: Array, gap_mm: float) -> None:
        self.blocks = (len(slices), *(-(-n // BLOCK) for n in slices.shape[1:]))
        self._neighbour = max(1, round(NEIGHBOUR_MM / gap_mm))
        pooled = {1: np.pad(slices, [(0, 0), *((_MARGIN, _MARGIN + -n % BLOCK) for n in slices.shape[1:])], "edge")}
        for size in (2, 4):
            rows = pooled[size // 2][:, ::2] + pooled[size // 2][:, 1::2]
            pooled[size] = (rows[..., ::2] + rows[..., 1::2]) * np.float32(0.25)
        self._windows = []
        for size, width, _ in WINDOWS:
            step = BLOCK // size
            first = _MARGIN // size - (width - step) // 2
            self._windows.append(sliding_window_view(pooled[size], (width, width), (1, 2))[:, first::step, first::step])

    def features(self, blocks: Array) -> Array:
        """Rows for blocks (n, 3), scaled by their own surroundings, so that neither units nor bias fields matter."""
        k, i, j = blocks.T
        parts = [
            windows[np.clip(k + side * self._neighbour, 0, self.blocks[0] - 1), i, j].reshape(-1, width**2)
            for windows, (_, width, side) in zip(self._windows, WINDOWS)
        ]
        features = np.concatenate(parts, 1)
        features -= parts[1].mean(1, keepdims=True)
        features *= 1 / (parts[1].std(1, keepdims=True) + np.float32(0.005))
        return np.clip(features, -5, 5, out=features)


class CordMap:
    """Log-odds, computed where they are asked for and kept, so that moving a seed reuses them."""

    def __init__(self, slices: Array, gap_mm: float, network: Network) -> None:
        self._shape, self._network, self._patches = slices.shape, network, Patches(slices, gap_mm)
        count, across, deep = self._patches.blocks
        self._log_odds = np.full((count, across, BLOCK, deep, BLOCK), -MAX_LOG_ODDS, np.float32)
        self._done = np.zeros(self._patches.blocks, bool)

    @property
    def log_odds(self) -> Array:
        """The whole stack. Pixels not yet computed read as surely not cord."""
        count, across, deep = self._shape
        return self._log_odds.reshape(count, -1, self._log_odds.shape[3] * BLOCK)[:, :across, :deep]

    def presence(self, track: Array, slack_px: int = 2) -> Array:
        """The probability of a cord's core within `slack_px` of each point (slice, i, j), once that is computed."""
        margin = max(CORE_PX) // 2
        windows = sigmoid(windows_on(self.log_odds, track, slack_px + margin))
        return ndimage.uniform_filter(windows, (1, *CORE_PX))[:, margin:-margin, margin:-margin].max((1, 2))

    def compute_round(self, track: Array, reach_px: Array | float, progress: Progress) -> None:
        """Within a distance of the points (slice, i, j)."""
        i, j = np.indices(self._done.shape[1:]) * BLOCK + (BLOCK - 1) / 2
        wanted = np.zeros_like(self._done)
        distances = np.hypot(i - track[:, 1, None, None], j - track[:, 2, None, None])
        wanted[np.rint(track[:, 0]).astype(int)] = distances <= np.reshape(reach_px, (-1, 1, 1)) + BLOCK / 2
        blocks = np.argwhere(wanted & ~self._done)
        for start in range(0, len(blocks), 2048):
            batch = blocks[start : start + 2048]
            log_odds = self._network.log_odds(self._patches.features(batch)).reshape(-1, BLOCK, BLOCK)
            self._log_odds[batch[:, 0], batch[:, 1], :, batch[:, 2]] = np.clip(log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS)
            progress.tick()
        self._done |= wanted
