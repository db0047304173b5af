"""Steps that place any wall below voxel size, on rays across a centre line."""

import numpy as np

from spinalseg.geometry.centreline import STEP_MM
from spinalseg.geometry.points import Clicks
from spinalseg.geometry.sections import Sections, crossing_mm, ray_angles
from spinalseg.geometry.volume import Array
from spinalseg.walks.settings import WALKS_SETTINGS

CLICKS = WALKS_SETTINGS.clicks


def half_probability_mm(probabilities: Array, step_mm: float) -> Array:
    """How far out each ray's probability of being inside first falls to a half. It is 0 if the ray starts outside."""
    outside = 1 - probabilities
    outside[..., -1] = 1  # A ray that never leaves ends at its last step.
    return np.where(outside[..., 0] < 0.5, crossing_mm(outside, 0.5, 0, step_mm), 0)


def limits_from_clicks(clicks: Clicks, sections: Sections, rays: int) -> tuple[Array, Array]:
    """The least and the greatest radii that keep inside points in and outside points out, easing off around each."""
    least_mm, most_mm = np.zeros((len(sections), rays)), np.full((len(sections), rays), np.inf)
    for point_ras in clicks.inside_ras:
        radius_mm, easing_mm = _radius_and_easing_mm(point_ras, sections, rays)
        least_mm = np.maximum(least_mm, radius_mm + CLICKS.margin_mm - easing_mm)
    for point_ras in clicks.outside_ras:
        radius_mm, easing_mm = _radius_and_easing_mm(point_ras, sections, rays)
        most_mm = np.minimum(most_mm, radius_mm - CLICKS.margin_mm + easing_mm)
    return least_mm, most_mm


def _radius_and_easing_mm(point_ras: Array, sections: Sections, rays: int) -> tuple[float, Array | float]:
    """A point's distance from the line, and how far each ray is excused from its limit."""
    row = np.linalg.norm(point_ras - sections.centres, axis=1).argmin()
    offset = point_ras - sections.centres[row]
    right_mm, front_mm = offset @ sections.right[row], offset @ sections.anterior[row]
    radius_mm = np.hypot(right_mm, front_mm)
    is_past_end = np.linalg.norm(offset) > radius_mm + STEP_MM
    if is_past_end or not CLICKS.reach_mm[0] < radius_mm < CLICKS.reach_mm[1]:
        return radius_mm, np.inf
    along_mm = (np.arange(len(sections))[:, None] - row) * STEP_MM
    around_mm = radius_mm * np.angle(np.exp(1j * (ray_angles(rays) - np.arctan2(front_mm, right_mm))))
    return radius_mm, (along_mm / CLICKS.easing_along_mm) ** 2 + (around_mm / CLICKS.easing_around_mm) ** 2
