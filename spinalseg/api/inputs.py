"""Scans, points and masks from whatever users give: a path, an array or a result."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from spinalseg.dicom.sources import is_dicom_input
from spinalseg.geometry.points import Points
from spinalseg.geometry.volume import Scan, Volume
from spinalseg.io.files import PathLike
from spinalseg.io.images import read_image
from spinalseg.io.masks import coded_structure
from spinalseg.io.records import annotated
from spinalseg.io.seeds import read_points
from spinalseg.results import AnnotatedMask, Segmentation
from spinalseg.spine.discs import Disc

Image = Volume | PathLike
Mask = Segmentation | AnnotatedMask | Volume | PathLike
Seeds = Points | PathLike | ArrayLike
Discs = Seeds | Volume | Sequence[Disc]


def read_volume(path: PathLike, series: str | None = None) -> Volume:
    """Read a scan or a mask.

    Parameters
    ----------
    path : path
        An image file, or DICOM: a folder, a zip, a DICOMDIR or a multi-frame file.
    series : str, optional
        Which of several series to read, by its number or UID, with a letter if that series has several stacks.

    Returns
    -------
    Volume
        The stored voxels, with their affine to RAS millimetres.

    Raises
    ------
    Refusal
        If the file is missing, damaged, not a single 3-D volume or too large, or if the series is ambiguous.

    Examples
    --------
    >>> spinalseg.read_volume("demo/phantom-mr.nii.gz").voxels.shape
    (70, 100, 100)
    """
    if is_dicom_input(Path(path)):
        from spinalseg.dicom.choice import choose_stack

        return choose_stack(Path(path), series).read()
    return read_image(path)


def reading_notices(scan: Volume) -> list[str]:
    """Of files that were left out when the scan was read."""
    return list(scan.notices) if isinstance(scan, Scan) else []


def load_volume(image: Image, series: str | None = None) -> Volume:
    """The image itself, or the one that its path holds."""
    return image if isinstance(image, Volume) else read_volume(image, series)


def load_points(seeds: Seeds | None) -> Points:
    """The points themselves, those of a file, or typed coordinates. None gives no points."""
    if isinstance(seeds, Points):
        return seeds
    return read_points(seeds) if isinstance(seeds, str | os.PathLike) else Points.of([] if seeds is None else seeds)


def load_mask(mask: Mask, label: int | None = None) -> AnnotatedMask:
    """As fractions from 0 to 1, cropped to the structure, with whatever is known of it."""
    from spinalseg.measure.masks import as_fractions

    known = as_stored(mask)
    return replace(known, fractions=as_fractions(known.fractions, label))


def as_stored(mask: Mask) -> AnnotatedMask:
    """The same, with the mask's own voxels."""
    if isinstance(mask, Segmentation):
        return mask.annotated
    if isinstance(mask, Volume):
        return AnnotatedMask(mask)
    if isinstance(mask, AnnotatedMask):
        return mask
    known = annotated(read_volume(mask), Path(mask))
    return replace(known, structure=known.structure or coded_structure(Path(mask)))
