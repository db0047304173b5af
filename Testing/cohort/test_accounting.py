"""Every file of a cohort is accounted for, no slice's name is stored, and corrections hold."""

import hashlib
import json
import os
import shutil
import threading
import time
from concurrent.futures import CancelledError, Executor, Future
from pathlib import Path

import numpy as np
import pydicom
import pytest

import spinalseg
from spinalseg.cohort import executors, work
from spinalseg.cohort.discover import find_cohort
from spinalseg.cohort.store import Batch, CaseFolder
from spinalseg.io.masks import write_volume
from spinalseg.phantoms import MrPhantom
from support.checks import read_csv
from support.dicom import multi_frame, save, write_series


@pytest.fixture(scope="module")
def small():
    return MrPhantom(size_mm=(48, 56, 30), spacing_mm=(1, 1, 2), bow_mm=0).render()


def series(phantom, folder, **options):
    return write_series(phantom.scan, Path(folder), modality="MR", intercept=0, **options)


def test_every_file_has_a_row_or_a_line(console, small):
    for folder in ("in/derivatives", "in/.cache"):
        Path(folder).mkdir(parents=True)
    for name in ("p1.nii.gz", "M\udcfcller.nii", "p1_seg.nii.gz", "derivatives/p1.nii.gz"):
        write_volume(small.scan, f"in/{name}")
    console("cord", "in/p1.nii.gz", "-o", "in/p1.seg.nrrd")
    Path("in/notes.txt").write_text("notes")
    shutil.make_archive("in/letters", "zip", "in/derivatives")
    console("batch", "cord", "in", "-o", "out")
    assert [(row["case"], row["status"]) for row in read_csv("out/results.csv")] == [
        ("M\\udcfcller", "ok"),
        ("p1", "ok"),
    ]
    passed = {Path(row["passed_over"]).name: row["reason"] for row in read_csv("out/passed_over.csv")}
    assert set(passed) == {
        ".cache",
        "derivatives",
        "letters.zip",
        "notes.txt",
        "p1.json",
        "p1.seg.nrrd",
        "p1_seg.nii.gz",
    }
    assert "own masks" in passed["p1.seg.nrrd"]
    assert all(spinalseg.measure_mask(path).structure for path in Path("out").glob("cases/*/fractions.nrrd"))
    assert len(list(Path("out").glob("cases/*/fractions.json"))) == 2


