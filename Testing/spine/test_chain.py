"""The two dynamic programs, on scores with a known answer."""

from itertools import combinations_with_replacement, pairwise

import numpy as np
import pytest

from spinalseg.spine import reading
from spinalseg.spine.anatomy import HEIGHTS_MM, NAMED, VERTEBRAE, Contents, usual_vertebra
from spinalseg.spine.chain import best_chain
from spinalseg.spine.strips import ROW_MM


def spine(first, last):
    return VERTEBRAE[VERTEBRAE.index(first) : VERTEBRAE.index(last) + 1]


def scores(names, size=1.0, knows="regions", hidden=(), seed=0):
    """What a reader would say that sees every disc but the `hidden`, and tells only regions apart, or nothing."""
    rng = np.random.default_rng(seed)
    heights = [round(HEIGHTS_MM[usual_vertebra(name)] * size * rng.normal(1, 0.03) / ROW_MM) for name in names]
    heights[0], heights[-1] = heights[0] * 3 // 4, heights[-1] * 3 // 4
    disc_rows, regions = np.cumsum(heights)[:-1], np.repeat([name[0] for name in names], heights)
    disc = rng.normal(-5, 0.5, sum(heights))
    for beside, log_odds in ((-1, 0.7), (1, 0.7), (0, 3)):
        disc[np.delete(disc_rows, hidden) + beside] = log_odds
    alike = regions[:, None] == np.array([name[0] for name in NAMED])
    odds = np.where(alike | (knows == "nothing"), 1.0, 1e-3)
    return (disc, odds / odds.sum(1, keepdims=True), np.ones(len(disc))), disc_rows


@pytest.mark.parametrize("seed", range(12))
def test_any_stretch_with_a_border_between_regions_is_named_for_sure(seed):
    rng = np.random.default_rng(seed)
    border = VERTEBRAE.index(rng.choice(["T1", "L1", "S1"]))
    names = VERTEBRAE[border - rng.integers(2, 6) : min(border + rng.integers(2, 9), VERTEBRAE.index("S2"))]
    found, rows = scores(names, rng.uniform(0.9, 1.1), seed=seed)
    links, _ = best_chain(*found)
    assert [(link.above, link.below) for link in links] == list(pairwise(names))
    assert [link.row for link in links] == pytest.approx(rows, abs=0.2)
    assert not any(link.could_be for link in links[1:-1])


def test_with_nothing_to_count_from_every_name_is_a_guess():
    links, _ = best_chain(*scores(spine("T4", "T9"))[0])
    assert len(links) == 5
    assert all(link.could_be for link in links)
    assert not any(name.startswith(("C", "L1-")) for link in links for name in link.could_be)


def test_a_small_childs_spine_is_named_at_one_size():
    names = spine("C3", "T6")
    links, size = best_chain(*scores(names, size=0.6)[0])
    assert [link.below for link in links] == names[1:]
    assert size == pytest.approx(0.6, abs=0.06)


@pytest.mark.parametrize(
    "names",
    [
        [*spine("T10", "L5"), "L6", "S1"],
        [*spine("T10", "L4"), "S1"],
        [*spine("C6", "T12"), "T13", *spine("L1", "L3")],
        [*spine("C6", "T11"), *spine("L1", "L3")],
    ],
    ids=["six lumbar", "four lumbar", "thirteen ribs", "eleven ribs"],
)
def test_an_extra_or_a_missing_vertebra(names):
    links, _ = best_chain(*scores(names)[0])
    assert [(link.above, link.below) for link in links] == list(pairwise(names))


def test_a_disc_that_does_not_show_is_placed_by_its_neighbours():
    found, rows = scores(spine("C5", "T6"), hidden=[5])
    links, _ = best_chain(*found)
    assert [link.row for link in links] == pytest.approx(rows, abs=1.1)


def test_a_count_from_a_disc_that_may_be_inside_the_sacrum_is_a_guess():
    (disc, *rest), rows = scores(spine("L1", "S1"))
    disc[rows[-1] - 1 : rows[-1] + 2] -= 2
    links, _ = best_chain(disc, *rest)
    assert [(link.below, "S1-S2" in link.could_be) for link in links][-1] == ("S1", True)
    assert all(link.could_be for link in links)


def test_no_discs_are_invented_where_none_show():
    assert best_chain(*scores(spine("C3", "C7"), hidden=range(4))[0])[0] == []


@pytest.mark.parametrize("seed", range(20))
def test_the_sequence_of_contents_is_the_best_of_all_legal_ones(seed):
    probabilities = np.random.default_rng(seed).dirichlet([0.15] * len(Contents), 4).repeat(3, 0)[:11]

    def score(sequence):
        fit = np.log(probabilities[np.arange(len(sequence)), sequence] + reading.LEAST_PROBABILITY).sum() / ROW_MM
        return fit - reading.CHANGE_COST * np.count_nonzero(np.diff(sequence))

    legal = [[int(each) for each in order] for order in combinations_with_replacement(reading.ORDER, 11)]
    found = reading.legal_sequence(probabilities).tolist()
    assert found in legal
    assert score(found) == pytest.approx(max(map(score, legal)))
