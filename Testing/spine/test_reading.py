"""Ends, refusals and levels, through the commands. The shipped model trained on most of the real scans here."""

import json
from pathlib import Path

import numpy as np
import pytest

import spinalseg
from spinalseg import Points, Refusal
from spinalseg.io.masks import write_volume
from spinalseg.phantoms import MrPhantom
from support.checks import read_csv, reasons_at


@pytest.fixture(scope="module")
def landmarks(data):
    return json.loads((data / "landmarks.json").read_text())


@pytest.mark.parametrize(
    ("case", "seen"),
    [
        ("neg_sarcoma4", "no spine"),
        ("neg_breast06", "no spine"),
        ("mrix_t2ax", "below the conus"),
        ("myoseg05", "cannot be told apart"),
        ("neg_head_stripped", "brain stem"),
    ],
)
def test_a_scan_with_no_cord_is_refused_with_what_it_shows(console, data, case, seen):
    assert seen in console.refusal("cord", data / "spine" / case / "image.nii.gz", "-o", "mask.nii")


@pytest.mark.parametrize("energy", ["learned", "paper"])
def test_seeds_in_an_empty_sac_or_a_limb_are_refused(data, landmarks, energy):
    discs = landmarks["spine/mrix_t2"]["discs_ras_mm"]
    with pytest.raises(Refusal, match="below the conus"):
        spinalseg.segment_cord(data / "spine/mrix_t2/image.nii.gz", [discs["L2-L3"], discs["L4-L5"]], energy=energy)
    limb = spinalseg.read_volume(data / "spine/neg_sarcoma4/image.nii.gz")
    with pytest.raises(Refusal, match="no spine"):
        spinalseg.segment_cord(limb, limb.grid.corners_ras().mean(0) + np.outer((-1, 1), (0, 0, 40)), energy=energy)


@pytest.mark.parametrize("case", ["mrix_t2", "mrix_t1", "chu08", "cmbcrc1_t2"])
def test_the_cord_tapers_to_the_conus(data, landmarks, case):
    result = spinalseg.segment_cord(data / "spine" / case / "image.nii.gz")
    assert result.record()["ends"]["lower"] == "conus"
    assert result.line.points_ras[-1, 2] == pytest.approx(landmarks[f"spine/{case}"]["conus_tip_ras_mm"][2], abs=15)
    areas = result.fractions.upright().voxels.sum((0, 1))
    assert areas[areas > 0][0] < 0.3 * areas.max()


def test_the_cord_starts_at_the_foramen_magnum(data, landmarks):
    result = spinalseg.segment_cord(data / "spine/head_weasis/image.nii.gz")
    assert result.record()["ends"] == {"upper": "foramen magnum", "lower": "scan edge"}
    assert result.line.points_ras[0, 2] == pytest.approx(landmarks["spine/head_weasis"]["cord_top_ras_mm"][2], abs=6)


def test_an_end_that_is_neither_the_skull_nor_the_conus_is_doubted(data):
    scan = spinalseg.read_volume(data / "mr/errsm18_t2/image.nii.gz").upright()
    voxels = scan.voxels.astype(float)
    voxels[..., :110] = np.random.default_rng(0).rayleigh(0.3 * voxels.mean(), voxels[..., :110].shape)
    result = spinalseg.segment_cord(scan.with_voxels(voxels))
    fades_mm = scan.grid.to_ras((26, 70, 110))[2]
    assert result.record()["ends"]["lower"] == "lost"
    assert result.line.points_ras[-1, 2] == pytest.approx(fades_mm, abs=25)
    assert "open end" in reasons_at(result, result.line.points_ras[-1, 2])


def test_the_found_seeds_give_the_same_cord():
    session = spinalseg.CordSession(MrPhantom(size_mm=(56, 80, 150), conus_at_mm=-50, medulla_at_mm=45).render().scan)
    unaided, seeded = session.segment(), session.segment(session.find_seeds())
    assert spinalseg.evaluate(seeded, unaided).dice > 0.99
    assert seeded.record()["ends"] == unaided.record()["ends"] == {"upper": "foramen magnum", "lower": "conus"}


@pytest.mark.parametrize("case", ["colonography-0518", "totalseg-example"])
def test_the_canal_ends_at_a_named_level_in_the_sacrum(data, landmarks, case):
    result = spinalseg.segment_canal(data / "ct" / case / "image.nii.gz")
    below_disc_mm = result.line.length_mm - result.line.locate(landmarks[f"ct/{case}"]["discs_ras_mm"]["L5-S1"])[0]
    assert below_disc_mm == pytest.approx(25, abs=6)
    assert (result.record()["ends"]["lower"], result.record()["ends"]["lower_level"]) == ("sacrum", "S1")
    further = spinalseg.segment_canal(data / "ct" / case / "image.nii.gz", result.line.extended(0, 8).points_ras[-1:])
    assert further.record()["ends"]["lower_level"] == "S2"


def test_the_canal_does_not_turn_into_the_sacrums_bone(data):
    scan = spinalseg.read_volume(data / "ct/verse006/image.nii.gz")
    canal = spinalseg.segment_canal(scan)
    assert canal.record()["ends"] == {"upper": "scan edge", "lower": "sacrum", "lower_level": "S1"}
    assert round(canal.line.length_mm) >= 70
    assert scan.sample(canal.line.points_ras).max() < 150


