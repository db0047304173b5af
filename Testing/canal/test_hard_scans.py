"""The whole method on phantoms with known walls."""

from dataclasses import asdict

import numpy as np
import pytest

import spinalseg
from spinalseg import Points
from spinalseg.canal.settings import CANAL_SETTINGS
from spinalseg.phantoms import CtPhantom
from support.checks import pieces, reasons_at
from support.shapes import moved, turned


def segmented(seeds=None, **options):
    phantom = CtPhantom(**{"size_mm": (110, 130, 110), "seed": 7} | options).render()
    return phantom, spinalseg.segment_canal(phantom.scan, seeds)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, None),
        ({"cortex_hu": 350, "marrow_hu": 90}, None),
        ({"blur_mm": 0.9}, None),
        ({"noise_hu": 70}, None),
        ({"spacing_mm": (0.8, 0.8, 5)}, None),
        ({"scoliosis_deg": 70, "size_mm": (130, 130, 170)}, None),
        ({"scale": 0.6}, None),
        ({"size_mm": (110, 130, 50)}, None),
        ({"laminectomy_mm": (-35, 35)}, "weak wall"),
        ({"screws_at_mm": 0}, "metal"),
        ({"sac_hu": 350}, "contrast in the sac"),
    ],
    ids=str,
)
def test_the_wall_is_right_and_only_hard_stretches_are_doubted(options, reason, unmended):
    phantom, result = segmented(**options)
    assert pieces(result) == 1
    assert spinalseg.evaluate(result, phantom.truth).mean_surface_mm < 0.4
    assert result.mask(soft=True).voxels.sum((0, 1)) == pytest.approx(phantom.truth.voxels.sum((0, 1)), rel=0.15)
    assert {doubt.reason for doubt in result.doubts} == reasons_at(result, 0) == {reason} - {None}


def test_a_foramen_at_the_scans_edge_does_not_widen_the_last_slices():
    phantom = CtPhantom(scale=0.6).render()
    areas = spinalseg.segment_canal(phantom.scan).mask(soft=True).voxels.sum((0, 1))
    assert areas == pytest.approx(phantom.truth.voxels.sum((0, 1)), rel=0.15)


def test_the_papers_own_result_is_the_walkers_mask_and_is_doubted_as_such():
    phantom = CtPhantom(size_mm=(110, 130, 110), cortex_hu=350, marrow_hu=90).render()
    walked = spinalseg.segment_canal(phantom.scan, refine=False)
    assert (pieces(walked), walked.record()["settings"]) == (1, {"refine": False})
    assert 0.85 < spinalseg.evaluate(walked, phantom.truth).dice < 0.96
    contrast = CtPhantom(size_mm=(110, 130, 110), sac_hu=350).render().scan  # It stops the walker at the cord.
    assert "weak wall" in reasons_at(spinalseg.segment_canal(contrast, refine=False), 0)
    assert "weak wall" not in reasons_at(spinalseg.segment_canal(contrast), 0)


def test_a_stretch_with_no_bone_is_bridged_and_doubted():
    scan = CtPhantom(size_mm=(110, 130, 190), bow_mm=0).render().scan.upright()
    voxels, middle, half = scan.voxels.copy(), scan.grid.shape[2] // 2, round(25 / scan.grid.spacing_mm[2])
    voxels[..., middle - half : middle + half] = np.minimum(voxels[..., middle - half : middle + half], 45)
    result = spinalseg.segment_canal(scan.with_voxels(voxels), [(0, 0, 70), (0, 0, -70)])
    assert result.line.length_mm > 180
    assert "bridged gap" in reasons_at(result, 0)


def test_a_canal_too_small_to_be_one_is_doubted():
    assert "odd area" in reasons_at(segmented([(0, 0, 30), (0, 0, -30)], canal_mm=(10, 7), bow_mm=0)[1], 0)


def test_a_patient_who_faces_backwards_is_found_and_said_to():
    phantom = CtPhantom(size_mm=(110, 130, 110)).render()
    scan, truth = (moved(volume, turned((0, 0, 180))) for volume in (phantom.scan, phantom.truth))
    result = spinalseg.segment_canal(scan)
    assert spinalseg.evaluate(result, truth).dice > 0.95
    assert "faces backwards" in " ".join(result.notices)


def test_the_record_repeats_every_tuned_number():
    assert segmented()[1].record()["method_settings"] == asdict(CANAL_SETTINGS)


def test_a_three_millimetre_spur_survives():
    phantom, result = segmented(spur_mm=3, bow_mm=0, spacing_mm=(0.7, 0.7, 1.0))
    front_mm = np.arange(0, 12, 0.05)
    ray = np.column_stack([0 * front_mm, front_mm, 0 * front_mm])
    found, true = (0.05 * (mask.sample(ray, 0) > 0.5).sum() for mask in (result.fractions, phantom.truth))
    assert (found, true) == pytest.approx((5, 5), abs=0.6)


def test_it_stops_at_the_foramen_magnum():
    _, result = segmented(skull_at_mm=10, size_mm=(110, 130, 150))
    assert result.line.points_ras[0, 2] == pytest.approx(10, abs=8)
    assert result.record()["ends"]["upper"] == "foramen magnum"


def test_nothing_is_in_the_femurs_and_the_odd_end_is_doubted():
    _, result = segmented(legs_at_mm=0, size_mm=(110, 130, 170))
    assert result.line.points_ras[-1, 2] == pytest.approx(0, abs=10)
    assert "open end" in reasons_at(result, -10)


def test_an_outside_point_cuts_an_end_and_an_inside_point_extends_it():
    options = {"legs_at_mm": 0, "size_mm": (110, 130, 170), "bow_mm": 0}
    assert segmented(Points.of([(0, 0, 15)], ("outside",)), **options)[1].line.points_ras[-1, 2] > 15
    assert segmented([(0, 0, -20)], **options)[1].fractions.sample(np.array([(0, 0, -19.0)]), 0) > 0.5


@pytest.mark.parametrize(("label", "point"), [("inside", (0, -11.0, 14)), ("outside", (8.0, 0, 14))])
def test_a_point_moves_the_wall_past_it_and_only_there(label, point):
    phantom, result = segmented(Points.of([point], (label,)), bow_mm=0)
    assert (phantom.truth.sample(np.array([point])) > 0.5) == (label == "outside")
    assert (result.fractions.sample(np.array([point]), 0) > 0.5) == (label == "inside")
    assert spinalseg.evaluate(result, phantom.truth).dice > 0.97


@pytest.mark.parametrize("value", [0, -1000])
def test_blank_slices_are_bridged_and_doubted(ct_sample, value):
    scan = ct_sample.scan.upright()
    voxels, middle = scan.voxels.copy(), scan.grid.shape[2] // 2
    voxels[..., middle - 1 : middle + 2] = value
    result = spinalseg.segment_canal(scan.with_voxels(voxels))
    assert spinalseg.evaluate(result, ct_sample.clean).dice > 0.96
    assert "blank slices" in reasons_at(result, scan.grid.to_ras((0, 0, middle))[2])
