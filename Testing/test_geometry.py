"""Seeded properties of volumes, lines, tubes and tracks."""

from itertools import product

import numpy as np
import pytest

from spinalseg import Volume
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.resample import regrid, world_grid
from spinalseg.geometry.ridge import cheapest_track
from spinalseg.geometry.sections import Sections, ray_angles
from spinalseg.geometry.tube import Tube, fit_radii
from support.shapes import reordered, turned


def random_volume(rng):
    affine = turned(rng.uniform(-30, 30, 3), rng.uniform(-99, 99, 3)) @ np.diag([*rng.uniform(0.5, 3, 3), 1])
    return Volume(rng.random(rng.integers(8, 14, 3), np.float32), affine)


@pytest.mark.parametrize("seed", range(12))
def test_storage_order_changes_no_value_in_the_world(seed):
    rng = np.random.default_rng(seed)
    volume = random_volume(rng)
    other = reordered(volume, rng.permutation(3), rng.integers(2, size=3))
    points = volume.grid.to_ras(rng.uniform(0, 7, (50, 3)))
    assert other.sample(points) == pytest.approx(volume.sample(points), abs=1e-5)
    assert other.upright().grid.matches(volume.upright().grid)
    assert regrid(other, [2] * 3).sample(points) == pytest.approx(regrid(volume, [2] * 3).sample(points), abs=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_regrid_keeps_a_ramp_in_place(seed):
    rng = np.random.default_rng(seed)
    grid, slope = random_volume(rng).grid, rng.normal(size=3)
    ramp = Volume(grid.to_ras(np.moveaxis(np.indices((30, 30, 30)), 0, -1)) @ slope, grid.ijk_to_ras)
    points = grid.to_ras(rng.uniform(10, 20, (20, 3)))
    assert regrid(ramp, rng.uniform(0.7, 2.5, 3)).sample(points) == pytest.approx(points @ slope, abs=0.25)


def test_smoothing_keeps_a_bend_and_removes_jitter():
    angles = np.linspace(0, 1.5, 90)
    arc = 60 * np.column_stack([0 * angles, np.cos(angles), -np.sin(angles)])
    line = CentreLine.through(arc + np.random.default_rng(0).normal(0, 0.3, arc.shape), 6)
    assert np.linalg.norm(line.points_ras, axis=1)[15:-15] == pytest.approx(60, abs=0.2)
    assert np.diff(line.distances_mm) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_partial_volumes_add_up_to_the_tube(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(3, 9, 2)
    line = CentreLine.through(np.array([(0, 0, 20), (0, 0, -20.01)]) @ turned([*rng.uniform(-40, 40, 2), 0])[:3, :3])
    radii = a * b / np.hypot(b * np.cos(ray_angles(48)), a * np.sin(ray_angles(48)))
    grid = world_grid(line.points_ras, 1.0, 15)
    grid = regrid(Volume(np.zeros(grid.shape), grid.ijk_to_ras), [*rng.uniform(0.5, 1.2, 2), rng.uniform(1, 4)]).grid
    shares = Tube(Sections.across(line), np.tile(radii, (41, 1))).partial_volumes(grid).voxels
    assert shares.sum() * grid.voxel_mm3 == pytest.approx(np.pi * a * b * 41, rel=0.01)


def test_a_fit_carries_the_shape_through_a_gap():
    truth = np.linspace(5, 9, 30)[:, None] + np.cos(2 * ray_angles(16))
    weights = np.ones_like(truth)
    weights[10:20] = 0
    assert fit_radii(np.where(weights, truth, 99), weights, 0.1, 0.01) == pytest.approx(truth, abs=0.03)


@pytest.mark.parametrize(("seed", "free_ends"), list(product(range(5), (False, True))))
def test_the_track_is_the_cheapest_of_all(seed, free_ends):
    costs, moves = np.random.default_rng(seed).normal(0.8, 1, (4, 3, 2)), np.array([0, 0.3])

    def price(first, cells):
        steps = abs(np.diff(cells, axis=0))
        return (
            np.inf
            if steps.max(initial=0) > 1
            else moves[steps].sum() + sum(costs[first + k][tuple(c)] for k, c in enumerate(cells))
        )

    spans = [(first, n) for first in range(4) for n in range(1, 5 - first)] if free_ends else [(0, 4)]
    best = min(price(first, cells) for first, n in spans for cells in product(np.ndindex(3, 2), repeat=n))
    track, cost = cheapest_track(costs, moves, free_ends)
    assert (cost, price(track[0, 0], track[:, 1:])) == pytest.approx((best, best), abs=1e-5)