@pytest.mark.parametrize(
    ("verb", "case"), [("canal", "ct/lidc-0314"), ("cord", "spine/mrix_t2"), ("cord", "mr/errsm22_t2")]
)
def test_levels_are_named_and_are_the_same_in_the_record(console, data, landmarks, verb, case):
    console("levels", data / case / "image.nii.gz", "-o", "discs.mrk.json")
    points = spinalseg.read_points("discs.mrk.json")
    found = dict(zip(points.labels, points.ras))
    assert max(np.linalg.norm(found[name] - place) for name, place in landmarks[case]["discs_ras_mm"].items()) < 6.5
    console(verb, data / case / "image.nii.gz", "-o", "mask.nii.gz")
    assert [disc["ras"] for disc in json.loads(Path("mask.json").read_text())["discs"]] == points.ras.tolist()
    for name, discs in (("own.csv", ["--discs", "discs.mrk.json"]), ("found.csv", [])):
        console("measure", "mask.nii.gz", "--per-level", *discs, "-o", name)
    assert read_csv("own.csv")
    assert all(row in read_csv("found.csv") for row in read_csv("own.csv"))


def test_levels_refuses_a_scan_with_no_spine_and_a_wrong_suffix(console, data):
    limb = data / "spine/neg_sarcoma4/image.nii.gz"
    assert "No spine" in console.refusal("levels", limb, "-o", "discs.mrk.json")
    assert ".mrk.json" in console.refusal("levels", limb, "-o", "discs.csv")


def test_a_crop_that_hides_every_anchor_gives_guesses_and_a_measure_there_is_doubted(console, data, landmarks):
    scan, discs = spinalseg.read_volume(data / "ct/lung1-002/image.nii.gz"), landmarks["ct/lung1-002"]["discs_ras_mm"]
    write_volume(scan.cropped(scan.grid.box_around(np.array([discs["T5-T6"], discs["T7-T8"]]), 35)), "crop.nii")
    console("canal", "crop.nii", "-o", "mask.nii", "--soft")
    found = json.loads(Path("mask.json").read_text())["discs"]
    assert [disc["is_guess"] for disc in found] == [True] * len(found)
    level = found[1]["name"].partition("-")[2]
    assert "is a guess" in console("measure", "mask.nii", "--levels", level, "-o", "table.csv")
    (row,) = read_csv("table.csv")
    assert (row["stretch"], "is a guess" in row["doubts"]) == (level + "?", True)


def test_a_thoracic_point_does_not_pass_for_c2c3(data, landmarks):
    cord, discs = (
        spinalseg.segment_cord(data / "mr/errsm18_t2/image.nii.gz"),
        landmarks["mr/errsm18_t2"]["discs_ras_mm"],
    )
    unaided, right, wrong = (
        spinalseg.below_c2c3(spinalseg.measure_mask(cord, discs=point), 30)
        for point in (None, Points.of(discs["C2-C3"]), Points.of(discs["T1-T2"]))
    )
    assert (unaided["doubts"], right["doubts"]) == ("", "")
    assert unaided["area_mm2"] == pytest.approx(right["area_mm2"], rel=0.01)
    assert wrong["doubts"] == "the disc given as C2-C3 looks like T1-T2"
    assert wrong["area_mm2"] < 0.8 * right["area_mm2"]  # The user's point still wins.


def test_c2_to_c3_is_the_toolboxs_stretch(console, data):
    folder = data / "mr/pam50_t2_template"
    console("cord", folder / "image.nii.gz", "-o", "mask.nii", "--soft")
    for name, discs in (("theirs.csv", ["--discs", folder / "discs.nii.gz"]), ("ours.csv", [])):
        console("measure", "mask.nii", "--levels", "c2:C3", *discs, "--sct-columns", "-o", name)
    (theirs,), (ours,) = read_csv("theirs.csv"), read_csv("ours.csv")
    assert (theirs["VertLevel"], theirs["SUM(length)"], ours["doubts"]) == ("2:3", "34", "")
    assert float(ours["SUM(length)"]) == pytest.approx(34, abs=3)
    assert float(ours["MEAN(area)"]) == pytest.approx(float(theirs["MEAN(area)"]), rel=0.005)


def test_a_batch_measures_levels_with_no_clicks(console, data):
    scans = [data / case / "image.nii.gz" for case in ("mr/errsm22_t2", "spine/mrix_t2")]
    console("batch", "cord", *scans, "--levels", "C2:C3", "-o", "out")
    neck, lumbar = read_csv("out/results.csv")
    alone = spinalseg.over_levels(spinalseg.measure_mask(spinalseg.segment_cord(scans[0])), "C2:C3")
    assert (neck["stretch"], float(neck["area_mm2"])) == ("C2:C3", pytest.approx(alone["area_mm2"], abs=1e-3))
    assert (lumbar["status"], lumbar["area_mm2"], "C2 is not among" in lumbar["reason"]) == ("refused", "", True)
