"""The dural sac on phantoms with known walls, on invented spines, and on a few real scans."""

import json
import threading
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import spinalseg
from spinalseg import Points, Refusal, Volume, models
from spinalseg.geometry.resample import onto
from spinalseg.io.masks import write_volume
from spinalseg.phantoms import MrPhantom
from spinalseg.sac.classifier import SacModel
from spinalseg.sac.doubts import where_cord_sticks_out
from spinalseg.sac.extent import Stretch, down_to_tip
from spinalseg.spine.ends import End
from spinalseg.training.sac_anatomy import Tissue
from support.checks import pieces, read_csv, reasons_at
from support.invented import NONE, invented, stages
from support.shapes import moved, turned


def least(mask, figure):
    return np.nanmin(spinalseg.measure_mask(mask)[figure])


def test_a_plain_sac_has_its_true_size_and_holds_its_cord(mr):
    sac = spinalseg.segment_sac(mr.scan)
    assert spinalseg.evaluate(sac, mr.sac).dice > 0.98
    assert spinalseg.measure_mask(sac).mean() == pytest.approx(np.pi * 10.5 * 7, rel=0.02)
    assert (sac.mask(soft=True).voxels >= spinalseg.segment_cord(mr.scan).mask(soft=True).voxels).all()
    assert sac.doubts == []


@pytest.mark.parametrize(
    "changes",
    [
        {"squeezes": ((0, 6),)},
        {"squeezes": ((0, 4),)},
        {"squeezes": ((0, 4),), "pinches": ((0, 12),)},
        {"squeezes": ((0, 4),), "spacing_mm": (4, 0.7, 0.7)},
    ],
    ids=["6 mm", "4 mm", "no fluid left", "sagittal stack"],
)
def test_a_waist_stays_narrow(changes):
    phantom = MrPhantom(**changes).render()
    sac = spinalseg.segment_sac(phantom.scan)
    (narrowing,) = spinalseg.find_narrowings(spinalseg.measure_mask(sac))
    assert narrowing.s_mm == pytest.approx(0, abs=1.5)
    assert narrowing.diameter_ap_mm == pytest.approx(changes["squeezes"][0][1], abs=0.7)
    assert sac.line.length_mm > 95


def test_a_waist_from_the_sides_is_a_dip_in_area_alone():
    phantom = MrPhantom(pinches=((0, 10),)).render()
    (narrowing,) = spinalseg.find_narrowings(spinalseg.measure_mask(spinalseg.segment_sac(phantom.scan)))
    assert narrowing.dip_in == "area"
    assert narrowing.area_mm2 == pytest.approx(least(phantom.sac, "area_mm2"), rel=0.08)


def test_a_cord_with_no_fluid_around_it_is_not_taken_for_a_void():
    cord = spinalseg.segment_cord(MrPhantom(squeezes=((0, 4),), pinches=((0, 12),)).render().scan)
    assert least(cord, "diameter_ap_mm") == pytest.approx(4, abs=0.7)
    assert "signal void" not in reasons_at(cord, 0)


def test_fat_veins_and_sleeves_stay_outside():
    model, taken = models.shipped("sac").build(SacModel.from_arrays), []
    for anatomy, scan, truth, line in map(invented, range(12)):
        mask = stages(scan, line, model)[2].tube.partial_volumes(truth.grid).placed_on(truth.grid).voxels >= 0.5
        from_sac_mm = ndimage.distance_transform_edt(~anatomy.is_in_sac, truth.grid.spacing_mm)
        is_bright = np.isin(anatomy.tissues, (Tissue.FAT, Tissue.VEIN, Tissue.FLUID))
        beside = is_bright & (from_sac_mm > 1.5) & (from_sac_mm < 5)
        taken.append((mask[beside].sum(), beside.sum()))
    assert np.divide(*np.sum(taken, 0)) < 0.05  # In some of them no dura shows between fat and fluid.


def test_a_void_is_bridged_and_doubted():
    sac = spinalseg.segment_sac(MrPhantom(void_mm=(0, 8)).render().scan)
    assert sac.line.length_mm > 95
    assert reasons_at(sac, 4) & {"bridged gap", "weak wall"}


def test_a_scan_that_cuts_the_sac_says_so(mr):
    assert "cut by the scan's edge" in reasons_at(spinalseg.segment_sac(mr.scan.cropped(np.s_[26:, :, :])), 0)


