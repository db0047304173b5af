"""The exact A* search over x, y, z and the shape's weights, on an implicit graph (Kawahara 2013, section 2.3).

A state is a slice, a pixel and a shape. It leads to the next slice only, and each weight changes by one step at most.
The queue holds columns: all the shapes of one pixel, which are relaxed together.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spinalseg.geometry.volume import Array
from spinalseg.progress import Progress

EXPANSIONS_PER_TICK = 500


@dataclass(frozen=True, eq=False)
class Graph:
    """The states' costs, and the prices of the steps between them."""

    costs: Array  # [slice, i, j, shape]; infinite where the path may not go.
    corners: Array  # (slices, 2): where each slice's window lies.
    move_costs: Array  # By pixels moved along one axis. Longer moves do not exist.
    lattice: tuple[int, ...]  # How the shapes are laid out by their weights.
    shape_cost: float = 0.0  # For each weight that changes from one slice to the next.

    def moves(self, k: int) -> list[Array]:
        """For each in-plane axis, the cost [from, to] of going from slice k to the next."""
        prices, by_axis = np.append(self.move_costs, np.inf).astype(np.float32), []
        for count, shift in zip(self.costs.shape[1:3], self.corners[k + 1] - self.corners[k]):
            pixels = np.arange(count)
            by_axis.append(prices[np.minimum(abs(pixels + shift - pixels[:, None]), len(prices) - 1)])
        return by_axis

    @cached_property
    def shape_steps(self) -> tuple[Array, Array]:
        """For each shape (columns), those within one step of it in every weight (rows), and each row's price."""
        weights = np.indices(self.lattice).reshape(len(self.lattice), 1, -1)
        steps = np.indices((3,) * len(self.lattice)).reshape(len(self.lattice), -1, 1) - 1
        neighbours = np.ravel_multi_index(tuple(weights + steps), self.lattice, mode="clip")
        return np.asarray(neighbours), (self.shape_cost * abs(steps).sum(0)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Path:
    """A state in each slice."""

    pixels: Array  # (slices, 2), with the corners added.
    shapes: Array
    cost: float
    expansions: int


def minimal_path(graph: Graph, progress: Progress) -> Path | None:
    """The cheapest path from any state of the first slice to any of the last, if there is one."""
    costs, last = graph.costs, len(graph.costs) - 1
    moves = [graph.moves(k) for k in range(last)]
    to_go, (neighbours, shape_prices) = cost_to_go(costs, moves), graph.shape_steps
    # Measured against the heuristic no step is negative, which is the shift that A* needs.
    best = np.full(costs.shape, np.inf, np.float32)  # The cheapest known way to each state.
    best[0] = costs[0]
    queue = np.full(costs.shape[:3], np.inf, np.float32)  # Each open column's estimate of the whole path.
    queue[0] = costs[0].min(-1) + to_go[0]
    slice_minima = queue.min((1, 2))
    expansions = 0
    while np.isfinite(slice_minima.min()):
        k = int(slice_minima.argmin())
        i, j = divmod(int(queue[k].argmin()), len(queue[k, 0]))
        if k == last:
            return _trace_back(graph, best, moves, i, j, expansions)
        queue[k, i, j] = np.inf
        rows, columns = _finite_span(moves[k][0][i]), _finite_span(moves[k][1][j])
        window = (k + 1, rows, columns)
        offers = costs[window] + (best[k, i, j][neighbours] + shape_prices).min(0)
        offers += (moves[k][0][i, rows, None] + moves[k][1][j, columns])[..., None]
        improved = np.where(offers < best[window], offers, np.float32(np.inf)).min(-1)
        np.minimum(best[window], offers, out=best[window])
        np.minimum(queue[window], improved + to_go[window], out=queue[window])
        slice_minima[k : k + 2] = queue[k : k + 2].min((1, 2))
        expansions += 1
        if expansions % EXPANSIONS_PER_TICK == 0:
            progress.tick()
    return None


def cost_to_go(costs: Array, moves: list[list[Array]]) -> Array:
    """The heuristic: the exact cost to the end if every column could take its cheapest shape.

    It never overestimates.
    """
    cheapest = costs.min(-1)
    to_go = np.zeros_like(cheapest)
    for k in range(len(costs) - 2, -1, -1):
        ahead = (moves[k][0][:, :, None] + (cheapest[k + 1] + to_go[k + 1])).min(1)
        to_go[k] = (ahead[:, None, :] + moves[k][1]).min(2)
    return to_go


def _finite_span(prices: Array) -> slice:
    (allowed,) = np.nonzero(prices < np.inf)
    return slice(allowed[0], allowed[-1] + 1) if len(allowed) else slice(0)


def _trace_back(graph: Graph, best: Array, moves: list[list[Array]], i: int, j: int, expansions: int) -> Path:
    neighbours, shape_prices = graph.shape_steps
    states = [(i, j, int(best[-1, i, j].argmin()))]
    for k in range(len(best) - 2, -1, -1):
        i, j, shape = states[-1]
        shapes = neighbours[:, shape]
        options = best[k][..., shapes] + shape_prices.ravel() + (moves[k][0][:, i, None] + moves[k][1][:, j])[..., None]
        a, b, choice = np.unravel_index(options.argmin(), options.shape)
        states.append((int(a), int(b), int(shapes[choice])))
    rows = np.array(states[::-1])
    return Path(rows[:, :2] + graph.corners, rows[:, 2], float(best[(-1, *states[0])]), expansions)
