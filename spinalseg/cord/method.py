"""The cord's steps in order: extent, energy, minimal path, refinement, doubts."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from spinalseg.cord.doubts import find_doubts, signal_voids
from spinalseg.cord.energy import learned_energy, paper_energy
from spinalseg.cord.extent import Extent, between_seeds, require_cord, tapered, whole_cord
from spinalseg.cord.model import CordModel
from spinalseg.cord.outline import refine_outline
from spinalseg.cord.path import CORRIDOR_MM, CordPath, Span, find_path
from spinalseg.cord.placement import path_mask, path_tube
from spinalseg.cord.region import CordMap, windows_on
from spinalseg.cord.seeds import Seeds
from spinalseg.cord.stack import Stack
from spinalseg.doubts import Doubt
from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.tube import Tube
from spinalseg.geometry.volume import Array, Volume
from spinalseg.intensities import Scale
from spinalseg.progress import Progress
from spinalseg.spine.anatomy import Contents
from spinalseg.spine.ends import End
from spinalseg.spine.mr import MrSpine
from spinalseg.spine.reading import Reading

EnergyName = Literal["learned", "paper"]
SHAPE_REACH_MM = 8.0
ABSENT, PRESENT, CLEAR = 0.25, 0.5, 0.9  # Of `CordMap.presence`.
SEED_SLACK_PX = 4
SURROUNDINGS_MM = 45.0  # Of the canal, which the learned term looks at.


@dataclass(frozen=True, eq=False)
class Cord:
    tube: Tube
    line: CentreLine
    path_mask: Volume
    extent: Extent
    reading: Reading
    doubts: list[Doubt]


class Tracer:
    """Holds one scan and the energy computed on it so far, so that tracing again with other seeds is quick."""

    def __init__(self, stack: Stack, spine: MrSpine, model: CordModel) -> None:
        self.stack, self.spine, self.model = stack, spine, model
        self.cord_map = CordMap(stack.slices, stack.gap_mm, model.region)

    def trace(self, seeds_ras: Array | None, energy: EnergyName, refine: bool, progress: Progress) -> Cord:
        """Between the seeds or, without any, from one end of the cord to the other."""
        stack, shapes = self.stack, self.model.shape.shapes
        with progress.step("Reading the spine", 0.2):
            reading, extent, held_ras = self.delimit(seeds_ras, progress)
        if energy == "paper" and len(held_ras) > 1 and not any(extent.stops_before_seed):
            span = Span.between(stack.on_slices(held_ras), stack.gap_mm)
        else:
            span = Span.along(reading.line, extent.ends_ras, held_ras, stack)
        with progress.step("Computing the energy", 0.3):
            self.cord_map.compute_round(span.centres, span.reach_mm + SHAPE_REACH_MM, progress)
        with progress.step("Searching", 0.55):
            path = self.search(span, energy, progress)
        with progress.step("Refining the outline", 0.75):
            tube, rows = path_tube(path, shapes, extent.ends_ras, stack)
            presence = np.interp(rows, np.arange(len(path.track)), self.cord_map.presence(path.track))
            voids = signal_voids(stack.fine, tube.sections)
            trust, pins = self._trust(presence, voids), self._pins(tube, held_ras)
            outline = refine_outline(stack.fine, tube, trust, pins, self.model.outline, progress)
        if refine:
            tube = tapered(outline.tube, reading.line) if extent.kinds[1] is End.CONUS else outline.tube
        line = CentreLine.through(tube.centroids_ras, smoothing_mm=4.0)
        doubts = find_doubts(outline, presence, voids, extent, stack.fine, line)
        return Cord(tube, line, path_mask(path, shapes, stack), extent, reading, doubts)

    def delimit(self, seeds_ras: Array | None, progress: Progress) -> tuple[Reading, Extent, Array]:
        """The reading along the cord, its extent, and the seeds within that, upper first."""
        if seeds_ras is None:
            reading = require_cord(self.spine.reading)
            return reading, whole_cord(reading), np.empty((0, 3))
        seeds = Seeds.checked(seeds_ras, self.stack)
        self._refuse_seeds_beside_cord(seeds, progress)
        reading = self.spine.through(seeds.points_ras)
        extent = between_seeds(reading, seeds)
        slices, (first, last) = (self.stack.to_track(ras)[:, 0] for ras in (seeds.points_ras, extent.ends_ras))
        return reading, extent, seeds.points_ras[(slices >= first - 1e-6) & (slices <= last + 1e-6)]

    def search(self, span: Span, energy: EnergyName, progress: Progress, corridor_mm: int = CORRIDOR_MM) -> CordPath:
        box, shapes = span.box(self.stack.slices.shape), self.model.shape.shapes
        corner = np.array([part.start for part in box[1:]])
        if energy == "paper":  # The scan decides between a bright and a dark cord: whichever fits better at the ends.
            options = [
                paper_energy(self.stack.slices[box], shapes, self.model.spread_limits, bright)
                for bright in (True, False)
            ]
            known = (span.seeds if len(span.seeds) else span.centres) - (box[0].start, *corner)
            chosen = min(options, key=lambda each: windows_on(each.of_mean_shape(), known, 2).min((1, 2)).sum())
        else:
            chosen = learned_energy(self.cord_map.log_odds[box], shapes)
        return find_path(chosen, span, corner, progress, corridor_mm)

    def _trust(self, presence: Array, voids: Array) -> Array:
        """A void dims the slices beside it too."""
        near_void = ndimage.binary_dilation(voids, iterations=1 + int(2 / self.stack.fine.grid.spacing_mm[2]))
        return np.clip(presence / PRESENT, 0.05, 1) * ~near_void

    def _pins(self, tube: Tube, seeds_ras: Array) -> Array:
        """Where sections lie if the scan shows nothing: at the path's two ends, at the waypoints, and otherwise NaN."""
        grid, centres = self.stack.fine.grid, tube.sections.centres
        pins = np.full_like(centres, np.nan)
        for i, j, k in grid.to_ijk(seeds_ras):
            if 0 <= (row := round(k - grid.to_ijk(centres[0])[2])) < len(pins):
                pins[row] = grid.to_ras((i, j, round(k)))
        pins[[0, -1]] = centres[[0, -1]]
        return pins

    def _refuse_seeds_beside_cord(self, seeds: Seeds, progress: Progress) -> None:
        """A seed with no cord under it is a mistake if there is cord beside it. Otherwise it may lie past an end."""
        if not (reading := self.spine.reading):
            return
        for index, seed_ras in enumerate(seeds.points_ras):
            along_mm, aside_mm = reading.line.locate(seed_ras)
            row = int(np.clip(round(along_mm), 0, len(reading.contents) - 1))
            if aside_mm > SEED_SLACK_PX and reading.contents[row] == Contents.CORD:
                places = self.stack.on_slices(np.array([seed_ras, reading.line.points_ras[row]]))
                for place in places:
                    self.cord_map.compute_round(place[None], SHAPE_REACH_MM + SEED_SLACK_PX, progress)
                at_seed, on_line = self.cord_map.presence(places, SEED_SLACK_PX)
                if at_seed < ABSENT and on_line > CLEAR:
                    raise Refusal(
                        f"{seeds.name(index)} is not in the cord, which passes beside it. Move it into the cord."
                    )


class Tracers:
    """One for the part of a scan round the canal, which is far quicker to prepare, and one for all of it if need be."""

    def __init__(self, scan: Volume, scale: Scale, spine: MrSpine, model: CordModel) -> None:
        self.scan, self._scale, self._spine, self._model = scan, scale, spine, model
        self._by_part: dict[bool, Tracer] = {}

    def holding(self, seeds_ras: Array | None, progress: Progress) -> Tracer:
        """The one that these seeds need."""
        with progress.step("Reading the spine", 0.1):
            reading = self._spine.reading
        if seeds_ras is None:
            require_cord(reading)  # Refuses before any time is spent.
        is_in_canal = reading is not None and (seeds_ras is None or self._spine.has_on_its_line(seeds_ras))
        if is_in_canal not in self._by_part:
            with progress.step("Resampling", 0.15):
                part = self.scan
                if reading and is_in_canal:
                    part = part.cropped(part.grid.box_round(reading.line.points_ras, SURROUNDINGS_MM))
                stack = Stack.along(self._spine.axes_ras, part, self._scale, progress)
            self._by_part[is_in_canal] = Tracer(stack, self._spine, self._model)
        return self._by_part[is_in_canal]
