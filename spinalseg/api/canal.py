"""Segments the canal."""

from __future__ import annotations

from dataclasses import asdict

from spinalseg.api.inputs import Image, Seeds, load_points, load_volume, reading_notices
from spinalseg.geometry.pieces import in_one_piece
from spinalseg.geometry.points import require_in_image
from spinalseg.geometry.resample import onto
from spinalseg.intensities import hounsfield_scale
from spinalseg.models import SPINE, ModelPaths, Models
from spinalseg.progress import Progress, ProgressCallback
from spinalseg.reliability import Reliability
from spinalseg.results import Segmentation
from spinalseg.scan_samples import take_scan_samples
from spinalseg.structures import CANAL


def segment_canal(
    image: Image,
    seeds: Seeds | None = None,
    *,
    refine: bool = True,
    model: ModelPaths = None,
    series: str | None = None,
    progress: ProgressCallback | None = None,
) -> Segmentation:
    """Segment the bony spinal canal in a CT.

    Parameters
    ----------
    image : path or Volume
        An image file, a DICOM folder or zip, or a scan in memory.
    seeds : path, Points or list of RAS triples, optional
        Points that mend a result. It leaves out those whose label starts with "out", and takes in all others.
    refine : bool
        If false, the result is the random walker's own mask on a 2 mm grid, as in the paper.
    model : path or list of paths, optional
        Models from `train`. Each takes the place of the shipped model of its own kind.
    series : str, optional
        Which series of a DICOM folder to read, by its number or UID.
    progress : callable, optional
        Called on your thread with the step's name and the share that is done. Raise `Cancelled` in it to stop.

    Returns
    -------
    Segmentation
        The canal, with its discs and doubts.

    Raises
    ------
    Refusal
        If the image cannot be read, is not a CT in Hounsfield units or shows no spine, or if a seed lies outside it.

    Examples
    --------
    >>> canal = spinalseg.segment_canal("demo/phantom-ct.nii.gz")
    >>> canal.structure.name, canal.record()["ends"]["upper"]
    ('Spinal canal', 'scan edge')
    """
    from spinalseg.canal.boosting import Pyramid
    from spinalseg.canal.method import finish_canal, follow_canal
    from spinalseg.canal.settings import CANAL_SETTINGS
    from spinalseg.spine.model import SpineModel

    steps, points, files = Progress(progress), load_points(seeds), Models(model, (CANAL.key, SPINE))
    pyramid, spine = files[CANAL.key].build(Pyramid.from_arrays), files[SPINE].build(SpineModel.from_arrays)
    with steps.step("Reading", 0.0):
        scan = load_volume(image, series)
        to_hu = hounsfield_scale(scan)
        require_in_image(points.ras, scan.grid)
    walked = follow_canal(scan, to_hu, pyramid, spine, points.clicks, steps)
    canal = finish_canal(scan, to_hu, walked, points.clicks, refine, steps)
    with steps.step("Filling the mask", 0.88):
        if refine:
            fractions = in_one_piece(canal.tube.partial_volumes(scan.grid, steps), canal.line)
        else:
            fractions = onto(walked.stage.mask, scan.grid.part_around(walked.stage.mask.grid))
    notices = [CANAL.note, *reading_notices(scan), *Reliability.of(scan.grid).notices, *canal.notices]
    if to_hu.offset:
        notices.append(f"The values were stored as HU + {to_hu.offset:.0f}, and were read so.")
    ends = {"upper": str(canal.top), "lower": str(canal.bottom)}
    if canal.bottom_level:
        ends["lower_level"] = canal.bottom_level
    provenance = {
        "model": files[CANAL.key].identity,
        "spine_model": files[SPINE].identity,
        "settings": {"refine": refine},
        "method_settings": asdict(CANAL_SETTINGS),
        "seeds": points.clicks.record(),
        "ends": ends,
    }
    return Segmentation(
        CANAL,
        scan.grid,
        fractions,
        canal.line,
        canal.discs,
        canal.doubts,
        notices,
        steps.seconds,
        take_scan_samples(scan, canal.line),
        provenance,
    )
