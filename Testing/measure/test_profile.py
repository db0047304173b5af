import numpy as np
import pytest

import spinalseg
from spinalseg import Points, Refusal, measure_mask
from spinalseg.geometry.volume import binary
from spinalseg.measure.masks import with_edits
from support.shapes import moved, render, tube, turned

AREA_MM2 = np.pi * 6 * 4
SLIM = {"half_size_mm": (14, 14, 60)}


@pytest.mark.parametrize("tilt_deg", [(0, 0), (30, 30), (45, 0), (0, 45), (45, 45), (-20, 40)])
def test_a_tilted_tube_reads_its_true_area(tilt_deg):
    profile = measure_mask(tube(tilt_deg=tilt_deg, half_size_mm=(45, 50, 24)))
    assert profile["area_mm2"][profile.whole] == pytest.approx(AREA_MM2, rel=0.02)
    assert profile.mean() == pytest.approx(AREA_MM2, rel=0.01)
    assert profile.mean("angle_deg") == pytest.approx(
        np.degrees(np.arccos(np.cos(np.radians(tilt_deg)).prod())), abs=1.5
    )


def test_a_bent_tube_reads_its_true_area():
    profile = measure_mask(render(lambda x, y, z: 1 - np.hypot(x / 6, (np.hypot(y + 45, z) - 55) / 4), (10, 20, 36)))
    assert profile.mean() == pytest.approx(AREA_MM2, rel=0.01)


def test_every_figure_of_an_ellipse():
    profile = measure_mask(tube(**SLIM))
    names = ("diameter_ap_mm", "diameter_rl_mm", "eccentricity", "solidity")
    assert [profile.mean(name) for name in names] == pytest.approx([7.92, 12, np.sqrt(5) / 3, 1], rel=0.02)
    assert np.diff(profile["s_mm"]) == pytest.approx(-1, abs=0.01)


def test_a_dent_counts_in_the_diameter_and_the_solidity():
    profile = measure_mask(
        render(
            lambda x, y, z: np.minimum(1 - np.hypot(x / 6, y / 4), np.maximum(abs(x) - 2, 1 - y)),
            (9, 9, 20),
            (0.5, 0.5, 1),
        )
    )
    assert profile.mean("diameter_ap_mm") == pytest.approx(5, abs=0.15)
    assert profile.mean("solidity") == pytest.approx(0.85, abs=0.02)


def test_cut_sections_have_no_values():
    whole = tube(tilt_deg=(35, 0), half_size_mm=(12, 30, 30))
    profile = measure_mask(whole.with_voxels(whole.voxels * (abs(np.arange(61) - 30) < 20)))
    assert not profile.whole[[0, 1, -2, -1]].any()
    assert np.nanmin(profile["area_mm2"]) > 0.98 * AREA_MM2


def test_a_speck_a_label_map_and_other_values_change_nothing():
    mask = binary(tube(**SLIM))
    speckled, labels = mask.voxels * np.uint8(255), mask.voxels * 7
    speckled[1, 1, 30], labels[:3] = 255, 2
    assert measure_mask(mask.with_voxels(speckled)).mean() == pytest.approx(measure_mask(mask).mean())
    assert measure_mask(mask.with_voxels(labels), label=7).mean() == pytest.approx(measure_mask(mask).mean())
    with pytest.raises(Refusal, match="label map"):
        measure_mask(mask.with_voxels(labels))


def test_a_blob_to_one_side_is_ignored_a_gap_is_not_and_two_cords_are_refused():
    mask = tube(half_size_mm=(30, 14, 60))
    with_blob, with_gap = mask.voxels.copy(), mask.voxels.copy()
    with_blob[2:9, 2:9, 50:57], with_gap[..., 40:50] = 1, 0
    assert measure_mask(mask.with_voxels(with_blob)).mean() == pytest.approx(AREA_MM2, rel=0.005)
    assert measure_mask(mask.with_voxels(with_gap)).line.length_mm == pytest.approx(120, abs=1)
    with pytest.raises(Refusal, match="side by side"):
        measure_mask(mask.with_voxels(mask.voxels + np.roll(mask.voxels, 20, 0)))


