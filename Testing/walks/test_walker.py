import numpy as np
import pytest
from scipy.sparse.linalg import spsolve
from skimage.segmentation import random_walker

from spinalseg.canal.walk import EDGE_HU, WALK
from spinalseg.walks import walker


def problem(seed, noise_hu=40):
    rng = np.random.default_rng(seed)
    hu, draw = rng.normal(0, noise_hu, (9, 10, 11)), rng.random((9, 10, 11))
    return hu, draw < 0.03, draw > 0.95


@pytest.mark.parametrize("noise_hu", [40, 400])
@pytest.mark.parametrize("seed", range(4))
def test_the_solver_agrees_with_a_direct_solve_even_behind_strong_edges(seed, noise_hu):
    hu, foreground, background = problem(seed, noise_hu)
    is_unknown = ~(foreground | background)
    direct = spsolve(*walker.dirichlet_system(hu, foreground, is_unknown, EDGE_HU))
    assert walker.walk(hu, foreground, background, EDGE_HU)[is_unknown] == pytest.approx(direct, abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_the_walk_agrees_with_scikit_image(seed):
    hu, foreground, background = problem(seed)
    beta = 900 / WALK.intensity_scale_hu**2 * 10 * hu.std()  # scikit-image divides by ten standard deviations.
    theirs = random_walker(hu, foreground + 2 * background, beta=beta, mode="bf", return_full_prob=True)[0]
    assert walker.walk(hu, foreground, background, EDGE_HU) == pytest.approx(theirs, abs=1e-3)
