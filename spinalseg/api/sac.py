"""Segments the dural sac."""

from dataclasses import asdict, replace
from functools import partial
from importlib import import_module

import numpy as np

from spinalseg.api.cord import CordSession
from spinalseg.api.inputs import Image, Seeds, load_points
from spinalseg.errors import Refusal
from spinalseg.geometry.pieces import holding, in_one_piece
from spinalseg.geometry.points import require_in_image
from spinalseg.geometry.volume import Array, Volume
from spinalseg.models import SPINE, ModelPaths, Models
from spinalseg.progress import Progress, ProgressCallback, meanwhile
from spinalseg.reliability import Reliability
from spinalseg.results import AnnotatedMask, CordInside, Segmentation
from spinalseg.sac.settings import SAC_SETTINGS
from spinalseg.scan_samples import take_scan_samples
from spinalseg.structures import CORD, SAC

SEED_REACH_MM = SAC_SETTINGS.extent.click_reach_mm


def segment_sac(
    image: Image,
    seeds: Seeds | None = None,
    *,
    model: ModelPaths = None,
    series: str | None = None,
    progress: ProgressCallback | None = None,
) -> Segmentation:
    """Segment the dural sac in an MR with bright fluid, from the foramen magnum to its tip.

    Parameters
    ----------
    image : path or Volume
        An image file, a DICOM folder or zip, or a scan in memory.
    seeds : path, Points or list of RAS triples, optional
        Points that mend a result. It leaves out those whose label starts with "out", and takes in all others.
    model : path or list of paths, optional
        Models from `train`. Each takes the place of the shipped model of its own kind.
    series : str, optional
        Which series of a DICOM folder to read, by its number or UID.
    progress : callable, optional
        Called on your thread with the step's name and the share that is done. Raise `Cancelled` in it to stop.

    Returns
    -------
    Segmentation
        The sac, with the cord and the roots inside it. Its `cord` is the cord's own result, if the scan shows one.

    Raises
    ------
    Refusal
        If the image cannot be read, is a CT or shows no spine, or if its fluid is dark, as in T1.

    Examples
    --------
    >>> sac = spinalseg.segment_sac("demo/phantom-mr.nii.gz")
    >>> bool((sac.mask().voxels >= sac.cord.mask().voxels).all())
    True
    """
    points, files = load_points(seeds), Models(model, (SAC.key, CORD.key, SPINE))
    sac = sac_with_cord(CordSession(image, model=files, series=series, progress=progress), points, progress)
    return replace(sac, cord_inside=cord_inside(sac.cord.annotated)) if sac.cord else sac


def sac_with_cord(session: CordSession, seeds: Seeds | None, progress: ProgressCallback | None) -> Segmentation:
    """The sac on one core and its `cord` on the other, in a scan whose spine is already found."""
    steps, points = Progress(progress), load_points(seeds)
    with steps.step("Reading the spine", 0.1):  # What both need is made first, so that they do not race to make it.
        import_module("spinalseg.sac.method")
        _ = session.spine.reading
    with meanwhile(partial(_cord_in, session, points.clicks.inside_ras)) as wait_for_cord:
        sac = sac_in(session, points, progress)
        with steps.step("Segmenting the cord", 0.7):
            cord = wait_for_cord(steps)
    sac = replace(sac, seconds=sac.seconds | steps.seconds)
    if cord is None:
        return sac
    return replace(
        around_cord(sac, cord.fractions),
        provenance=sac.provenance | {"cord_model": cord.provenance["model"]},
        cord=cord,
    )


def sac_in(session: CordSession, seeds: Seeds | None, progress: ProgressCallback | None) -> Segmentation:
    """The sac alone, in a scan whose spine is already found."""
    from spinalseg.sac.classifier import SacModel
    from spinalseg.sac.method import trace_sac

    steps, points, model_file = Progress(progress), load_points(seeds), session.models[SAC.key]
    require_in_image(points.ras, session.grid)
    inside = points.clicks.inside_ras
    with steps.step("Reading the spine", 0.1):
        reading = session.spine.through(inside, SEED_REACH_MM) if len(inside) else session.spine.reading
    sac = trace_sac(session.scan, session.scale, reading, model_file.build(SacModel.from_arrays), points.clicks, steps)
    with steps.step("Filling the mask", 0.6):
        fractions = in_one_piece(sac.tube.partial_volumes(session.grid, steps), sac.line)
    provenance = {
        "model": model_file.identity,
        "spine_model": session.models[SPINE].identity,
        "settings": {},
        "method_settings": asdict(SAC_SETTINGS),
        "seeds": points.clicks.record(),
        "ends": {"upper": str(sac.top), "lower": str(sac.bottom)},
    }
    return Segmentation(
        SAC,
        session.grid,
        fractions,
        sac.line,
        sac.reading.discs,
        sac.doubts,
        session.notices + Reliability.of(session.grid).notices + sac.reading.notices,
        session.setup_seconds | steps.seconds,
        take_scan_samples(session.scan, sac.line),
        provenance,
    )


def _cord_in(session: CordSession, inside_ras: Array, progress: ProgressCallback) -> Segmentation | None:
    """All the cord in the canal that the points lie in. None if the scan shows none, as below the conus."""
    try:
        is_found_unaided = not len(inside_ras) or session.spine.has_on_its_line(inside_ras, SEED_REACH_MM)
        return session.segment(None if is_found_unaided else inside_ras, progress=progress)
    except Refusal:
        return None


def around_cord(sac: Segmentation, cord: Volume) -> Segmentation:
    """The sac, grown wherever it did not hold this mask of the cord on the same scan's voxels."""
    from spinalseg.sac.doubts import where_cord_sticks_out

    doubts = sac.doubts + where_cord_sticks_out(sac.fractions, sac.line, cord)
    return replace(sac, fractions=holding(sac.fractions, cord), doubts=doubts)


def cord_inside(cord: AnnotatedMask) -> CordInside | None:
    """What the occupation ratio needs of a cord. None for a sliver at the scan's edge, which has no whole section."""
    from spinalseg.measure.profile import measure_profile

    try:
        profile = measure_profile(cord.fractions)
    except Refusal:
        return None
    return CordInside(np.column_stack([profile.line.points_ras, profile["area_mm2"]]), cord.doubts)
