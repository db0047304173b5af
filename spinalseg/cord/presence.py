"""Whether there is cord at a place, by the learned term. No result may claim cord where this sees none."""

import numpy as np
from scipy import ndimage

from spinalseg.cord.network import sigmoid
from spinalseg.doubts import runs
from spinalseg.volume import Array

PRESENT = 0.5
CORE_PX = (5, 3)  # Fits inside a small or flattened cord.


def core_probability(log_odds: Array) -> Array:
    return ndimage.uniform_filter(sigmoid(log_odds), (1, *CORE_PX), mode="nearest")


def windows_on(log_odds: Array, track: Array, half_px: int) -> Array:
    """Squares round the track's points, continued past the stack's edge with its last pixels."""
    k, i, j = np.rint(track).astype(int).T
    span = np.arange(-half_px, half_px + 1)
    i, j = (np.clip(centre[:, None] + span, 0, n - 1) for centre, n in zip((i, j), log_odds.shape[1:]))
    return log_odds[k[:, None, None], i[:, :, None], j[:, None, :]]


def presence_on(log_odds: Array, track: Array, slack_px: int = 2) -> Array:
    margin = max(CORE_PX) // 2
    return core_probability(windows_on(log_odds, track, slack_px + margin))[:, margin:-margin, margin:-margin].max(
        (1, 2)
    )


def stands_out(slices: Array, log_odds: Array, track: Array, presence: Array) -> Array:
    """Whether the track's core differs from its fluid as it does higher up, where the cord is.

    The learned term knows no contrast, so alone it takes an empty sac on T2 for a bright cord.
    """
    images, inside = windows_on(slices, track, 8), sigmoid(windows_on(log_odds, track, 8)) > 0.5
    rim = ndimage.binary_dilation(inside, np.ones((1, 3, 3)), 2) & ~inside
    cores = np.median(images[:, 7:10, 7:10], (1, 2))
    sure = np.flatnonzero((presence > 0.8) & rim.any((1, 2)))
    upper = sure[: max(len(sure) // 3, 3)]
    if len(upper) < 3:
        return np.ones(len(track), bool)
    is_dark = np.median([np.median(images[row][rim[row]]) - cores[row] for row in upper]) > 0
    round_it = np.hypot(*np.indices(images.shape[1:]) - 8) < 8
    darkest, brightest = np.quantile(images[:, round_it], [0.1, 0.9], axis=1)
    contrast = (brightest - cores if is_dark else cores - darkest) / (brightest + 0.01)
    return contrast > 0.3 * np.median(contrast[upper])


def cord_extent(presence: Array, track: Array, gap_mm: float) -> slice:
    """The slices in which cord outweighs gaps.

    Neither a nerve root past the conus nor a likeness off to one side extends them.
    """
    parts = np.split(np.arange(len(track)), _jumps(presence > PRESENT, track, gap_mm))
    # The cord comes from above, so of two parts that are about as good the upper one is it.
    worth = [presence[rows].sum() for rows in parts]
    rows = next(rows for rows, each in zip(parts, worth) if each >= 0.5 * max(worth))
    totals = np.concatenate([[0], np.cumsum(np.where(presence[rows] > PRESENT, presence[rows], -0.3))])
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    start = int(totals[: stop + 1].argmin())
    for first, last in runs(presence[rows] > 0.85):  # Clear cord counts however long the gap before it.
        if (last - first) * gap_mm >= 10:
            start, stop = min(start, first), max(stop, last)
    return slice(rows[0] + start, rows[0] + stop)


def _jumps(is_present: Array, track: Array, gap_mm: float) -> list[int]:
    """The ends of gaps after which the track resumes far from where it was heading."""
    span, found = max(1, round(8 / gap_mm)), []
    for first, last in runs(~is_present):
        if first > 1 and last < len(track):
            before, after = max(first - 2, 1), min(last + 2, len(track) - 1)
            heading = (track[before] - track[max(before - span, 0)]) / min(span, before)
            miss_mm = np.linalg.norm(track[after] - track[before] - heading * (after - before))
            if miss_mm > 4 + 0.3 * (after - before) * gap_mm:
                found.append(last)
    return found
