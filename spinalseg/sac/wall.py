"""The dura, placed below voxel size on the scan's own voxels, in planes across the spine's line."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinalseg.geometry.centreline import STEP_MM, CentreLine, interpolate_rows
from spinalseg.geometry.points import Clicks
from spinalseg.geometry.sections import Sections, crossing_mm, ray_steps
from spinalseg.geometry.tube import MIN_RADIUS_MM, NO_WEIGHT, Tube, fit_radii
from spinalseg.geometry.volume import Array, Volume
from spinalseg.sac.classifier import ROW_MM
from spinalseg.sac.settings import SAC_SETTINGS
from spinalseg.sac.straight import Straightened
from spinalseg.walks.cascade import Stage
from spinalseg.walks.wall import half_probability_mm, limits_from_clicks

WALL = SAC_SETTINGS.wall


@dataclass(frozen=True, eq=False)
class Wall:
    """The dura, with how sure the classifier is of it."""

    tube: Tube
    vagueness_mm: Array  # (sections, rays): the width over which the classifier is unsure.
    support: Array  # (sections,): the classifier's probability in the middle.


def place_wall(image: Volume, straight: Straightened, stage: Stage, has_tip: bool, clicks: Clicks) -> Wall:
    """Starts from the last walk, and moves to half height wherever the signal falls at the wall."""
    sections, straight_sections = _through_middles(straight, stage)
    places = straight_sections.ray_points(ray_steps(WALL.rays, WALL.reach_mm, WALL.step_mm))
    classified = straight.volume(straight.probability).sample(places)
    # The walk's own probability jumps at its seeds, and the classifier's smooths those steps away.
    radii = half_probability_mm((stage.probability.sample(places) + classified) / 2, WALL.step_mm)
    fluid = np.interp(-straight_sections.centres[:, 2], ROW_MM * np.arange(len(straight.fluid)), straight.fluid)
    radii += _shifts_to_half_height(image, Tube(sections, radii), fluid)

    is_in_scan = image.grid.contains(sections.ray_points(radii), WALL.edge_slack_voxels)
    is_in_scan &= image.grid.contains(sections.centres)[:, None]
    radii = fit_radii(radii, np.where(is_in_scan, 1.0, NO_WEIGHT), *WALL.stiffness)
    radii = _unblurred_along(radii, image.grid.spacing_mm[2])
    if has_tip:
        radii *= np.sqrt(np.minimum(np.arange(len(radii), 0, -1) / WALL.tip_mm, 1))[:, None]
    radii = np.clip(radii, *limits_from_clicks(clicks, sections, WALL.rays))

    vagueness_mm = 4 * (classified * (1 - classified)).sum(-1) * WALL.step_mm
    support = classified[..., : round(WALL.core_mm / WALL.step_mm)].mean((1, 2))
    return Wall(Tube(sections, radii), vagueness_mm, support)


def _unblurred_along(radii_mm: Array, slice_mm: float) -> Array:
    """Slices and their interpolation blur the wall along the spine, which widens a waist. This takes that back."""
    variance_mm2 = (min(slice_mm, WALL.max_undone_slice_mm) ** 2 + STEP_MM**2) / 3
    bends = ndimage.gaussian_filter1d(radii_mm, 1.0, axis=0, order=2, mode="nearest", truncate=6)
    return np.maximum(radii_mm - variance_mm2 / 2 * bends, MIN_RADIUS_MM)


def _through_middles(straight: Straightened, stage: Stage) -> tuple[Sections, Sections]:
    """Sections 1 mm apart about the medial line: in the world, and the same at their straight places."""
    line = CentreLine.through(straight.rows.centres)
    medial = stage.mask.grid.to_ras(stage.medial.points[::-1])
    along_mm = line.distances_mm
    middles = interpolate_rows(along_mm, -medial[:, 2], medial[:, :2])
    right, front = ndimage.gaussian_filter1d(middles, WALL.centre_smoothing_mm, axis=0, mode="nearest").T
    rows_mm = ROW_MM * np.arange(len(straight.rows))
    rows = straight.rows
    planes = Sections(
        *(interpolate_rows(along_mm, rows_mm, each) for each in (rows.centres, rows.right, rows.anterior))
    )
    axes = (np.tile(axis, (len(along_mm), 1)) for axis in np.eye(3)[:2])
    return (
        Sections(planes.points(right, front), planes.right, planes.anterior),
        Sections(np.column_stack([right, front, -along_mm]), *axes),
    )


def _shifts_to_half_height(image: Volume, tube: Tube, fluid: Array) -> Array:
    """How far each radius is from where the signal is halfway between its peak inside and its trough outside."""
    reach_mm, step_mm = WALL.ribbon_mm, WALL.ribbon_step_mm
    offsets_mm = np.arange(step_mm / 2, 2 * reach_mm, step_mm) - reach_mm
    ribbon = image.sample(tube.sections.ray_points(tube.radii_mm[..., None] + offsets_mm)) / fluid[:, None, None]
    inner, outer = np.split(ribbon, 2, -1)
    peak, trough = inner.max(-1, keepdims=True), outer.min(-1, keepdims=True)
    shifts_mm = crossing_mm(-ribbon, -(peak + trough) / 2, inner.argmax(-1, keepdims=True), step_mm) - reach_mm
    fall = ((peak - trough) / np.maximum(peak, 1))[..., 0]
    clarity = np.interp(fall, WALL.clear_fall, (0, 1))
    return np.asarray(clarity * shifts_mm * np.exp(-((shifts_mm / WALL.max_shift_mm) ** 4)))
