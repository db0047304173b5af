"""Finds the cord and both its ends with no clicks."""

import numpy as np
from scipy import ndimage

from spinalseg.cord.path import move_costs
from spinalseg.cord.presence import CLEAR, Sighting, core_probability, sight, windows_on
from spinalseg.cord.region import CordMap
from spinalseg.cord.stack import Stack
from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import interpolate_rows, smoothed
from spinalseg.geometry.ridge import cheapest_track
from spinalseg.geometry.volume import Array
from spinalseg.networks import sigmoid
from spinalseg.progress import Progress

SURVEY_GAP_MM = 6.0
MIN_LENGTH_MM = 8.0
LOOK_BEYOND_MM = 30.0
MEDULLA_SWELL = 1.25
WAYPOINT_GAP_MM = 150.0


def find_seeds(stack: Stack, cord_map: CordMap, progress: Progress) -> Array:
    """Points in RAS, upper first: the two ends, and waypoints where the cord is long."""
    sighting = _follow(_survey(stack, cord_map, progress), stack, cord_map, progress)
    track, presence = sighting.track[sighting.extent()], sighting.presence[sighting.extent()]
    if len(track) < 2 or len(track) * stack.gap_mm < MIN_LENGTH_MM or np.quantile(presence, 0.75) < CLEAR:
        raise _no_cord()
    below_medulla = slice(_medulla_length(stack, cord_map.log_odds, track), None)
    track, presence = track[below_medulla].astype(float), presence[below_medulla]
    sure = np.union1d(np.flatnonzero(presence > CLEAR), [0, len(track) - 1])
    wanted = np.linspace(0, len(track) - 1, 2 + int(len(track) * stack.gap_mm / WAYPOINT_GAP_MM))
    seeds = track[np.unique(sure[abs(sure - wanted[:, None]).argmin(1)])]
    # An end in the search's outermost slice stands for the scan's, which may lie a little further out.
    ijk = stack.fine.grid.to_ijk(stack.to_ras(seeds))
    ijk[seeds[:, 0] == 0, 2], ijk[seeds[:, 0] == len(stack.slices) - 1, 2] = 0, stack.fine.grid.shape[2] - 1
    return stack.fine.grid.to_ras(np.clip(ijk, 0, np.array(stack.fine.grid.shape) - 1))


def _no_cord() -> Refusal:
    return Refusal(
        "No spinal cord was found. Check that this MR shows the cord; if so, place a seed at each end of it."
    )


def _survey(stack: Stack, cord_map: CordMap, progress: Progress) -> Array:
    """The best track through the whole of every few slices."""
    count = len(stack.slices)
    stride = max(1, min(round(SURVEY_GAP_MM / stack.gap_mm), count // 6))
    slices = np.arange((count - 1) % stride // 2, count, stride)
    cord_map.compute_round(np.outer(slices, (1, 0, 0)), np.inf, progress)
    costs = 0.3 - core_probability(cord_map.log_odds[slices]) ** 2
    track, _ = cheapest_track(costs, move_costs(stride * stack.gap_mm, 0.35), free_ends=True)
    track[:, 0] = slices[track[:, 0]]
    return track


def _follow(survey: Array, stack: Stack, cord_map: CordMap, progress: Progress) -> Sighting:
    """The track in every slice near the survey's, and somewhat past its ends."""
    beyond = round(LOOK_BEYOND_MM / stack.gap_mm)
    slices = np.arange(max(survey[0, 0] - beyond, 0), min(survey[-1, 0] + beyond + 1, len(stack.slices)))
    guide = np.column_stack([slices, interpolate_rows(slices, survey[:, 0], survey[:, 1:])])
    past_mm = np.maximum(np.maximum(survey[0, 0] - slices, slices - survey[-1, 0]), 0) * stack.gap_mm
    cord_map.compute_round(guide, 20 + past_mm, progress)
    corner, far = np.maximum(survey[:, 1:].min(0) - 30, 0), survey[:, 1:].max(0) + 31

    def sighted(log_odds: Array) -> Sighting:
        costs = -ndimage.gaussian_filter(sigmoid(log_odds[slices, corner[0] : far[0], corner[1] : far[1]]), (0, 2.5, 2))
        return sight(stack, log_odds, cheapest_track(costs, move_costs(stack.gap_mm, 0.2))[0] + (slices[0], *corner))

    sighting = sighted(cord_map.log_odds)
    cleaned = sighting.without_likenesses(cord_map.log_odds, np.array([], int))
    return sighting if cleaned is None else sighted(cleaned)


def _medulla_length(stack: Stack, log_odds: Array, track: Array) -> int:
    """How many slices at the top are clearly thicker than the cord below them."""
    gap_mm = stack.gap_mm
    below = slice(round(20 / gap_mm), round(70 / gap_mm))
    # The learned term fades in the medulla, so a track that is sure up to the scan's edge has not reached it.
    if track[0, 0] == 0 or len(track) * gap_mm < 35 or len(track[below]) < 2:
        return 0
    slant = np.hypot(1, np.gradient(smoothed(track.astype(float), 6 / gap_mm)[:, 2]) / gap_mm)
    drawn_mm = sigmoid(windows_on(log_odds, track, 10))[:, 8:13].sum(2).mean(1) / slant
    # It may also draw a cord of ordinary size inside the medulla, so the image itself is measured too.
    images = windows_on(stack.slices, track[: round(30 / gap_mm)], 12)
    unlike = abs(images - np.median(images[:, 10:15, 10:15], (1, 2), keepdims=True))
    alike = unlike < 0.5 * np.quantile(unlike, 0.8, axis=(1, 2), keepdims=True)
    across, deep = (
        sum(np.logical_and.accumulate(side, 1).sum(1) for side in (row[:, 12:], row[:, 11::-1]))
        for row in (alike[:, :, 12], alike[:, 12])
    )
    size_mm = np.maximum(np.minimum(across, deep / slant[: len(images)]), drawn_mm[: len(images)])
    votes = np.where(size_mm > MEDULLA_SWELL * np.median(drawn_mm[below]), 1, -0.5)
    return int(np.concatenate([[1], votes.cumsum()]).argmax())  # One swollen slice alone is noise.
