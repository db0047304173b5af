import numpy as np
import pytest

from spinalseg.cord import energy, paper_energy, shapes
from spinalseg.cord.shapes import HALF_SIZE, SIZE, ShapeModel


@pytest.fixture(scope="module")
def model():
    right, front = np.indices(SIZE) - np.reshape(HALF_SIZE, (2, 1, 1))
    halves = np.random.default_rng(0).uniform((4, 3), (7, 5), (200, 2))
    return ShapeModel.fit(np.array([np.clip(4 * (1 - np.hypot(right / a, front / b)) + 0.5, 0, 1) for a, b in halves]))


def test_the_ilr_is_the_papers_equation_one():
    p, e = np.array([0.3, 0.7]), np.array([0.804, 0.196])
    assert shapes.ilr(p[0]) == pytest.approx(np.log(p / p.prod() ** 0.5) @ np.log(e / e.prod() ** 0.5), abs=2e-3)
    assert shapes.inverse_ilr(shapes.ilr(p)) == pytest.approx(p)


def test_the_model_has_343_valid_shapes_whose_first_mode_is_size(model):
    assert model.shapes.shape == (343, *SIZE)
    assert 0 <= model.shapes.min() < model.shapes.max() <= 1
    areas = model.shapes.reshape(7, 7, 7, -1).sum(-1)[:, 3, 3]
    assert areas.min() < 45 < 90 < areas.max()
    assert abs(np.sign(np.diff(areas)).sum()) == 6


def test_both_terms_equal_equations_four_and_five(model):
    image, limits = np.random.default_rng(1).random((1, *SIZE), np.float32), np.array([0.28, 0.29], np.float32)
    terms = (
        energy.LinearTerm(image, paper_energy.gradient_kernels(model.shapes)),
        energy.SpreadTerm(image, paper_energy.mean_kernels(model.shapes), limits),
    )
    costs = energy.Energy(terms, move_weight=0).in_corridor(np.array([HALF_SIZE]), (1, 1)).ravel()
    for index in range(100, 250, 13):
        shape = model.shapes[index]
        edge = np.hypot(*np.gradient(shape)) > energy.ENERGY.strong_edge
        edge[[0, -1]] = edge[:, [0, -1]] = False
        inwards = (np.indices(SIZE) * shape).sum((1, 2), keepdims=True) / shape.sum() - np.indices(SIZE)
        gradient_term = -(np.gradient(image[0]) * inwards / (np.hypot(*inwards) + 1e-9)).sum(0)[edge].mean()
        sigma = image[0][shape > 0.5].std()
        assert costs[index] == pytest.approx(gradient_term + abs(sigma - np.clip(sigma, *limits)), abs=1e-4)


def test_the_guide_is_the_middle_shapes_cost(model):
    learned = energy.learned_energy(np.random.default_rng(2).normal(size=(2, 12, 9)).astype(np.float32), model.shapes)
    assert learned.of_mean_shape() == pytest.approx(
        learned.in_corridor(np.zeros((2, 2), int), (12, 9))[..., 171], abs=1e-4
    )
