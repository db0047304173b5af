import numpy as np
import pytest

from spinalseg.cord.search import Graph, minimal_path
from spinalseg.progress import Progress
from support.graphs import dijkstra_cost, explicit


@pytest.mark.parametrize("seed", range(25))
def test_the_cost_equals_dijkstras_on_the_explicit_graph(seed):
    rng = np.random.default_rng(seed)
    lattice, slices = tuple(rng.integers(2, 5, 3).tolist()), rng.integers(2, 7)
    costs = rng.normal(size=(slices, *rng.integers(2, 5, 2), np.prod(lattice))).astype(np.float32)
    costs[rng.random(costs.shape[:3]) < 0.15] = np.inf
    moves = np.array([0, 0.2, 0.9])[: rng.integers(2, 4)]
    graph = Graph(costs, rng.integers(-1, 2, (slices, 2)).cumsum(0), moves, lattice, shape_cost=rng.choice([0, 0.3]))
    path, expected = minimal_path(graph, Progress()), dijkstra_cost(explicit(graph))
    assert (path.cost if path else np.inf) == pytest.approx(expected, abs=1e-4)
    if path:
        visited = costs[np.arange(slices), *(path.pixels - graph.corners).T, path.shapes]
        changes = abs(np.diff(np.unravel_index(path.shapes, lattice)))
        steps = moves[abs(np.diff(path.pixels, axis=0))].sum() + graph.shape_cost * changes.sum()
        assert visited.sum() + steps == pytest.approx(expected, abs=1e-4)
        assert changes.max() <= 1


def test_there_is_no_path_through_a_closed_slice():
    costs = np.zeros((3, 2, 2, 8), np.float32)
    costs[1] = np.inf
    assert minimal_path(Graph(costs, np.zeros((3, 2), int), np.zeros(2), (2, 2, 2)), Progress()) is None
