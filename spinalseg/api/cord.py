"""Segments the cord."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

from spinalseg.api.inputs import Image, Seeds, load_points, load_volume, reading_notices
from spinalseg.cord.settings import CORD_SETTINGS
from spinalseg.errors import Refusal
from spinalseg.geometry.points import require_in_image
from spinalseg.geometry.resample import onto
from spinalseg.geometry.volume import Array
from spinalseg.intensities import mr_scale
from spinalseg.models import SPINE, ModelPaths, Models
from spinalseg.progress import Progress, ProgressCallback
from spinalseg.reliability import Reliability
from spinalseg.results import Segmentation
from spinalseg.scan_samples import take_scan_samples
from spinalseg.structures import CORD

if TYPE_CHECKING:
    from spinalseg.cord.method import EnergyName


class CordSession:
    """One MR scan with the work done on it so far, so that segmenting it again with other seeds is quick.

    Parameters
    ----------
    image : path or Volume
        An image file, a DICOM folder or zip, or a scan in memory.
    model : path or list of paths, optional
        Models from `train`. Each takes the place of the shipped model of its own kind.
    series : str, optional
        Which series of a DICOM folder to read, by its number or UID.
    progress : callable, optional
        Called on your thread with the step's name and the share that is done. Raise `Cancelled` in it to stop.

    Raises
    ------
    Refusal
        If the image or a model cannot be read, or if the image is a CT.

    Examples
    --------
    >>> session = spinalseg.CordSession("demo/phantom-mr.nii.gz")
    >>> whole = session.segment()
    >>> part = session.segment(whole.line.at([20, 60]))
    >>> round(part.line.length_mm, -1)
    40.0
    """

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
        """Find the cord's two ends.

        Parameters
        ----------
        progress : callable, optional
            Called on your thread with the step's name and the share that is done. Raise `Cancelled` in it to stop.

        Returns
        -------
        numpy.ndarray
            Two RAS points, the upper first.

        Raises
        ------
        Refusal
            If the scan shows no cord.

        Examples
        --------
        >>> spinalseg.CordSession("demo/phantom-mr.nii.gz").find_seeds().shape
        (2, 3)
        """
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
        """Segment the cord. The result is the same as that of `segment_cord`.

        Parameters
        ----------
        seeds : path, Points or list of RAS triples, optional
            Two or more points in the cord, in any order. The outer two are its ends. Without any, it runs from the
            foramen magnum to the tip of the conus, as far as the scan shows them.
        energy : {"learned", "paper"}
            What the path minimises: the learned term, which suits any contrast, or the published energy.
        refine : bool
            If false, the result is the path's own shapes, as in the paper. They are too coarse to measure atrophy.
        progress : callable, optional
            Called on your thread with the step's name and the share that is done. Raise `Cancelled` in it to stop.

        Returns
        -------
        Segmentation
            The cord, with the scan's discs and the doubts.

        Raises
        ------
        Refusal
            If the scan shows no cord, or if the seeds are too few or lie outside the cord.

        Examples
        --------
        >>> spinalseg.CordSession("demo/phantom-mr.nii.gz").segment(energy="paper", refine=False).record()["settings"]
        {'energy': 'paper', 'refine': False}
        """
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
            take_scan_samples(self.scan, cord.line),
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
    """Segment the spinal cord in an MR of any contrast.

    Parameters
    ----------
    image : path or Volume
        An image file, a DICOM folder or zip, or a scan in memory.
    seeds : path, Points or list of RAS triples, optional
        Two or more points in the cord, in any order. The outer two are its ends. Without any, it runs from the
        foramen magnum to the tip of the conus, as far as the scan shows them.
    energy : {"learned", "paper"}
        What the path minimises: the learned term, which suits any contrast, or the published energy.
    refine : bool
        If false, the result is the path's own shapes, as in the paper. They are too coarse to measure atrophy.
    model : path or list of paths, optional
        Models from `train`. Each takes the place of the shipped model of its own kind.
    series : str, optional
        Which series of a DICOM folder to read, by its number or UID.
    progress : callable, optional
        Called on your thread with the step's name and the share that is done. Raise `Cancelled` in it to stop.

    Returns
    -------
    Segmentation
        The cord, with the scan's discs and the doubts.

    Raises
    ------
    Refusal
        If the image cannot be read, is a CT or shows no cord, or if the seeds are too few or lie outside the cord.

    Examples
    --------
    >>> cord = spinalseg.segment_cord("demo/phantom-mr.nii.gz", "demo/phantom-mr_seeds.mrk.json")
    >>> cord.record()["ends"], cord.doubts
    ({'upper': 'seed', 'lower': 'seed'}, [])
    """
    points = None if seeds is None else load_points(seeds)
    session = CordSession(image, model=model, series=series, progress=progress)
    return session.segment(points, energy=energy, refine=refine, progress=progress)
