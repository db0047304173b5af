"""Nobody's file is replaced, every mask has its own record, and doubts travel with it."""

import gzip
import json
import stat
import tempfile
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import spinalseg
from spinalseg import Refusal
from spinalseg.io import itk_files
from spinalseg.io.masks import write_volume
from spinalseg.phantoms import MrPhantom
from support.checks import read_csv
from support.dicom import write_series
from support.shapes import moved, turned

COMMANDS = {
    "mask.nii.gz": ["cord", "scan.nii"],
    "discs.mrk.json": ["levels", "scan.nii"],
    "profile.csv": ["measure", "own.nii", "--canal", "own.nii", "--c2c3", 0, 0, 18],
    "levels.csv": ["measure", "own.nii", "--per-level"],
    "toolbox.csv": ["measure", "own.nii", "--sct-columns"],
    "stretch.csv": ["measure", "own.nii", "--below-c2c3", 20, "--c2c3", 0, 0, 18],
    "narrowings.csv": ["measure", "own.nii", "--narrowings"],
    "change.csv": ["change", "scan.nii", "scan.nii"],
    "rs.dcm": ["export", "own.nii", "--dicom", "study"],
}


@pytest.mark.parametrize("output", COMMANDS)
def test_only_our_own_output_is_ever_replaced(console, samples, output):
    sample = samples("phantom-mr")
    write_volume(sample.scan, "scan.nii")
    spinalseg.save(sample.clean, "own.nii")
    slices = write_series(sample.scan, console.folder / "study", modality="MR", intercept=0)
    for _ in range(2):
        console(*COMMANDS[output], "-o", output)
    for theirs in (
        Path("scan.nii").read_bytes(),
        slices[0].read_bytes(),
        b"case,area_mm2\nmine,70\n",
        b'{"markups": []}',
    ):
        Path(output).write_bytes(theirs)
        assert "did not write" in console.refusal(*COMMANDS[output], "-o", output)
        assert Path(output).read_bytes() == theirs


def test_a_mask_that_someone_has_edited_is_theirs(console, samples):
    result = samples("phantom-mr").clean
    spinalseg.save(result, "mask.nii")
    write_volume(result.mask().cropped(np.s_[:, :, :30]), "mask.nii")
    with pytest.raises(Refusal, match="edited"):
        spinalseg.save(result, "mask.nii")
    assert spinalseg.measure_mask("mask.nii").levels  # Its discs still hold.


def test_two_masks_of_one_name_keep_their_own_records(console, samples):
    for _ in range(2):
        spinalseg.save(samples("phantom-mr").clean, "mask.nii.gz")
        spinalseg.save(samples("phantom-ct").clean, "mask.nrrd")
    assert sorted(path.name for path in Path().glob("*.json")) == ["mask.json", "mask.nrrd.json"]
    assert [spinalseg.measure_mask(name).structure.key for name in ("mask.nii.gz", "mask.nrrd")] == ["cord", "canal"]


def test_a_record_of_release_1_0_belongs_to_the_mask_and_not_to_the_scan_of_that_name(console, samples):
    sample = samples("phantom-mr")
    write_volume(sample.clean.mask(), "t2.nrrd")
    Path("t2.json").write_text(
        json.dumps({"program": "spinalseg", "format": 1, "structure": "cord", "notices": ["Old."]})
    )
    write_volume(sample.scan, "t2.nii.gz")
    assert spinalseg.measure_mask("t2.nrrd").notices == ("Old.",)
    with pytest.raises(Refusal, match="did not write"):
        spinalseg.save(sample.clean, "t2.nii.gz")
    spinalseg.save(sample.clean, "t2.nrrd")


def test_an_unzipped_mask_keeps_its_record(console, samples):
    spinalseg.save(samples("phantom-mr").clean, "mask.nii.gz")
    Path("mask.nii").write_bytes(gzip.decompress(Path("mask.nii.gz").read_bytes()))
    Path("mask.nii.gz").unlink()
    assert spinalseg.measure_mask("mask.nii").levels


def test_a_record_is_not_applied_to_another_scans_mask(console, samples):
    result = samples("phantom-mr").clean
    spinalseg.save(result, "mask.nii")
    write_volume(moved(result.mask(), turned((2, 0, 0), (0, 0, 7))), "mask.nii")
    profile = spinalseg.measure_mask("mask.nii")
    assert (profile.levels, "not used" in profile.notices[0]) == ((), True)


def test_doubts_reach_every_table_the_console_and_the_export(console):
    scan = MrPhantom(void_mm=(-4, 4), bow_mm=0).render().scan
    write_series(scan, console.folder / "study", modality="MR", intercept=0)
    console("cord", "study", "-o", "mask.nii", "--soft")
    assert "signal void" in console("measure", "mask.nii", "-o", "profile.csv")
    heights_mm = [float(row["s_mm"]) for row in read_csv("profile.csv") if "signal void" in row["doubts"]]
    assert (min(heights_mm), max(heights_mm)) == pytest.approx((-7, 7), abs=2.5)
    for length_mm, is_doubted in ((10, False), (30, True)):
        said = console(
            "measure", "mask.nii", "--c2c3", 0, 0, 18, "--below-c2c3", -length_mm * (-1) ** is_doubted, "-o", "a.csv"
        )
        assert ("signal void" in said, "signal void" in read_csv("a.csv")[0]["doubts"]) == (is_doubted,) * 2
    assert "signal void" in console("export", "mask.nii", "--dicom", "study", "-o", "rs.dcm")
    assert "signal void" in pydicom.dcmread("rs.dcm").StructureSetROISequence[0].ROIDescription


def test_healthy_cord_ranges_stand_only_beside_a_cord(console, ct, mr):
    Path("discs.csv").write_text("label,r,a,s\nC2-C3,0,0,10\nC3-C4,0,0,-8\n")
    for phantom, is_cord in ((ct, False), (mr, True)):
        write_volume(phantom.truth, "theirs.nii")
        console("measure", "theirs.nii", "--discs", "discs.csv", "--per-level", "-o", "table.csv")
        assert ("healthy_low_mm2" in read_csv("table.csv")[0]) == is_cord


def test_outputs_are_made_as_on_windows_they_must_be(console, mr, monkeypatch):
    """With no private folder from `tempfile` beside them, and no path outside ASCII given to ITK."""
    folder = console.folder / "M\N{LATIN SMALL LETTER U WITH DIAERESIS}ller"
    folder.mkdir()
    write_volume(mr.scan, folder / "scan.nii.gz")
    modes, names, mkdir, write, name = [], [], Path.mkdir, sitk.WriteImage, sitk.ImageFileReader.SetFileName
    monkeypatch.setattr(itk_files, "NAME_ENCODING", "ascii")
    monkeypatch.setattr(Path, "mkdir", lambda path, mode=0o777, **more: modes.append(mode) or mkdir(path, mode, **more))
    monkeypatch.setattr(
        sitk, "WriteImage", lambda image, path, **more: names.append(path) or write(image, path, **more)
    )
    monkeypatch.setattr(sitk.ImageFileReader, "SetFileName", lambda self, path: names.append(path) or name(self, path))
    monkeypatch.setattr(tempfile, "TemporaryFile", None)
    console("cord", folder / "scan.nii.gz", "-o", folder / "mask.nii.gz")
    assert [len(names) > 1, all(each.isascii() for each in names)] == [True, True]
    assert {mode & stat.S_IRWXO for mode in modes} == {stat.S_IRWXO}
    assert json.loads((folder / "mask.json").read_text())["structure"] == "cord"
    assert spinalseg.evaluate(folder / "mask.nii.gz", mr.truth).dice > 0.95
