"""The continuous refinement: a network reads a ribbon of image round the outline, and says where the edge is.

The ribbon moves with the outline, so repeating the step settles on the edge wherever the path began.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinalseg.cord.edge import edge_offsets
from spinalseg.geometry.centreline import interpolate_rows, smoothed
from spinalseg.geometry.sections import ray_angles
from spinalseg.geometry.tube import Tube, fit_radii
from spinalseg.geometry.volume import Array, Volume
from spinalseg.networks import Network, sigmoid
from spinalseg.progress import Progress

RAYS = 32
RIBBON_OFFSETS_MM = np.array([-5.5, -4.2, -3.3, -2.6, *np.arange(-2, 2.01, 0.4), 2.6, 3.3, 4.2, 5.5, 7, 9])
ANSWER_STEP_MM = 0.4
ANSWER_OFFSETS_MM = np.arange(-6, 7) * ANSWER_STEP_MM
NEAR_RAYS, FAR_RAYS, FAR_SLICES_MM = (-1, 0, 1), (-8, -4, -2, 2, 4, 8, 16), (-14, -8, -3, 3, 8, 14)
_FINE, _COARSE = len(RIBBON_OFFSETS_MM), len(RIBBON_OFFSETS_MM[::2])
FEATURE_COUNT = (len(NEAR_RAYS) + 1) * _FINE + (len(FAR_RAYS) + len(FAR_SLICES_MM)) * (_COARSE + 1) + len(NEAR_RAYS) + 6
PASSES = 4
SHARP_EDGE_MM = 0.2
LAST_STIFFNESS = 0.3  # Along the cord, once the edge is placed. More would round a compression off.


@dataclass(frozen=True, eq=False)
class Outline:
    tube: Tube
    blur_mm: Array  # (sections, rays): how unsure the network is of each radius.


def refine_outline(
    image: Volume, tube: Tube, trust: Array, pins: Array, network: Network, progress: Progress
) -> Outline:
    """`tube` has a section in each of a run of the image's slices.

    Where `trust` is 0 the neighbours' shape and place are carried across, by way of any row of `pins` that is not NaN.
    """
    gap_mm = image.grid.spacing_mm[2]
    for _ in range(PASSES):
        tube = tube.about(_steady_centres(tube.centroids_ras, trust > 0.3, pins, gap_mm))
        features = ribbon_features(image, tube).reshape(-1, FEATURE_COUNT)
        inside = sigmoid(network.log_odds(features)).reshape(*tube.radii_mm.shape, -1)
        radii = tube.radii_mm + (inside - 0.5).sum(-1) * ANSWER_STEP_MM
        blur_mm = (inside * (1 - inside)).sum(-1) * ANSWER_STEP_MM
        weights = (SHARP_EDGE_MM / np.maximum(blur_mm, SHARP_EDGE_MM)) ** 2 * trust[:, None] + 1e-4
        tube = Tube(tube.sections, fit_radii(radii, weights, along=1.0 / gap_mm**2, around=0.004))
        progress.tick()
    offsets_mm, in_lesion = edge_offsets(image, tube)
    tube = Tube(tube.sections, tube.radii_mm + offsets_mm)
    tube = tube.about(_steady_centres(tube.centroids_ras, (trust > 0.3) & ~in_lesion.any(1), pins, gap_mm))
    radii = fit_radii(tube.radii_mm, np.where(in_lesion, 1e-4, weights), along=LAST_STIFFNESS / gap_mm**2, around=0.004)
    return Outline(Tube(tube.sections, radii), blur_mm)


def _steady_centres(centroids: Array, trusted: Array, pins: Array, gap_mm: float) -> Array:
    centres, rows = np.where(trusted[:, None], centroids, pins), np.arange(len(centroids))
    known = np.isfinite(centres[:, 0])
    return smoothed(interpolate_rows(rows, rows[known], centres[known]), 3.0 / gap_mm)


def ribbon_features(image: Volume, tube: Tube) -> Array:
    """Features (sections, rays, FEATURE_COUNT): each ray's profile, its neighbours' and the outline's local shape."""
    spacing_mm, radii = image.grid.spacing_mm, tube.radii_mm.astype(np.float32)
    ribbon = image.sample(tube.sections.ray_points(radii[..., None] + RIBBON_OFFSETS_MM))
    ribbon = ndimage.gaussian_filter1d(ribbon, 0.7 / spacing_mm[2], axis=0, mode="nearest")
    near_edge = ribbon[..., 1:-3]
    ribbon = ribbon - np.median(ribbon[..., 1:4], (1, 2), keepdims=True)
    ribbon = np.clip(ribbon / (near_edge.std((1, 2), keepdims=True) + np.float32(0.003)), -5, 5)
    coarse = ndimage.gaussian_filter(ribbon, (1.5 / spacing_mm[2], 0.6, 0.5), mode=("nearest", "wrap", "nearest"))[
        ..., ::2
    ]
    parts = [np.broadcast_to(ribbon.mean(1, keepdims=True), ribbon.shape)]
    for shifts, profiles in ((NEAR_RAYS, ribbon), (FAR_RAYS, coarse)):
        for shift in shifts:
            parts += [np.roll(profiles, shift, 1), (np.roll(radii, shift, 1) - radii)[..., None]]
    for offset_mm in FAR_SLICES_MM:
        steps = np.sign(offset_mm) * max(1, round(abs(offset_mm) / spacing_mm[2]))
        rows = np.clip(np.arange(len(radii)) + steps, 0, len(radii) - 1)
        parts += [coarse[rows], (radii[rows] - radii)[..., None]]
    angles = ray_angles(RAYS)
    facts = np.broadcast_arrays(radii / 2 - 2, np.cos(angles), np.sin(angles), *np.log(spacing_mm))
    return np.concatenate([*parts, np.stack(facts, -1)], -1, dtype=np.float32)
