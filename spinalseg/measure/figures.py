"""The figures of a batch of sections, each a square of fractions indexed [right, anterior]."""

import numpy as np
from scipy.spatial import ConvexHull

from spinalseg.geometry.sections import crossing_mm
from spinalseg.geometry.volume import Array

STRIP_MM = 3.0


def centroids_and_areas(images: Array, offsets_mm: Array) -> dict[str, Array]:
    """`offsets_mm` are the pixels' positions along either axis. "right_mm" and "front_mm" locate the centroid."""
    right, front = _centroids(images, offsets_mm)
    pixel_mm = offsets_mm[1] - offsets_mm[0]
    return {"right_mm": right, "front_mm": front, "area_mm2": images.sum((1, 2), float) * pixel_mm**2}


def section_figures(images: Array, offsets_mm: Array) -> dict[str, Array]:
    """The same with the figures of shape, which take far longer."""
    pixel_mm, figures = offsets_mm[1] - offsets_mm[0], centroids_and_areas(images, offsets_mm)
    strip = np.clip((STRIP_MM / 2 - abs(offsets_mm - figures["right_mm"][:, None])) / pixel_mm + 0.5, 0, 1)
    # Blur leaves the area as it is, but would widen the moments and the hull, so those use the 0.5 outline.
    crisp = np.clip((images - 0.5) * 3 + 0.5, 0, 1)
    across_mm, eccentricity = _ellipse(crisp, offsets_mm)
    return figures | {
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
    """The area of each section's convex hull, through the outer 0.5 crossings of its rows and columns."""
    from_behind, from_left = _outer_crossings(images, offsets_mm), _outer_crossings(images.swapaxes(1, 2), offsets_mm)
    areas_mm2 = np.full(len(images), np.inf)  # A section too small to have a hull has no solidity.
    for row, points in enumerate(np.concatenate([from_behind, from_left[..., ::-1]], 1)):
        if len(outline := points[np.isfinite(points).all(1)]):
            areas_mm2[row] = ConvexHull(outline, qhull_options="QJ").volume
    return areas_mm2


def _outer_crossings(images: Array, offsets_mm: Array) -> Array:
    """For each line along the last axis, the two points (across, along) where it enters the section, or NaN."""
    pixel_mm, crossings = offsets_mm[1] - offsets_mm[0], []
    for sign in (1, -1):
        lines = images[..., ::sign]
        along_mm = sign * (offsets_mm[0] - pixel_mm / 2 + crossing_mm(lines, 0.5, 0, pixel_mm))
        along_mm[lines.max(2) < 0.5] = np.nan
        crossings.append(np.stack(np.broadcast_arrays(offsets_mm, along_mm), -1))
    return np.concatenate(crossings, 1)
