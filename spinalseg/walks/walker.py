"""The random walker (Grady 2006; Wang 2015, section III-B)."""

import importlib.util
from collections.abc import Callable

import numpy as np
from scipy import sparse

from spinalseg.geometry.volume import Array

MIN_WEIGHT = 1e-5  # Keeps every voxel connected to a seed, and so the system solvable.

Solver = Callable[[sparse.csr_matrix, Array, Array], Array]


def edge_weights(differences: Array, edge: float) -> Array:
    """Equation 1, in which beta is 1 / `edge` squared."""
    return np.exp(-((differences.astype(float) / edge) ** 2)) + MIN_WEIGHT


def walk(
    values: Array,
    foreground: Array,
    background: Array,
    edge: float,
    start: Array | None = None,
    solver: Solver | None = None,
) -> Array:
    """Each voxel's probability of reaching a foreground seed first. `start` is an earlier answer to begin from."""
    unknown = ~(foreground | background)
    probability = foreground.astype(np.float32)
    if unknown.any():
        laplacian, boundary = dirichlet_system(values, foreground, unknown, edge)
        guess = np.zeros(len(boundary)) if start is None else start[unknown].astype(float)
        probability[unknown] = (solver or default_solver())(laplacian, boundary, guess)
    return probability


def dirichlet_system(values: Array, foreground: Array, unknown: Array, edge: float) -> tuple[sparse.csr_matrix, Array]:
    """The minimum of equation 2: the Laplacian among unknown voxels, and the pull of the foreground seeds."""
    ijk = np.argwhere(unknown)
    count, here = len(ijk), values[unknown]
    number = np.full(values.shape, -1, np.int32)
    number[unknown] = rows = np.arange(count, dtype=np.int32)
    degree, boundary, entries = np.zeros(count), np.zeros(count), []
    for step in np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)]):
        moved = np.clip(ijk + step, 0, np.array(values.shape) - 1)
        there = tuple(moved.T)
        weights = edge_weights(values[there] - here, edge) * (moved != ijk).any(1)
        degree += weights
        boundary += weights * foreground[there]
        linked = number[there] >= 0
        entries.append((-weights[linked], rows[linked], number[there][linked]))
    terms, row, column = map(np.concatenate, zip((degree, rows, rows), *entries))
    return sparse.csr_matrix((terms, (row, column)), (count, count)), boundary


def solve_multigrid(laplacian: sparse.csr_matrix, boundary: Array, guess: Array) -> Array:
    import pyamg

    return pyamg.ruge_stuben_solver(laplacian, max_coarse=50).solve(boundary, guess, tol=1e-8, accel="cg")


def solve_directly(laplacian: sparse.csr_matrix, boundary: Array, guess: Array) -> Array:
    from scipy.sparse.linalg import splu

    factors = splu(laplacian.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return factors.solve(boundary)


def has_multigrid() -> bool:
    return importlib.util.find_spec("pyamg") is not None


def default_solver() -> Solver:
    """Both give the same mask. The direct one serves machines on which pyamg cannot be installed."""
    return solve_multigrid if has_multigrid() else solve_directly
