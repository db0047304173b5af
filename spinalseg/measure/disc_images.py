"""Discs from another tool's image of labels, in Spinal Cord Toolbox's numbering. What may be misread is refused."""

import numpy as np
from scipy import ndimage

from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array, Volume
from spinalseg.spine.anatomy import HEIGHTS_MM, VERTEBRAE
from spinalseg.spine.discs import Disc

OTHER_LANDMARKS = (49, 50, 60)  # The toolbox's marks for the top of the medulla and for the conus.
TOTALSPINESEG_VERTEBRAE = (*range(11, 18), *range(21, 33))  # Its C1 to C7, and its T1 to T12.
MIN_ADULT_SIZE = 0.83
SIZES = (0.4, 1.6)  # Of the gap between two labels, over the usual height of the vertebrae between them.
MAX_DISC_SHARE, MIN_VERTEBRA_SHARE = 0.58, 0.68  # Of that gap, which a label fills along the spine.
MAX_LONE_DISC_MM, MAX_LABEL_MM = 10.0, 55.0
_USUAL_DEPTHS_MM = np.cumsum([0, *(HEIGHTS_MM.get(name, 18.0) for name in VERTEBRAE)])  # By disc number.


def discs_from_image(labels: Volume, line: CentreLine) -> list[Disc]:
    """From a point or a blob at each disc, or from a cord or vertebrae whose values are their levels."""
    from scipy.spatial import KDTree  # Slow to import, and only needed here.

    labels = labels.with_voxels(np.where(np.isin(labels.voxels, OTHER_LANDMARKS), 0, np.nan_to_num(labels.voxels)))
    labels = labels.cropped(labels.occupied_box() or (slice(0, 1),) * 3)
    ijk = np.argwhere(labels.voxels > 0)
    values, ras = _whole_numbers(labels.voxels[tuple(ijk.T)]), labels.grid.to_ras(ijk)
    line = line.extended(600, 600)
    along_mm = line.distances_mm[KDTree(line.points_ras).query(ras)[1]]
    numbers = np.unique(values)
    middles_mm = ndimage.mean(along_mm, values, numbers)
    # That of an evenly filled stretch with the same spread, which a slanted boundary hardly changes.
    lengths_mm = np.sqrt(12) * np.array([along_mm[values == number].std() for number in numbers])
    centres_ras = np.array([ras[values == number].mean(0) for number in numbers])
    _require_toolbox_numbering(numbers, centres_ras)
    if (lengths_mm > MAX_LABEL_MM).any():  # One number in several places.
        raise _interpolated()
    if len(numbers) == 1:
        share = MAX_DISC_SHARE * lengths_mm[0] / MAX_LONE_DISC_MM
    else:
        share = np.median(lengths_mm) / np.median(_gaps_mm(centres_ras) / np.diff(numbers))
    if share < MAX_DISC_SHARE:
        return [Disc.numbered(number, centre) for number, centre in zip(numbers, centres_ras)]
    # A disc is known only where one level gives way to the next; the outer two may be cut short.
    borders_mm = ((middles_mm + lengths_mm / 2)[:-1] + (middles_mm - lengths_mm / 2)[1:]) / 2
    discs = [Disc.numbered(below, line.at(mm)) for below, mm in zip(numbers[1:], borders_mm) if below - 1 in numbers]
    if share < MIN_VERTEBRA_SHARE or not discs:
        raise Refusal(
            "The levels file's labels are too long for discs, and do not follow each other as vertebrae do. "
            "Give one voxel, or a small blob, at each disc."
        )
    return discs


def _whole_numbers(values: Array) -> Array:
    numbers = np.rint(values).astype(int)
    if not len(values):
        raise Refusal(
            "The levels file holds no vertebral levels. Give the toolbox's labelled cord, or its disc labels."
        )
    if abs(values - numbers).max() > 1e-3 or numbers.min() < 1:
        raise _interpolated()
    return numbers


def _gaps_mm(centres_ras: Array) -> Array:
    return np.linalg.norm(np.diff(centres_ras, axis=0), axis=1)


def _require_toolbox_numbering(numbers: Array, centres_ras: Array) -> None:
    other_numbering = Refusal(
        f"The levels file's values, {numbers[0]} to {numbers[-1]}, do not fit Spinal Cord Toolbox's numbering, where "
        "C1 is 1 and T1 is 8. If it is TotalSpineSeg's segmentation, give that program's levels file instead; "
        "otherwise give points labelled with their discs."
    )
    if numbers[-1] >= len(VERTEBRAE):
        raise other_numbering
    sizes = _gaps_mm(centres_ras) / np.diff(_USUAL_DEPTHS_MM[numbers])
    # Interpolation rims each label with every smaller number, whose middles then lie anywhere.
    if (np.diff(centres_ras[:, 2]) >= 0).any() or ((sizes < SIZES[0]) | (sizes > SIZES[1])).any():
        raise _interpolated()
    if len(sizes) and np.isin(numbers, TOTALSPINESEG_VERTEBRAE).all() and np.median(sizes) < MIN_ADULT_SIZE:
        raise other_numbering


def _interpolated() -> Refusal:
    return Refusal(
        "The levels file's values are not whole numbers that count down the spine at even steps, as happens when "
        "labels are interpolated. Resample them with nearest neighbours, or give points labelled with their discs."
    )
