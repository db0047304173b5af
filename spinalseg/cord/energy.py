"""What each shape costs at each position. For all shapes at once it is a matrix product with the image's windows."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spinalseg.cord.shapes import HALF_SIZE, SIZE
from spinalseg.geometry.volume import Array

STRONG_EDGE = 0.15  # Equation 4's Heaviside threshold, in probability per pixel.
TYPICAL_AREA_PX = 70.0


@dataclass(frozen=True, eq=False)
class Energy:
    """A term that is linear in `image`, and optionally the paper's spread term."""

    image: Array
    kernels: Array  # (shapes, *SIZE)
    move_weight: float  # The cost of a slope of 45 degrees, in this energy's units.
    supports: Array | None = None
    spread_limits: Array | None = None

    def of_mean_shape(self) -> Array:
        """The linear term of the middle shape at every pixel."""
        padded = self._padded(self.image)
        spectrum = np.fft.rfft2(padded) * np.fft.rfft2(self.kernels[len(self.kernels) // 2], padded.shape[1:]).conj()
        return np.fft.irfft2(spectrum, padded.shape[1:])[:, : self.image.shape[1], : self.image.shape[2]]

    def in_corridor(self, corners: Array, size: tuple[int, int]) -> Array:
        """Costs [slice, i, j, shape] in a window of each slice that starts at its row of `corners`."""
        padded = self._padded(self.image)
        cut = [
            image[i : i + size[0] + SIZE[0] - 1, j : j + size[1] + SIZE[1] - 1]
            for image, (i, j) in zip(padded, corners)
        ]
        windows = sliding_window_view(np.array(cut), SIZE, (1, 2)).reshape(-1, SIZE[0] * SIZE[1])
        costs = windows @ self.kernels.reshape(len(self.kernels), -1).T
        if self.supports is not None and self.spread_limits is not None:
            costs += spread_term(windows, self.supports, self.spread_limits)
        return costs.reshape(len(corners), *size, -1)

    @staticmethod
    def _padded(image: Array) -> Array:
        return np.pad(image, [(0, 0), *((half, half) for half in HALF_SIZE)], "edge")


def learned_energy(log_odds: Array, shapes: Array) -> Energy:
    """The negative log-likelihood of a shape under the pixels' log-odds, up to a constant."""
    return Energy(log_odds, -shapes / np.float32(TYPICAL_AREA_PX), move_weight=0.4)


def paper_energy(intensities: Array, shapes: Array, spread_limits: Array, bright_cord: bool) -> Energy:
    """Equation 3, with both weights 1."""
    kernels = gradient_kernels(shapes) * (1 if bright_cord else -1)
    return Energy(intensities, kernels, 0.01, shapes > 0.5, spread_limits)


def gradient_kernels(shapes: Array) -> Array:
    """Equation 4 as kernels on the image, signed so that a gradient towards the centroid lowers the cost."""
    edges = np.hypot(*np.gradient(shapes, axis=(1, 2))) > STRONG_EDGE
    edges[:, [0, -1]] = edges[:, :, [0, -1]] = False
    positions = np.indices(SIZE)[:, None]
    centroids = (positions * shapes).sum((2, 3), keepdims=True) / (shapes.sum((1, 2), keepdims=True) + 1e-6)
    inwards = centroids - positions
    inwards *= edges / (np.hypot(*inwards) + 1e-6) / np.maximum(edges.sum((1, 2), keepdims=True), 1)
    # Summing by parts moves the central difference from the image to the field that multiplies it.
    across, deep = ((np.roll(field, -1, axis) - np.roll(field, 1, axis)) / 2 for axis, field in enumerate(inwards, 1))
    return (across + deep).astype(np.float32)


def spread_term(windows: Array, supports: Array, limits: Array) -> Array:
    """Equation 5, from the sums of I and of I squared inside each shape."""
    members = supports.reshape(len(supports), -1).T.astype(np.float32)
    members /= np.maximum(members.sum(0), 1)
    sigma = np.sqrt(np.maximum(windows**2 @ members - (windows @ members) ** 2, 0))
    return np.maximum(limits[0] - sigma, 0) + np.maximum(sigma - limits[1], 0)
