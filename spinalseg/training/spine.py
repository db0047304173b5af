"""Trains the locator, and then the reader, which also learns from the locator's false lines."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from spinalseg.convolutions import ConvolutionalNetwork, RunBranch
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.resample import world_grid
from spinalseg.geometry.volume import Array, Volume
from spinalseg.progress import Progress
from spinalseg.spine import locator, reader
from spinalseg.spine.model import SpineModel
from spinalseg.spine.strips import ROW_MM, Strips
from spinalseg.training.cases import Case
from spinalseg.training.fitting import Learner
from spinalseg.training.spine_examples import locator_example, random_false_line, reader_example
from spinalseg.training.spine_labels import L5_S1
from spinalseg.training.spine_sources import Source, can_be_mr, load_sources, random_view

LOCATOR_STEPS, READER_STEPS = 2000, 4200
LOCATOR_BATCHES = (((16, 12, 16), 6), ((10, 7, 12), 5), ((3, 4, 4), 5))  # A block's cells, and how many blocks.
READER_BATCHES = ((128, 6), (48, 6), (9, 8))  # An example's rows, and how many examples.
REUSES = 2  # Making an example costs as much as learning from it.
KEPT_EXAMPLES = 400
PAINTED_SHARE = 0.3  # Of the CT examples that the reader sees.
LIKE_CT_SHARE = 0.15  # Of the lumbar MR examples.
FALSE_LINE_SHARE = 0.15
FAINT = 0.02  # The locator makes few mistakes on its own training scans, so its faintest lines count too.


def train_spine(cases: list[Case], seed: int, effort: float, progress: Progress) -> SpineModel:
    """The locator first, and then the reader, which learns to reject the locator's false lines."""
    loading, locating, reading = np.random.default_rng(seed).spawn(3)
    with progress.step("Loading the scans", 0.0):
        sources = load_sources(cases, effort, loading, progress)
    with progress.step("Teaching the locator", 0.05):
        found = teach_locator(sources, effort, locating, progress)
    with progress.step("Teaching the reader", 0.3):
        return SpineModel(found, teach_reader(sources, found, effort, reading, progress))


