"""In a strongly oblique scan the anatomy may follow the voxel axes or the world's, so both are tried."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from spinalseg.cord.method import Cord, EnergyName, Tracer
from spinalseg.cord.model import CordModel
from spinalseg.cord.stack import Stack
from spinalseg.errors import Refusal
from spinalseg.geometry.resample import is_oblique, onto, world_grid
from spinalseg.geometry.volume import Array, Volume
from spinalseg.intensities import Scale
from spinalseg.progress import Progress

Answer = TypeVar("Answer")
WORLD_VOXEL_MM = 0.9


class Poses:
    def __init__(self, scan: Volume, scale: Scale, model: CordModel, progress: Progress) -> None:
        uprights = [scan.upright(order) for order in scan.grid.ras_orders()]
        self.tracers = [Tracer(Stack.of(upright, scale, progress), model) for upright in uprights]
        if is_oblique(uprights[0]):
            squared = onto(self.intensities, world_grid(scan.grid.corners_ras(), WORLD_VOXEL_MM), outside=None)
            self.tracers.append(Tracer(Stack.of(squared, Scale(0, 1, 0, 2), progress), model))

    @property
    def intensities(self) -> Volume:
        return self.tracers[0].stack.fine

    def find_seeds(self, progress: Progress) -> Array:
        def length(seeds: Array) -> float:
            return float(((seeds[0] - seeds[-1]) ** 2).sum() ** 0.5)

        first, *others = self._answers(lambda tracer: tracer.find_seeds(progress))
        return max([first, *(seeds for seeds in others if length(seeds) > 1.2 * length(first))], key=length)

    def trace(self, seeds_ras: Array, energy: EnergyName, refine: bool, progress: Progress) -> Cord:
        """The pose whose edges the network is surest of.

        The scan's own voxels are sharper, so they get a head start.
        """

        def scored(tracer: Tracer) -> tuple[float, Cord]:
            cord = tracer.trace(seeds_ras, energy, refine, progress)
            return cord.edge_blur_mm * (1.15 if tracer is self.tracers[-1] else 1), cord

        return min(self._answers(scored), key=lambda pair: pair[0])[1]

    def _answers(self, ask: Callable[[Tracer], Answer]) -> Iterator[Answer]:
        refusals = []
        for tracer in self.tracers:
            try:
                yield ask(tracer)
            except Refusal as refusal:
                refusals.append(refusal)
        if len(refusals) == len(self.tracers):
            raise refusals[0]
