"""The probabilistic boosting tree (Tu 2005), in a coarse-to-fine pyramid (Wang 2015, section III-A)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Self

import numpy as np

from spinalseg.canal.features import Features, IntegralImage
from spinalseg.geometry.volume import Array
from spinalseg.progress import Progress, on_two_cores

BINS = 16
SURE = 0.9  # A node this sure sends a voxel down one branch only.
STRIDES = (4, 2, 1)
PASS_PROBABILITY = (0.35, 0.35)  # What a voxel needs to reach the next finer scale.
CANDIDATE_HU = (-400, 1500)


def binned(values: Array, low: Array, width: Array) -> Array:
    return np.clip((values.astype(np.float32) - low) / width, 0, BINS - 1).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Node:
    """Real AdaBoost. Each weak learner bins one feature and looks up its vote."""

    codes: Array  # (learners, 4)
    low: Array
    width: Array
    votes: Array  # (learners, BINS), in half log-odds

    @cached_property
    def features(self) -> Features:
        return Features.from_codes(self.codes)

    def probability(self, values: Array) -> Array:
        bins = binned(values, self.low, self.width) + BINS * np.arange(len(self.votes))
        return 0.5 + 0.5 * np.tanh(self.votes.take(bins).sum(1))


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes by heap index: the children of n are 2n (not canal) and 2n + 1 (canal)."""

    nodes: dict[int, Node]
    priors: Array  # The share of canal among the training samples that reached each index.

    def probability(self, integral: IntegralImage, ijk: Array, index: int = 1) -> Array:
        """Tu's posterior. A node's features are computed only at the voxels that reach it."""
        if index not in self.nodes or not len(ijk):
            return np.full(len(ijk), self.priors[index], np.float32)
        node = self.nodes[index]
        q = node.probability(integral.evaluate(node.features, ijk))
        posterior = np.zeros(len(ijk), np.float32)
        for child, share in ((2 * index, 1 - q), (2 * index + 1, q)):
            branch = np.full(len(ijk), self.priors[child], np.float32)
            goes = share > 1 - SURE
            branch[goes] = self.probability(integral, ijk[goes], child)
            posterior += share * branch
        return posterior


@dataclass(frozen=True, eq=False)
class Pyramid:
    trees: tuple[Tree, ...]  # Coarse first.

    def classify(self, hu: Array, progress: Progress) -> Array:
        """The probability that each 2 mm voxel lies on the canal's centre line."""
        integral = IntegralImage(hu)
        ijk = self.candidates(hu, integral, progress, PASS_PROBABILITY)
        probability = np.zeros_like(hu, np.float32)
        probability[tuple(ijk.T)] = _in_batches(self.trees[-1], integral, ijk, progress)
        return probability

    def candidates(self, hu: Array, integral: IntegralImage, progress: Progress, thresholds: Sequence[float]) -> Array:
        """The voxels that survive as many of the coarser trees as there are thresholds."""
        first = (np.array(hu.shape) - 1) % STRIDES[0] // 2
        lattice = hu[tuple(slice(start, None, STRIDES[0]) for start in first)]
        ijk = np.argwhere((lattice > CANDIDATE_HU[0]) & (lattice < CANDIDATE_HU[1])) * STRIDES[0] + first
        for tree, threshold, stride in zip(self.trees, thresholds, STRIDES[1:]):
            survivors = ijk[_in_batches(tree, integral, ijk, progress) > threshold]
            near = (survivors[:, None] + stride * np.array(list(product((-1, 0, 1), repeat=3)))).reshape(-1, 3)
            flat = np.unique(np.ravel_multi_index(tuple(near.T), hu.shape, mode="clip"))
            ijk = np.stack(np.unravel_index(flat, hu.shape), 1)
        return ijk

    def to_arrays(self) -> dict[str, Array]:
        arrays = {f"tree{level}.priors": tree.priors for level, tree in enumerate(self.trees)}
        for level, tree in enumerate(self.trees):
            for index, node in tree.nodes.items():
                arrays |= {f"tree{level}.node{index}.{name}": getattr(node, name) for name in _NODE_ARRAYS}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        trees = []
        for level in range(len(STRIDES)):
            priors = arrays[f"tree{level}.priors"]
            prefixes = {index: f"tree{level}.node{index}." for index in range(1, len(priors) // 2)}
            nodes = {
                index: Node(*(arrays[prefix + name] for name in _NODE_ARRAYS))
                for index, prefix in prefixes.items()
                if index == 1 or prefix + "codes" in arrays
            }
            for node in nodes.values():
                if node.votes.shape != (node.features.count, BINS) or not node.low.shape == node.width.shape == (
                    len(node.votes),
                ):
                    raise ValueError("a node's arrays do not fit each other")
            trees.append(Tree(nodes, priors))
        return cls(tuple(trees))


_NODE_ARRAYS = ("codes", "low", "width", "votes")


def _in_batches(tree: Tree, integral: IntegralImage, ijk: Array, progress: Progress) -> Array:
    batches = np.array_split(ijk, 2 * (len(ijk) // 40_000 + 1) if len(ijk) > 4000 else 1)
    return np.concatenate(on_two_cores(partial(tree.probability, integral), batches, progress))
