"""4 x 4 affine matrices, applied to points and to each other."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_SHEAR = 0.01  # The cosine between two axes; less is rounding.


def transformed(affine: NDArray, points: ArrayLike) -> NDArray:
    """Points (..., 3) mapped by the affine."""
    return np.asarray(points) @ affine[:3, :3].T + affine[:3, 3]


def untransformed(affine: NDArray, points: ArrayLike) -> NDArray:
    """Points (..., 3) mapped back."""
    return (np.asarray(points) - affine[:3, 3]) @ np.linalg.inv(affine[:3, :3]).T


def shifted(ijk_to_ras: NDArray, first_ijk: ArrayLike, step: ArrayLike = 1.0) -> NDArray:
    """The affine of a grid that starts at voxel `first_ijk` of another, and moves `step` of its voxels at a time."""
    affine = ijk_to_ras.copy()
    affine[:3, 3] = transformed(ijk_to_ras, first_ijk)
    affine[:3, :3] *= np.asarray(step)
    return affine


def is_sheared(affine: NDArray) -> bool:
    """Whether its axes are not at right angles, as in a CT with a tilted gantry."""
    directions = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return bool(abs(directions.T @ directions - np.eye(3)).max() > MAX_SHEAR)
