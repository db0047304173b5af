"""In a strongly oblique scan the anatomy may follow the voxel axes or the world's, so both are tried."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from spinalseg.cord.method import Cord, EnergyName, Tracer
from spinalseg.cord.model import CordModel
from spinalseg.cord.stack import Stack
from spinalseg.errors import Refusal
from spinalseg.intensities import Scale
from spinalseg.progress import Progress
from spinalseg.resample import is_oblique, onto, world_grid
from spinalseg.volume import Array, Volume

Answer = TypeVar("Answer")
WORLD_VOXEL_MM = 0.9


class Poses:
    def __init__(self, scan: Volume, scale: Scale, model: CordModel, progress: Progress) -> None:
        self._is_oblique = is_oblique(scan.upright())
        self._tracers = [Tracer(Stack.of(scan.upright(), scale, progress), model)]

    @property
    def intensities(self) -> Volume:
        return self._tracers[0].stack.fine

    def find_seeds(self, progress: Progress) -> Array:
        def length(seeds: Array) -> float:
            return float(((seeds[0] - seeds[-1]) ** 2).sum() ** 0.5)

        first, *others = self._answers(lambda tracer: tracer.find_seeds(progress), progress)
        return next((seeds for seeds in others if length(seeds) > 1.2 * length(first)), first)

    def trace(self, seeds_ras: Array, energy: EnergyName, refine: bool, progress: Progress) -> Cord:
        """The scan's own voxels are sharper, so the other pose must be clearly surer to win."""
        first, *others = self._answers(lambda tracer: tracer.trace(seeds_ras, energy, refine, progress), progress)
        return next((cord for cord in others if cord.edge_blur_mm < 0.85 * first.edge_blur_mm), first)

    def _answers(self, ask: Callable[[Tracer], Answer], progress: Progress) -> Iterator[Answer]:
        if self._is_oblique and len(self._tracers) == 1:
            squared = onto(
                self.intensities, world_grid(self.intensities.grid.corners_ras(), WORLD_VOXEL_MM), outside=None
            )
            self._tracers.append(Tracer(Stack.of(squared, Scale(0, 1, 0, 2), progress), self._tracers[0].model))
        refusals = []
        for tracer in self._tracers:
            try:
                yield ask(tracer)
            except Refusal as refusal:
                refusals.append(refusal)
        if len(refusals) == len(self._tracers):
            raise refusals[0]
