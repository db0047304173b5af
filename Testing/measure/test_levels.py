"""Stretches by level, and other tools' images of labels."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import spinalseg
from spinalseg import Disc, Points, Refusal, measure_mask
from spinalseg.geometry.volume import binary
from spinalseg.results import AnnotatedMask
from support.shapes import tube

HEIGHTS_MM = {3: 27, 4: 9, 5: -8, 6: -24, 7: -40}  # By disc number.


@pytest.fixture(scope="module")
def cord():
    return tube(deep_mm=lambda z: np.where(z > 9, 8, 6), half_size_mm=(10, 24, 60))


def with_found(mask, **facts):
    return AnnotatedMask(
        mask, discs=tuple(replace(Disc.numbered(n, (0, 0, z)), **facts) for n, z in HEIGHTS_MM.items())
    )


def test_levels_average_over_whole_vertebrae(cord):
    profile = measure_mask(with_found(cord))
    rows = [spinalseg.over_levels(profile, levels) for levels in ("C2:C3", "c4", "C4 : C3")]
    assert [row["stretch"] for row in rows] == ["C2:C3", "C4", "C3:C4"]
    assert [row["length_mm"] for row in rows] == pytest.approx([34, 17, 35], abs=1)
    assert [row["area_mm2"] for row in rows] == pytest.approx([75.4, 56.5, 66.2], rel=0.02)
    assert [row["doubts"] for row in rows] == [""] * 3


@pytest.mark.parametrize(("levels", "cause"), [("C3:T2", "T2 is not among"), ("C9", "not a range"), ("2:3", "C2:C3")])
def test_levels_that_are_not_there_are_refused(cord, levels, cause):
    with pytest.raises(Refusal, match=cause):
        spinalseg.over_levels(measure_mask(with_found(cord)), levels)


def test_a_level_that_the_mask_only_half_covers_is_refused(cord):
    with pytest.raises(Refusal, match="covers only"):
        spinalseg.over_levels(measure_mask(with_found(cord.cropped(np.s_[:, :, :95]))), "C2:C3")


def test_no_number_at_a_guessed_level_is_plain_until_the_user_names_a_disc(cord):
    guessed = with_found(cord, is_guess=True)
    profile = measure_mask(guessed)
    assert "from_c2c3_mm" not in profile.columns
    assert all(level.endswith("?") for level in profile["level"] if level)
    rows = [spinalseg.below_c2c3(profile, 20), spinalseg.over_levels(profile, "C4"), *spinalseg.per_level(profile)]
    assert all("is a guess" in row["doubts"] for row in rows)
    named = measure_mask(guessed, discs=Points.of((0, 9, 9), ("C3-C4",)))
    assert [(row["level"], row["doubts"]) for row in spinalseg.per_level(named)] == [(f"C{n}", "") for n in range(1, 7)]


def disc_labels(cord):
    labels = np.zeros(cord.grid.shape, np.float32)
    for number, height_mm in HEIGHTS_MM.items():
        labels[10, 32, 60 + height_mm] = number
    return labels


def ball(radius):
    return ((np.indices((2 * radius + 1,) * 3) - radius) ** 2).sum(0) <= radius**2


def bodies(cord, first=3):
    labels = np.zeros(cord.grid.shape, np.int16)
    for number, (top, bottom) in enumerate(zip(list(HEIGHTS_MM.values()), list(HEIGHTS_MM.values())[1:]), first):
        labels[3:18, 33:47, 60 + bottom + 2 : 60 + top - 1] = number
    return labels


@pytest.mark.parametrize("radius", [0, 1, 2, 4, 5])
def test_dilated_disc_labels_are_still_discs(cord, radius):
    labels = ndimage.grey_dilation(disc_labels(cord), footprint=ball(radius))
    labels[10, 24, 118] = 50  # The toolbox's pontomedullary junction.
    profile = measure_mask(cord, discs=cord.with_voxels(labels))
    assert np.interp(0, profile["from_c2c3_mm"], profile["s_mm"]) == pytest.approx(27, abs=0.6)


def test_vertebral_bodies_give_the_discs_between_them(cord):
    profile = measure_mask(cord, discs=cord.with_voxels(bodies(cord)))
    assert [(level.name, 60 - level.start_mm) for level in profile.levels] == [
        ("C4", pytest.approx(9, abs=1.1)),
        ("C5", pytest.approx(-8, abs=1.1)),
    ]


@pytest.mark.parametrize("is_rounded", [False, True])
@pytest.mark.parametrize("radius", [0, 1, 3])
def test_interpolated_disc_labels_are_refused(cord, radius, is_rounded):
    labels = ndimage.shift(ndimage.grey_dilation(disc_labels(cord), footprint=ball(radius)), 0.3, order=1)
    with pytest.raises(Refusal, match="interpolated"):
        measure_mask(cord, discs=cord.with_voxels(labels.round() if is_rounded else labels))


@pytest.mark.parametrize("with_discs_and_cord", [False, True])
def test_totalspinesegs_numbers_are_not_taken_for_the_thoracic_spine(cord, with_discs_and_cord):
    labels = bodies(cord, first=13)
    if with_discs_and_cord:
        labels = np.where(disc_labels(cord), disc_labels(cord) + 60, labels + binary(cord).voxels)
    with pytest.raises(Refusal, match="TotalSpineSeg"):
        measure_mask(cord, discs=cord.with_voxels(labels))
