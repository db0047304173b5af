"""A trained multilayer perceptron, run with numpy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from spinalseg.geometry.volume import Array


@dataclass(frozen=True, eq=False)
class Network:
    """Dense layers with rectifiers between them."""

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]

    def log_odds(self, features: Array) -> Array:
        """The outputs for rows of features."""
        for layer, (weights, biases) in enumerate(zip(self.weights, self.biases)):
            features = (np.maximum(features, 0, out=features) if layer else features) @ weights
            features += biases
        return features

    def to_arrays(self, name: str) -> dict[str, Array]:
        """As a model file holds them: each layer in half precision, with its biases as the last row."""
        layers = [np.vstack(layer).astype(np.float16) for layer in zip(self.weights, self.biases)]
        return {f"{name}.layer{index}": layer for index, layer in enumerate(layers)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], name: str, inputs: int, outputs: int) -> Self:
        """From a model file's arrays. Raises ValueError if the layers do not fit."""
        count = sum(key.startswith(f"{name}.layer") for key in arrays)
        layers = [arrays[f"{name}.layer{index}"].astype(np.float32) for index in range(count)]
        if [len(layer) - 1 for layer in layers] + [outputs] != [inputs] + [layer.shape[1] for layer in layers]:
            raise ValueError(f"the layers of the {name} network do not fit each other")
        return cls(tuple(layer[:-1] for layer in layers), tuple(layer[-1] for layer in layers))


def sigmoid(log_odds: Array) -> Array:
    """The probability that log-odds stand for. It never overflows."""
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)
