"""Steps that place any wall below voxel size, on rays across a centre line."""

import numpy as np

from spinalseg.geometry.sections import Sections, ray_angles
from spinalseg.geometry.volume import Array

CLICK_MARGIN_MM, CLICK_REACH_MM = 1.2, 20.0


def crossing_mm(profiles: Array, level: Array | float, first: Array | int, step_mm: float) -> Array:
    """How far out each ray first reaches `level`, from its step `first` on. Steps are as in `ray_steps`."""
    steps = np.arange(profiles.shape[-1])
    after = np.maximum(((profiles >= level) & (steps >= first)).argmax(-1), 1)[..., None]
    below, above = np.take_along_axis(profiles, after - 1, -1), np.take_along_axis(profiles, after, -1)
    return ((after - 0.5 + np.clip((level - below) / np.maximum(above - below, 1e-3), 0, 1)) * step_mm)[..., 0]


def limits_from_clicks(inside_ras: Array, outside_ras: Array, sections: Sections, rays: int) -> tuple[Array, Array]:
    """The least and the greatest radii that keep inside points in and outside points out, easing off round each."""
    least, most = np.zeros((len(sections), rays)), np.full((len(sections), rays), np.inf)
    for points, is_inside in ((inside_ras, True), (outside_ras, False)):
        for point in points:
            row = np.linalg.norm(point - sections.centres, axis=1).argmin()
            offset = point - sections.centres[row]
            right, front = offset @ sections.right[row], offset @ sections.anterior[row]
            radius = np.hypot(right, front)
            if not 3 < radius < CLICK_REACH_MM or np.linalg.norm(offset) > radius + 1:
                continue
            turn = np.angle(np.exp(1j * (ray_angles(rays) - np.arctan2(front, right))))
            easing_mm = (np.arange(len(sections))[:, None] - row) ** 2 / 25 + (radius * turn) ** 2 / 8
            if is_inside:
                least = np.maximum(least, radius + CLICK_MARGIN_MM - easing_mm)
            else:
                most = np.minimum(most, radius - CLICK_MARGIN_MM + easing_mm)
    return least, most
