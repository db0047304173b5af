"""From the seeds and the canal to the minimal path: where it may run, and its graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spinalseg.cord.energy import Energy
from spinalseg.cord.search import Graph, minimal_path
from spinalseg.cord.settings import CORD_SETTINGS
from spinalseg.cord.shapes import HALF_SIZE, LATTICE
from spinalseg.cord.stack import SEARCH_GAP_MM, Stack
from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine, interpolate_rows
from spinalseg.geometry.ridge import cheapest_track
from spinalseg.geometry.volume import Array
from spinalseg.progress import Progress

PATH = CORD_SETTINGS.path
PLAIN_TRUST = 0.5  # A slice with more shows a cord rather than none.
_FORBIDDEN = 1e4  # Finite, so that the guide exists even where no path does.


@dataclass(frozen=True, eq=False)
class Span:
    """The slices that the path crosses, and where in each it may be."""

    ends_ras: Array  # Only their slices count.
    centres_kij: Array  # One in each slice.
    reach_mm: Array  # From each centre.
    seeds_kij: Array  # On whole slices. The path passes near each.
    stack: Stack
    free_mm: float = np.inf  # Further from a centre than this, the path pays.

    @classmethod
    def along(cls, canal: CentreLine, ends_ras: Array, seeds_ras: Array, stack: Stack) -> Self:
        """Inside the canal, so that neither fat behind it nor marrow in front can lure the path away."""
        first, last = stack.on_slices(ends_ras)[:, 0]
        canal_kij, slices = stack.to_kij(canal.points_ras), np.arange(first, last + 1)
        centres_ij = interpolate_rows(slices, np.maximum.accumulate(canal_kij[:, 0]), canal_kij[:, 1:])
        reach_mm = np.full(len(slices), PATH.canal_reach_mm)
        centres_kij = np.column_stack([slices, centres_ij])
        return cls(ends_ras, centres_kij, reach_mm, stack.on_slices(seeds_ras), stack, PATH.canal_free_mm)

    @classmethod
    def between(cls, seeds_ras: Array, stack: Stack) -> Self:
        """With nothing but the seeds to go by: as far from their chords as the steepest path could stray."""
        seeds_kij = stack.on_slices(seeds_ras)
        seed_slices = seeds_kij[:, 0]
        chords_kij = interpolate_rows(np.arange(seed_slices[0], seed_slices[-1] + 1), seed_slices, seeds_kij)
        from_seed_mm = abs(chords_kij[:, :1] - seed_slices).min(1) * stack.gap_mm
        reach_mm = np.minimum(PATH.bow_at_seed_mm + PATH.max_slope * from_seed_mm, PATH.max_bow_mm)
        return cls(seeds_ras[[0, -1]], chords_kij, reach_mm, seeds_kij, stack)

    @property
    def box(self) -> tuple[slice, ...]:
        """The part of the stack that a shape on any allowed path can cover."""
        reach_px, centres_ij = self.reach_mm[:, None] + HALF_SIZE, self.centres_kij[:, 1:]
        low = np.maximum((centres_ij - reach_px).min(0), 0).astype(int)
        high = np.minimum((centres_ij + reach_px).max(0) + 1, self.stack.slices.shape[1:]).astype(int)
        return (slice(round(self.centres_kij[0, 0]), round(self.centres_kij[-1, 0]) + 1), *map(slice, low, high))

    @property
    def origin_kij(self) -> Array:
        """Where that box starts."""
        return np.array([side.start for side in self.box])

    @property
    def seed_rows(self) -> Array:
        """The seeds' slices, counted from the first of the span."""
        return np.clip(self.seeds_kij[:, 0].astype(int) - self.origin_kij[0], 0, len(self.centres_kij) - 1)

    def straying_costs(self, corners_ij: Array, size: tuple[int, ...], weight: float) -> Array:
        """Costs [k, i, j] in a window of each slice. They are infinite where the path may not go."""
        centres_ij, reach_mm = self.centres_kij[:, 1:].copy(), self.reach_mm.copy()
        centres_ij[self.seed_rows], reach_mm[self.seed_rows] = self.seeds_kij[:, 1:], PATH.seed_slack_mm
        distances_mm = _distances_mm(centres_ij - corners_ij, size)
        costs = weight * np.maximum(distances_mm - self.free_mm, 0) ** 2
        return np.where(distances_mm > reach_mm[:, None, None], np.inf, costs)


