"""The cord's steps in order: energy, minimal path, refinement, doubts."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from spinalseg.cord import finder
from spinalseg.cord.doubts import find_doubts, signal_voids
from spinalseg.cord.energy import Energy, learned_energy, paper_energy
from spinalseg.cord.model import CordModel
from spinalseg.cord.outline import refine_outline
from spinalseg.cord.path import CORRIDOR_MM, CordPath, Span, find_path
from spinalseg.cord.placement import path_mask, path_tube
from spinalseg.cord.presence import CLEAR, PRESENT, Sighting, presence_on, sight, windows_on
from spinalseg.cord.region import CordMap
from spinalseg.cord.seeds import Seeds
from spinalseg.cord.stack import Stack
from spinalseg.doubts import Doubt, doubt_between
from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.tube import Tube
from spinalseg.geometry.volume import Array, Volume
from spinalseg.progress import Progress

EnergyName = Literal["learned", "paper"]
SHAPE_REACH_MM = 8.0
MISSED_BY_MM = 40
MIN_CORD_MM = 8.0
END_SLACK_MM = 4.0  # The outermost slices of a scan are often dim.


@dataclass(frozen=True, eq=False)
class Cord:
    tube: Tube
    line: CentreLine
    path_mask: Volume
    edge_blur_mm: float
    doubts: list[Doubt]


class Tracer:
    """Holds one scan and the energy computed on it so far, so that tracing again with other seeds is quick."""

    def __init__(self, stack: Stack, model: CordModel) -> None:
        self.stack, self.model = stack, model
        self.cord_map = CordMap(stack.slices, stack.gap_mm, model.region)

    def find_seeds(self, progress: Progress) -> Array:
        with progress.step("Finding the cord", 0.1):
            return finder.find_seeds(self.stack, self.cord_map, progress)

    def trace(self, seeds_ras: Array, energy: EnergyName, refine: bool, progress: Progress) -> Cord:
        stack, shapes = self.stack, self.model.shape.shapes
        seeds = Seeds.checked(seeds_ras, stack)
        span = Span(seeds.on_slices(stack), stack.gap_mm)
        with progress.step("Computing the energy", 0.3):
            self.cord_map.compute_round(span.chords, span.reach_mm + SHAPE_REACH_MM, progress)
            self._require_seeds_on_cord(seeds, span, progress)
        with progress.step("Searching", 0.55):
            path = self.search(span, energy, progress)
        sighting = sight(stack, self.cord_map.log_odds, path.track)
        extent = _extent(sighting, seeds, span) if energy == "learned" else slice(0, len(path.track))
        cut_short = np.array([extent.start, len(path.track) - extent.stop]) * stack.gap_mm > END_SLACK_MM
        ends_ras = np.where(cut_short[:, None], stack.to_ras(path.track[extent][[0, -1]]), seeds.points_ras[[0, -1]])
        with progress.step("Refining the outline", 0.75):
            tube, rows = path_tube(path, shapes, ends_ras, stack)
            presence, voids = (
                np.interp(rows, np.arange(len(path.track)), sighting.presence),
                signal_voids(stack.fine, tube.sections),
            )
            outline = refine_outline(
                stack.fine, tube, self._trust(presence, voids), self._pins(tube, seeds), self.model.outline, progress
            )
        tube = outline.tube if refine else tube
        line = CentreLine.through(tube.centroids_ras, smoothing_mm=4.0)
        doubts = find_doubts(outline, presence, voids, stack.fine, line)
        doubts += [
            doubt_between(line, mm - 10, mm + 10, "seed beyond the cord")
            for mm in np.array([0, line.length_mm])[cut_short]
        ]
        return Cord(tube, line, path_mask(path, shapes, extent, stack), float(outline.blur_mm.mean()), doubts)

    def search(self, span: Span, energy: EnergyName, progress: Progress, corridor_mm: int = CORRIDOR_MM) -> CordPath:
        box, shapes = span.box(self.stack.slices.shape), self.model.shape.shapes
        corner = np.array([part.start for part in box[1:]])

        def cheapest(chosen: Energy) -> CordPath:
            return find_path(chosen, span, corner, progress, corridor_mm)

        if energy == "paper":  # The scan decides between a bright and a dark cord: whichever fits better at the seeds.
            options = [
                paper_energy(self.stack.slices[box], shapes, self.model.spread_limits, bright)
                for bright in (True, False)
            ]
            at_seeds = span.seeds - (box[0].start, *corner)
            return cheapest(
                min(options, key=lambda each: windows_on(each.of_mean_shape(), at_seeds, 2).min((1, 2)).sum())
            )
        log_odds = self.cord_map.log_odds
        path = cheapest(learned_energy(log_odds[box], shapes))
        cleaned = sight(self.stack, log_odds, path.track).without_likenesses(log_odds, span.seed_rows)
        return path if cleaned is None else cheapest(learned_energy(cleaned[box], shapes))

    def _trust(self, presence: Array, voids: Array) -> Array:
        """A void dims the slices beside it too."""
        near_void = ndimage.binary_dilation(voids, iterations=1 + int(2 / self.stack.fine.grid.spacing_mm[2]))
        return np.clip(presence / PRESENT, 0.05, 1) * ~near_void

    def _pins(self, tube: Tube, seeds: Seeds) -> Array:
        """Where sections lie if the scan shows nothing: at the path's two ends, at the waypoints, and otherwise NaN."""
        grid, centres = self.stack.fine.grid, tube.sections.centres
        pins = np.full_like(centres, np.nan)
        for i, j, k in grid.to_ijk(seeds.points_ras[1:-1]):
            if 0 <= (row := round(k - grid.to_ijk(centres[0])[2])) < len(pins):
                pins[row] = grid.to_ras((i, j, round(k)))
        pins[[0, -1]] = centres[[0, -1]]
        return pins

    def _require_seeds_on_cord(self, seeds: Seeds, span: Span, progress: Progress) -> None:
        """A seed with no cord under it is a mistake if there is cord beside it. Otherwise it may lie past an end."""
        for index in np.flatnonzero(presence_on(self.cord_map.log_odds, span.seeds, 4) < 0.25):
            reach = max(1, round(4 / span.gap_mm))
            slices = np.unique(
                np.clip(span.seeds[index, 0] + np.arange(-reach, reach + 1), 0, len(self.stack.slices) - 1)
            )
            column = np.column_stack([slices, np.tile(span.seeds[index, 1:], (len(slices), 1))])
            self.cord_map.compute_round(column, MISSED_BY_MM, progress)
            log_odds = self.cord_map.log_odds
            if (
                presence_on(log_odds, column, 4).max() < PRESENT
                and np.median(presence_on(log_odds, column, MISSED_BY_MM)) > 0.9
            ):
                raise Refusal(f"{seeds.name(index)} is not in the cord, which passes beside it. Move it into the cord.")


def _extent(sighting: Sighting, seeds: Seeds, span: Span) -> slice:
    """The rows of the path that are cord. A seed on clear cord is never cut off."""
    extent, seen = sighting.extent(), sighting.seen
    needed_rows = 0.7 * min(len(seen), max(2, MIN_CORD_MM / span.gap_mm))
    held = span.seed_rows[seen[span.seed_rows] > CLEAR]
    if not len(held):  # With no seed on cord, a short likeness is not enough.
        needed_rows = max(needed_rows, min(0.7 * len(seen), 40 / span.gap_mm))
    if (seen[extent] > PRESENT).sum() < needed_rows or seen.max() < 0.7:
        raise Refusal(
            f"No spinal cord shows between the seeds, starting from {seeds.name(0)}. "
            "Check that this is an MR of the cord and that each seed lies inside it."
        )
    return slice(held.min(initial=extent.start), held.max(initial=extent.stop - 1) + 1)