def test_levels_and_the_stretch_below_c2c3():
    mask = tube(deep_mm=lambda z: np.where(z > 20, 8, 6), **SLIM)
    profile = measure_mask(mask, discs=Points.of([(0, 9, 2), (0, 9, 40), (0, 9, 20)], ("C3-C4", "c1/2", "3")))
    assert spinalseg.below_c2c3(profile, 30)["area_mm2"] == pytest.approx(0.75 * AREA_MM2, rel=0.015)
    assert spinalseg.below_c2c3(profile, -30)["area_mm2"] == pytest.approx(AREA_MM2, rel=0.015)
    c2, c3 = spinalseg.per_level(profile, is_cord=True)
    assert (c2["level"], c3["level"], c3["length_mm"]) == ("C2", "C3", 18)
    assert (c3["healthy_low_mm2"], c3["healthy_high_mm2"]) == pytest.approx((58.3, 86.7))
    with pytest.raises(Refusal, match="covers only"):
        spinalseg.below_c2c3(profile, 120)
    with pytest.raises(Refusal, match="anchor"):
        spinalseg.below_c2c3(measure_mask(mask), 30)


def test_a_levels_image_gives_the_same_discs_as_points():
    mask = binary(tube(**SLIM))
    levels = mask.with_voxels(mask.voxels * (6 - np.arange(121) // 25))
    profile = measure_mask(mask, discs=levels)
    assert np.interp(0, profile["from_c2c3_mm"], profile["s_mm"]) == pytest.approx(39.5, abs=1)
    assert [row["length_mm"] for row in spinalseg.per_level(profile, True)] == pytest.approx([25] * 3, abs=1.1)


def test_occupation_needs_one_frame():
    cord, canal = tube(**SLIM), tube(24, 16, **SLIM)
    assert measure_mask(cord, canal=canal).mean("occupation_ratio") == pytest.approx(0.25, rel=0.01)
    with pytest.raises(Refusal, match="not registered"):
        measure_mask(cord, canal=moved(canal, turned((0, 0, 0), (0, 8, 0))))


def test_an_edit_keeps_the_fractions_of_other_slices():
    soft = tube(**SLIM)
    painted = binary(soft)
    assert not with_edits(soft, painted)[1]
    painted.voxels[:14, :, 60] = 0
    merged, is_edited = with_edits(soft, painted)
    merged = merged.placed_on(soft.grid).voxels
    assert is_edited
    assert np.array_equal(merged[..., 60], painted.voxels[..., 60])
    assert np.array_equal(merged[..., 61:], soft.voxels[..., 61:])


def test_agreement_of_two_balls_on_different_grids():
    inner, outer = (
        render(lambda x, y, z, r=r: r * r - x * x - y * y - z * z, (14,) * 3, (mm,) * 3)
        for r, mm in ((10, 0.8), (12, 0.5))
    )
    found, share = spinalseg.evaluate(inner, outer), (10 / 12) ** 3
    assert (found.jaccard, found.jaccard_pve, found.area_similarity) == pytest.approx([share] * 3, abs=0.01)
    assert found.dice == pytest.approx(2 * share / (1 + share), abs=0.01)
    assert (found.mean_surface_mm, found.hausdorff95_mm) == pytest.approx((2, 2), abs=0.15)


@pytest.mark.parametrize(
    ("case", "area_mm2"), [("errsm30_t2", 75.69), ("errsm18_t2", 66.23), ("gmc9584_t2s", 84.85), ("errsm17_t2", 55.53)]
)
def test_real_masks_agree_with_spinal_cord_toolbox(data, case, area_mm2):
    assert measure_mask(data / "mr" / case / "label.nii.gz").mean() == pytest.approx(area_mm2, rel=0.02)
