"""The probabilistic PCA model of the cord's section (Kawahara 2013, section 2.1)."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
from scipy import ndimage

from spinalseg.geometry.volume import Array
from spinalseg.networks import sigmoid

HALF_SIZE = (10, 8)  # In 1 mm pixels, to the right and to the front.
SIZE = (2 * HALF_SIZE[0] + 1, 2 * HALF_SIZE[1] + 1)
MODES = 3
STEPS = np.arange(-3, 4)  # Standard deviations.
LATTICE = (len(STEPS),) * MODES
CLIP = 0.02  # The ILR of exactly 0 or 1 is infinite.
SOFTENING_PX = 0.6  # Gives drawn labels the partial volumes that the paper's had.


def ilr(probability: Array) -> Array:
    """Equation 1, which for two labels is the logit over the root of two."""
    return np.log(probability / (1 - probability)) / np.sqrt(2)


def inverse_ilr(coordinate: Array) -> Array:
    """Equation 2."""
    return sigmoid(coordinate * np.sqrt(2))


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """The mean section and its three principal modes."""

    mean: Array  # SIZE, in ILR space.
    modes: Array  # (MODES, *SIZE), each one standard deviation long.

    @classmethod
    def fit(cls, sections: Array) -> Self:
        """From labels (n, *SIZE) centred on their centroids."""
        softened = ndimage.gaussian_filter(sections, (0, SOFTENING_PX, SOFTENING_PX))
        rows = ilr(np.clip(softened, CLIP, 1 - CLIP)).reshape(len(sections), -1)
        variances, vectors = np.linalg.eigh(np.cov(rows.T))
        modes = (vectors[:, -MODES:] * np.sqrt(variances[-MODES:])).T[::-1]
        return cls(rows.mean(0).reshape(SIZE).astype(np.float32), modes.reshape(MODES, *SIZE).astype(np.float32))

    @cached_property
    def shapes(self) -> Array:
        """All 343 shapes (343, *SIZE) as probabilities, with the clipping undone."""
        weights = np.array(list(product(STEPS, repeat=MODES)))
        probability = inverse_ilr(self.mean + np.tensordot(weights, self.modes, 1))
        return np.clip((probability - CLIP) / (1 - 2 * CLIP), 0, 1).astype(np.float32)
