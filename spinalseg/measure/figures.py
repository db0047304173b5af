"""The figures of a batch of sections, each a square of fractions indexed [right, anterior]."""

import numpy as np

from spinalseg.geometry.sections import ray_angles
from spinalseg.geometry.volume import Array

STRIP_MM = 3.0
HULL_SIDES = 48


def section_figures(images: Array, offsets_mm: Array) -> dict[str, Array]:
    """`offsets_mm` are the pixels' positions along either axis. "right_mm" and "front_mm" locate the centroid."""
    pixel_mm = offsets_mm[1] - offsets_mm[0]
    right, front = _centroids(images, offsets_mm)
    strip = np.clip((STRIP_MM / 2 - abs(offsets_mm - right[:, None])) / pixel_mm + 0.5, 0, 1)
    # Blur leaves the area as it is, but would widen the moments and the hull, so those use the 0.5 outline.
    crisp = np.clip((images - 0.5) * 3 + 0.5, 0, 1)
    across_mm, eccentricity = _ellipse(crisp, offsets_mm)
    return {
        "right_mm": right,
        "front_mm": front,
        "area_mm2": images.sum((1, 2), float) * pixel_mm**2,
        "diameter_ap_mm": (images.sum(2) * strip).sum(1) / (strip.sum(1) + 1e-9) * pixel_mm,
        "diameter_rl_mm": across_mm,
        "eccentricity": eccentricity,
        "solidity": np.minimum(crisp.sum((1, 2)) * pixel_mm**2 / _hull_areas(images, offsets_mm), 1),
    }


def _centroids(images: Array, offsets_mm: Array) -> tuple[Array, Array]:
    total = images.sum((1, 2)) + 1e-9
    return images.sum(2) @ offsets_mm / total, images.sum(1) @ offsets_mm / total


def _ellipse(images: Array, offsets_mm: Array) -> tuple[Array, Array]:
    """The axis nearer to right-left, and the eccentricity, of the ellipse with equal second moments."""
    total = images.sum((1, 2)) + 1e-9
    right, front = _centroids(images, offsets_mm)
    rr = images.sum(2) @ offsets_mm**2 / total - right**2
    aa = images.sum(1) @ offsets_mm**2 / total - front**2
    ra = images @ offsets_mm @ offsets_mm / total - right * front
    spread = np.hypot((rr - aa) / 2, ra)
    major, minor = (rr + aa) / 2 + spread + 1e-9, np.maximum((rr + aa) / 2 - spread, 0)
    return 4 * np.sqrt(np.where(rr >= aa, major, minor)), np.sqrt(1 - minor / major)


def _hull_areas(images: Array, offsets_mm: Array) -> Array:
    """The area inside tangent lines in evenly spread directions, from each column's two outer 0.5 crossings."""
    pixel_mm, inside = offsets_mm[1] - offsets_mm[0], images >= 0.5
    angles = ray_angles(HULL_SIDES)
    reach = np.full((len(images), HULL_SIDES), -1e3)
    for sign in (1, -1):
        columns = images[..., ::sign]
        first = np.maximum(inside[..., ::sign].argmax(2), 1)[..., None]
        outer, inner = (np.take_along_axis(columns, first - back, 2) for back in (1, 0))
        front = sign * (
            offsets_mm[0] + (first - np.clip((inner - 0.5) / np.maximum(inner - outer, 1e-6), 0, 1)) * pixel_mm
        )
        heights = offsets_mm[:, None] * np.cos(angles) + front * np.sin(angles)
        reach = np.maximum(reach, np.where(inside.any(2, keepdims=True), heights, -1e3).max(1))
    step = angles[1]
    sides = (np.roll(reach, 1, 1) + np.roll(reach, -1, 1) - 2 * reach * np.cos(step)) / np.sin(step)
    return np.maximum((reach * sides).sum(1) / 2, 1e-6)
