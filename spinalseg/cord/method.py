"""The cord's steps in order: energy, minimal path, refinement, doubts."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from spinalseg.centreline import CentreLine, interpolate_rows
from spinalseg.cord import finder
from spinalseg.cord.doubts import find_doubts, signal_voids
from spinalseg.cord.energy import learned_energy, paper_energy
from spinalseg.cord.model import CordModel
from spinalseg.cord.outline import RAYS, refine_outline
from spinalseg.cord.path import CORRIDOR_MM, CordPath, Span, find_path
from spinalseg.cord.presence import PRESENT, cord_extent, presence_on, stands_out, windows_on
from spinalseg.cord.region import CordMap
from spinalseg.cord.seeds import Seeds
from spinalseg.cord.shapes import HALF_SIZE, SIZE
from spinalseg.cord.stack import Stack
from spinalseg.doubts import Doubt, doubt_between
from spinalseg.errors import Refusal
from spinalseg.progress import Progress
from spinalseg.sections import Sections, ray_angles, ray_steps
from spinalseg.tube import Tube
from spinalseg.volume import Array, Volume

EnergyName = Literal["learned", "paper"]
SHAPE_REACH_MM = 8.0
MISSED_BY_MM = 40


@dataclass(frozen=True, eq=False)
class Cord:
    tube: Tube
    line: CentreLine
    path_mask: Volume  # The paper's result: the path's probabilistic shapes, on the search's grid.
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
        stack = self.stack
        seeds = Seeds.checked(seeds_ras, stack)
        span = Span(seeds.on_slices(stack), stack.gap_mm)
        with progress.step("Computing the energy", 0.3):
            self.cord_map.compute_round(span.chords, span.reach_mm + SHAPE_REACH_MM, progress)
            self._require_seeds_on_cord(seeds, span, progress)
        with progress.step("Searching", 0.55):
            path = self.search(span, energy, progress)
        presence = presence_on(self.cord_map.log_odds, path.track)
        seen = presence * stands_out(stack.slices, self.cord_map.log_odds, path.track, presence)
        extent = self._extent(seen, path.track, seeds, span) if energy == "learned" else slice(0, len(presence))
        cut_short = (extent.start * stack.gap_mm > 4, (len(presence) - extent.stop) * stack.gap_mm > 4)
        with progress.step("Refining the outline", 0.75):
            ends = [path.track[row] for row in (extent.start, extent.stop - 1)]
            ends_ras = np.where(np.array(cut_short)[:, None], stack.to_ras(np.array(ends)), seeds.points_ras[[0, -1]])
            tube, rows = self._tube_on_fine_slices(path, ends_ras)
            presence = np.interp(rows, np.arange(len(presence)), presence)
            voids = signal_voids(stack.fine, tube.sections)
            trust = np.clip(presence / PRESENT, 0.05, 1) * ~ndimage.binary_dilation(
                voids, iterations=1 + int(2 / stack.fine.grid.spacing_mm[2])
            )
            heights = stack.fine.grid.to_ijk(np.concatenate([seeds.points_ras, ends_ras]))[:, 2]
            clicked = np.isin(
                np.arange(len(rows)), np.clip(np.rint(heights) - np.rint(heights[-2]).clip(0), 0, len(rows) - 1)
            )
            outline = refine_outline(stack.fine, tube, trust, clicked, self.model.outline, progress)
        tube = outline.tube if refine else tube
        line = CentreLine.through(tube.centroids_ras, smoothing_mm=4.0)
        doubts = find_doubts(outline, presence, voids, stack.fine, line)
        for is_short, at_mm in zip(cut_short, (0.0, line.length_mm)):
            if is_short:
                doubts.append(doubt_between(line, at_mm - 10, at_mm + 10, "seed beyond the cord"))
        return Cord(tube, line, self._path_mask(path, extent), float(outline.blur_mm.mean()), doubts)

    def search(self, span: Span, energy: EnergyName, progress: Progress, corridor_mm: int = CORRIDOR_MM) -> CordPath:
        box, shapes = span.box(self.stack.slices.shape), self.model.shape.shapes
        corner = np.array([part.start for part in box[1:]])
        if energy == "learned":
            return find_path(learned_energy(self.cord_map.log_odds[box], shapes), span, corner, progress, corridor_mm)
        # The scan decides between a bright and a dark cord: whichever fits better at the seeds.
        options = [
            paper_energy(self.stack.slices[box], shapes, self.model.spread_limits, bright) for bright in (True, False)
        ]
        at_seeds = span.seeds - (box[0].start, *corner)
        best = min(options, key=lambda each: windows_on(each.of_mean_shape(), at_seeds, 2).min((1, 2)).sum())
        return find_path(best, span, corner, progress, corridor_mm)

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

    def _extent(self, presence: Array, track: Array, seeds: Seeds, span: Span) -> slice:
        extent = cord_extent(presence, track, self.stack.gap_mm)
        if (presence[extent] > PRESENT).sum() < min(
            len(presence), max(2, 8 / self.stack.gap_mm)
        ) * 0.7 or presence.max() < 0.7:
            raise Refusal(
                f"No spinal cord shows between the seeds, starting from {seeds.name(0)}. "
                "Check that this is an MR of the cord and that each seed lies inside it."
            )
        rows = span.seeds[:, 0].astype(int) - span.slices.start
        held = rows[presence[rows] > 0.8]  # A seed on clear cord is never cut off.
        return slice(held.min(initial=extent.start), held.max(initial=extent.stop - 1) + 1)

    def _tube_on_fine_slices(self, path: CordPath, ends_ras: Array) -> tuple[Tube, Array]:
        """The path's outlines in each of the scan's slices between the ends, and their fractional rows in the path."""
        grid = self.stack.fine.grid
        centres = grid.to_ijk(self.stack.to_ras(path.track))
        first, last = np.clip(np.rint(grid.to_ijk(ends_ras)[:, 2]), 0, grid.shape[2] - 1)
        slices = np.arange(first, last + 1)
        rows = np.interp(slices, centres[:, 2], np.arange(len(centres)))
        step_mm = 0.25
        steps, angles = ray_steps(RAYS, 11, step_mm), ray_angles(RAYS)[:, None]
        used, which = np.unique(path.shapes, return_inverse=True)
        at = np.broadcast_arrays(
            used[:, None, None], HALF_SIZE[0] + steps * np.cos(angles), HALF_SIZE[1] + steps * np.sin(angles)
        )
        radii = (ndimage.map_coordinates(self.model.shape.shapes, at, order=1) > 0.5).sum(-1)[which] * step_mm
        along = interpolate_rows(
            rows, np.arange(len(centres)), np.column_stack([centres[:, :2], np.maximum(radii, 1.5)])
        )
        sections = Sections.in_slices(grid.to_ras(np.column_stack([along[:, :2], slices])), grid)
        return Tube(sections, along[:, 2:]), rows

    def _path_mask(self, path: CordPath, extent: slice) -> Volume:
        track, shapes = path.track[extent], self.model.shape.shapes[path.shapes[extent]]
        corner = track.min(0)
        k, i, j = (track - corner).T
        mask = np.zeros((i.max() + SIZE[0], j.max() + SIZE[1], len(k)), np.float32)
        for row, shape in enumerate(shapes):
            mask[i[row] : i[row] + SIZE[0], j[row] : j[row] + SIZE[1], row] = shape
        # Repeating the end shapes keeps the interpolation from thinning the scan's outermost slices.
        return Volume(
            np.pad(mask, ((0, 0), (0, 0), (1, 1)), "edge"),
            self.stack.coarse.grid.shifted((*(corner[1:] - HALF_SIZE), corner[0] - 1)),
        )
