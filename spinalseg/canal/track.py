"""Picks the one chain of classified voxels that is the spine, so that marrow or airway cannot pull the medoids."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinalseg.doubts import runs
from spinalseg.geometry.centreline import smoothed, unit
from spinalseg.geometry.ridge import cheapest_track
from spinalseg.geometry.volume import Array, Volume
from spinalseg.walks.seeds import near

SEED_PROBABILITY = 0.9
SURE, PLAUSIBLE = 0.72, 0.36  # Of the mean probability over a 6 mm square, which peaks in the middle of the canal.
MOVE_COSTS = 0.025 * np.arange(5) ** 2  # Up to 8 mm a slice.
MAX_KINK_DEG = 42.0
KINK_SPAN = 8
FORCE = 100.0


@dataclass(frozen=True, eq=False)
class Track:
    points: Array  # (i, j, k), one per slice, from the lowest.
    support: Array  # The classifier's probability round each point.
    evidence: float  # Grows with the length and the certainty of the surest stretch.


def find_track(probability: Array, inside: Array, outside: Array) -> Track | None:
    """The surest stretch, continued through weaker evidence for as long as it runs on smoothly.

    It passes the user's `inside` points, and avoids or stops at those `outside` points that it would have run through.
    """
    box = Volume((probability > 0.5) | near(inside, 0, probability.shape), np.eye(4)).occupied_box(margin=4)
    if box is None:
        return None
    corner = np.array([part.start for part in box])
    support = ndimage.uniform_filter(probability[box], (3, 3, 1), mode="nearest")
    steering = np.zeros_like(support)
    for i, j, k in inside - corner:
        distance = np.hypot(*(np.indices(support.shape[:2]) - np.array([i, j])[:, None, None]))
        steering[..., max(round(k) - 3, 0) : round(k) + 4] += ((FORCE - 0.1 * distance) * (distance < 4))[..., None]
    track = _grow(support, steering, np.array([]))
    if track and len(
        vetoes := [point for point in outside - corner if np.linalg.norm(track.points - point, axis=1).min() < 2.3]
    ):
        steering -= FORCE * near(np.array(vetoes), 4, support.shape)
        track = _grow(support, steering, np.rint(vetoes)[:, 2])
    return track and Track(smoothed(track.points + corner.astype(float), 2.0), track.support, track.evidence)


def _grow(support: Array, steering: Array, vetoed_slices: Array) -> Track | None:
    core, evidence = _best_track((support - SURE) / (1 - SURE) * np.where(support > SURE, 1, 0.15) + steering)
    # The surest run alone anchors the track: the gaps beside it have yet to prove smooth.
    worth = np.maximum(support - SURE, 0)[tuple(core.T)] + steering[tuple(core.T)]
    pieces = [slice(*run) for run in runs(worth > 0)]
    if not pieces:
        return None
    anchor = core[max(pieces, key=lambda piece: worth[piece].sum())]
    gains = (support - PLAUSIBLE) * np.where(support > PLAUSIBLE, 1, 0.6) + steering
    gains[tuple(anchor.T)] += FORCE / 10
    points, _ = _best_track(gains)
    along, clicked = support[tuple(points.T)], steering[tuple(points.T)] > FORCE / 2
    stops = (_kinks(points) & (ndimage.minimum_filter1d(along, 5) < SURE)) | (
        np.isin(points[:, 2], vetoed_slices) & (along < SURE)
    )
    held = np.flatnonzero(clicked | np.isin(points[:, 2], anchor[:, 2]))
    rows = np.arange(len(points))
    first, last = rows[stops & (rows < held[0])].max(initial=-1), rows[stops & (rows > held[-1])].min(initial=len(rows))
    kept = np.flatnonzero((rows > first) & (rows < last) & ((along > PLAUSIBLE) | clicked))
    if kept[-1] - kept[0] < 2:
        return None
    return Track(points[kept[0] : kept[-1] + 1], along[kept[0] : kept[-1] + 1], evidence)


def _best_track(gains: Array) -> tuple[Array, float]:
    rows, cost = cheapest_track(-gains.transpose(2, 0, 1), MOVE_COSTS, free_ends=True)
    return rows[:, [1, 2, 0]], -cost


def _kinks(points: Array) -> Array:
    """A hip or a femur may lie below the sacrum, but the way there is never straight on."""
    rows = np.arange(len(points))
    before, after = (points[np.clip(rows + step, 0, len(points) - 1)] for step in (-KINK_SPAN, KINK_SPAN))
    cosines = (unit(points - before) * unit(after - points)).sum(1)
    cosines[(rows < 3) | (rows >= len(rows) - 3)] = 1
    return (cosines < np.cos(np.radians(MAX_KINK_DEG))) & (cosines == ndimage.minimum_filter1d(cosines, KINK_SPAN))