class _Examples:
    """Batches of one shape. Each holds some new examples, and some recent ones again."""

    def __init__(self, make: Callable[[], Sequence[Array]], count: int, rng: np.random.Generator) -> None:
        self._make, self._count, self._rng = make, count, rng
        self._recent: deque[Sequence[Array]] = deque(maxlen=KEPT_EXAMPLES)

    def next_batch(self) -> list[Tensor]:
        batch = [self._make() for _ in range(-(-self._count // REUSES))]
        self._recent += batch
        batch += [self._recent[index] for index in self._rng.integers(len(self._recent), size=self._count - len(batch))]
        return [torch.from_numpy(np.stack(parts)) for parts in zip(*batch)]


def _picker(sources: list[Source], weights: Sequence[float], rng: np.random.Generator) -> Callable[[], Source]:
    chances = np.array(weights) / sum(weights)
    return lambda: sources[rng.choice(len(sources), p=chances)]


def teach_locator(
    sources: list[Source], effort: float, rng: np.random.Generator, progress: Progress
) -> ConvolutionalNetwork:
    """The network that finds lines in MR. CT serves it too, painted as MR."""
    sources = [source for source in sources if can_be_mr(source)]
    pick = _picker(
        sources, [each.weight * (0.8 if each.is_ct else 1) * (1 if each.labels else 2) for each in sources], rng
    )

    def examples(cells: tuple[int, int, int], count: int) -> _Examples:
        return _Examples(lambda: locator_example(pick(), cells, rng), count, rng)

    streams = [examples(*batch) for batch in LOCATOR_BATCHES]

    def loss(run: RunBranch) -> Tensor:
        total = torch.zeros(())
        for image, is_canal, offsets in (stream.next_batch() for stream in streams):
            answers, is_known, is_near = run("locator", image), is_canal.isfinite(), offsets.isfinite()
            total = total + binary_cross_entropy_with_logits(
                answers[..., 0][is_known], is_canal[is_known], reduction="sum", pos_weight=torch.tensor(2.0)
            )
            total = total + smooth_l1_loss(answers[..., 1:][is_near], offsets[is_near], reduction="sum", beta=0.1)
        return total / 200

    learner = Learner(locator.BRANCHES, int(rng.integers(1 << 30)))
    learner.fit(loss, int(np.ceil(LOCATOR_STEPS * effort)), progress)
    return learner.network()


def teach_reader(
    sources: list[Source], found: ConvolutionalNetwork, effort: float, rng: np.random.Generator, progress: Progress
) -> ConvolutionalNetwork:
    """The network that scores each row of a straightened spine. `found` is the trained locator."""
    false_lines = {source: _false_lines(source, found, rng) for source in sources}
    pick_any = _picker(sources, [source.weight * (1 if source.labels else 8) for source in sources], rng)
    spines = [source for source in sources if source.labels]

    def examples(rows: int, count: int) -> _Examples:
        pick_spine = _picker(spines, [_worth(source, rows) for source in spines], rng)

        def make() -> Sequence[Array]:
            source, line = pick_spine(), None
            if rng.random() < FALSE_LINE_SHARE:
                source = pick_any()
                lines = false_lines[source]
                line = (
                    lines[rng.integers(len(lines))] if lines and rng.random() < 0.6 else random_false_line(source, rng)
                )
            if source.is_ct:
                as_mr = can_be_mr(source) and rng.random() < (0.7 if line else PAINTED_SHARE)
            else:
                is_lumbar = source.labels is not None and L5_S1 in source.labels.discs_mm
                as_mr = not is_lumbar or rng.random() > LIKE_CT_SHARE
            return reader_example(source, as_mr, line, rows, rng)

        return _Examples(make, count, rng)

    streams = [examples(*batch) for batch in READER_BATCHES]

    def loss(run: RunBranch) -> Tensor:
        total = torch.zeros(())
        for *strips, disc, offsets_mm, contents, vertebra in (stream.next_batch() for stream in streams):
            tensors: Any = strips
            scores, is_known = reader.score_rows(Strips(*tensors), run), disc.isfinite()
            rows = 3 * binary_cross_entropy_with_logits(scores.disc[is_known], disc[is_known], reduction="sum")
            rows = rows + 1.5 * _surprise(scores.contents, contents) + 0.8 * _surprise(scores.vertebra, vertebra)
            is_near = offsets_mm.isfinite()
            rows = rows + 0.1 * smooth_l1_loss(scores.offset_mm[is_near], offsets_mm[is_near], reduction="sum")
            total = total + rows / max(disc.shape[1], 24) ** 0.5  # Long examples would otherwise drown the short.
        return total / 100

    learner = Learner(reader.BRANCHES, int(rng.integers(1 << 30)), dropout=0.1)
    learner.fit(loss, int(np.ceil(READER_STEPS * effort)), progress)
    return learner.network()


def _worth(source: Source, rows: int) -> float:
    """Long examples come from long scans, and half of those from CT. The shortest come mostly from MR."""
    assert source.labels
    filled = min(source.labels.line.length_mm / (rows * ROW_MM), 1)
    # Few scans show the conus, and fewer CTs the sacrum.
    is_rare = L5_S1 in source.labels.discs_mm if source.is_ct else np.isfinite(source.labels.conus_tip_mm[1])
    return (
        source.weight
        * (1.5 if is_rare else 1)
        * filled**1.5
        * (np.interp(rows, (9, 128), (0.25, 1.8)).item() if source.is_ct else 1)
    )


def _surprise(log_odds: Tensor, allowed: Tensor) -> Tensor:
    """Minus the log of the probability that each row's answer is one of those allowed, summed."""
    return (log_odds.logsumexp(-1) - log_odds.masked_fill(~allowed, -np.inf).logsumexp(-1)).sum()


def _false_lines(source: Source, network: ConvolutionalNetwork, rng: np.random.Generator) -> list[CentreLine]:
    """What the locator takes for a canal, away from the true one."""
    if not can_be_mr(source):
        return []
    grid = world_grid(source.images[0].grid.corners_ras(), 3.0)
    points = grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))
    image = Volume(random_view(source, True, rng).sample(points), grid.ijk_to_ras)
    lines = [each.line for each in islice(locator.CanalMap.of(image, network).candidates(FAINT), 5)]
    if source.labels:
        return [line for line in lines if source.labels.line.locate(line.at(line.length_mm / 2))[1] > 15]
    return lines
