"""Picks the one chain of classified voxels that is the spine, so that marrow or airway cannot pull the medoids.

Positions are (i, j, k) on the upright 2 mm grid.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from spinalseg.canal.settings import CANAL_SETTINGS
from spinalseg.doubts import runs
from spinalseg.geometry.centreline import smoothed, unit
from spinalseg.geometry.ridge import cheapest_track
from spinalseg.geometry.volume import Array, Volume
from spinalseg.walks.seeds import near

TRACK = CANAL_SETTINGS.track
MOVE_COSTS = TRACK.move_cost * np.arange(TRACK.max_move_voxels + 1) ** 2
SUPPORT_VOXELS = (3, 3, 1)
MIN_POINTS = 3


@dataclass(frozen=True, eq=False)
class Track:
    """A point in each slice that the canal crosses, from the lowest."""

    points_ijk: Array
    support: Array  # The classifier's probability around each point.
    evidence: float  # Grows with the length and the certainty of the surest stretch.


def find_track(probability: Array, inside_ijk: Array, outside_ijk: Array) -> Track | None:
    """The surest stretch, continued through weaker evidence for as long as it runs on smoothly.

    It passes the user's inside points. It avoids or stops at those outside points that it would have run through.
    """
    box = _search_box(probability, inside_ijk)
    if box is None:
        return None
    corner = np.array([side.start for side in box])
    support = ndimage.uniform_filter(probability[box], SUPPORT_VOXELS, mode="nearest")
    steering = _pull_of(inside_ijk - corner, support.shape)
    track = _grow(support, steering, vetoed_slices=np.array([]))
    if track and len(vetoes := _in_the_way(outside_ijk - corner, track)):
        steering -= TRACK.click_gain * near(vetoes, TRACK.click_radius_voxels, support.shape)
        track = _grow(support, steering, vetoed_slices=np.rint(vetoes)[:, 2])
    if track is None:
        return None
    return replace(track, points_ijk=smoothed(track.points_ijk + corner.astype(float), TRACK.smoothing_slices))


def _search_box(probability: Array, inside_ijk: Array) -> tuple[slice, ...] | None:
    """The box around the clicks and the large clusters of likely voxels."""
    is_likely = probability > TRACK.likely_probability
    from_above = is_likely.sum(2)
    clusters, _ = ndimage.label(from_above, np.ones((3, 3)))
    sizes = np.bincount(clusters.ravel(), from_above.ravel())
    is_likely &= (sizes >= TRACK.least_cluster_share * sizes.max())[clusters, None]
    is_likely |= near(inside_ijk, 0, probability.shape)
    return Volume(is_likely, np.eye(4)).occupied_box(TRACK.box_margin_voxels)


def _pull_of(inside_ijk: Array, shape: tuple[int, ...]) -> Array:
    """Each voxel's gain from the user's inside points."""
    gains, (rights, fronts) = np.zeros(shape, np.float32), np.indices(shape[:2])
    for i, j, k in inside_ijk:
        distances = np.hypot(rights - i, fronts - j)
        in_slice = (TRACK.click_gain - TRACK.click_centring * distances) * (distances < TRACK.click_radius_voxels)
        slices = slice(max(round(k) - TRACK.click_reach_slices, 0), round(k) + TRACK.click_reach_slices + 1)
        gains[..., slices] += in_slice[..., None]
    return gains


def _in_the_way(outside_ijk: Array, track: Track) -> Array:
    distances = np.linalg.norm(outside_ijk[:, None] - track.points_ijk, axis=2).min(1)
    return outside_ijk[distances < TRACK.veto_radius_voxels]


def _grow(support: Array, steering: Array, vetoed_slices: Array) -> Track | None:
    """From the surest run, on through plausible slices, up to a kink or a veto on each side."""
    anchor_ijk, evidence = _surest_run(support, steering)
    if anchor_ijk is None:
        return None
    gains = _gains(support, TRACK.plausible_support, TRACK.implausible_loss) + steering
    gains[tuple(anchor_ijk.T)] += TRACK.anchor_gain
    points_ijk, _ = _best_track(gains)
    along = support[tuple(points_ijk.T)]
    is_clicked = steering[tuple(points_ijk.T)] > TRACK.click_gain / 2

    is_near_unsure = ndimage.minimum_filter1d(along, TRACK.kink_support_slices) < TRACK.sure_support
    is_vetoed = np.isin(points_ijk[:, 2], vetoed_slices) & (along < TRACK.sure_support)
    stops = np.flatnonzero(_kinks(points_ijk) & is_near_unsure | is_vetoed)
    held = np.flatnonzero(is_clicked | np.isin(points_ijk[:, 2], anchor_ijk[:, 2]))
    stop_below = stops[stops < held[0]].max(initial=-1)
    stop_above = stops[stops > held[-1]].min(initial=len(points_ijk))

    plausible = np.flatnonzero((along > TRACK.plausible_support) | is_clicked)
    first, last = plausible[(plausible > stop_below) & (plausible < stop_above)][[0, -1]]
    kept = slice(first, last + 1)
    return Track(points_ijk[kept], along[kept], evidence) if last + 1 - first >= MIN_POINTS else None


def _surest_run(support: Array, steering: Array) -> tuple[Array | None, float]:
    """The best unbroken run of sure slices, and the evidence of the whole track that it lies on.

    Only that run anchors the track, because the gaps beside it have yet to prove smooth.
    """
    gains = _gains(support, TRACK.sure_support, TRACK.unsure_loss) / (1 - TRACK.sure_support)
    points_ijk, evidence = _best_track(gains + steering)
    on_track = tuple(points_ijk.T)
    worth = np.maximum(support[on_track] - TRACK.sure_support, 0) + steering[on_track]
    pieces = [slice(*run) for run in runs(worth > 0)]
    return points_ijk[max(pieces, key=lambda piece: worth[piece].sum())] if pieces else None, evidence


def _gains(support: Array, threshold: float, loss_weight: float) -> Array:
    excess = support - np.float32(threshold)
    return np.maximum(excess, np.float32(loss_weight) * excess)


def _best_track(gains: Array) -> tuple[Array, float]:
    points_kij, cost = cheapest_track(-gains.transpose(2, 0, 1), MOVE_COSTS, free_ends=True)
    return points_kij[:, [1, 2, 0]], -cost


def _kinks(points_ijk: Array) -> Array:
    """The sharpest point of each turn. A hip or a femur may lie below the sacrum, but never straight on."""
    rows, span = np.arange(len(points_ijk)), TRACK.kink_span_slices
    before, after = (points_ijk[np.clip(rows + step, 0, len(rows) - 1)] for step in (-span, span))
    cosines = (unit(points_ijk - before) * unit(after - points_ijk)).sum(1)
    cosines[np.minimum(rows, rows[::-1]) < TRACK.min_kink_span_slices] = 1
    return (cosines < np.cos(np.radians(TRACK.max_kink_deg))) & (cosines == ndimage.minimum_filter1d(cosines, span))
