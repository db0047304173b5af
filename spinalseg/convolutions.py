"""Small convolutional networks, described once and run with numpy. Arrays are [example, *space, channel]."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spinalseg.geometry.volume import Array

CACHED_VALUES = 200_000  # Windows are copied out in pieces that stay in the processor's cache.

RunBranch = Callable[[str, Any], Any]
"""Runs a named branch of a network on an array. Training passes one that works on tensors."""


@dataclass(frozen=True)
class Layer:
    """A convolution with zeros past the edges, followed by a rectifier unless it is the network's output."""

    channels: int
    kernel: tuple[int, ...]
    stride: tuple[int, ...] | None = None
    dilation: int = 1
    is_residual: bool = False
    is_output: bool = False

    @property
    def steps(self) -> tuple[int, ...]:
        """The stride along each axis."""
        return self.stride or (1,) * len(self.kernel)

    @property
    def spans(self) -> tuple[int, ...]:
        """The extent of the dilated kernel along each axis."""
        return tuple(self.dilation * (size - 1) + 1 for size in self.kernel)

    @property
    def padding(self) -> tuple[int, ...]:
        """Just enough that each axis shrinks by its stride."""
        return tuple((span + 1 - step) // 2 for span, step in zip(self.spans, self.steps))


@dataclass(frozen=True)
class Branch:
    """A chain of layers."""

    inputs: int
    layers: tuple[Layer, ...]

    @property
    def weight_shapes(self) -> list[tuple[int, int]]:
        """For each layer: the values in one window, and the channels that it makes of them."""
        inputs = [self.inputs, *(layer.channels for layer in self.layers)]
        return [(prod(layer.kernel) * count, layer.channels) for layer, count in zip(self.layers, inputs)]


@dataclass(frozen=True, eq=False)
class ConvolutionalNetwork:
    """Named branches with their trained weights. Each matrix holds its layer's biases as the last row."""

    branches: Mapping[str, Branch]
    matrices: Mapping[str, Array]  # By "<branch>.layer<index>".

    def run(self, branch: str, values: Array) -> Array:
        """The output of one branch."""
        for index, layer in enumerate(self.branches[branch].layers):
            answer = _convolve(values, layer, self.matrices[f"{branch}.layer{index}"])
            if not layer.is_output:
                np.maximum(answer, 0, out=answer)
            values = np.add(answer, values, out=answer) if layer.is_residual else answer
        return values

    def to_arrays(self) -> dict[str, Array]:
        """As a model file holds them, in half precision."""
        return {name: matrix.astype(np.float16) for name, matrix in self.matrices.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], branches: Mapping[str, Branch]) -> Self:
        """From a model file's arrays. Raises KeyError or ValueError if they do not fit the branches."""
        matrices = {}
        for name, branch in branches.items():
            for index, (inputs, outputs) in enumerate(branch.weight_shapes):
                key = f"{name}.layer{index}"
                matrices[key] = arrays[key].astype(np.float32).reshape(inputs + 1, outputs)
        return cls(branches, matrices)


def _convolve(values: Array, layer: Layer, matrix: Array) -> Array:
    axes = tuple(range(1, values.ndim - 1))
    padded = np.pad(values, [(0, 0), *((each, each) for each in layer.padding), (0, 0)])
    windows = np.moveaxis(sliding_window_view(padded, layer.spans, axes), values.ndim - 1, -1)
    strided = [slice(None, None, step) for step in layer.steps]
    dilated = [slice(None, None, layer.dilation)] * len(axes)
    windows = windows[(slice(None), *strided, *dilated)]
    answer = np.empty((*windows.shape[: values.ndim - 1], layer.channels), np.float32)
    rows = max(1, CACHED_VALUES // windows[0, 0].size)
    for example in range(len(values)):
        for start in range(0, answer.shape[1], rows):
            part = example, slice(start, start + rows)
            flat = np.ascontiguousarray(windows[part]).reshape(-1, len(matrix) - 1)
            np.matmul(flat, matrix[:-1], out=answer[part].reshape(-1, layer.channels))
    answer += matrix[-1]
    return answer
