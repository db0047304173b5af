"""Fits a scikit-learn perceptron to a stream of fresh batches."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from spinalseg.geometry.volume import Array
from spinalseg.networks import Network
from spinalseg.progress import Progress

PEAK_RATE = 1.5e-3
ROUNDS_KEPT = 4  # Making samples costs more than learning from them, so each serves several rounds.


def fit_network(
    draw: Callable[[], tuple[Array, Array]], layers: tuple[int, ...], rounds: int, seed: int, progress: Progress
) -> Network:
    """A network with these hidden layers. `draw` gives one round's features and targets."""
    learner = MLPClassifier(layers, alpha=0.02, batch_size=512, max_iter=1, warm_start=True, random_state=seed)
    recent: list[tuple[Array, Array]] = []
    for done in range(rounds):
        recent = [*recent[1 - ROUNDS_KEPT :], draw()]
        learner.set_params(learning_rate_init=PEAK_RATE * (0.51 + 0.49 * np.cos(np.pi * (done + 1) / rounds)))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # One pass a round is the plan.
            learner.fit(*map(np.concatenate, zip(*recent)))
        progress.tick()
    return Network(tuple(learner.coefs_), tuple(learner.intercepts_))
