"""Moving an image to another grid."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy

from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array, Grid, Volume, memory_order
from spinalseg.progress import Progress, on_two_cores

SLAB_VOXELS = 2_000_000
OBLIQUE_DEG = 22.0


def regrid(
    volume: Volume,
    spacing_mm: Sequence[float] | Array,
    convert: Callable[[Array], Array] = lambda slab: slab.astype(np.float32, copy=False),
    progress: Progress | None = None,
) -> Volume:
    """Change the spacing along the volume's own axes, without aliasing.

    The new grid is centred on the old, so the result does not depend on how the axes were stored.
    `convert` turns raw voxels into float32. It sees one slab at a time, so a large scan is never copied whole.
    """
    steps = np.asarray(spacing_mm) / volume.grid.spacing_mm
    counts = [max(1, int((n - 1) / step + 1.5 + 1e-3)) for n, step in zip(volume.grid.shape, steps)]
    firsts = (np.array(volume.grid.shape) - 1 - (np.array(counts) - 1) * steps) / 2
    order = memory_order(volume.voxels)
    source = volume.voxels.transpose(order)
    slow, middle, fast = (
        _tent_weights(volume.grid.shape[a], firsts[a] + steps[a] * np.arange(counts[a]), steps[a]) for a in order
    )
    target = np.empty((len(slow), len(middle), len(fast)), np.float32)
    middle_bands, fast_bands = _bands(middle, 32), _bands(fast, 64)

    def fill(slow_band: tuple[slice, slice, Array]) -> None:
        rows, used, weights = slow_band
        slab = convert(source[used])
        slab = np.concatenate([band @ slab[:, inputs] for _, inputs, band in middle_bands], 1)
        slab = np.concatenate([slab[..., inputs] @ band.T for _, inputs, band in fast_bands], 2)
        target[rows] = np.tensordot(weights, slab, 1)

    rows_per_slab = max(1, int(SLAB_VOXELS / source[0].size / max(steps[order[0]], 1)))
    on_two_cores(fill, _bands(slow, rows_per_slab), progress or Progress())
    return Volume(target.transpose(np.argsort(order)), volume.grid.shifted(firsts, steps))


def near_line(
    scan: Volume, convert: Callable[[Array], Array], line: CentreLine, reach_mm: float, finest_mm: Sequence[float]
) -> Volume:
    """The upright part of a scan around a line. It keeps the scan's own voxels unless those are finer than needed."""
    part = scan.cropped(scan.grid.box_around(line.points_ras, reach_mm)).upright()
    return regrid(part, np.maximum(part.grid.spacing_mm, finest_mm), convert)


def _bands(weights: Array, rows: int) -> list[tuple[slice, slice, Array]]:
    """A banded matrix as dense blocks: a few rows each, with the columns that they use."""
    blocks = []
    for start in range(0, len(weights), rows):
        first, last = np.flatnonzero(weights[start : start + rows].any(0))[[0, -1]]
        blocks.append(
            (slice(start, start + rows), slice(first, last + 1), weights[start : start + rows, first : last + 1])
        )
    return blocks


def _tent_weights(count: int, positions: Array, step: float) -> Array:
    """Linear interpolation, widened to average the voxels that a coarser grid would skip."""
    distance = abs(np.arange(count) - np.clip(positions, 0, count - 1)[:, None])
    weights = np.maximum(1 - distance / max(1.0, 0.75 * step), 0).astype(np.float32)
    return weights / weights.sum(1, keepdims=True)


def onto(volume: Volume, grid: Grid, outside: float | None = 0.0, order: int = 1) -> Volume:
    """The volume interpolated on any grid. With `outside` None, the last voxel repeats past the edge."""
    matrix = np.linalg.inv(volume.ijk_to_ras) @ grid.ijk_to_ras
    mode = "nearest" if outside is None else "grid-constant"
    voxels = scipy.ndimage.affine_transform(
        volume.voxels, matrix, output_shape=grid.shape, output=np.float32, order=order, mode=mode, cval=outside or 0.0
    )
    return Volume(voxels, grid.ijk_to_ras)


def world_grid(points_ras: Array, spacing_mm: float, margin_mm: float = 0.0) -> Grid:
    """A grid along the world's axes that holds the points."""
    low, high = points_ras.min(0) - margin_mm, points_ras.max(0) + margin_mm
    affine = np.diag([spacing_mm, spacing_mm, spacing_mm, 1.0])
    affine[:3, 3] = low
    return Grid(tuple(int(n) + 1 for n in np.ceil((high - low) / spacing_mm)), affine)


def is_oblique(upright: Volume) -> bool:
    """Whether the voxel axes and the world's differ so much that the anatomy could follow either."""
    return bool(np.diag(upright.grid.directions).min() < np.cos(np.radians(OBLIQUE_DEG)))
