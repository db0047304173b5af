"""Crops of CT, warped and spoiled to stand in for the scans that the cases lack."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from spinalseg.canal.features import VOXEL_MM
from spinalseg.geometry.volume import Array, Volume
from spinalseg.phantoms import CtPhantom
from spinalseg.phantoms.frame import blend
from spinalseg.training.cases import TracedCanal

FAR_MM = 25.0
UNKNOWN = -1.0


@dataclass(frozen=True, eq=False)
class Source:
    """A scan at 2 mm, with each voxel's distance from the centre line, and its offset in front of the line."""

    hu: Volume
    distance_mm: Array
    ahead_mm: Array
    line_ras: Array | None


@dataclass(frozen=True, eq=False)
class Crop:
    """A warped piece of CT at 2 mm, with each voxel's distance from the canal's line."""

    hu: Array
    distance_mm: Array  # UNKNOWN where a voxel may teach nothing.
    scale: float


def labelled_source(hu: Volume, canal: TracedCanal | None) -> Source:
    """A 2 mm scan with its distances from the line. With no line, all of it is far from any canal."""
    distance, ahead = np.full(hu.grid.shape, FAR_MM, np.float32), np.zeros(hu.grid.shape, np.float32)
    if canal is None:
        return Source(hu, distance, ahead, None)
    points = canal.line.points_ras
    box = hu.grid.box_around(points, FAR_MM)
    ras = hu.grid.to_ras(np.moveaxis(np.mgrid[box], 0, -1))
    found, nearest = KDTree(points).query(ras, distance_upper_bound=FAR_MM)
    distance[box] = np.minimum(found, FAR_MM)
    ahead[box] = ras[..., 1] - points[np.minimum(nearest, len(points) - 1), 1]
    x, y, z = hu.grid.to_ras(np.moveaxis(np.indices(hu.grid.shape), 0, -1)).transpose(3, 0, 1, 2)
    for end, point, sign in ((canal.top, points[0], 1), (canal.bottom, points[-1], -1)):
        past_mm = sign * (z - point[2])
        # Past an end that is only where the tracing stops, the canal goes on somewhere near.
        if end == "foramen-magnum":
            distance[past_mm > 2] = FAR_MM
        else:
            reach_mm = 45 if end == "sacrum" else np.inf
            ahead_mm = y - point[1]  # Below a tracing the spine runs backwards, away from the gullet.
            near = (abs(x - point[0]) < 15 + 0.3 * past_mm) & (ahead_mm > -15 - 1.2 * past_mm)
            near &= ahead_mm < 15 + (1.2 if sign > 0 else 0.2) * past_mm
            distance[near & (past_mm > 0) & (past_mm < reach_mm) & (distance > 2.5)] = UNKNOWN
    return Source(hu, distance, ahead, points)


def random_phantom(rng: np.random.Generator) -> tuple[Volume, TracedCanal]:
    """A phantom of random size and bend, which may end at a skull or in legs."""
    end = rng.choice(["skull", "legs", "none"])
    across_mm = rng.uniform(15, 27)
    rendered = CtPhantom(
        size_mm=(120, 130, 130),
        spacing_mm=(1.3, 1.3, 1.3),
        canal_mm=(across_mm, across_mm * rng.uniform(0.6, 0.95)),
        level_mm=rng.uniform(18, 36),
        bow_mm=rng.uniform(-12, 12),
        cortex_hu=rng.uniform(500, 1200),
        marrow_hu=rng.uniform(120, 600),
        skull_at_mm=20 if end == "skull" else None,
        legs_at_mm=-20 if end == "legs" else None,
        seed=int(rng.integers(1 << 30)),
    ).render()
    return rendered.scan, TracedCanal(
        rendered.line, "foramen-magnum" if end == "skull" else "image-edge", "sacrum" if end == "legs" else "image-edge"
    )


