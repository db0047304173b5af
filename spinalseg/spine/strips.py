"""A scan straightened along a line, as the reader sees it. Strips are indexed [row, across, channel]."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array

ROW_MM = 2
STIFFNESS_MM = 22.0

# Sagittal planes from the front of the bodies to the spinous processes, and out to the pedicles.
SAGITTAL_FRONT_MM, SAGITTAL_RIGHT_MM = 58 - 2.2 * np.arange(48), np.array([-16.0, -9, -4, 0, 4, 9, 16])
# Finer ones through the cord and its fluid.
FINE_FRONT_MM, FINE_RIGHT_MM = 11.5 - np.arange(24), np.array([-8.5, -5.5, -2.5, 0, 2.5, 5.5, 8.5])
# Coronal slabs out to the ribs and the hip bones. Each shows the brightest of three planes.
CORONAL_RIGHT_MM, CORONAL_FRONT_MM, PLANES_PER_SLAB = 3.0 * np.arange(32), 20 - 5.5 * np.arange(9), 3

CT_HU, CT_VALUES = (-1000, -150, 150, 500, 1500), (-2.0, -1.0, 0.4, 1.6, 2.6)  # Most of the range goes to marrow.
SURROUNDINGS_ROWS = 21
MIN_SPREAD = 0.015

Sampler = Callable[[Array], Array]
"""Gives the values at points (..., 3): HU in CT, about 0 to 1 in MR, and NaN outside the scan."""


class Strips(NamedTuple):
    """The last channel of each says where the scan has values: 1 in CT, -1 in MR and 0 outside."""

    sagittal: Array
    fine: Array
    right: Array
    left: Array  # Mirrored, so that one branch of the network reads both sides.


def rows_at(centres_ras: Array, right_ras: Array, stiffness_mm: float = STIFFNESS_MM) -> Sections:
    """Sections at points `ROW_MM` apart. They turn less sharply than the line, which would squash the bodies."""
    steps = ndimage.gaussian_filter1d(np.gradient(centres_ras, axis=0), stiffness_mm / ROW_MM, axis=0, mode="nearest")
    stiff = Sections.across(CentreLine(steps.cumsum(0)), right_ras)
    return Sections(centres_ras, stiff.right, stiff.anterior)


def straighten(sample: Sampler, rows: Sections, is_ct: bool) -> Strips:
    """The strips at sections that are `ROW_MM` apart."""
    sagittal = sample(rows.points(SAGITTAL_RIGHT_MM[None, None], SAGITTAL_FRONT_MM[None, :, None]))
    fine = sample(rows.points(FINE_RIGHT_MM[None, None], FINE_FRONT_MM[None, :, None]))
    sides = [_slabs(sample(rows.points(sign * CORONAL_RIGHT_MM[None, :, None], CORONAL_FRONT_MM))) for sign in (1, -1)]
    if is_ct:
        strips = [np.interp(each, CT_HU, CT_VALUES) for each in (sagittal, fine, *sides)]
    else:
        in_spine, in_canal = standardiser(sagittal), standardiser(fine)
        strips = [in_spine(sagittal), in_canal(fine), *map(in_spine, sides)]
    return Strips(*(_with_coverage(each, 1 if is_ct else -1) for each in strips))


def _slabs(planes: Array) -> Array:
    return np.fmax.reduce([planes[..., first::PLANES_PER_SLAB] for first in range(PLANES_PER_SLAB)])


def standardiser(strip: Array) -> Callable[[Array], Array]:
    """Scales MR values by the mean and spread that this strip has near each row."""
    is_in_scan = np.isfinite(strip)
    roots = np.sqrt(np.where(is_in_scan, strip, 0))
    count, total, squares = (
        ndimage.uniform_filter1d(each.sum((1, 2), float), SURROUNDINGS_ROWS, mode="constant")[:, None, None]
        for each in (is_in_scan, roots, roots**2)
    )
    count = np.maximum(count, 1e-3)
    mean = total / count
    spread = np.sqrt(np.maximum(squares / count - mean**2, 0)) + MIN_SPREAD
    return lambda values: np.clip((np.sqrt(values) - mean) / spread, -4, 4)


def _with_coverage(strip: Array, sign: int) -> Array:
    is_in_scan = np.isfinite(strip)
    coverage = is_in_scan @ np.full((strip.shape[-1], 1), sign / strip.shape[-1], np.float32)
    return np.concatenate([np.where(is_in_scan, strip, 0), coverage], -1, dtype=np.float32)
