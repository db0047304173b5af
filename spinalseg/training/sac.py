"""Trains the sac's classifier on invented spines, and on what real scans' labels and landmarks say."""

from collections import deque

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from spinalseg import models
from spinalseg.convolutions import RunBranch
from spinalseg.progress import Progress
from spinalseg.sac.classifier import BRANCHES, SacModel, score
from spinalseg.spine.model import SpineModel
from spinalseg.training.cases import Case
from spinalseg.training.fitting import Learner
from spinalseg.training.sac_anatomy import random_anatomy
from spinalseg.training.sac_examples import Example, RealScan, invented_example

STEPS = 3600
INVENTED_PER_BATCH, REAL_PER_BATCH = 5, 4
VIEWS_PER_ANATOMY = 2
KEPT_EXAMPLES = 3000
LABELLED_WEIGHT, TIP_WEIGHT, DARK_WEIGHT = 5.0, 3.0, 0.5  # How often a real scan is drawn, where others have 1.
SLAB_MM = 150.0  # Shorter scans with dark fluid come in many more contrasts, so they count twice.
HAS_SAC_WEIGHT, BRIGHT_WEIGHT = 15.0, 18.0  # Of a row's two answers, where a pixel has 1.
WAIST_ROWS, MAX_WAIST_WEIGHT = 15, 6.0


def train_sac(cases: list[Case], seed: int, effort: float, progress: Progress) -> SacModel:
    """The sac's classifier, from invented spines and from what is known of the real cases."""
    rng = np.random.default_rng(seed)
    with progress.step("Loading the scans", 0.0):
        spine = models.shipped(models.SPINE).build(SpineModel.from_arrays)
        real = [scan for case in cases if (scan := RealScan.of(case, spine))]
        chances = np.array(list(map(_weight, real)))
    invented: deque[Example] = deque(maxlen=KEPT_EXAMPLES)

    def loss(run: RunBranch) -> Tensor:
        # Inventing costs more than learning, so each step adds one spine and draws the rest from earlier ones.
        anatomy = random_anatomy(rng)
        invented.extend(invented_example(anatomy, rng) for _ in range(VIEWS_PER_ANATOMY))
        earlier = rng.integers(len(invented), size=INVENTED_PER_BATCH - VIEWS_PER_ANATOMY)
        batch = [invented[index] for index in (*range(-VIEWS_PER_ANATOMY, 0), *earlier)]
        if real:
            batch += [
                real[index].example(rng) for index in rng.choice(len(real), REAL_PER_BATCH, p=chances / sum(chances))
            ]
        inputs, *targets = (torch.from_numpy(np.stack(parts)) for parts in zip(*(each.varied(rng) for each in batch)))
        total = torch.zeros(())
        weights = (_waist_weights(targets[0]), HAS_SAC_WEIGHT, BRIGHT_WEIGHT)
        for answers, target, weight in zip(score(inputs, run), targets, weights):
            total = total + binary_cross_entropy_with_logits(
                answers, target.nan_to_num(), weight * target.isfinite(), reduction="sum"
            )
        return total / 10_000

    learner = Learner(BRANCHES, int(rng.integers(1 << 30)))
    with progress.step("Teaching the classifier", 0.05):
        learner.fit(loss, int(np.ceil(STEPS * effort)), progress)
    return SacModel(learner.network())


def _waist_weights(inside: Tensor) -> Tensor:
    """A row counts for more the smaller it is than the rows above and below. Users care most for those few rows."""
    areas = inside.nan_to_num().sum((2, 3)).numpy() + 1
    weights = (ndimage.grey_closing(areas, (1, WAIST_ROWS)) / areas) ** 3
    is_whole = inside.isfinite().all(3).all(2).numpy()
    return torch.from_numpy(np.where(is_whole, np.minimum(weights, MAX_WAIST_WEIGHT), 1))[..., None, None]


def _weight(scan: RealScan) -> float:
    if not scan.is_fluid_bright:
        return DARK_WEIGHT * (1 + (scan.line.length_mm < SLAB_MM))
    return LABELLED_WEIGHT if scan.sac else TIP_WEIGHT if scan.tip_mm else 1.0