def random_crop(source: Source, rng: np.random.Generator) -> Crop:
    """A piece of the source, mostly on the spine, with a new size, pose and flaws."""
    on_spine = source.line_ras is not None and rng.random() < 0.7
    scale = rng.uniform(0.55, 0.85) if rng.random() < 0.2 else rng.uniform(0.85, 1.15)
    if on_spine:
        assert source.line_ras is not None
        along = rng.choice([rng.random(), rng.random(), 0, 1])  # The ends are rare, and matter.
        centre = source.line_ras[round(along * (len(source.line_ras) - 1))] + rng.normal(0, 6, 3)
        shape = rng.integers((28, 36, 24), (64, 72, 64))
    else:
        flesh = np.argwhere(source.hu.voxels[::4, ::4, ::4] > rng.choice([-200, 200])) * 4
        centre, shape = source.hu.grid.to_ras(rng.choice(flesh)), np.array([72, 72, 44])
    ijk = np.ascontiguousarray(np.moveaxis(source.hu.grid.to_ijk(centre + _warped_offsets(shape, scale, rng)), -1, 0))
    nearest = tuple(np.clip(axis + 0.5, 0, n - 1).astype(np.intp) for axis, n in zip(ijk, source.hu.grid.shape))
    inside = np.logical_and.reduce([abs(axis - rounded) <= 1 for axis, rounded in zip(ijk, nearest)])
    hu = ndimage.map_coordinates(source.hu.voxels, ijk, order=1, mode="nearest")
    distance = np.where(inside, source.distance_mm[nearest], UNKNOWN)
    hu = _spoiled(hu, source.distance_mm[nearest], source.ahead_mm[nearest], rng)
    if not on_spine and rng.random() < 0.5:
        hu = _with_long_bones(hu, distance, rng)
    if rng.random() < 0.1:  # Exports often pad a short scan with air.
        cut = (
            slice(rng.integers(3, shape[2] // 2))
            if rng.random() < 0.5
            else slice(-rng.integers(3, shape[2] // 2), None)
        )
        hu[..., cut], distance[..., cut] = -1000, UNKNOWN
    return Crop(hu.astype(np.int16), distance.astype(np.float16), scale)


def _with_long_bones(hu: Array, distance_mm: Array, rng: np.random.Generator) -> Array:
    """Shafts and flat bones, whose marrow is ringed like a canal. The cases hold few limbs and hips."""
    if (distance_mm[distance_mm >= 0] < FAR_MM).any():
        return hu
    offsets = (np.moveaxis(np.indices(hu.shape, np.float32), 0, -1) - np.array(hu.shape, np.float32) / 2) * VOXEL_MM
    for _ in range(rng.integers(1, 4)):
        turn = Rotation.from_euler("zxy", (rng.uniform(0, 180), *rng.normal(0, 20, 2)), degrees=True).as_matrix()
        u, v, along = np.moveaxis((offsets - rng.uniform(-35, 35, 3)) @ turn, -1, 0)
        radius = rng.uniform(7, 17) + np.maximum(along - rng.uniform(-20, 80), 0) * rng.uniform(0, 0.5)
        depth = radius - np.hypot(u / rng.choice([1, 1.2, rng.uniform(1, 3)]), v)
        hu = blend(hu, np.clip((depth + rng.uniform(0, 30)) / 2, 0, 1), np.clip(hu, -100, 60))
        hu = blend(hu, np.clip(depth / 2 + 0.5, 0, 1), rng.uniform(300, 1400))
        marrow = rng.uniform(-100, 160) + 25 * rng.standard_normal(hu.shape)
        hu = blend(hu, np.clip((depth - rng.uniform(1.5, 7)) / 2 + 0.5, 0, 1), marrow)
    return hu


def _warped_offsets(shape: Array, scale: float, rng: np.random.Generator) -> Array:
    """Tilt, twist, a bend and a mirror, as offsets in mm from the crop's centre."""
    offsets = (np.moveaxis(np.indices(tuple(shape)), 0, -1) - shape / 2) * VOXEL_MM
    strength = rng.choice([0.4, 1.0, 1.8], p=[0.45, 0.35, 0.2])
    offsets[..., :2] += offsets[..., 2:] ** 2 * rng.normal(0, 0.0012 * strength, 2)
    turn = Rotation.from_euler(
        "xyz", np.clip(rng.normal(0, (11, 13, 11)) * strength, -42, 42), degrees=True
    ).as_matrix()
    stretch = rng.uniform(0.9, 1.1, 3) * (int(rng.choice([-1, 1])), 1, 1) / scale
    return (offsets * stretch) @ turn.T


def _spoiled(hu: Array, distance_mm: Array, ahead_mm: Array, rng: np.random.Generator) -> Array:
    known = distance_mm >= 0
    heights = np.arange(hu.shape[2]) - rng.integers(hu.shape[2])
    hu = np.where(hu > 70, 70 + (hu - 70) * rng.uniform(0.5, 1.35), hu)  # Thin or dense bone.
    if rng.random() < 0.1:  # Laminectomy.
        gone = known & (distance_mm < FAR_MM) & (ahead_mm < -0.75 * distance_mm) & (abs(heights) < rng.uniform(8, 25))
        hu = np.where(gone, np.minimum(hu, 50), hu)
    if rng.random() < 0.08:  # Contrast in the sac.
        sac = known & (distance_mm > rng.uniform(0, 4)) & (distance_mm < rng.uniform(6, 8))
        hu = np.where(sac, np.maximum(hu, rng.uniform(200, 600)), hu)
    if rng.random() < 0.12:  # Streaks, which are long within a slice and end with it.
        streaks = ndimage.gaussian_filter(rng.standard_normal(hu.shape), (*rng.permutation([0.8, 8.0]), 1.0))
        hu = hu + streaks / streaks.std() * rng.uniform(60, 250) * np.exp(-((heights / rng.uniform(2, 12)) ** 2))
        hu = np.where(known & (abs(distance_mm - 18) < 2.5) & (abs(ahead_mm + 12) < 2.5), 3000, hu)
    if rng.random() < 0.35:  # Thick slices, coarse pixels.
        hu = ndimage.gaussian_filter(hu, (*[rng.uniform(0, 0.8)] * 2, rng.uniform(0, 1.2)))
    return hu + rng.normal(0, 15) + rng.standard_normal(hu.shape) * rng.choice([5, 15, 50], p=[0.5, 0.35, 0.15])