def test_a_folder_that_cannot_be_opened_is_listed(console, small, monkeypatch):
    Path("in/closed").mkdir(parents=True)
    write_volume(small.scan, "in/scan.nii")
    scandir = os.scandir

    def guarded(path):
        if str(path).endswith("closed"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    cohort = find_cohort(["in"], Path("out"))
    assert (len(cohort.cases), "cannot be opened" in cohort.passed_over[0][1]) == (1, True)


def test_a_series_is_one_case_however_it_is_packed(console, small):
    for path in series(small, "in/spread")[::2]:
        (path.parent / f"part{int(path.stem[2:]) % 2}").mkdir(exist_ok=True)
        path.rename(path.parent / f"part{int(path.stem[2:]) % 2}" / path.name)
    series(small, "loose")
    shutil.make_archive("in/packed", "zip", "loose")
    shutil.copytree("loose", "in/copy")
    spinalseg.run_batch("cord", ["in", *Path("loose").iterdir()], "out")
    rows = read_csv("out/results.csv")
    assert sorted(row["case"] for row in rows) == ["copy", "loose", "packed", "spread"]
    assert len({(row["status"], row["area_mm2"]) for row in rows}) == 1
    assert rows[0]["status"] == "ok"


def test_files_that_are_named_one_by_one_give_their_own_stacks(console, small):
    echoes = [
        series(small, "in", number=n, EchoTime=10 * n, SeriesNumber=1, SeriesInstanceUID="1.2") for n in (1, 2, 3)
    ]
    assert [case.series for case in find_cohort([*echoes[1], *echoes[2]], Path("out")).cases] == ["1b", "1c"]
    whole = save(multi_frame(list(map(pydicom.dcmread, echoes[0]))), Path("in/p1.dcm"))
    Path("in/p1_seeds.mrk.json").touch()
    (case,) = find_cohort([whole], Path("out")).cases
    assert (case.name, Path(case.image).name, Path(case.seeds).name) == ("p1", "p1.dcm", "p1_seeds.mrk.json")


def test_a_mask_that_was_edited_in_the_batch_folder_is_kept(console, small):
    write_volume(small.scan, "scan.nii")
    spinalseg.run_batch("cord", ["scan.nii"], "out")
    (mask,) = Path("out").glob("cases/*/mask.nii.gz")
    write_volume(small.truth, mask)
    edited = mask.read_bytes()
    write_volume(small.scan.with_voxels(small.scan.voxels + 1), "scan.nii")
    spinalseg.run_batch("cord", ["scan.nii"], "out")
    assert [path.read_bytes() for path in mask.parent.glob("edited-*")] == [edited]
    assert "edited" in read_csv("out/results.csv")[0]["reason"]


def test_each_slab_of_a_series_is_a_case(data):
    cases = find_cohort([data / "dicom/mrix-slabs"], Path("out")).cases
    assert [case.name for case in cases] == [f"mrix-slabs series 7{letter}" for letter in "abcde"]


@pytest.mark.parametrize("fault", ["missing", "empty", "truncated", "all empty"])
def test_no_slices_name_is_stored(console, small, fault):
    files = [path.rename(path.with_name(f"SURNAME.{path.stem}.IMA")) for path in series(small, "in/case")]
    Path("in/case/SURNAME.pdf").write_text("a letter")
    Path("in/__MACOSX").mkdir()
    Path("in/__MACOSX/._SURNAME.1.IMA").write_text("litter")
    Path("in/case/SURNAME.99.IMA").symlink_to("nowhere")
    if fault == "missing":
        files[5].unlink()
    for path in {"all empty": files, "missing": []}.get(fault, files[-1:]):
        path.write_bytes(path.read_bytes()[:-50] * (fault == "truncated"))
    console("batch", "cord", "in", "-o", "out")
    assert [row["status"] for row in read_csv("out/results.csv")] == ["refused"]
    assert not [path for path in Path("out").rglob("*.*") if b"SURNAME" in path.read_bytes()]


@pytest.mark.parametrize("name", ["results.csv", "review.html", "batch.json", "passed_over.csv"])
def test_someone_elses_file_in_the_output_folder_is_kept(console, small, name):
    write_volume(small.scan, "scan.nii")
    Path("out").mkdir()
    Path("out", name).write_text("my own data\n")
    assert name in console.refusal("batch", "cord", "scan.nii", "-o", "out")
    assert Path("out", name).read_text() == "my own data\n"


def litter(small):
    Path("in/case/.DS_Store").write_bytes(b"litter")
    spinalseg.export(small.truth, "in/case", "in/case/rs.dcm")


def test_a_correction_outlives_litter_and_follows_the_pixels_into_another_format(console, small):
    series(small, "in/case")
    batch = spinalseg.run_batch("cord", ["in"], "out")
    work.save_correction(CaseFolder(batch.root, batch.cases[0]), batch.settings, small.truth.cropped(np.s_[:, :, 3:12]))
    litter(small)
    write_volume(small.scan.flipped(0), "in/converted.nrrd")
    spinalseg.run_batch("cord", ["in"], "out")
    assert [row["corrected"] for row in read_csv("out/results.csv")] == ["yes", "yes"]


@pytest.mark.parametrize("is_littered", [False, True])
def test_a_correction_that_release_1_0_stored_is_found(console, small, is_littered):
    """It named one after the bytes of every file in the folder, and the series."""
    files = sorted(series(small, "in/case"))
    folder_digest = hashlib.sha256(b"".join(hashlib.sha256(path.read_bytes()).digest() for path in files)).hexdigest()
    Path("out/corrections").mkdir(parents=True)
    old = Path("out/corrections", hashlib.sha256(f"{folder_digest} 1".encode()).hexdigest()[:16] + ".nrrd")
    write_volume(small.truth.cropped(np.s_[:, :, 3:12]), old)
    case = {"name": "case", "image": str(files[0].parent.resolve()), "series": "1", "seeds": None, "discs": None}
    settings = {"structure": "cord", "model": None, "below_c2c3_mm": None}
    Path("out/batch.json").write_text(json.dumps({"format": 1, "settings": settings, "cases": [case]}))
    if is_littered:
        litter(small)
    opened = Batch.open(Path("out"))
    assert [case.folder for case in spinalseg.run_batch("cord", ["in"], "out").cases] == [opened.cases[0].folder]
    (row,) = read_csv("out/results.csv")
    assert (row["corrected"], float(row["length_mm"]), old.exists()) == ("yes", pytest.approx(14, abs=3), True)


@pytest.mark.tools
def test_a_cluster_that_closes_midway_gives_a_refusal(console, small):
    from distributed import LocalCluster

    for number in range(40):
        write_volume(small.scan, f"{number}.nii")
    cluster = LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)

    def close_after_the_first():
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and not list(console.folder.glob("out/cases/*/outcome.json")):
            time.sleep(0.02)
        cluster.close()

    closer = threading.Thread(target=close_after_the_first)
    closer.start()
    with pytest.raises(spinalseg.Refusal, match="closed before"):
        spinalseg.run_batch("cord", ["."], "out", scheduler=cluster.scheduler_address)
    closer.join()


def test_a_task_that_a_closing_cluster_never_answers_does_not_hang_the_batch():
    class Silent(Executor):
        def submit(self, *_):
            return Future()

    with pytest.raises(CancelledError):
        list(executors._on_lanes(print, ["case"], Silent, 1, is_open=lambda: False))