def test_a_cord_outside_its_sac_is_doubted(mr):
    astray = onto(moved(mr.truth, turned((0, 0, 0), (0, 6, 0))), mr.sac.grid)
    assert where_cord_sticks_out(mr.sac, mr.line, mr.truth) == []
    assert [doubt.reason for doubt in where_cord_sticks_out(mr.sac, mr.line, astray)] == ["cord outside the fluid"]


@pytest.mark.parametrize(
    ("has_sac", "sacrum_mm", "count", "end"),
    [
        ([3] * 20 + [-9] * 6 + [3] * 14, 60, 40, End.EDGE),
        ([3] * 20 + [-3] * 15 + [3] * 5, 20, 20, End.TIP),
        ([3] * 20 + [-3] * 20, 80, 20, End.LOST),
        ([3] * 20 + [0.2] * 20, -5, 22, End.TIP),
    ],
    ids=["through a block", "not to fat below", "too high for a tip", "not far past S2"],
)
def test_where_the_sac_ends(mr, has_sac, sacrum_mm, count, end):
    canal = Stretch(mr.line, End.EDGE, End.EDGE, 0, sacrum_mm)
    found, stretch = down_to_tip(canal, np.array(has_sac), np.ones(40, bool), NONE)
    assert (found, stretch.bottom) == (count, end)


def test_points_push_and_pull_the_wall(mr):
    inner, outer = mr.line.at([15, 45]) + np.outer((9.5, 11.5), (1, 0, 0))
    sac = spinalseg.segment_sac(mr.scan, Points.of([inner, outer], ("outside", "inside")))
    assert (sac.fractions.sample(np.array([inner, outer]), 0) > 0.5).tolist() == [False, True]


@pytest.mark.parametrize("last_step", ["Classifying", "Segmenting the cord"])
def test_cancelling_stops_the_cord_on_the_other_core(mr, last_step):
    before, callers = threading.active_count(), set()

    def cancel(step, done):
        callers.add(threading.current_thread())
        if step == last_step:
            raise spinalseg.Cancelled

    with pytest.raises(spinalseg.Cancelled):
        spinalseg.segment_sac(mr.scan, progress=cancel)
    assert (callers, threading.active_count()) == ({threading.current_thread()}, before)


def test_dark_fluid_a_ct_and_no_spine_are_refused_with_their_causes(ct):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).random((60, 60, 60)), 2)
    for scan, cause in (
        (MrPhantom("T1").render().scan, "not bright"),
        (ct.scan, "is a CT"),
        (Volume(noise, np.eye(4)), "no spinal canal"),
    ):
        with pytest.raises(Refusal, match=cause):
            spinalseg.segment_sac(scan)


def test_the_sacs_own_file_gives_the_occupation_ratio_and_the_healthy_ranges(console, mr):
    write_volume(mr.scan, "t2.nii.gz")
    console("sac", "t2.nii.gz", "-o", "sac.nii.gz", "--soft")
    console("measure", "sac.nii.gz", "--c2c3", *mr.line.at(12), "--per-level", "-o", "t.csv")
    (c3,) = (row for row in read_csv("t.csv") if row["level"] == "C3")
    assert float(c3["occupation_ratio"]) == pytest.approx(6 * 4 / (10.5 * 7), rel=0.03)
    assert [c3[f"healthy_low_{unit}"] for unit in ("mm2", "ap_mm")] == ["152", "10.7"]
    console("batch", "sac", "t2.nii.gz", "-o", "out")
    assert float(read_csv("out/results.csv")[0]["area_mm2"]) == pytest.approx(float(c3["area_mm2"]), rel=0.01)
    assert json.loads(Path("sac.json").read_text())["structure"] == "sac"


def test_a_real_lumbar_sac_runs_to_its_tip(data):
    """No model trained on this scan."""
    sac = spinalseg.segment_sac(data / "spine/mrix_t2/image.nii.gz")
    tip = json.loads((data / "landmarks.json").read_text())["spine/mrix_t2"]["sac_end_ras_mm"]
    assert (sac.record()["ends"]["lower"], pieces(sac)) == ("tip of the sac", 1)
    assert sac.line.points_ras[-1, 2] == pytest.approx(tip[2], abs=10)
    with pytest.raises(Refusal, match="not bright"):
        spinalseg.segment_sac(data / "spine/mrix_t1/image.nii.gz")
