"""Segments the cord."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

from spinalseg.api.inputs import Image, Seeds, load_points, load_volume, reading_notices
from spinalseg.cord.settings import CORD_SETTINGS
from spinalseg.errors import Refusal
from spinalseg.fingerprints import take_fingerprint
from spinalseg.geometry.points import require_in_image
from spinalseg.geometry.resample import onto
from spinalseg.geometry.volume import Array
from spinalseg.intensities import mr_scale
from spinalseg.models import SPINE, ModelPaths, Models
from spinalseg.progress import Progress, ProgressCallback
from spinalseg.reliability import Reliability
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
        model: ModelPaths | Models = None,
        series: str | None = None,
        progress: ProgressCallback | None = None,
    ) -> None:
        from spinalseg.cord.method import Tracers
        from spinalseg.cord.model import CordModel
        from spinalseg.spine.model import SpineModel
        from spinalseg.spine.mr import MrSpine

        steps = Progress(progress)
        self.models = model if isinstance(model, Models) else Models(model, (CORD.key, SPINE))
        cord_model = self.models[CORD.key].build(CordModel.from_arrays)
        spine_model = self.models[SPINE].build(SpineModel.from_arrays)
        with steps.step("Reading", 0.0):
            self.scan = load_volume(image, series)
            self.grid, self.notices, self.scale = self.scan.grid, reading_notices(self.scan), mr_scale(self.scan)
        with steps.step("Finding the spine", 0.05):
            self.spine = MrSpine(self.scan, self.scale, spine_model, steps)
            self.tracers = Tracers(self.scan, self.scale, self.spine, cord_model)
        self.setup_seconds = steps.seconds

    def find_seeds(self, progress: ProgressCallback | None = None) -> Array:
        """The cord's two ends in RAS, upper first."""
        steps = Progress(progress)
        return self.tracers.holding(None, steps).trace(None, "learned", True, steps).tube.centroids_ras[[0, -1]]

    def segment(
        self,
        seeds: Seeds | None = None,
        *,
        energy: EnergyName = "learned",
        refine: bool = True,
        progress: ProgressCallback | None = None,
    ) -> Segmentation:
        """As `segment_cord`."""
        if energy not in ("learned", "paper"):
            raise Refusal(f'There is no energy "{energy}". Choose "learned" or "paper".')
        steps, seeds_ras = Progress(progress), None if seeds is None else load_points(seeds).ras
        if seeds_ras is not None:
            require_in_image(seeds_ras, self.grid)
        cord = self.tracers.holding(seeds_ras, steps).trace(seeds_ras, energy, refine, steps)
        with steps.step("Filling the mask", 0.9):
            fractions = cord.tube.partial_volumes(self.grid, steps)
            if not refine:
                axial = fractions.grid.ras_order()[2]
                reached = fractions.voxels.any(tuple({0, 1, 2} - {axial}), keepdims=True)
                fractions = fractions.with_voxels(onto(cord.path_mask, fractions.grid).voxels * reached)
        used_ras = cord.tube.centroids_ras[[0, -1]] if seeds_ras is None else seeds_ras
        provenance = {
            "model": self.models[CORD.key].identity,
            "spine_model": self.models[SPINE].identity,
            "settings": {"energy": energy, "refine": refine},
            "method_settings": asdict(CORD_SETTINGS),
            "seeds": {"ras": used_ras.tolist(), "found_automatically": seeds is None},
            "ends": dict(zip(("upper", "lower"), map(str, cord.extent.kinds))),
        }
        return Segmentation(
            CORD,
            self.grid,
            fractions,
            cord.line,
            cord.reading.discs,
            cord.doubts,
            self.notices + Reliability.of(self.grid).notices + cord.reading.notices,
            self.setup_seconds | steps.seconds,
            take_fingerprint(self.scan, cord.line),
            provenance,
        )


def segment_cord(
    image: Image,
    seeds: Seeds | None = None,
    *,
    energy: EnergyName = "learned",
    refine: bool = True,
    model: ModelPaths = None,
    series: str | None = None,
    progress: ProgressCallback | None = None,
) -> Segmentation:
    """The cord in an MR, between the outer seeds and through any others.

    Without seeds, it runs from the foramen magnum to the tip of the conus, as far as the scan shows them.
    """
    points = None if seeds is None else load_points(seeds)
    session = CordSession(image, model=model, series=series, progress=progress)
    return session.segment(points, energy=energy, refine=refine, progress=progress)
