import numpy as np
import pytest
from skimage.segmentation import random_walker

import spinalseg
from spinalseg.canal.walk import EDGE_HU, INTENSITY_SCALE_HU
from spinalseg.walks import walker


def problem(seed):
    rng = np.random.default_rng(seed)
    hu, draw = rng.normal(0, 40, (9, 10, 11)), rng.random((9, 10, 11))
    return hu, draw < 0.03, draw > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_multigrid_agrees_with_a_direct_solve(seed):
    found, direct = (
        walker.walk(*problem(seed), EDGE_HU, solver=solver)
        for solver in (walker.solve_multigrid, walker.solve_directly)
    )
    assert found == pytest.approx(direct, abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_the_walk_agrees_with_scikit_image(seed):
    hu, foreground, background = problem(seed)
    beta = 900 / INTENSITY_SCALE_HU**2 * 10 * hu.std()  # scikit-image divides by ten standard deviations.
    theirs = random_walker(hu, foreground + 2 * background, beta=beta, mode="bf", return_full_prob=True)[0]
    assert walker.walk(hu, foreground, background, EDGE_HU) == pytest.approx(theirs, abs=1e-3)


def test_without_pyamg_the_mask_is_the_same(ct_sample, monkeypatch):
    assert walker.default_solver() is walker.solve_multigrid
    monkeypatch.setattr(walker, "has_multigrid", lambda: False)
    monkeypatch.delattr(walker, "solve_multigrid")
    assert np.array_equal(spinalseg.segment_canal(ct_sample.scan).mask().voxels, ct_sample.clean.mask().voxels)
