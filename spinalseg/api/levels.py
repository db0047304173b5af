"""Finds and names the discs."""

from spinalseg.api.inputs import Image, load_volume
from spinalseg.errors import Refusal
from spinalseg.geometry.points import NO_CLICKS
from spinalseg.intensities import hounsfield_scale, is_ct, mr_scale
from spinalseg.models import SPINE, ModelPaths, Models
from spinalseg.progress import Progress, ProgressCallback
from spinalseg.spine.discs import Disc
from spinalseg.structures import CANAL, STRUCTURES


def find_levels(
    image: Image, *, model: ModelPaths = None, series: str | None = None, progress: ProgressCallback | None = None
) -> tuple[Disc, ...]:
    """Find and name the discs in a CT or an MR.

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

    Returns
    -------
    tuple of Disc
        From the top down. They are the discs that a segmentation of the scan without seeds carries.

    Raises
    ------
    Refusal
        If the image cannot be read or shows no spine, or if it is too short or too coarse to show a disc.

    Examples
    --------
    The phantom shows nothing to count from, so its names are guesses.

    >>> discs = spinalseg.find_levels("demo/phantom-ct.nii.gz")
    >>> discs[0].is_guess, discs[0].ras[2] > discs[-1].ras[2]
    (True, True)
    """
    from spinalseg.spine.model import SpineModel

    steps, files = Progress(progress), Models(model, (SPINE, *STRUCTURES))
    spine_model = files[SPINE].build(SpineModel.from_arrays)
    with steps.step("Reading", 0.0):
        scan = load_volume(image, series)
    if is_ct(scan):
        from spinalseg.canal.boosting import Pyramid
        from spinalseg.canal.method import follow_canal

        pyramid = files[CANAL.key].build(Pyramid.from_arrays)
        discs = follow_canal(scan, hounsfield_scale(scan), pyramid, spine_model, NO_CLICKS, steps).reading.discs
    else:
        from spinalseg.spine.mr import MrSpine

        with steps.step("Finding the spine", 0.2):
            reading = MrSpine(scan, mr_scale(scan), spine_model, steps).reading
        if reading is None:
            raise Refusal(
                "No spine was found. Check that this scan shows the spine, and that its orientation is right."
            )
        discs = reading.discs
    if not discs:
        raise Refusal(
            "No discs can be made out: the scan is too short, or its slices are too thick. "
            "Place them by hand, or give another scan from the same visit."
        )
    return discs
