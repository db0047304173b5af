"""A tube's medial line, extracted from a mask and refined (Wang 2015, section III-C.1).

Positions are (i, j, k) on an upright grid. The line has one point in each axial slice that it spans.
"""

from dataclasses import dataclass

import numpy as np

from spinalseg.doubts import runs
from spinalseg.geometry.centreline import interpolate_rows, unit
from spinalseg.geometry.volume import Array
from spinalseg.walks.settings import WALKS_SETTINGS

CASCADE = WALKS_SETTINGS.cascade


@dataclass(frozen=True)
class Appearance:
    """The paper's univariate Gaussian model of the line's intensity."""

    mean: float
    sd: float

    def admits(self, values: Array) -> Array:
        """Whether each value lies within one standard deviation."""
        return abs(values - self.mean) <= self.sd


@dataclass(frozen=True, eq=False)
class MedialLine:
    """The paper's topology: a point in each slice, real or virtual."""

    points: Array  # From the lowest slice to the highest.
    admitted: Array  # False for virtual points that failed the intensity test.
    appearance: Appearance


def refine(mask: Array, values: Array, guide: Array, min_sd: float) -> MedialLine:
    """The four steps of the paper's figure 6. The line may grow along `guide` (n, 3), and no further."""
    points = medoids(mask, np.rint(guide[:, 2]).astype(int))
    points[sharp_turns(points)] = np.nan
    if np.isfinite(points[:, 0]).sum() < 2:
        points = guide.copy()
    real = np.isfinite(points[:, 0])
    points = np.clip(fill_gaps(points, guide), 0, np.array(values.shape) - 1)
    along = values[tuple(np.rint(points).astype(int).T)]
    mean, sd = robust_mean_and_sd(along[real])
    appearance = Appearance(float(mean), max(float(sd), min_sd))
    return MedialLine(points, admit(real, appearance.admits(along)), appearance)


def robust_mean_and_sd(values: Array) -> tuple[Array, Array]:
    """Along the last axis, from the quantiles of a normal distribution, which streaks do not move."""
    low, middle, high = np.quantile(values, [0.16, 0.5, 0.84], axis=-1)
    return middle, (high - low) / 2


def medoids(mask: Array, slices: Array) -> Array:
    """Each slice's point with the least sum of distances to its foreground, or NaN where it has none."""
    points = np.full((len(slices), 3), np.nan)
    for row, k in enumerate(slices):
        i, j = np.array(np.nonzero(mask[:, :, k]), np.float32)
        if len(i):
            sums = np.sqrt((i[:, None] - i) ** 2 + (j[:, None] - j) ** 2).sum(1).astype(float)  # hypot is far slower.
            ties = np.maximum(CASCADE.medoid_tie_factor * sums.min() + 1e-6 - sums, 0)
            points[row] = i @ ties / ties.sum(), j @ ties / ties.sum(), k
    return points


def sharp_turns(points: Array) -> Array:
    """Points at which the line turns by more than 30 degrees within 4 mm."""
    span = CASCADE.turn_span_slices
    steps = unit(points[span:] - points[:-span])
    sharp = np.zeros(len(points), bool)
    sharp[span:-span] = (steps[span:] * steps[:-span]).sum(1) < np.cos(np.radians(CASCADE.max_turn_deg))
    return sharp


def fill_gaps(points: Array, guide: Array) -> Array:
    """Virtual points: Bezier curves between segments, and the guide's course past the outer ends."""
    span = CASCADE.tangent_span_slices
    filled, known = points.copy(), np.flatnonzero(np.isfinite(points[:, 0]))
    for start, stop in runs(np.isnan(points[:, 0])):
        if start == 0 or stop == len(points):
            filled[start:stop] = guide[start:stop]
            continue
        below, above = points[known[known < start][-span:]], points[known[known >= stop][:span]]
        chord = above[0] - below[-1]
        leaving, arriving = (unit(side[-1] - side[0] if len(side) > 2 else chord) for side in (below, above))
        curve = bezier(below[-1], leaving, above[0], arriving)
        filled[start:stop] = interpolate_rows(guide[start:stop, 2], np.maximum.accumulate(curve[:, 2]), curve)
    return filled


def bezier(start: Array, leaving: Array, end: Array, arriving: Array) -> Array:
    """Equation 3, with control points a third of the chord apart."""
    third = np.linalg.norm(end - start) / 3
    s = np.linspace(0, 1, 50)[:, None]
    p1, p2 = start + third * leaving, end - third * arriving
    return (1 - s) ** 3 * start + 3 * (1 - s) ** 2 * s * p1 + 3 * (1 - s) * s**2 * p2 + s**3 * end


def admit(real: Array, qualifies: Array) -> Array:
    """From each end of a gap that touches a segment, take virtual points until one fails."""
    admitted = real.copy()
    for start, stop in runs(~real):
        if start > 0:
            admitted[start:stop] |= np.logical_and.accumulate(qualifies[start:stop])
        if stop < len(real):
            admitted[start:stop] |= np.logical_and.accumulate(qualifies[start:stop][::-1])[::-1]
    return admitted
