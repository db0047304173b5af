"""3-D Haar-like features from one integral image (Wang 2015, section III-A)."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Self

import numpy as np

from spinalseg.geometry.volume import Array, memory_order

VOXEL_MM = 2.0
BLOCK_RADIUS = 15  # The block is 31 voxels wide.
SCALES = (4, 10, 16, 22, 28)
SHIFTS = tuple(range(-15, 16, 3))
WINDOW_HU = (-250, 600)  # Keeps lung and metal from outweighing bone.
VALUES_AT_ONCE = 16_384  # Few enough to stay in the processor's cache.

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
    4 * _outer(_CORE, _CORE, _FLAT) - 1,  # A column, a quarter of the box, against the ring around it.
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
def _all_edges(cells: int) -> Array:
    return np.array([cell_edges(cells, placement) for placement in range(len(PLACEMENTS))])


@dataclass(frozen=True, eq=False)
class Features:
    """Features ready to evaluate. Those of one template have equally many corners, and so make one array."""

    count: int
    groups: list[tuple[Array, Array, Array]]  # Rows in the list of codes, corners (rows, corners, 3) and their weights.

    @classmethod
    def from_codes(cls, codes: Array) -> Self:
        """Each row is an index into TEMPLATES and, for each axis, one into PLACEMENTS."""
        groups = []
        for template in np.unique(codes[:, 0]):
            # A sum of boxes is a weighted sum of the integral image at their corners.
            weights = np.pad(TEMPLATES[template], 1)
            for axis in range(3):
                weights = -np.diff(weights, axis=axis)
            rows, used = np.flatnonzero(codes[:, 0] == template), np.nonzero(weights)
            edges = [_all_edges(cells)[codes[rows, 1 + axis]] for axis, cells in enumerate(TEMPLATES[template].shape)]
            groups.append(
                (rows, np.stack([edge[:, at] for edge, at in zip(edges, used)], -1), weights[used].astype(np.int32))
            )
        return cls(len(codes), groups)


class IntegralImage:
    """Running sums of windowed HU. They wrap around in 32 bits, which leaves every box sum exact."""

    def __init__(self, hu: Array) -> None:
        order = memory_order(hu)
        windowed = np.clip(hu.transpose(order), *WINDOW_HU)
        windowed = np.rint(windowed, out=windowed) if windowed.dtype.kind == "f" else windowed
        sums = np.pad(windowed.astype(np.int32, order="C"), [(BLOCK_RADIUS + 1, BLOCK_RADIUS)] * 3, "edge")
        for i in range(1, len(sums)):  # Plane by plane is several times faster than cumsum along a slow axis.
            sums[i] += sums[i - 1]
        for j in range(1, sums.shape[1]):
            sums[:, j] += sums[:, j - 1]
        self._sums = np.cumsum(sums, 2, np.int32, out=sums).ravel()
        self._strides = (np.array(sums.strides) // sums.itemsize)[np.argsort(order)]

    def evaluate(self, features: Features, ijk: Array) -> Array:
        """Values (voxels, features)."""
        bases = (ijk + BLOCK_RADIUS) @ self._strides
        values = np.empty((features.count, len(ijk)), np.int32)
        step = max(1, VALUES_AT_ONCE // max(len(ijk), 1))
        for rows, corners, weights in features.groups:
            offsets = corners @ self._strides
            for start in range(0, len(rows), step):
                at_corners = self._sums.take(offsets[start : start + step, :, None] + bases, mode="clip")
                values[rows[start : start + step]] = np.einsum("c,fcn->fn", weights, at_corners)
        return values.T
