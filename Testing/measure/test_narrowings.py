import numpy as np
import pytest

import spinalseg
from spinalseg import Points, find_narrowings, measure_mask
from spinalseg.geometry.volume import binary
from spinalseg.measure.summary import summary
from spinalseg.training.cases import list_cases
from support.shapes import render, tube
from support.squeezing import squeezed

SLIM = {"half_size_mm": (14, 14, 60)}


def waist(z, at, half_length_mm=6):
    return np.cos(np.clip((z - at) / half_length_mm, -1, 1) * np.pi / 2) ** 2


def dips(*heights_mm):
    return lambda z: 8 - sum(4 * waist(z, at) for at in heights_mm)


@pytest.mark.parametrize("heights_mm", [(), (0,), (7, -8), (34, 17, 0, -17, -34)])
def test_each_narrowing_is_found_against_normal_references(heights_mm):
    found = find_narrowings(measure_mask(tube(deep_mm=dips(*heights_mm), **SLIM)))
    assert [each.s_mm for each in found] == pytest.approx(heights_mm, abs=1)
    assert [each.compression_percent for each in found] == pytest.approx([50] * len(found), abs=3)


@pytest.mark.parametrize(
    ("depths_mm", "listed_mm"),
    [((1.8,) * 5, []), ((1.8, 1.8, 2.8, 1.8, 1.8), [0]), ((3.5,) * 5, [64, 32, 0, -32, -64])],
    ids=["all alike", "one deeper", "all deep"],
)
def test_the_bony_canals_waist_in_each_vertebra_is_no_narrowing(depths_mm, listed_mm):
    def half_depth_mm(z):
        return 9 - sum(depth * waist(z, at, 12) for depth, at in zip(depths_mm, (64, 32, 0, -32, -64)))

    canal = render(lambda x, y, z: 1 - np.hypot(x / 11, y / half_depth_mm(z)), (14, 14, 90), (0.7, 0.7, 1))
    assert [each.s_mm for each in find_narrowings(measure_mask(canal))] == pytest.approx(listed_mm, abs=1)


def test_a_long_narrowing_is_found_too():
    (found,) = find_narrowings(measure_mask(tube(deep_mm=lambda z: 8 - 3 * waist(z, 0, 28), **SLIM)))
    assert found.s_mm == pytest.approx(0, abs=2)


def test_they_are_ranked_and_named_by_their_discs():
    mask = render(
        lambda x, y, z: 1 - np.hypot(x / (6 - 3 * waist(z, -18)), y / (4 - waist(z, 18))), (14, 14, 60), (0.5, 0.5, 1)
    )
    profile = measure_mask(mask, discs=Points.of([(0, 9, 20), (0, 9, 2), (0, 9, -16)], ("C4-C5", "C5-C6", "C6-C7")))
    found = find_narrowings(profile)
    assert [(each.level, each.dip_in, each.rank) for each in found] == [
        ("C4-C5", "diameter and area", 2),
        ("C6-C7", "area", 1),
    ]
    assert found[1].area_reduction_percent == pytest.approx(50, abs=3)
    assert summary(profile, found).startswith("The spinal cord narrows most at C6-C7")


@pytest.mark.parametrize(
    "deep_mm",
    [lambda z: 8 * np.sqrt(np.clip((z + 50) / 30, 1e-3, 1)), dips(57), lambda z: np.where(z > 0, 8, 6)],
    ids=["a conus", "an end", "a step"],
)
def test_what_is_not_a_narrowing(deep_mm):
    assert find_narrowings(measure_mask(tube(deep_mm=deep_mm, **SLIM))) == []


def test_a_waist_in_the_sacrum_is_not_listed_and_the_conus_is_not_the_smallest_place():
    mask = tube(deep_mm=dips(-20), **SLIM)
    assert find_narrowings(measure_mask(mask, discs=Points.of([(0, 9, 30), (0, 9, 0)], ("L4-L5", "L5-S1")))) == []
    conus = measure_mask(tube(deep_mm=lambda z: 8 * np.sqrt(np.clip((z + 50) / 30, 1e-3, 1)), **SLIM))
    assert "diameter is 7.9 mm" in summary(conus, [])


@pytest.mark.parametrize("seed", range(6))
def test_the_steps_of_whole_voxels_are_not_narrowings(seed):
    bow, half = np.random.default_rng(seed).uniform((2, 3), (9, 4.5))
    mask = render(lambda x, y, z: 1 - np.hypot(x / 5, (y - bow * np.cos(z / 40)) / half), (10, 16, 70), (1, 1, 1))
    assert find_narrowings(measure_mask(binary(mask))) == []


def test_a_sagittal_stack_gives_each_figure_its_own_reliability():
    profile = measure_mask(render(lambda x, y, z: 1 - np.hypot(x / 9, y / 6), (20, 12, 20), (4, 0.8, 0.8)))
    row = profile.rows()[20]
    assert (row["area_reliability"], row["diameter_ap_reliability"], row["doubts"]) == ("unreliable", "good", "")
    assert row["diameter_ap_mm"] == pytest.approx(12, abs=0.5)


def test_healthy_labelled_cords_have_none(data):
    good = [case for case in list_cases(data, ("mr",)) if case.facts.get("quality") == "good"]
    assert len(good) > 15
    assert [case.name for case in good if find_narrowings(measure_mask(case.file("label")))] == []


@pytest.mark.parametrize("percent", [0, 15, 30, 50])
def test_a_compression_made_in_a_real_scan_is_listed(data, percent):
    line = measure_mask(data / "mr/errsm21_t2/label.nii.gz").line
    scan = squeezed(spinalseg.read_volume(data / "mr/errsm21_t2/image.nii.gz"), line, 60, percent)
    found = find_narrowings(measure_mask(spinalseg.segment_cord(scan)))
    assert [each.s_mm for each in found] == pytest.approx([line.at(60)[2]] * bool(percent), abs=3)
    assert [each.compression_percent for each in found] == pytest.approx([percent] * bool(percent), abs=5)


@pytest.mark.parametrize(("name", "levels"), [("hcc-006", []), ("radiogenomics-r01-001", ["T6-T7"])])
def test_a_real_canal_lists_only_what_stands_out_from_its_waists(data, name, levels):
    found = find_narrowings(measure_mask(spinalseg.segment_canal(data / f"ct/{name}/image.nii.gz")))
    assert [each.level for each in found] == levels
