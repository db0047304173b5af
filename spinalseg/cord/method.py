"""The cord's steps in order: extent, energy, minimal path, refinement, doubts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from spinalseg.cord.artefacts import Artefacts
from spinalseg.cord.doubts import find_doubts
from spinalseg.cord.energy import learned_energy
from spinalseg.cord.extent import Extent, between_seeds, outermost_ends, require_cord, tapered, whole_cord
from spinalseg.cord.model import CordModel
from spinalseg.cord.outline import Outline, read_edges, refine_outline
from spinalseg.cord.paper_energy import paper_energy
from spinalseg.cord.path import CordPath, Span, find_path, mean_shape_track
from spinalseg.cord.placement import path_mask, path_tube
from spinalseg.cord.region import CordMap
from spinalseg.cord.seeds import Seeds, refuse_seeds_beside_cord
from spinalseg.cord.settings import CORD_SETTINGS
from spinalseg.cord.stack import Stack
from spinalseg.doubts import Doubt
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.tube import Tube
from spinalseg.geometry.volume import Array, Volume
from spinalseg.intensities import Scale
from spinalseg.progress import Progress
from spinalseg.spine.ends import End
from spinalseg.spine.mr import MrSpine
from spinalseg.spine.reading import Reading

EnergyName = Literal["learned", "paper"]
Search = Callable[[Span, Progress], tuple[CordPath, Artefacts]]
PATH = CORD_SETTINGS.path


@dataclass(frozen=True, eq=False)
class Cord:
    """The finished cord. `path_mask` is the paper's result, which the tube refines."""

    tube: Tube
    line: CentreLine
    path_mask: Volume
    extent: Extent
    reading: Reading
    doubts: list[Doubt]


@dataclass(frozen=True, eq=False)
class Traced:
    """The path through a span, and its outline. All but the path have a row for each of the scan's own slices."""

    path: CordPath
    outline: Outline
    presence: Array
    artefacts: Artefacts

    def between(self, ends_ras: Array, stack: Stack) -> Self:
        """With the outline cut to the slices from one end to the other."""
        top = stack.fine_slices(self.outline.tube.sections.centres[:1])[0]
        first, last = stack.fine_slices(ends_ras) - top
        rows = slice(max(first, 0), last + 1)
        return type(self)(self.path, self.outline[rows], self.presence[rows], self.artefacts[rows])


