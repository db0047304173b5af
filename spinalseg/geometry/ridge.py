"""The best track through a stack of score maps, one pixel per slice, by dynamic programming."""

import numpy as np

from spinalseg.geometry.volume import Array


def spread(costs: Array, move_costs: Array, axes: tuple[int, ...] = (-2, -1)) -> Array:
    """For each cell, the least of a neighbour's cost plus the move. `move_costs[d]` prices d cells along one axis."""
    for axis in axes:
        before = costs.swapaxes(axis, 0)
        after = before.copy(order="K")
        for distance, price in enumerate(move_costs[1 : len(before)], 1):
            np.minimum(after[distance:], before[:-distance] + price, out=after[distance:])
            np.minimum(after[:-distance], before[distance:] + price, out=after[:-distance])
        costs = after.swapaxes(0, axis)
    return costs


def cheapest_track(costs: Array, move_costs: Array, free_ends: bool = False) -> tuple[Array, float]:
    """Rows (k, i, j) of the cheapest track through costs [k, i, j], and its cost.

    With `free_ends` it starts and stops wherever that pays; otherwise it spans the stack.
    """
    move_costs = move_costs.astype(np.float32)
    totals = np.array(costs, np.float32, order="C")
    for k in range(1, len(totals)):
        arrival = spread(totals[k - 1], move_costs)
        totals[k] += np.minimum(arrival, 0) if free_ends else arrival
    k = int(totals.min((1, 2)).argmin()) if free_ends else len(totals) - 1
    cell = np.array(np.unravel_index(totals[k].argmin(), totals[k].shape))
    track_kij, total, reach = [(k, *cell)], float(totals[k].min()), len(move_costs) - 1
    while k > 0:
        k -= 1
        i, j = (np.arange(max(c - reach, 0), min(c + reach + 1, n)) for c, n in zip(cell, totals.shape[1:]))
        options = totals[k][np.ix_(i, j)] + move_costs[abs(i - cell[0]), None] + move_costs[abs(j - cell[1])]
        if free_ends and options.min() >= 0:
            break
        a, b = np.unravel_index(options.argmin(), options.shape)
        cell = np.array([i[a], j[b]])
        track_kij.append((k, *cell))
    return np.array(track_kij[::-1]), total
