"""The dura, placed below voxel size on the scan's own voxels, in planes across the spine's line."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinalseg.geometry.centreline import STEP_MM as STEP_ALONG_MM
from spinalseg.geometry.centreline import CentreLine, interpolate_rows
from spinalseg.geometry.sections import Sections, ray_steps
from spinalseg.geometry.tube import MIN_RADIUS_MM, Tube, fit_radii
from spinalseg.geometry.volume import Array, Volume
from spinalseg.sac.classifier import ROW_MM
from spinalseg.sac.straight import Straightened
from spinalseg.walks.cascade import Stage
from spinalseg.walks.wall import crossing_mm, limits_from_clicks

RAYS = 40
REACH_MM, STEP_MM = 17.0, 0.5
RIBBON_MM, RIBBON_STEP_MM = 1.8, 0.3  # The fall of the signal is sought this far to each side of the walk's wall.
DIMMEST_PEAK = 0.35  # Of the fluid's brightness: that of cord or roots, where they touch the wall.
CLEAR_FALL = (0.15, 0.5)  # Of the peak. A lesser fall counts for nothing, and a greater one in full.
MAX_SHIFT_MM = 0.9  # A fall further off is the edge of a root.
STIFFNESS_ALONG, STIFFNESS_AROUND = 0.1, 0.002  # Slight, since a stiff wall would round a narrowing off.
CENTRE_SMOOTHING_MM = 1.5
MAX_UNDONE_SLICE_MM = 2.5  # Thicker slices lose a waist for good, and undoing their blur only adds noise.
TIP_MM = 5.0


@dataclass(frozen=True, eq=False)
class Wall:
    tube: Tube
    vagueness_mm: Array  # (sections, rays): the width over which the classifier is unsure.
    support: Array  # (sections,): the classifier's probability in the middle.


def place_wall(
    image: Volume, straight: Straightened, stage: Stage, has_tip: bool, inside_ras: Array, outside_ras: Array
) -> Wall:
    """Starts from the last walk, and moves to half height wherever the signal falls at the wall."""
    sections, straight_sections = _through_middles(straight, stage)
    points = straight_sections.ray_points(ray_steps(RAYS, REACH_MM, STEP_MM))
    classified = straight.volume(straight.probability).sample(points)
    walked = (
        stage.mask.with_voxels(stage.probability).sample(points) + classified
    ) / 2  # Less stepped than the walk's.
    walked[..., -1] = 0
    radii = np.where(walked[..., 0] > 0.5, crossing_mm(-walked, -0.5, 0, STEP_MM), 0)
    fluid = np.interp(-straight_sections.centres[:, 2], ROW_MM * np.arange(len(straight.fluid)), straight.fluid)
    radii += _shifts_to_half_height(image, Tube(sections, radii), fluid)
    is_seen = image.grid.contains(sections.ray_points(radii), 0.3) & image.grid.contains(sections.centres)[:, None]
    radii = fit_radii(radii, np.where(is_seen, 1.0, 1e-4), STIFFNESS_ALONG, STIFFNESS_AROUND)
    radii = _unblurred_along(radii, image.grid.spacing_mm[2])
    if has_tip:
        radii *= np.sqrt(np.minimum(np.arange(len(radii), 0, -1) / TIP_MM, 1))[:, None]
    radii = np.clip(radii, *limits_from_clicks(inside_ras, outside_ras, sections, RAYS))
    vagueness_mm = 4 * (classified * (1 - classified)).sum(-1) * STEP_MM
    return Wall(Tube(sections, radii), vagueness_mm, classified[..., :4].mean((1, 2)))


def _unblurred_along(radii_mm: Array, slice_mm: float) -> Array:
    """Slices and their interpolation blur the wall along the spine, which widens a waist. This takes that back."""
    variance_mm2 = (min(slice_mm, MAX_UNDONE_SLICE_MM) ** 2 + STEP_ALONG_MM**2) / 3
    bends = ndimage.gaussian_filter1d(radii_mm, 1.0, axis=0, order=2, mode="nearest", truncate=6)
    return np.maximum(radii_mm - variance_mm2 / 2 * bends, MIN_RADIUS_MM)


def _through_middles(straight: Straightened, stage: Stage) -> tuple[Sections, Sections]:
    """Sections 1 mm apart about the medial line: in the world, and the same at their straight places."""
    line = CentreLine.through(straight.rows.centres)
    medial = stage.mask.grid.to_ras(stage.medial.points[::-1])
    along_mm = line.distances_mm
    middles = interpolate_rows(along_mm, -medial[:, 2], medial[:, :2])
    right, front = ndimage.gaussian_filter1d(middles, CENTRE_SMOOTHING_MM, axis=0, mode="nearest").T
    rows_mm = ROW_MM * np.arange(len(straight.rows))
    planes = Sections(*(interpolate_rows(along_mm, rows_mm, each) for each in vars(straight.rows).values()))
    axes = (np.tile(axis, (len(along_mm), 1)) for axis in np.eye(3)[:2])
    return (
        Sections(planes.points(right, front), planes.right, planes.anterior),
        Sections(np.column_stack([right, front, -along_mm]), *axes),
    )


def _shifts_to_half_height(image: Volume, tube: Tube, fluid: Array) -> Array:
    """How far each radius is from where the signal is halfway between its peak inside and its trough outside."""
    steps = np.arange(RIBBON_STEP_MM / 2, 2 * RIBBON_MM, RIBBON_STEP_MM)
    ribbon = image.sample(tube.sections.ray_points(tube.radii_mm[..., None] + steps - RIBBON_MM)) / fluid[:, None, None]
    inner, outer = np.split(ribbon, 2, -1)
    peak, trough = inner.max(-1, keepdims=True), outer.min(-1, keepdims=True)
    shifts_mm = crossing_mm(-ribbon, -(peak + trough) / 2, inner.argmax(-1, keepdims=True), RIBBON_STEP_MM) - RIBBON_MM
    clarity = np.interp(((peak - trough) / np.maximum(peak, DIMMEST_PEAK))[..., 0], CLEAR_FALL, (0, 1))
    return np.asarray(clarity * shifts_mm * np.exp(-((shifts_mm / MAX_SHIFT_MM) ** 4)))
