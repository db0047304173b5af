"""Scans, points and masks from whatever users give: a path, an array or a result."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from spinalseg.geometry.points import Points
from spinalseg.geometry.volume import Volume
from spinalseg.io.files import PathLike
from spinalseg.io.images import read_image
from spinalseg.io.seeds import read_points
from spinalseg.results import Segmentation

if TYPE_CHECKING:
    pass

Image = Volume | PathLike
Mask = Segmentation | Volume | PathLike
Seeds = Points | PathLike | ArrayLike


def read_volume(path: PathLike, series: str | None = None) -> Volume:
    """Reads an image file or a DICOM folder. `series` picks by number or UID in a folder that holds several."""
    if Path(path).is_dir():
        from spinalseg.dicom.series import choose_series

        return choose_series(Path(path), series).read()
    return read_image(path)


def load_volume(image: Image, series: str | None = None) -> Volume:
    return image if isinstance(image, Volume) else read_volume(image, series)


def load_points(seeds: Seeds | None) -> Points:
    if isinstance(seeds, Points):
        return seeds
    return read_points(seeds) if isinstance(seeds, str | os.PathLike) else Points.of([] if seeds is None else seeds)


def load_fractions(mask: Mask, label: int | None = None) -> Volume:
    from spinalseg.measure.masks import as_fractions

    return as_fractions(mask.fractions if isinstance(mask, Segmentation) else load_volume(mask), label)
