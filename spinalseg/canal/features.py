"""3-D Haar-like features from one integral image (Wang 2015, section III-A)."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Self

import numpy as np

from spinalseg.volume import Array

VOXEL_MM = 2.0
BLOCK_RADIUS = 15  # The block is 31 voxels wide.
SCALES = (4, 10, 16, 22, 28)
SHIFTS = tuple(range(-15, 16, 3))
WINDOW_HU = (-250, 600)  # Keeps lung and metal from outweighing bone.

_FLAT, _EDGE, _BAR, _CORE = np.array([1]), np.array([1, -1]), np.array([-1, 1, -1]), np.array([0, 1, 0])


def _outer(right: Array, anterior: Array, superior: Array) -> Array:
    return np.einsum("i,j,k->ijk", right, anterior, superior)


TEMPLATES = (
    _outer(_FLAT, _FLAT, _FLAT),
    _outer(_EDGE, _FLAT, _FLAT),
    _outer(_FLAT, _EDGE, _FLAT),
    _outer(_FLAT, _FLAT, _EDGE),
    _outer(_BAR, _FLAT, _FLAT),
    _outer(_FLAT, _BAR, _FLAT),
    _outer(_FLAT, _FLAT, _BAR),
    _outer(_EDGE, _EDGE, _FLAT),
    _outer(_FLAT, _EDGE, _EDGE),
    4 * _outer(_CORE, _CORE, _FLAT) - 1,  # A column against the ring round it.
)
"""Weights of the cells that a feature's box is cut into. Three cells take a quarter, a half and a quarter."""

PLACEMENTS = tuple((size, shift) for size, shift in product(SCALES, SHIFTS) if abs(shift) + size // 2 <= BLOCK_RADIUS)
"""The sizes and shifts along one axis that stay inside the block."""


def cell_edges(cells: int, placement: int) -> Array:
    """Where a feature's cells begin and end along one axis, in voxels from the voxel that it describes."""
    size, shift = PLACEMENTS[placement]
    cuts = {1: (0, size), 2: (0, size // 2, size), 3: (0, (size + 1) // 4, size - (size + 1) // 4, size)}[cells]
    return np.array(cuts) + shift - size // 2


@cache
def _corners(template: int, *placements: int) -> tuple[Array, Array]:
    """A sum of boxes is a weighted sum of the integral image at their corners."""
    weights = np.pad(TEMPLATES[template], 1)
    for axis in range(3):
        weights = -np.diff(weights, axis=axis)
    edges = [cell_edges(cells, placement) for cells, placement in zip(TEMPLATES[template].shape, placements)]
    used = np.nonzero(weights)
    return np.stack([edge[index] for edge, index in zip(edges, used)], 1), weights[used]


@dataclass(frozen=True, eq=False)
class Features:
    """Features ready to evaluate, with all their corners in one list."""

    corners: Array
    weights: Array
    starts: Array

    @classmethod
    def from_codes(cls, codes: Array) -> Self:
        """Each row is an index into TEMPLATES and, for each axis, one into PLACEMENTS."""
        corners, weights = zip(*(_corners(*code) for code in codes.tolist()))
        starts = np.cumsum([0, *map(len, weights[:-1])])
        return cls(np.concatenate(corners), np.concatenate(weights).astype(np.int32), starts)


class IntegralImage:
    """Running sums of windowed HU. They wrap round in 32 bits, which leaves every box sum exact."""

    def __init__(self, hu: Array) -> None:
        self.shape = hu.shape
        windowed = np.clip(hu, *WINDOW_HU).round().astype(np.int16)
        sums = np.pad(windowed, [(BLOCK_RADIUS + 1, BLOCK_RADIUS)] * 3, "edge").astype(np.int32, order="C")
        for i in range(1, len(sums)):  # Plane by plane is several times faster than cumsum along a slow axis.
            sums[i] += sums[i - 1]
        for j in range(1, sums.shape[1]):
            sums[:, j] += sums[:, j - 1]
        self._sums = np.cumsum(sums, 2, np.int32, out=sums).ravel()
        self._strides = np.array(sums.strides) // sums.itemsize

    def evaluate(self, features: Features, ijk: Array) -> Array:
        """Values (voxels, features)."""
        bases, offsets = (ijk + BLOCK_RADIUS) @ self._strides, features.corners @ self._strides
        values = np.empty((len(ijk), len(features.starts)), np.int32)
        rows = max(1, 65536 // len(offsets))  # Small enough to stay in the cache.
        for start in range(0, len(ijk), rows):
            corners = self._sums.take(bases[start : start + rows, None] + offsets)
            corners *= features.weights
            np.add.reduceat(corners, features.starts, 1, np.int32, values[start : start + rows])
        return values
