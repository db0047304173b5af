"""The canal's wall. It lies on bone where rays meet any, and follows the walker's probability across the gaps."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from spinalseg.canal.bone import Rays, cast_rays
from spinalseg.canal.features import VOXEL_MM
from spinalseg.canal.settings import CANAL_SETTINGS
from spinalseg.geometry.centreline import CentreLine, smoothed
from spinalseg.geometry.points import Clicks
from spinalseg.geometry.sections import ALONG_AROUND, Sections, ray_steps
from spinalseg.geometry.tube import MIN_RADIUS_MM, Tube, fit_radii
from spinalseg.geometry.volume import Array, Volume
from spinalseg.progress import Progress
from spinalseg.walks.wall import half_probability_mm, limits_from_clicks

BONE, WALL = CANAL_SETTINGS.bone, CANAL_SETTINGS.wall


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the wall is placed by."""

    hu: Volume  # The scan's own voxels.
    walked: Volume  # The last walk's probability.
    right_ras: Array
    clicks: Clicks


@dataclass(frozen=True, eq=False)
class Wall:
    """A section of the canal for each point of a line."""

    tube: Tube
    line: CentreLine
    rays: Rays
    is_on_bone: Array  # [section, ray]
    walked_mm: Array  # [section, ray]: where the walk alone has the wall.

    def __getitem__(self, rows: slice) -> Self:
        line = CentreLine(self.line.points_ras[rows])
        return type(self)(self.tube[rows], line, self.rays[rows], self.is_on_bone[rows], self.walked_mm[rows])


def place_wall(evidence: Evidence, line: CentreLine, progress: Progress) -> Wall:
    """The wall around the walk's line or, if that proves to be off its middle, around a better line."""
    wall = _fit(evidence, CentreLine.through(line.points_ras, WALL.line_smoothing_mm), progress)
    for _ in range(WALL.max_fits - 1):
        is_in_scan = evidence.hu.grid.contains(wall.line.points_ras)[:, None]
        middles = smoothed(np.where(is_in_scan, wall.tube.centroids_ras, wall.line.points_ras), WALL.centring_mm)
        if np.linalg.norm(middles - wall.line.points_ras, axis=1).max() < WALL.off_centre_mm:
            break
        wall = _fit(evidence, CentreLine.through(middles), progress)
    return wall


def walked_wall(evidence: Evidence, line: CentreLine, progress: Progress) -> Wall:
    """The wall of the walk's own mask, by which the paper's result is doubted."""
    sections = Sections.across(line, evidence.right_ras)
    rays, radii_mm = cast_rays(evidence.hu, sections, progress), _walked_mm(evidence.walked, sections)
    is_on_bone = abs(rays.bone_mm - radii_mm) < CANAL_SETTINGS.doubts.near_walk_mm
    return Wall(Tube(sections, np.maximum(radii_mm, MIN_RADIUS_MM)), line, rays, is_on_bone, radii_mm)


def _fit(evidence: Evidence, line: CentreLine, progress: Progress) -> Wall:
    sections = Sections.across(line, evidence.right_ras)
    rays = cast_rays(evidence.hu, sections, progress)
    walked_mm = _walked_mm(evidence.walked, sections)
    expected_mm, usual_mm = _expected_mm(walked_mm, rays.has_contrast, evidence.hu.grid.contains(line.points_ras))
    least_mm, most_mm = limits_from_clicks(evidence.clicks, sections, BONE.rays)
    bone_mm = np.where((rays.bone_mm >= least_mm) & (rays.bone_mm <= most_mm), rays.bone_mm, np.nan)

    def surface_through(is_used: Array, stiffness: tuple[float, float]) -> Array:
        return fit_radii(bone_mm, np.where(is_used, 1.0, 0.0), *stiffness, expected_mm, WALL.open_weight)

    is_wall = _is_wall(bone_mm, usual_mm)
    beyond_mm = bone_mm - surface_through(is_wall, WALL.stiff_fit)
    is_on_bone = beyond_mm < np.where(is_wall, WALL.kept_beyond_mm, WALL.regained_beyond_mm)
    radii_mm = np.clip(surface_through(is_on_bone, WALL.supple_fit), least_mm, most_mm)
    return Wall(Tube(sections, radii_mm), line, rays, is_on_bone, walked_mm)


def _walked_mm(walked: Volume, sections: Sections) -> Array:
    steps_mm = ray_steps(BONE.rays, WALL.walk_reach_mm, WALL.walk_step_mm)
    return half_probability_mm(walked.sample(sections.ray_points(steps_mm)), WALL.walk_step_mm)


def _expected_mm(walked_mm: Array, has_contrast: Array, is_in_scan: Array) -> tuple[Array, Array]:
    """Where the walk expects the wall on each ray, and where it usually has it in that direction."""
    steady_mm = ndimage.median_filter(walked_mm, (WALL.walk_length_mm, 1), mode="reflect")
    steady_mm = ndimage.gaussian_filter(
        steady_mm[_rows_clear_of_edges(is_in_scan)], WALL.walk_smoothing_steps, mode=ALONG_AROUND
    )
    usual_mm = np.quantile(walked_mm, WALL.usual_quantile, axis=0)
    expected_mm = usual_mm + np.clip(steady_mm - usual_mm, *WALL.walk_range_mm)
    least_mm = WALL.contrast_radius_mm * has_contrast[:, None]
    return np.maximum(expected_mm + WALL.walk_inset_mm, least_mm), np.maximum(usual_mm + WALL.walk_inset_mm, least_mm)


def _rows_clear_of_edges(is_in_scan: Array) -> Array:
    """For each section, the nearest whose median lies wholly in the scan.

    A foramen at the scan's edge has no bone beyond it, so a median that the edge cuts short would keep its bulge.
    """
    rows, inside, half = np.arange(len(is_in_scan)), np.flatnonzero(is_in_scan), WALL.walk_length_mm // 2
    if len(inside) < WALL.walk_length_mm:
        return rows
    first = 0 if is_in_scan[0] else inside[0] + half
    last = rows[-1] if is_in_scan[-1] else inside[-1] - half
    return np.clip(rows, first, last)


def _is_wall(bone_mm: Array, usual_mm: Array) -> Array:
    """Rejects bone that a ray met only after it left through a gap.

    A morphological opening along the canal removes outward bulges and keeps inward ones, which are disease.
    """
    envelope_mm = ndimage.grey_opening(np.nan_to_num(bone_mm, nan=BONE.reach_mm), (WALL.opening_mm, 1), mode="reflect")
    without_grooves_mm = ndimage.grey_opening(envelope_mm, (1, WALL.opening_rays), mode="wrap")
    envelope_mm = np.minimum(envelope_mm, without_grooves_mm + WALL.bulge_mm)
    return (bone_mm < envelope_mm + WALL.bulge_mm) & (bone_mm < WALL.max_in_usual_radii * usual_mm + VOXEL_MM)
