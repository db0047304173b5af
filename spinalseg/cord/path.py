"""From seeds to the minimal path: the corridor and its graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spinalseg.cord.energy import Energy
from spinalseg.cord.search import Graph, minimal_path
from spinalseg.cord.shapes import HALF_SIZE, LATTICE
from spinalseg.cord.stack import Stack
from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine, interpolate_rows
from spinalseg.geometry.ridge import cheapest_track
from spinalseg.geometry.volume import Array
from spinalseg.progress import Progress

MAX_BOW_MM = 36.0
CANAL_FREE_MM, CANAL_REACH_MM = 3.5, 9.0  # A cord lies about as near the canal's middle as the first.
MAX_SLOPE = 1.3  # About 52 degrees to the slices' normal.
MAX_MOVE_MM = 16
SEED_SLACK_MM = 4.5
CORRIDOR_MM = 4
_FORBIDDEN = 1e4


@dataclass(frozen=True, eq=False)
class Span:
    """The slices that the path crosses, and where in each it may be. Positions are (slice, i, j)."""

    centres: Array  # One in each slice.
    reach_mm: Array  # From each centre.
    seeds: Array  # On whole slices. The path passes near each.
    gap_mm: float
    free_mm: float = np.inf  # Further from a centre than this, the path pays.

    @classmethod
    def along(cls, canal: CentreLine, ends_ras: Array, seeds_ras: Array, stack: Stack) -> Self:
        """Inside the canal, so that neither fat behind it nor marrow in front can lure the path away."""
        first, last = stack.on_slices(ends_ras)[:, 0]
        track = stack.to_track(canal.points_ras)
        slices = np.arange(first, last + 1)
        centres = np.column_stack([slices, interpolate_rows(slices, np.maximum.accumulate(track[:, 0]), track[:, 1:])])
        return cls(
            centres, np.full(len(slices), CANAL_REACH_MM), stack.on_slices(seeds_ras), stack.gap_mm, CANAL_FREE_MM
        )

    @classmethod
    def between(cls, seeds: Array, gap_mm: float) -> Self:
        """With nothing but the seeds to go by: as far from their chords as the steepest path could stray."""
        chords = interpolate_rows(np.arange(seeds[0, 0], seeds[-1, 0] + 1), seeds[:, 0], seeds)
        from_seed_mm = abs(chords[:, :1] - seeds[:, 0]).min(1) * gap_mm
        return cls(chords, np.minimum(SEED_SLACK_MM + 2 + MAX_SLOPE * from_seed_mm, MAX_BOW_MM), seeds, gap_mm)

    @property
    def slices(self) -> slice:
        return slice(round(self.centres[0, 0]), round(self.centres[-1, 0]) + 1)

    def box(self, shape: tuple[int, ...]) -> tuple[slice, ...]:
        reach = self.reach_mm[:, None] + HALF_SIZE
        low, high = (self.centres[:, 1:] - reach).min(0), (self.centres[:, 1:] + reach).max(0) + 1
        return (self.slices, *(slice(max(int(a), 0), min(int(b), n)) for a, b, n in zip(low, high, shape[1:])))

    def confine(self, costs: Array, corners: Array, weight: float, forbidden: float) -> None:
        """Prices straying, in place, on costs [slice, i, j, ...] whose slices' windows start at `corners`."""
        centres, reach_mm = self.centres[:, 1:].copy(), self.reach_mm.copy()
        rows = self.seeds[:, 0].astype(int) - self.slices.start
        centres[rows], reach_mm[rows] = self.seeds[:, 1:], SEED_SLACK_MM
        i, j = (np.arange(count) + offsets[:, None] for count, offsets in zip(costs.shape[1:3], (corners - centres).T))
        distances_mm = np.hypot(i[:, :, None], j[:, None])
        prices = weight * np.maximum(distances_mm - self.free_mm, 0) ** 2
        costs += np.expand_dims(prices.astype(costs.dtype), tuple(range(3, costs.ndim)))
        costs[distances_mm > reach_mm[:, None, None]] = forbidden


@dataclass(frozen=True, eq=False)
class CordPath:
    track: Array  # (slice, i, j)
    shapes: Array  # Indices into the shape model.
    cost: float


def move_costs(gap_mm: float, weight: float) -> Array:
    return weight * (np.arange(min(int(np.ceil(MAX_SLOPE * gap_mm)), MAX_MOVE_MM) + 1) / gap_mm) ** 2


def find_path(
    energy: Energy, span: Span, corner: Array, progress: Progress, corridor_mm: int = CORRIDOR_MM
) -> CordPath:
    """The exact 6-D minimum within a corridor round the mean shape's best track. `energy` starts at pixel `corner`."""
    moves = move_costs(span.gap_mm, energy.move_weight)
    guide_costs = energy.of_mean_shape()
    span.confine(guide_costs, np.tile(corner, (len(guide_costs), 1)), energy.move_weight, _FORBIDDEN)
    guide = cheapest_track(guide_costs, moves)[0][:, 1:]
    size = np.minimum(2 * corridor_mm + 1, guide_costs.shape[1:])
    corners = np.clip(guide - corridor_mm, 0, guide_costs.shape[1:] - size)
    costs = energy.in_corridor(corners, tuple(size))
    span.confine(costs, corners + corner, energy.move_weight, np.inf)
    path = minimal_path(Graph(costs, corners + corner, moves, LATTICE), progress)
    if path is None:
        raise Refusal(
            "No cord could run between the seeds: they lie too far apart sideways. Check that each is in the cord."
        )
    return CordPath(
        np.column_stack([np.arange(span.slices.start, span.slices.stop), path.pixels]), path.shapes, path.cost
    )
