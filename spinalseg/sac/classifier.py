"""Each voxel's probability of lying in the dural sac, in a copy of the scan that is straightened along the spine."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from spinalseg.convolutions import Branch, ConvolutionalNetwork, Layer, RunBranch
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array
from spinalseg.spine.strips import Sampler, standardiser

ROW_MM, PIXEL_MM = 1.5, 1.0
WIDTH_PX = 40
CELL_PX = 4  # The network answers for 4 x 4 pixels at once.
OFFSETS_MM = (np.arange(WIDTH_PX) - (WIDTH_PX - 1) / 2) * PIXEL_MM

_IN_ROW, _ALONG, _HALVING = (1, 3, 3), (3, 1, 1), (1, 2, 2)
BRANCHES = {
    "sac": Branch(
        2,
        (
            Layer(16, (1, 4, 4), _HALVING),
            Layer(40, (1, 4, 4), _HALVING),
            Layer(40, _ALONG, is_residual=True),
            Layer(40, _IN_ROW, is_residual=True),
            Layer(40, _ALONG, dilation=2, is_residual=True),
            Layer(40, _IN_ROW, dilation=2, is_residual=True),
            Layer(40, _ALONG, dilation=4, is_residual=True),
            Layer(40, _ALONG, dilation=8, is_residual=True),
            Layer(40, _IN_ROW, is_residual=True),
            Layer(40, _ALONG, is_residual=True),
            Layer(CELL_PX**2 + 2, (1, 1, 1), is_output=True),
        ),
    )
}
_MIDDLE_CELLS = slice(3, 7)  # These answer for their whole row.


class SacScores(NamedTuple):
    """Log-odds, as arrays or, in training, as tensors."""

    inside: Any  # [example, row, right, front]
    has_sac: Any  # [example, row]: false below the sac's tip.
    is_fluid_bright: Any  # [example, row]


@dataclass(frozen=True, eq=False)
class SacModel:
    """The sac's classifier."""

    network: ConvolutionalNetwork

    def classify(self, values: Array) -> SacScores:
        """The scores of one straightened scan, without the examples' axis."""
        return SacScores(*(each[0] for each in score(network_input(values)[None], self.network.run)))

    def to_arrays(self) -> dict[str, Array]:
        """As a model file holds them."""
        return self.network.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """From a model file's arrays. Raises KeyError or ValueError if they are damaged."""
        return cls(ConvolutionalNetwork.from_arrays(arrays, BRANCHES))


def straighten(sample: Sampler, rows: Sections) -> Array:
    """Values [row, right, front] in sections that are `ROW_MM` apart. NaN marks what lies outside the scan."""
    return sample(rows.points(OFFSETS_MM[None, :, None], OFFSETS_MM[None, None, :]))


def network_input(values: Array) -> Array:
    """Two channels: the values scaled by their surroundings, and where the scan has any."""
    is_in_scan = np.isfinite(values)
    return np.stack([np.where(is_in_scan, standardiser(values)(values), 0), is_in_scan], -1, dtype=np.float32)


def score(inputs: Any, run: RunBranch) -> SacScores:
    """Runs the network on a batch, and lays each cell's answers out as pixels."""
    answers = run("sac", inputs)
    examples, rows, cells, _, _ = answers.shape
    pixels = answers[..., :-2].reshape(examples, rows, cells, cells, CELL_PX, CELL_PX).swapaxes(3, 4)
    of_rows = answers[:, :, _MIDDLE_CELLS, _MIDDLE_CELLS, -2:].mean((2, 3))
    return SacScores(pixels.reshape(examples, rows, WIDTH_PX, WIDTH_PX), of_rows[..., 0], of_rows[..., 1])
