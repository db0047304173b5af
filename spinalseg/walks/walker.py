"""The random walker (Grady 2006; Wang 2015, section III-B)."""

from itertools import product
from math import prod

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from spinalseg.geometry.volume import Array

MIN_WEIGHT = 1e-5  # Keeps every voxel connected to a seed, and so the system solvable.
TOLERANCE = 1e-9  # Far below that weight, so that voxels behind strong edges settle too.


def edge_weights(differences: Array, edge: float) -> Array:
    """Equation 1, in which beta is 1 / `edge` squared."""
    return np.exp(-((differences.astype(float) / edge) ** 2)) + MIN_WEIGHT


def walk(values: Array, foreground: Array, background: Array, edge: float, start: Array | None = None) -> Array:
    """Each voxel's probability of reaching a foreground seed first. `start` is an earlier answer to begin from."""
    unknown = ~(foreground | background)
    probability = foreground.astype(np.float32)
    if unknown.any():
        laplacian, boundary = dirichlet_system(values, foreground, unknown, edge)
        guess = np.zeros(len(boundary)) if start is None else start[unknown].astype(float)
        probability[unknown] = solve(laplacian, boundary, guess)
    return probability


def dirichlet_system(values: Array, foreground: Array, unknown: Array, edge: float) -> tuple[sparse.csr_matrix, Array]:
    """The minimum of equation 2: the Laplacian among unknown voxels, and the pull of the foreground seeds."""
    ijk, voxels = np.nonzero(unknown), np.flatnonzero(unknown)
    count, values, foreground = len(voxels), values.ravel(), foreground.ravel()
    here, rows = values[voxels], np.arange(count, dtype=np.int32)
    row_of_voxel = np.full(values.size, -1, np.int32)
    row_of_voxel[voxels] = rows
    degree, boundary, entries = np.zeros(count), np.zeros(count), []
    for axis, step in product(range(3), (1, -1)):
        has_neighbour = (ijk[axis] + step >= 0) & (ijk[axis] + step < unknown.shape[axis])
        neighbours = voxels + step * prod(unknown.shape[axis + 1 :]) * has_neighbour
        weights = edge_weights(values[neighbours] - here, edge) * has_neighbour
        degree += weights
        boundary += weights * foreground[neighbours]
        columns = row_of_voxel[neighbours]
        is_linked = columns >= 0
        entries.append((-weights[is_linked], rows[is_linked], columns[is_linked]))
    terms, row, column = map(np.concatenate, zip((degree, rows, rows), *entries))
    return sparse.csr_matrix((terms, (row, column)), (count, count)), boundary


def solve(laplacian: sparse.csr_matrix, boundary: Array, guess: Array) -> Array:
    """By conjugate gradients. No voxel is far from a seed, so they settle sooner than a multigrid could be set up."""
    probability, _ = cg(laplacian, boundary, guess, rtol=TOLERANCE, M=sparse.diags(1 / laplacian.diagonal()))
    return probability
