"""The probabilistic boosting tree (Tu 2005), in a coarse-to-fine pyramid (Wang 2015, section III-A)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from itertools import product
from typing import Self

import numpy as np

from spinalseg.canal.features import Features, IntegralImage
from spinalseg.canal.settings import CANAL_SETTINGS
from spinalseg.geometry.volume import Array
from spinalseg.progress import Progress, on_two_cores

DETECTION = CANAL_SETTINGS.detection

BINS = 16
ONE_BRANCH_PROBABILITY = 0.9  # A node this sure sends a voxel down one branch only.
STRIDES = (4, 2, 1)  # In voxels, for each tree.
ROOT = 1
MIN_SHARED_VOXELS, MAX_BATCH_VOXELS = 4000, 20_000  # Fewer are not worth a second core, and more leave its cache.
_NEIGHBOURS = np.array(list(product((-1, 0, 1), repeat=3)))


def binned(values: Array, low: Array, width: Array) -> Array:
    """The bin of each feature's value."""
    return np.clip((values.astype(np.float32) - low) / width, 0, BINS - 1).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Node:
    """Real AdaBoost. Each weak learner bins one feature and looks up its vote."""

    codes: Array  # (learners, 4), as in `Features.from_codes`.
    low: Array  # (learners,): where the first bin starts.
    width: Array  # (learners,): of a bin.
    votes: Array  # (learners, BINS), in half log-odds.

    @cached_property
    def features(self) -> Features:
        """The learners' features, ready to evaluate."""
        return Features.from_codes(self.codes)

    def probability(self, values: Array) -> Array:
        """Of canal, from the features' values (voxels, learners)."""
        bins = binned(values, self.low, self.width) + BINS * np.arange(len(self.votes))
        return 0.5 + 0.5 * np.tanh(self.votes.take(bins).sum(1))


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes by heap index: the children of n are 2n (not canal) and 2n + 1 (canal)."""

    nodes: dict[int, Node]
    priors: Array  # The share of canal among the training samples that reached each index.

    def probability(self, integral: IntegralImage, ijk: Array, index: int = ROOT, give_up_below: float = 0.0) -> Array:
        """Tu's posterior. A node's features are computed only at the voxels that reach it.

        A voxel to which this node gives less than `give_up_below` goes no deeper.
        """
        if index not in self.nodes or not len(ijk):
            return np.full(len(ijk), self.priors[index], np.float32)
        node = self.nodes[index]
        of_canal = node.probability(integral.evaluate(node.features, ijk))
        posterior = np.zeros(len(ijk), np.float32)
        for child, share in ((2 * index, 1 - of_canal), (2 * index + 1, of_canal)):
            branch = np.full(len(ijk), self.priors[child], np.float32)
            descends = (share > 1 - ONE_BRANCH_PROBABILITY) & (of_canal >= give_up_below)
            branch[descends] = self.probability(integral, ijk[descends], child)
            posterior += share * branch
        return posterior


@dataclass(frozen=True, eq=False)
class Pyramid:
    """The canal's model: a tree for each of `STRIDES`, the coarsest first."""

    trees: tuple[Tree, ...]

    def classify(self, hu: Array, progress: Progress) -> Array:
        """The probability that each 2 mm voxel lies on the canal's centre line."""
        integral = IntegralImage(hu)
        ijk = self.candidates(hu, integral, progress, DETECTION.pass_probabilities, DETECTION.give_up_below)
        probability = np.zeros_like(hu, np.float32)
        probability[tuple(ijk.T)] = _in_batches(self.trees[-1], integral, ijk, DETECTION.give_up_below[-1], progress)
        return probability

    def candidates(
        self,
        hu: Array,
        integral: IntegralImage,
        progress: Progress,
        pass_probabilities: Sequence[float],
        give_up_below: Sequence[float] = (0.0,) * len(STRIDES),
    ) -> Array:
        """The voxels (i, j, k) that survive as many of the coarser trees as there are probabilities to pass."""
        first = (np.array(hu.shape) - 1) % STRIDES[0] // 2  # Centred, so that flipping the scan changes nothing.
        lattice_hu = hu[tuple(slice(start, None, STRIDES[0]) for start in first)]
        darkest_hu, brightest_hu = DETECTION.candidate_hu
        ijk = np.argwhere((lattice_hu > darkest_hu) & (lattice_hu < brightest_hu)) * STRIDES[0] + first
        for tree, to_pass, to_descend, stride in zip(self.trees, pass_probabilities, give_up_below, STRIDES[1:]):
            survivors = ijk[_in_batches(tree, integral, ijk, to_descend, progress) > to_pass]
            neighbours = (survivors[:, None] + stride * _NEIGHBOURS).reshape(-1, 3)
            flat = np.unique(np.ravel_multi_index(tuple(neighbours.T), hu.shape, mode="clip"))
            ijk = np.stack(np.unravel_index(flat, hu.shape), 1)
        return ijk

    def to_arrays(self) -> dict[str, Array]:
        """As a model file holds them."""
        arrays = {f"tree{level}.priors": tree.priors for level, tree in enumerate(self.trees)}
        for level, tree in enumerate(self.trees):
            for index, node in tree.nodes.items():
                arrays |= {f"tree{level}.node{index}.{each.name}": getattr(node, each.name) for each in fields(Node)}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """From a model file's arrays. Raises KeyError or ValueError if they are damaged."""
        trees = []
        for level in range(len(STRIDES)):
            priors = arrays[f"tree{level}.priors"]
            prefixes = {index: f"tree{level}.node{index}." for index in range(ROOT, len(priors) // 2)}
            nodes = {
                index: _checked(Node(*(arrays[prefix + each.name] for each in fields(Node))))
                for index, prefix in prefixes.items()
                if index == ROOT or prefix + "codes" in arrays
            }
            trees.append(Tree(nodes, priors))
        return cls(tuple(trees))


def _checked(node: Node) -> Node:
    learners = node.features.count
    if (node.votes.shape, node.low.shape, node.width.shape) != ((learners, BINS), (learners,), (learners,)):
        raise ValueError("a node's arrays do not fit each other")
    return node


def _in_batches(tree: Tree, integral: IntegralImage, ijk: Array, give_up_below: float, progress: Progress) -> Array:
    pairs = len(ijk) // (2 * MAX_BATCH_VOXELS) + 1
    batches = np.array_split(ijk, 2 * pairs if len(ijk) > MIN_SHARED_VOXELS else 1)
    classify = partial(tree.probability, integral, give_up_below=give_up_below)
    return np.concatenate(on_two_cores(classify, batches, progress))
