"""Masks with known answers, made without the product's own rasteriser."""

import numpy as np
from scipy.spatial.transform import Rotation

from spinalseg import Volume, measure_mask, segment_cord
from spinalseg.geometry.affines import shifted
from spinalseg.geometry.resample import onto
from spinalseg.geometry.volume import Grid


def render(depth_mm, half_size_mm=(45, 45, 45), spacing_mm=(1.0, 1.0, 1.0)):
    """Fractions from a function of x, y and z that is positive inside, by counting 27 points a voxel."""
    axes = [np.arange(-half, half + 1e-6, mm) for half, mm in zip(half_size_mm, spacing_mm)]
    x, y, z = np.meshgrid(*axes, indexing="ij", sparse=True)
    shifts = np.random.default_rng(0).uniform(-1 / 6, 1 / 6, (27, 3)) + (np.indices((3, 3, 3)).reshape(3, -1).T - 1) / 3
    total = sum((depth_mm(x + a, y + b, z + c) > 0) + 0 * (x + y + z) for a, b, c in shifts * spacing_mm)
    affine = np.diag([*spacing_mm, 1.0])
    affine[:3, 3] = np.negative(half_size_mm)
    return Volume((total / 27).astype(np.float32), affine)


def tube(across_mm=12.0, deep_mm=8.0, tilt_deg=(0, 0), **options):
    """`deep_mm` may be a function of height."""
    turn = Rotation.from_euler("xy", tilt_deg, degrees=True).as_matrix()

    def depth(x, y, z):
        u, v, w = (turn[0, n] * x + turn[1, n] * y + turn[2, n] * z for n in range(3))
        return 1 - np.hypot(2 * u / across_mm, 2 * v / (deep_mm(w) if callable(deep_mm) else deep_mm))

    return render(depth, **options)


def turned(degrees, shift_mm=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), shift_mm
    return matrix


def moved(volume, matrix):
    return Volume(volume.voxels, matrix @ volume.ijk_to_ras)


def reordered(volume, order, flips):
    volume = Volume(volume.voxels.transpose(order), volume.ijk_to_ras[:, [*order, 3]])
    for axis in np.flatnonzero(flips):
        volume = volume.flipped(int(axis))
    return volume.with_voxels(np.asfortranarray(volume.voxels))


def later_visit(scan, line, shrink=0.98):
    """Moved, and shrunk across the cord."""
    centre, along = line.points_ras.mean(0), line.tangents.mean(0) / np.linalg.norm(line.tangents.mean(0))
    warp = np.eye(4)
    warp[:3, :3] = turned((2, -1.5, 3))[:3, :3] @ (shrink * np.eye(3) + (1 - shrink) * np.outer(along, along))
    warp[:3, 3] = centre - warp[:3, :3] @ centre + (1.3, -2.2, 3.4)
    return onto(moved(scan, warp), scan.grid, order=3)


def as_axial_slab(scan, cord, degrees=0, model=None):
    """Stores 45 mm of the scan on voxels of 0.6 x 0.6 x 3 mm. Returns the height found and the gain in area."""
    slab_to_ras = turned((degrees, 0, 0), cord.line.at(50)) @ np.diag([0.6, 0.6, 3, 1])
    slab = onto(scan, Grid((80, 120, 15), shifted(slab_to_ras, (-40, -60, -7))), order=3)
    found, expected = measure_mask(segment_cord(slab, model=model)), measure_mask(cord)
    heights_mm = found["s_mm"][found.whole > 0]
    same_stretch = (expected["s_mm"] >= heights_mm.min()) & (expected["s_mm"] <= heights_mm.max())
    return np.ptp(heights_mm), found.mean() / expected.mean(where=same_stretch) - 1
