"""Writes the one-page report."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from spinalseg.api.canal import segment_canal
from spinalseg.api.cord import CordSession
from spinalseg.api.inputs import Discs, Image, load_mask, load_volume
from spinalseg.api.measuring import measure_mask
from spinalseg.api.sac import sac_with_cord
from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Volume
from spinalseg.intensities import is_ct
from spinalseg.io.files import PathLike, require_writable, write_text
from spinalseg.models import SPINE, ModelPaths, Models
from spinalseg.progress import Progress, ProgressCallback
from spinalseg.results import AnnotatedMask, Segmentation
from spinalseg.structures import CANAL, CORD, SAC


def write_report(
    image: Image,
    output: PathLike,
    *,
    discs: Discs | None = None,
    model: ModelPaths = None,
    series: str | None = None,
    progress: ProgressCallback | None = None,
) -> str:
    """Segment whatever suits a CT or an MR, and write a one-page report.

    A CT gets its canal. An MR gets its dural sac if its fluid is bright, and its cord if it shows one.

    Parameters
    ----------
    image : path or Volume
        An image file, a DICOM folder or zip, or a scan in memory.
    output : path
        The page to write. Its name ends in .html.
    discs : path, Points, Volume or list of Disc, optional
        Your own discs, as labelled points or an image of levels. They win over those that were found.
    model : path or list of paths, optional
        Models from `train`. Each takes the place of the shipped model of its own kind.
    series : str, optional
        Which series of a DICOM folder to read, by its number or UID.
    progress : callable, optional
        Called on your thread with the step's name and the share that is done. Raise `Cancelled` in it to stop.

    Returns
    -------
    str
        The report's sentence.

    Raises
    ------
    Refusal
        If nothing can be segmented, or if `output` is a file that SpinalSeg did not write.

    Examples
    --------
    >>> "mm" in spinalseg.write_report("demo/phantom-mr.nii.gz", "report.html")
    True
    """
    require_report_target(Path(output), [image if isinstance(image, str | os.PathLike) else None])
    steps = Progress(progress)
    with steps.step("Reading", 0.0):
        scan = load_volume(image, series)
    results, notices = (
        ([segment_canal(scan, model=model, progress=progress)], []) if is_ct(scan) else _of_mr(scan, model, progress)
    )
    with steps.step("Drawing", 0.9):
        return report_on_masks(scan, [result.annotated for result in results], output, discs, notices)


def _of_mr(scan: Volume, model: ModelPaths, progress: ProgressCallback | None) -> tuple[list[Segmentation], list[str]]:
    """The sac and the cord, or the one that there is. If the sac is missing, a notice says why."""
    session = CordSession(scan, model=Models(model, (SAC.key, CORD.key, SPINE)), progress=progress)
    try:
        sac = sac_with_cord(session, None, progress)
    except Refusal as no_sac:
        with suppress(Refusal):
            return [session.segment(progress=progress)], [str(no_sac)]
        raise
    return [sac, sac.cord] if sac.cord else [sac], []


def report_on_masks(
    scan: Volume, masks: Sequence[AnnotatedMask], output: PathLike, discs: Discs | None, notices: Sequence[str] = ()
) -> str:
    """The same from masks that are ready, and perhaps edited. The outer structure comes first."""
    from spinalseg.report.page import Finding, report_page, sentence_of
    from spinalseg.report.pictures import Outline

    require_report_target(Path(output))
    findings: list[Finding] = []
    for mask in map(load_mask, masks):
        outer = findings[0].outline.fractions if findings else None
        try:
            profile = measure_mask(replace(mask, cord_inside=None), discs=discs, canal=outer)
        except Refusal as refusal:
            if not findings:
                raise
            notices = [*notices, f"The cord is left out. {refusal}"]
            continue
        findings.append(Finding(Outline(mask.fractions, mask.structure or CANAL), profile))
    write_text(Path(output), report_page(scan, findings, notices))
    return sentence_of(findings)


def require_report_target(path: Path, inputs: Sequence[PathLike | None] = ()) -> None:
    """Refuses, before the work, a path that the report may not be written to."""
    from spinalseg.report.page import is_our_report

    if path.suffix.lower() not in (".html", ".htm"):
        raise Refusal(
            f"The report is a web page, so {path.name} must end in .html. For a PDF, print it from a browser."
        )
    require_writable(path, is_our_report, inputs)
