"""The search's graph with every edge written out, for scipy's Dijkstra."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra


def explicit(graph):
    """Node 0 leads to the first slice.

    Returns the edges, the last slice's nodes, and the shift that made costs positive.
    """
    slices, width, depth, shapes = graph.costs.shape
    shift = 1 - float(graph.costs.min())
    costs = graph.costs.reshape(slices, -1).astype(float) + shift
    weights = np.indices(graph.lattice).reshape(len(graph.lattice), -1).T
    changes = abs(weights[:, None] - weights)
    # A Kronecker product multiplies, so prices go in as exponents, where they add.
    alike = sparse.csr_matrix((changes.max(-1) <= 1) * np.exp(graph.shape_cost * changes.sum(-1)))
    pixels, prices = np.indices((width, depth)).reshape(2, -1).T, np.append(graph.move_costs, np.inf)
    rows = [sparse.csr_matrix(costs[:1])]
    for k in range(1, slices):
        steps = abs(pixels + graph.corners[k] - pixels[:, None] - graph.corners[k - 1])
        moves = prices[np.minimum(steps, len(prices) - 1)].sum(-1)
        layer = sparse.kron(sparse.csr_matrix(np.where(np.isfinite(moves), np.exp(moves), 0)), alike, "csr")
        layer.data = np.log(layer.data) + costs[k][layer.indices]
        rows.append(layer)
    edges = sparse.block_diag(rows, "csr")
    count = 1 + costs.size
    indptr = np.pad(edges.indptr, (0, count + 1 - len(edges.indptr)), "edge")
    return (
        sparse.csr_matrix((edges.data, edges.indices + 1, indptr), (count, count)),
        slice(-width * depth * shapes, None),
        shift * slices,
    )


def dijkstra_cost(written_out):
    edges, last, shift = written_out
    return dijkstra(edges, indices=0)[last].min() - shift
