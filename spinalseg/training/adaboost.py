"""Growing a probabilistic boosting tree from binned features."""

from dataclasses import dataclass

import numpy as np

from spinalseg.canal.boosting import BINS, ONE_BRANCH_PROBABILITY, Node, Tree
from spinalseg.geometry.volume import Array

SHRINKAGE = 0.5
FEATURES_PER_ROUND = 250
SAMPLES_PER_ROUND = 6000


@dataclass(frozen=True, eq=False)
class Samples:
    """A pool of features, and each one's bin at each sample."""

    codes: Array
    low: Array
    width: Array
    bins: Array  # (features, samples)
    is_canal: Array


def grow_tree(samples: Samples, learners: tuple[int, ...], canal_share: float, rng: np.random.Generator) -> Tree:
    """`learners` gives the size of the nodes at each depth. Samples that a node is unsure of go down both branches."""
    nodes, priors = {}, np.zeros(2 ** (len(learners) + 1), np.float32)
    is_canal = samples.is_canal

    def grow(index: int, rows: Array, weights: Array, depth: int) -> None:
        canal = is_canal[rows]
        priors[index] = weights[canal].sum() / weights.sum() if len(rows) else priors[index // 2]
        if depth == len(learners) or min(canal.sum(), (~canal).sum()) < 150 or not 0.01 < priors[index] < 0.995:
            return
        nodes[index], q = _boost(samples, rows, weights, learners[depth], rng)
        for child, share in ((2 * index, 1 - q), (2 * index + 1, q)):
            goes = share > 1 - ONE_BRANCH_PROBABILITY
            grow(child, rows[goes], (weights * np.where(share > ONE_BRANCH_PROBABILITY, 1, share))[goes], depth + 1)

    grow(
        1,
        np.arange(len(is_canal)),
        np.where(is_canal, canal_share / is_canal.sum(), (1 - canal_share) / (~is_canal).sum()),
        0,
    )
    return Tree(nodes, priors)


def _boost(samples: Samples, rows: Array, weights: Array, rounds: int, rng: np.random.Generator) -> tuple[Node, Array]:
    """Real AdaBoost (Schapire and Singer 1999). Returns the node and its probability at each sample."""
    is_canal = samples.is_canal[rows]
    classes, signs = BINS * is_canal.astype(np.uint8), np.where(is_canal, 1, -1)
    score, chosen, tables = np.zeros(len(rows)), [], []
    for _ in range(rounds):
        current = weights * np.exp(np.minimum(-signs * score, 6))
        current /= current.sum()
        # A weighted draw is enough to rank the features; the votes then come from all samples.
        drawn = np.sort(rng.choice(len(rows), SAMPLES_PER_ROUND, p=current))
        tried = rng.choice(len(samples.codes), min(FEATURES_PER_ROUND, len(samples.codes)), replace=False)
        counts = np.array(
            [np.bincount(samples.bins[f].take(rows[drawn]) + classes[drawn], minlength=2 * BINS) for f in tried]
        )
        best = tried[np.sqrt(counts[:, :BINS] * counts[:, BINS:]).sum(1).argmin()]
        bins = samples.bins[best].take(rows)
        other, canal = np.bincount(bins + classes, current, 2 * BINS).reshape(2, BINS) + 1e-3
        tables.append(SHRINKAGE * 0.5 * np.log(canal / other))
        chosen.append(best)
        score += tables[-1][bins]
    node = Node(samples.codes[chosen], samples.low[chosen], samples.width[chosen], np.array(tables, np.float32))
    return node, 0.5 + 0.5 * np.tanh(score)
