"""A tube's medial line, extracted from a mask and refined (Wang 2015, section III-C.1).

Positions are (i, j, k) on an upright grid. The line has one point in each axial slice that it spans.
"""

from dataclasses import dataclass

import numpy as np

from spinalseg.doubts import runs
from spinalseg.geometry.centreline import interpolate_rows, unit
from spinalseg.geometry.volume import Array

MAX_TURN_DEG = 30.0
TURN_SPAN = 2  # Slices, so 4 mm in CT.
TANGENT_SPAN = 6


@dataclass(frozen=True)
class Appearance:
    """The paper's univariate Gaussian model of the line's intensity."""

    mean: float
    sd: float

    def admits(self, values: Array) -> Array:
        return abs(values - self.mean) <= self.sd


@dataclass(frozen=True, eq=False)
class MedialLine:
    points: Array  # From the lowest slice to the highest.
    admitted: Array  # False for virtual points that failed the intensity test.
    appearance: Appearance

    @property
    def voxels(self) -> Array:
        return np.rint(self.points).astype(int)


def refine(mask: Array, values: Array, guide: Array, min_sd: float) -> MedialLine:
    """The four steps of the paper's figure 6. The line may grow along `guide` (n, 3), and no further."""
    points = medoids(mask, np.rint(guide[:, 2]).astype(int))
    points[sharp_turns(points)] = np.nan
    if np.isfinite(points[:, 0]).sum() < 2:
        points = guide.copy()
    real = np.isfinite(points[:, 0])
    points = np.clip(fill_gaps(points, guide), 0, np.array(values.shape) - 1)
    along = values[tuple(np.rint(points).astype(int).T)]
    low, middle, high = np.quantile(along[real], [0.16, 0.5, 0.84])  # One SD either way, unmoved by streaks.
    appearance = Appearance(float(middle), max(float(high - low) / 2, min_sd))
    return MedialLine(points, admit(real, appearance.admits(along)), appearance)


def medoids(mask: Array, slices: Array) -> Array:
    """Each slice's point with the least sum of distances to its foreground, or NaN where it has none."""
    points = np.full((len(slices), 3), np.nan)
    for row, k in enumerate(slices):
        i, j = np.nonzero(mask[:, :, k])
        if len(i):
            sums = np.hypot(i[:, None] - i, j[:, None] - j).sum(1)
            # Averaging near ties frees the point from the lattice, whose zigzags would fail the turn test.
            ties = np.maximum(1.15 * sums.min() + 1e-6 - sums, 0)
            points[row] = i @ ties / ties.sum(), j @ ties / ties.sum(), k
    return points


def sharp_turns(points: Array) -> Array:
    """Points at which the line turns by more than 30 degrees within `TURN_SPAN` slices."""
    steps = unit(points[TURN_SPAN:] - points[:-TURN_SPAN])
    sharp = np.zeros(len(points), bool)
    sharp[TURN_SPAN:-TURN_SPAN] = (steps[TURN_SPAN:] * steps[:-TURN_SPAN]).sum(1) < np.cos(np.radians(MAX_TURN_DEG))
    return sharp


def fill_gaps(points: Array, guide: Array) -> Array:
    """Virtual points: Bezier curves between segments, and the guide's course past the outer ends."""
    filled, known = points.copy(), np.flatnonzero(np.isfinite(points[:, 0]))
    for start, stop in runs(np.isnan(points[:, 0])):
        if start == 0 or stop == len(points):
            filled[start:stop] = guide[start:stop]
            continue
        below, above = points[known[known < start][-TANGENT_SPAN:]], points[known[known >= stop][:TANGENT_SPAN]]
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
