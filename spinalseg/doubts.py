"""Stretches of a result that deserve a look."""

from dataclasses import dataclass

import numpy as np

from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array


@dataclass(frozen=True)
class Doubt:
    """`start_mm` and `end_mm` run along the centre line from its upper end; `centre_ras` is where to look."""

    reason: str
    start_mm: float
    end_mm: float
    centre_ras: tuple[float, ...]

    def __str__(self) -> str:
        return f"{self.start_mm:.0f}-{self.end_mm:.0f} mm: {self.reason}"

    def holds(self, other: "Doubt") -> bool:
        """Whether the other's stretch lies wholly within this one's."""
        return self.start_mm <= other.start_mm and other.end_mm <= self.end_mm


def doubt_between(line: CentreLine, start_mm: float, end_mm: float, reason: str) -> Doubt:
    """A doubt over a stretch of the line, cut to the line's length."""
    start_mm, end_mm = (float(np.clip(mm, 0, line.length_mm)) for mm in (start_mm, end_mm))
    centre = tuple(round(float(mm), 1) for mm in line.at((start_mm + end_mm) / 2))
    return Doubt(reason, round(start_mm, 1), round(end_mm, 1), centre)


def runs(flags: Array | list[bool]) -> list[tuple[int, int]]:
    """Start and stop of each run of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist()))


def doubts_where(
    flags: Array, line: CentreLine, reason: str, min_mm: float = 0.0, margin_mm: float = 3.0
) -> list[Doubt]:
    """One doubt per run of flagged points of the line. Runs whose margins touch are joined."""
    distances = line.distances_mm
    flagged = np.zeros(len(distances), bool)
    for start, stop in runs(flags):
        if distances[stop - 1] - distances[start] >= min_mm:
            flagged |= (distances >= distances[start] - margin_mm) & (distances <= distances[stop - 1] + margin_mm)
    return [doubt_between(line, distances[start], distances[stop - 1], reason) for start, stop in runs(flagged)]
