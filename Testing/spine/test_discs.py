"""Labels, and the user's own discs among the found ones."""

from dataclasses import replace

import pytest

from spinalseg import Disc, Points, Refusal
from spinalseg.spine.discs import as_points, combined, disagreements, discs_from_points


def column(first, count, **facts):
    return [replace(Disc.numbered(first + n, (0, 0, -20 * n)), **facts) for n in range(count)]


def given(**heights_mm):
    """Clicked on the back of each disc, in front of the canal."""
    return discs_from_points(Points.of([(0, 9, mm) for mm in heights_mm.values()], tuple(heights_mm)))


def labels(discs):
    return " ".join(disc.label for disc in discs)


@pytest.mark.parametrize(
    ("label", "name"),
    [
        *((label, "C2-C3") for label in ("C2-C3", "c2/3", "3", "C2C3", "disc C2\N{EN DASH}C3", "F-1", "Discs_1", "")),
        *((label, "C7-T1") for label in ("C7_T1", "c7/t1", "C7-Th1", "disc_C7_T1", "C7-D1", "C07.T01", "8", "C7-1")),
        ("T12 - L1", "T12-L1"),
        ("Th11/12", "T11-T12"),
        ("L6-S1", "L6-S1"),
        ("L-4/L-5", "L4-L5"),
        ("C_5_6", "C5-C6"),
        ("L1-L2?", "L1-L2?"),
    ],
)
def test_a_lone_points_label(label, name):
    assert labels(given(**{label: 0})) == name


@pytest.mark.parametrize(
    "label",
    [
        "C2-C4",
        "T4",
        "L5 body",
        "th7",
        "60",
        "T13-T14",
        "sacrum",
        "PMJ",
        "T12",
        "Th12",
        "T-12",
        "5/6",
        "disc 5",
        "disc_7",
    ],
)
def test_a_label_that_names_some_other_place_never_stands_for_c2c3(label):
    with pytest.raises(Refusal, match="names a level"):
        given(**{label: 0})


def test_discs_survive_as_points_and_as_records():
    discs = [*column(20, 2, is_guess=True), Disc("L5", "L6", (1.0, 2.0, -90.0))]
    assert discs_from_points(as_points(discs)) == discs
    discs.append(Disc("L6", "S1", (0.0, 0.0, 0.0), True, ("L5-S1",), True))
    assert [Disc.from_record(disc.record()) for disc in discs] == discs


def test_one_named_disc_renumbers_the_rest_and_keeps_its_own_place():
    discs = combined(given(T12_L1=-42), column(17, 5, is_guess=True))
    assert labels(discs) == "T10-T11 T11-T12 T12-L1 L1-L2 L2-L3"
    assert [disc.ras[2] for disc in discs] == [0, -20, -42, -60, -80]


def test_renaming_one_point_in_a_list_of_guesses_renumbers_it():
    points = as_points(column(17, 4, is_guess=True))
    edited = discs_from_points(Points(points.ras, ("T9-T10?", "T11-T12", *points.labels[2:])))
    assert labels(combined(edited, [])) == "T10-T11 T11-T12 T12-L1 L1-L2"


def test_a_list_that_the_user_has_not_changed_keeps_its_guesses():
    found = column(3, 5)
    found[3:] = [replace(disc, is_guess=True) for disc in found[3:]]
    for known in (found, []):
        assert labels(combined(discs_from_points(as_points(found)), known)) == labels(found)
    confirmed = [*found[:3], replace(found[3], is_guess=False), found[4]]
    assert "?" not in labels(combined(confirmed, found))


def test_counting_stops_where_there_are_no_more_discs():
    assert labels(combined(given(C2_C3=-20), column(3, 3))) == "C2-C3 C3-C4"
    assert labels(combined(given(L5_S1=-20), column(23, 3))) == "L4-L5 L5-S1"


def test_found_discs_fill_the_gap_between_named_ones_only_if_the_count_fits():
    found = column(3, 6)
    assert labels(combined(given(C3_C4=-20, C6_C7=-80), found)) == "C3-C4 C4-C5 C5-C6 C6-C7"
    assert labels(combined(given(C3_C4=-20, C7_T1=-80), found)) == "C3-C4 C7-T1"


def test_a_count_that_crosses_a_faint_disc_is_a_guess():
    found = column(3, 4, is_guess=True)
    found[2] = replace(found[2], is_faint=True)
    assert labels(combined(given(C2_C3=0), found)) == "C2-C3 C3-C4 C4-C5? C5-C6?"


def test_an_extra_vertebra_is_kept_unless_the_user_counts_otherwise():
    found = [*column(23, 2), Disc("L5", "L6", (0, 0, -40)), Disc("L6", "S1", (0, 0, -60))]
    assert labels(combined(given(L3_L4=0), found)) == "L3-L4 L4-L5 L5-L6 L6-S1"
    assert labels(combined(given(L5_S1=-60), found)) == "L2-L3 L3-L4 L4-L5 L5-S1"
    assert labels(combined(given(L6_S1=-40), column(23, 3))) == "L4-L5 L5-L6 L6-S1"


@pytest.mark.parametrize(
    ("disc", "facts", "words"),
    [
        ({"T5_T6": -21}, {}, None),
        ({"T6_T7": -21}, {}, "looks like T5-T6"),
        ({"T6_T7": -21}, {"is_guess": True, "could_be": ("T6-T7",)}, None),
        ({"C2_C3": -21}, {"is_guess": True, "could_be": ("T6-T7",)}, "looks like T5-T6?"),
        ({"T5_T6": -29}, {}, "lies on no disc"),
        ({"C2_C3": -29}, {"is_guess": True}, "lies near T5-T6?"),
        ({"C2_C3": 15}, {}, "lies near T4-T5"),
        ({"T3_T4": 20}, {}, None),
    ],
)
def test_a_given_disc_is_checked_against_the_scan(disc, facts, words):
    clashes = disagreements(given(**disc), column(12, 4, **facts))
    assert [words in clash for clash in clashes] == ([True] if words else [])