@dataclass(frozen=True, eq=False)
class CordPath:
    """A position and a shape in each slice of a span."""

    points_kij: Array
    shapes: Array  # Indices into the shape model.
    trust: Array  # From 0 where the slice showed nothing, to 1.
    cost: float

    def passes_seeds_of(self, span: Span) -> bool:
        """Whether it runs near each seed of a span over the same slices."""
        misses_mm = np.linalg.norm(self.points_kij[span.seed_rows, 1:] - span.seeds_kij[:, 1:], axis=1)
        return bool((misses_mm <= PATH.seed_slack_mm).all())


def mean_shape_track(energy: Energy, span: Span) -> Array:
    """The best track (k, i, j) of the middle shape alone, through all of the span. It guides the 6-D search."""
    costs, origin_kij = energy.of_mean_shape(), span.origin_kij
    costs += np.minimum(span.straying_costs(origin_kij[1:], costs.shape[1:], energy.move_weight), _FORBIDDEN)
    return cheapest_track(costs, _move_costs(energy, span))[0] + origin_kij


def find_path(
    energy: Energy, span: Span, guide_kij: Array, trust: Array, progress: Progress, corridor_mm: int = PATH.corridor_mm
) -> CordPath:
    """The exact 6-D minimum within a corridor around the guide. `energy` covers the span's box.

    Each slice's energy counts by its `trust`. Where that is 0, the path keeps its shape and runs straight across.
    """
    guide_ij = _bridged(guide_kij[:, 1:], trust, span)
    low_ij, high_ij = np.transpose([(side.start, side.stop) for side in span.box[1:]])
    size = tuple(np.minimum(2 * corridor_mm + 1, high_ij - low_ij))
    corners_ij = np.clip(np.rint(guide_ij).astype(int) - corridor_mm, low_ij, high_ij - size)

    costs = energy.in_corridor(corners_ij - low_ij, size)
    costs *= trust.astype(np.float32)[:, None, None, None]
    bridging = PATH.bridge_weight * (1 - trust)[:, None, None] * _distances_mm(guide_ij - corners_ij, size) ** 2
    costs += (span.straying_costs(corners_ij, size, energy.move_weight) + bridging).astype(np.float32)[..., None]
    shape_cost = energy.shape_weight * SEARCH_GAP_MM / span.stack.gap_mm
    path = minimal_path(Graph(costs, corners_ij, _move_costs(energy, span), LATTICE, shape_cost), progress)
    if path is None:
        raise Refusal(
            "No cord could run between the seeds: they lie too far apart sideways. Check that each is in the cord."
        )
    return CordPath(np.column_stack([guide_kij[:, 0], path.pixels]), path.shapes, trust, path.cost)


def _bridged(guide_ij: Array, trust: Array, span: Span) -> Array:
    """Through slices that show little, the guide runs straight from one seed or plain slice to the next."""
    points_ij, is_known, rows = guide_ij.astype(float), trust > PLAIN_TRUST, np.arange(len(guide_ij))
    is_hidden_seed = ~is_known[span.seed_rows]
    points_ij[span.seed_rows[is_hidden_seed]] = span.seeds_kij[is_hidden_seed, 1:]
    is_known[[0, -1, *span.seed_rows]] = True
    return interpolate_rows(rows, rows[is_known], points_ij[is_known])


def _move_costs(energy: Energy, span: Span) -> Array:
    """By pixels moved along one axis from one slice to the next."""
    gap_mm = span.stack.gap_mm
    longest_px = min(int(np.ceil(PATH.max_slope * gap_mm)), PATH.max_move_mm)
    return energy.move_weight * (np.arange(longest_px + 1) / gap_mm) ** 2


def _distances_mm(points_ij: Array, size: tuple[int, ...]) -> Array:
    """From each pixel [k, i, j] of a window to that slice's point."""
    across, deep = (np.arange(count) - along[:, None] for count, along in zip(size, points_ij.T))
    return np.hypot(across[:, :, None], deep[:, None])
