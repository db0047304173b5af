import numpy as np
import pytest

from spinalseg.canal.boosting import BINS, Node, Tree
from spinalseg.canal.features import PLACEMENTS, TEMPLATES, WINDOW_HU, Features, IntegralImage, cell_edges


@pytest.mark.parametrize("template", range(len(TEMPLATES)))
def test_haar_values_equal_brute_force_sums(template):
    rng = np.random.default_rng(template)
    hu = rng.integers(-1000, 2000, (20, 24, 18))
    codes = np.column_stack([np.full(8, template), rng.integers(len(PLACEMENTS), size=(8, 3))])
    voxels = rng.integers(0, hu.shape, (6, 3))
    padded = np.pad(np.clip(hu, *WINDOW_HU), 15, "edge")

    def brute(voxel, code):
        weights = TEMPLATES[template]
        edges = [cell_edges(cells, place) + at + 15 for cells, place, at in zip(weights.shape, code[1:], voxel)]
        return sum(
            weights[cell] * padded[tuple(slice(e[c], e[c + 1]) for e, c in zip(edges, cell))].sum()
            for cell in np.ndindex(weights.shape)
        )

    assert IntegralImage(hu).evaluate(Features.from_codes(codes), voxels).tolist() == [
        [brute(v, c) for c in codes] for v in voxels
    ]


def test_sums_stay_exact_where_the_integral_wraps_around():
    widest = PLACEMENTS.index((28, 0))
    values = IntegralImage(np.full((170, 170, 170), 600)).evaluate(
        Features.from_codes(np.array([[0, *[widest] * 3]])), np.array([[169] * 3])
    )
    assert values.item() == 600 * 28**3


def test_ten_templates_five_scales_all_inside_the_block():
    assert len({template.tobytes() + bytes(template.shape) for template in TEMPLATES}) == 10
    assert len({size for size, _ in PLACEMENTS}) == 5
    assert max(abs(cell_edges(1, place)).max() for place in range(len(PLACEMENTS))) <= 15


@pytest.mark.parametrize(("q", "expected"), [(0.6, 0.4 * 0.2 + 0.6 * 0.7), (0.95, 0.05 * 0.05 + 0.95 * 0.7)])
def test_the_posterior_mixes_unsure_branches_and_prunes_sure_ones(q, expected):
    def node(probability):
        return Node(np.zeros((1, 4), int), np.zeros(1), np.ones(1), np.full((1, BINS), np.arctanh(2 * probability - 1)))

    tree = Tree({1: node(q), 2: node(0.5)}, np.array([0, 0.5, 0.05, 0.7, 0.1, 0.3, 0, 0]))
    assert tree.probability(IntegralImage(np.zeros((3, 3, 3))), np.array([[1, 1, 1]])) == pytest.approx([expected])
