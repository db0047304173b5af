"""What each shape costs at each position. For all shapes at once it is a matrix product with the image's windows."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spinalseg.cord.settings import CORD_SETTINGS
from spinalseg.cord.shapes import HALF_SIZE, SIZE
from spinalseg.geometry.volume import Array

ENERGY = CORD_SETTINGS.energy
FFT_MULTIPLE = 8  # Sizes with small factors transform several times faster.


@dataclass(frozen=True, eq=False)
class LinearTerm:
    """A cost that is the sum of an image [k, i, j] times a kernel for each shape."""

    image: Array
    kernels: Array  # (shapes, *SIZE)

    def of_mean_shape(self) -> Array:
        """The cost of the middle shape at every pixel, as a correlation by Fourier transforms."""
        padded, kernel = _padded(self.image), self.kernels[len(self.kernels) // 2]
        size = [count + -count % FFT_MULTIPLE for count in padded.shape[1:]]
        spectrum = np.fft.rfft2(padded, size) * np.fft.rfft2(kernel, size).conj()
        return np.fft.irfft2(spectrum, size)[:, : self.image.shape[1], : self.image.shape[2]]

    def of_windows(self, windows: Array) -> Array:
        """Costs (windows, shapes)."""
        return windows @ self.kernels.reshape(len(self.kernels), -1).T


@dataclass(frozen=True, eq=False)
class SpreadTerm:
    """The paper's equation 5: how far the standard deviation inside a shape lies outside its learned limits."""

    image: Array
    means: Array  # (shapes, *SIZE): kernels that average the pixels inside each shape.
    limits: Array

    def of_windows(self, windows: Array) -> Array:
        """Costs (windows, shapes), from the means of I and of I squared."""
        means = self.means.reshape(len(self.means), -1).T
        sigma = np.sqrt(np.maximum(windows**2 @ means - (windows @ means) ** 2, 0))
        return np.maximum(self.limits[0] - sigma, 0) + np.maximum(sigma - self.limits[1], 0)


@dataclass(frozen=True, eq=False)
class Energy:
    """A sum of terms on one box of the stack, with the prices of the path's steps in the same units."""

    terms: tuple[LinearTerm | SpreadTerm, ...]
    move_weight: float  # The cost of a slope of 45 degrees.
    shape_weight: float = 0.0  # The cost of changing one shape weight by a step.

    def of_mean_shape(self) -> Array:
        """The linear terms of the middle shape at every pixel."""
        return np.sum([term.of_mean_shape() for term in self.terms if isinstance(term, LinearTerm)], 0)

    def in_corridor(self, corners: Array, size: tuple[int, int]) -> Array:
        """Costs [k, i, j, shape] in a window of each slice that starts at its row of `corners`."""
        costs, *others = (term.of_windows(_windows(term.image, corners, size)) for term in self.terms)
        return sum(others, costs).reshape(len(corners), *size, -1)


def learned_energy(log_odds: Array, shapes: Array) -> Energy:
    """The negative log-likelihood of a shape under the pixels' log-odds, up to a constant."""
    term = LinearTerm(log_odds, -shapes / np.float32(ENERGY.typical_area_px))
    return Energy((term,), ENERGY.learned_move_weight, ENERGY.learned_shape_weight)


def _padded(image: Array) -> Array:
    return np.pad(image, [(0, 0), *((half, half) for half in HALF_SIZE)], "edge")


def _windows(image: Array, corners: Array, size: tuple[int, int]) -> Array:
    """A row for each pixel of the corridor, with the pixels that a shape there covers."""
    across, deep = np.add(size, SIZE) - 1
    corridor = np.array([pixels[i : i + across, j : j + deep] for pixels, (i, j) in zip(_padded(image), corners)])
    return sliding_window_view(corridor, SIZE, (1, 2)).reshape(-1, SIZE[0] * SIZE[1])
