"""Segments the cord."""

from __future__ import annotations

from typing import TYPE_CHECKING

from spinalseg import models
from spinalseg.api.inputs import Image, Seeds, load_points, load_volume
from spinalseg.errors import Refusal
from spinalseg.geometry.points import require_in_image
from spinalseg.geometry.volume import Array
from spinalseg.intensities import mr_scale
from spinalseg.io.files import PathLike
from spinalseg.probes import take_probes
from spinalseg.progress import Progress, ProgressCallback
from spinalseg.results import Segmentation
from spinalseg.structures import CORD

if TYPE_CHECKING:
    from spinalseg.cord.method import EnergyName


class CordSession:
    """One MR scan, with the energy computed on it so far. Segmenting again with other seeds reuses that energy."""

    def __init__(
        self,
        image: Image,
        *,
        model: PathLike | None = None,
        series: str | None = None,
        progress: ProgressCallback | None = None,
    ) -> None:
        from spinalseg.cord.model import CordModel
        from spinalseg.cord.poses import Poses

        steps, path = Progress(progress), models.model_path(CORD.key, model)
        cord_model, self._identity = models.load_model(path, CORD.key, CordModel.from_arrays), models.identity(path)
        with steps.step("Reading", 0.0):
            scan = load_volume(image, series)
            self.grid, self.poses = scan.grid, Poses(scan, mr_scale(scan), cord_model, steps)
        self._setup_seconds = steps.seconds

    def find_seeds(self, progress: ProgressCallback | None = None) -> Array:
        """The cord's two ends in RAS, upper first, with waypoints between them where it is long."""
        return self.poses.find_seeds(Progress(progress))

    def segment(
        self,
        seeds: Seeds | None = None,
        *,
        energy: EnergyName = "learned",
        refine: bool = True,
        progress: ProgressCallback | None = None,
    ) -> Segmentation:
        from spinalseg.geometry.resample import onto

        if energy not in ("learned", "paper"):
            raise Refusal(f'There is no energy "{energy}". Choose "learned" or "paper".')
        steps = Progress(progress)
        seeds_ras = self.poses.find_seeds(steps) if seeds is None else load_points(seeds).ras
        require_in_image(seeds_ras, self.grid)
        cord = self.poses.trace(seeds_ras, energy, refine, steps)
        with steps.step("Filling the mask", 0.9):
            fractions = cord.tube.partial_volumes(self.grid, steps)
            if not refine:
                axial = fractions.grid.ras_order()[2]
                reached = fractions.voxels.any(tuple({0, 1, 2} - {axial}), keepdims=True)
                fractions = fractions.with_voxels(onto(cord.path_mask, fractions.grid).voxels * reached)
        provenance = {
            "model": self._identity,
            "settings": {"energy": energy, "refine": refine},
            "seeds": {"ras": seeds_ras.tolist(), "found_automatically": seeds is None},
        }
        return Segmentation(
            CORD,
            self.grid,
            fractions,
            cord.line,
            cord.doubts,
            [],
            self._setup_seconds | steps.seconds,
            take_probes(self.poses.intensities, cord.line),
            provenance,
        )


def segment_cord(
    image: Image,
    seeds: Seeds | None = None,
    *,
    energy: EnergyName = "learned",
    refine: bool = True,
    model: PathLike | None = None,
    series: str | None = None,
    progress: ProgressCallback | None = None,
) -> Segmentation:
    """The cord in an MR, between the outer seeds and through any others. Without seeds, it finds them."""
    points = None if seeds is None else load_points(seeds)
    session = CordSession(image, model=model, series=series, progress=progress)
    return session.segment(points, energy=energy, refine=refine, progress=progress)
