"""Whether there is cord at a place, by the learned term. No result may claim cord where this sees none."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinalseg.cord.region import MAX_LOG_ODDS
from spinalseg.cord.stack import Stack
from spinalseg.doubts import runs
from spinalseg.geometry.volume import Array
from spinalseg.networks import sigmoid

PRESENT, CLEAR = 0.5, 0.8
MIN_CONTRAST = 0.25  # Below this, as on some T2*, a slice without contrast says nothing.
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
    sure = np.flatnonzero((presence > CLEAR) & rim.any((1, 2)) & inside.any((1, 2)))
    upper = sure[: max(len(sure) // 2, 3)]
    if len(upper) < 3:
        return np.ones(len(track), bool)
    is_dark = np.mean([images[row][rim[row]].mean() - images[row][inside[row]].mean() for row in upper]) > 0
    round_it = np.hypot(*np.indices(images.shape[1:]) - 8) < 8
    darkest, brightest = np.quantile(images[:, round_it], [0.1, 0.9], axis=1)
    # A lesion may fill one side of the core, so the side that looks more like cord counts.
    sides = [np.median(images[:, part, 7:10], (1, 2)) for part in (slice(5, 8), slice(7, 10), slice(9, 12))]
    contrast = (brightest - np.min(sides, 0) if is_dark else np.max(sides, 0) - darkest) / (brightest + 0.01)
    usual = np.median(contrast[upper])
    return (contrast > 0.3 * usual) | (usual < MIN_CONTRAST)


def sight(stack: Stack, log_odds: Array, track: Array) -> "Sighting":
    presence = presence_on(log_odds, track)
    return Sighting(track, stack.gap_mm, presence, presence * stands_out(stack.slices, log_odds, track, presence))


@dataclass(frozen=True, eq=False)
class Sighting:
    """What shows along a track, row by row."""

    track: Array
    gap_mm: float
    presence: Array
    seen: Array  # The presence, where the core also stands out.

    def extent(self) -> slice:
        """The rows in which cord outweighs gaps.

        Neither a root past the conus nor a likeness to one side extends them.
        """
        rows = self._main_part()
        seen = self.seen[rows]
        totals = np.concatenate([[0], np.cumsum(np.where(seen > PRESENT, seen, -0.3))])
        stop = int((totals - np.minimum.accumulate(totals)).argmax())
        start = int(totals[: stop + 1].argmin())
        for first, last in runs(seen > CLEAR):  # Clear cord counts however long the gap before it.
            if (last - first) * self.gap_mm >= 10:
                start, stop = min(start, first), max(stop, last)
        return slice(rows[0] + start, rows[0] + stop)

    def without_likenesses(self, log_odds: Array, clicked_rows: Array) -> Array | None:
        """The log-odds with whatever the track jumped to erased, or None if there is no such thing.

        Fat behind the canal can outscore a tapering cord, and lure the track away before the cord has ended.
        """
        kept = [rows for rows in self._parts() if (self.seen[np.intersect1d(rows, clicked_rows)] > CLEAR).any()]
        strays = np.setdiff1d(np.flatnonzero(self.seen > PRESENT), np.concatenate([self._main_part(), *kept]))
        if not len(strays):
            return None
        log_odds = log_odds.copy()
        for k, i, j in np.rint(self.track[strays]).astype(int):
            log_odds[max(k - 2, 0) : k + 3, max(i - 7, 0) : i + 8, max(j - 4, 0) : j + 5] = -MAX_LOG_ODDS
        return log_odds

    def _main_part(self) -> Array:
        """The cord comes from above, so of two parts that are about as good the upper one is it."""
        parts = self._parts()
        worth = [self.seen[rows].sum() for rows in parts]
        return next(rows for rows, each in zip(parts, worth) if each >= 0.5 * max(worth))

    def _parts(self) -> list[Array]:
        """The rows, split at each gap after which the track resumes far from where it was heading."""
        track, span, jumps = self.track, max(1, round(8 / self.gap_mm)), []
        for first, last in runs(self.seen <= CLEAR):
            if first > 1 and last < len(track):
                before, after = max(first - 3, 1), min(last + 2, len(track) - 1)
                heading = (track[before] - track[max(before - span, 0)]) / min(span, before)
                miss_mm = np.linalg.norm(track[after] - track[before] - heading * (after - before))
                if miss_mm > 4 + 0.3 * (after - before) * self.gap_mm:
                    jumps.append((first + last + 1) // 2)
        return np.split(np.arange(len(track)), jumps)
