"""From seeds to the minimal path: the corridor and its graph."""

from dataclasses import dataclass

import numpy as np

from spinalseg.cord.energy import Energy
from spinalseg.cord.search import Graph, minimal_path
from spinalseg.cord.shapes import HALF_SIZE, LATTICE
from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import interpolate_rows
from spinalseg.geometry.ridge import cheapest_track
from spinalseg.geometry.volume import Array
from spinalseg.progress import Progress

MAX_BOW_MM = 36.0
MAX_SLOPE = 1.3  # About 52 degrees to the slices' normal.
MAX_MOVE_MM = 16
SEED_SLACK_MM = 4.5
CORRIDOR_MM = 4
_FORBIDDEN = 1e4


@dataclass(frozen=True, eq=False)
class Span:
    """The slices between the outer seeds, and where in each the cord may be. Positions are (slice, i, j)."""

    seeds: Array  # In order, on whole slices.
    gap_mm: float

    @property
    def slices(self) -> slice:
        return slice(int(self.seeds[0, 0]), int(self.seeds[-1, 0]) + 1)

    @property
    def seed_rows(self) -> Array:
        return self.seeds[:, 0].astype(int) - self.slices.start

    @property
    def chords(self) -> Array:
        return interpolate_rows(np.arange(self.slices.start, self.slices.stop), self.seeds[:, 0], self.seeds)

    @property
    def reach_mm(self) -> Array:
        """From the chords, as far as the steepest path could stray."""
        from_seed = abs(self.chords[:, :1] - self.seeds[:, 0]).min(1) * self.gap_mm
        return np.minimum(SEED_SLACK_MM + 2 + MAX_SLOPE * from_seed, MAX_BOW_MM)

    def box(self, shape: tuple[int, ...]) -> tuple[slice, ...]:
        reach = self.reach_mm[:, None] + HALF_SIZE
        low, high = (self.chords[:, 1:] - reach).min(0), (self.chords[:, 1:] + reach).max(0) + 1
        return (self.slices, *(slice(max(int(a), 0), min(int(b), n)) for a, b, n in zip(low, high, shape[1:])))

    def forbid_far_from_seeds(self, costs: Array, corners: Array, price: float) -> None:
        """In place, on costs whose slices' windows start at `corners`."""
        for row, seed in zip(self.seed_rows, self.seeds[:, 1:]):
            i, j = np.indices(costs.shape[1:3]) + (corners[row] - seed)[:, None, None]
            costs[row, np.hypot(i, j) > SEED_SLACK_MM] = price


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
    span.forbid_far_from_seeds(guide_costs, np.tile(corner, (len(guide_costs), 1)), _FORBIDDEN)
    guide = cheapest_track(guide_costs, moves)[0][:, 1:]
    size = np.minimum(2 * corridor_mm + 1, guide_costs.shape[1:])
    corners = np.clip(guide - corridor_mm, 0, guide_costs.shape[1:] - size)
    costs = energy.in_corridor(corners, tuple(size))
    span.forbid_far_from_seeds(costs, corners + corner, np.inf)
    path = minimal_path(Graph(costs, corners + corner, moves, LATTICE), progress)
    if path is None:
        raise Refusal(
            "No cord could run between the seeds: they lie too far apart sideways. Check that each is in the cord."
        )
    return CordPath(
        np.column_stack([np.arange(span.slices.start, span.slices.stop), path.pixels]), path.shapes, path.cost
    )