class Tracer:
    """Holds one scan and the work done on it so far, so that tracing again with other seeds is quick."""

    def __init__(self, stack: Stack, spine: MrSpine, model: CordModel) -> None:
        self.stack, self.spine, self.model = stack, spine, model
        self.cord_map = CordMap(stack.slices, stack.gap_mm, model.region)
        self._last: tuple[object, Traced] | None = None

    def trace(self, seeds_ras: Array | None, energy: EnergyName, refine: bool, progress: Progress) -> Cord:
        """Between the seeds or, without any, from one end of the cord to the other."""
        stack = self.stack
        with progress.step("Reading the spine", 0.2):
            reading, extent, held_ras = self.delimit(seeds_ras, progress)
        if energy == "learned":
            traced = self._trace_learned(reading, extent, held_ras, refine, progress)
        else:
            has_two_seeds = len(held_ras) > 1 and not any(extent.stops_before_seed)
            in_canal = Span.along(reading.line, extent.ends_ras, held_ras, stack)
            span = Span.between(held_ras, stack) if has_two_seeds else in_canal
            traced = self._trace_span(span, self.paper_path, refine, progress)
        traced = traced.between(extent.ends_ras, stack)

        tube = traced.outline.tube
        if refine and extent.kinds[1] is End.CONUS:
            tube = tapered(tube, reading.line)
        line = CentreLine.through(tube.centroids_ras, CORD_SETTINGS.line_smoothing_mm)
        doubts = find_doubts(traced.outline, traced.presence, traced.artefacts, extent, stack.fine, line)
        return Cord(tube, line, path_mask(traced.path, self.model.shape.shapes, stack), extent, reading, doubts)

    def _trace_learned(
        self, reading: Reading, extent: Extent, seeds_ras: Array, refine: bool, progress: Progress
    ) -> Traced:
        """Traces the whole cord, and without the seeds unless they change the path.

        So the result does not hang on the clicks, and a seed that is dragged along the cord needs no new search.
        """
        ends_ras = outermost_ends(extent.ends_ras, reading, self.stack)
        span = Span.along(reading.line, ends_ras, seeds_ras, self.stack)
        key = reading, tuple(self.stack.fine_slices(ends_ras)), refine
        if self._last is None or self._last[0] != key:
            unseeded = replace(span, seeds_kij=np.empty((0, 3)))
            self._last = key, self._trace_span(unseeded, self.learned_path, refine, progress)
        if self._last[1].path.passes_seeds_of(span):
            return self._last[1]
        return self._trace_span(span, self.learned_path, refine, progress)

    def _trace_span(self, span: Span, search: Search, refine: bool, progress: Progress) -> Traced:
        with progress.step("Searching", 0.3):
            path, artefacts = search(span, progress)
        with progress.step("Refining the outline", 0.75):
            tube, rows = path_tube(path, self.model.shape.shapes, span.ends_ras, self.stack)
            presence = self.cord_map.presence(path.points_kij, progress)
            presence, trust = (np.interp(rows, np.arange(len(each)), each) for each in (presence, path.trust))
            if refine:
                outline = refine_outline(self.stack.fine, tube, trust, self.model.outline, progress)
            else:
                outline = read_edges(self.stack.fine, tube, self.model.outline, progress)
        return Traced(path, outline, presence, artefacts[np.rint(rows).astype(int)])

    def delimit(self, seeds_ras: Array | None, progress: Progress) -> tuple[Reading, Extent, Array]:
        """The reading along the cord, its extent, and the seeds within that, upper first."""
        if seeds_ras is None:
            reading = require_cord(self.spine.reading)
            return reading, whole_cord(reading), np.empty((0, 3))
        seeds = Seeds.checked(seeds_ras, self.stack)
        if self.spine.reading:
            refuse_seeds_beside_cord(seeds, self.spine.reading, self.stack, self.cord_map, progress)
        reading = self.spine.through(seeds.points_ras)
        extent = between_seeds(reading, seeds)
        slices = self.stack.to_kij(seeds.points_ras)[:, 0].round(6)
        first, last = self.stack.to_kij(extent.ends_ras)[:, 0].round(6)
        return reading, extent, seeds.points_ras[(slices >= first) & (slices <= last)]

    def learned_path(
        self, span: Span, progress: Progress, corridor_mm: int = PATH.corridor_mm
    ) -> tuple[CordPath, Artefacts]:
        """The minimal path under the region network's log-odds. Each slice counts as far as it shows a cord."""
        self.cord_map.compute_around(span.centres_kij, span.reach_mm + PATH.shape_reach_mm, progress)
        energy = learned_energy(self.cord_map.log_odds[span.box], self.model.shape.shapes)
        guide_kij = mean_shape_track(energy, span)
        artefacts = Artefacts.along(guide_kij, self.stack)
        trust = np.interp(self.cord_map.presence(guide_kij, progress), PATH.unsure_presence, (0, 1))
        trust[artefacts.spoil(self.stack.gap_mm)] = 0
        return find_path(energy, span, guide_kij, trust, progress, corridor_mm), artefacts

    def paper_path(self, span: Span, progress: Progress) -> tuple[CordPath, Artefacts]:
        """The minimal path under the published energy. If it lacks two seeds, the learned path supplies them."""
        seeds_kij = span.seeds_kij
        if len(seeds_kij) < 2:
            points_kij = self.learned_path(span, progress)[0].points_kij
            seeds_kij = points_kij[[len(points_kij) // 4, 3 * len(points_kij) // 4]]  # Clear of medulla and conus.
        slices, model = self.stack.slices[span.box], self.model
        energy = paper_energy(
            slices, self.stack.gap_mm, seeds_kij - span.origin_kij, model.shape.shapes, model.spread_limits
        )
        path = find_path(energy, span, mean_shape_track(energy, span), np.ones(len(slices)), progress)
        return path, Artefacts.along(path.points_kij, self.stack)


class Tracers:
    """One for the part of a scan near the canal, which is far quicker to prepare, and one for all of it if need be."""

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
                    box = part.grid.box_around(reading.line.points_ras, CORD_SETTINGS.stack.surroundings_mm)
                    part = part.cropped(box)
                stack = Stack.along(self._spine.axes_ras, part, self._scale, progress)
            self._by_part[is_in_canal] = Tracer(stack, self._spine, self._model)
        return self._by_part[is_in_canal]
