import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import spinalseg
from spinalseg import Points, models
from spinalseg.cohort import work
from spinalseg.cohort.discover import find_cohort
from spinalseg.cohort.executors import run_all
from spinalseg.cohort.store import CaseFolder
from spinalseg.io.masks import write_volume
from spinalseg.io.seeds import write_points
from spinalseg.phantoms import MrPhantom
from support.checks import CHECKOUT, read_csv
from support.dicom import write_series


@pytest.fixture
def cohort(console, mr):
    """Two scans of one name, a DICOM series, a scan with a void and a hostile name, a broken file, and
    things to pass over.
    """
    root = console.folder / "study"
    for folder in ("a", "b", "derivatives"):
        (root / folder).mkdir(parents=True)
    write_volume(mr.scan, root / "a/t2w.nii.gz")
    write_points(Points.of(mr.line.at([5, 50])), root / "a/t2w_seeds.mrk.json")
    write_points(Points.of(mr.line.at(11), ("C2-C3",)), root / "a/t2w_discs.mrk.json")
    write_volume(MrPhantom(size_mm=(56, 72, 40), cord_mm=(10, 6)).render().scan, root / "b/t2w.nii.gz")
    write_volume(MrPhantom(size_mm=(56, 72, 70), void_mm=(-4, 4)).render().scan, root / "=1+1<b>x.nii")
    write_series(mr.scan, root / "series", modality="MR", intercept=0)
    (root / "broken.nii.gz").write_bytes((root / "a/t2w.nii.gz").read_bytes()[:5000])
    for name in ("a/t2w_seg.nii.gz", "derivatives/t2w.nii.gz"):
        write_volume(mr.truth, root / name)
    return root


def by_image(path="out/results.csv"):
    return {row["image"].partition("study/")[2]: row for row in read_csv(path)}


def test_a_messy_cohort_runs_to_a_whole_table(console, cohort):
    console("batch", "cord", cohort, "-o", cohort / "out", "--jobs", 2)
    rows = by_image(cohort / "out/results.csv")
    statuses = {
        "=1+1<b>x.nii": "doubt",
        "broken.nii.gz": "refused",
        "a/t2w.nii.gz": "ok",
        "b/t2w.nii.gz": "ok",
        "series": "ok",
    }
    assert {name: row["status"] for name, row in rows.items()} == statuses
    assert [float(rows[f"{name}/t2w.nii.gz"]["area_mm2"]) for name in "ab"] == pytest.approx([75.4, 47.1], rel=0.04)
    assert float(rows["a/t2w.nii.gz"]["length_mm"]) == pytest.approx(43, abs=4)  # Its seeds were found.
    assert rows["=1+1<b>x.nii"]["case"] == "'=1+1<b>x"
    assert "5 of 5" in console.stderr
    assert not [path for path in (cohort / "out").rglob("*.*") if b"SECRET" in path.read_bytes().upper()]
    assert len(find_cohort([cohort], console.folder / "elsewhere").cases) == 5  # Its own output is not taken for scans.


def test_scans_without_a_sure_anchor_give_no_plain_number(console, cohort):
    """A phantom has nothing to count from."""
    spinalseg.run_batch("cord", [cohort], "out", below_c2c3_mm=30)
    rows = by_image()
    anchored = rows.pop("a/t2w.nii.gz")
    assert (anchored["status"], anchored["length_mm"], anchored["stretch"]) == ("ok", "30", "30 mm below C2-C3")
    for row in (rows["b/t2w.nii.gz"], rows["series"]):
        assert (row["status"], bool(row["area_mm2"])) in (("refused", False), ("doubt", True))
        assert "C2-C3" in row["reason"]


def test_only_what_changed_is_redone(console, cohort, mr):
    def redone(**settings):
        before = {path: path.stat().st_mtime_ns for path in Path("out").glob("cases/*/mask.nii.gz")}
        spinalseg.run_batch("cord", [cohort / "a", cohort / "b"], "out", **settings)
        return sum(before.get(path) != path.stat().st_mtime_ns for path in Path("out").glob("cases/*/mask.nii.gz"))

    assert (redone(), redone()) == (2, 0)
    write_points(Points.of(mr.line.at([2, 55])), cohort / "a/t2w_seeds.mrk.json")
    assert redone() == 1
    write_volume(mr.scan, cohort / "b/t2w.nii.gz")
    assert redone() == 1
    assert redone(below_c2c3_mm=20) == 2
    Path("other.npz").write_bytes(models.shipped("cord").path.read_bytes() + b"\0")
    assert redone(below_c2c3_mm=20, model="other.npz") == 2


def test_a_killed_run_resumes_to_the_same_table(console, cohort):
    console("batch", "cord", cohort, "-o", "clean")
    command = [sys.executable, "-m", "spinalseg", "batch", "cord", cohort, "-o", "out"]
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(CHECKOUT)}, stderr=subprocess.PIPE) as run:
        while run.poll() is None and len(list(Path("out").glob("cases/*/outcome.json"))) < 2:
            time.sleep(0.01)
        run.send_signal(signal.SIGKILL)
        run.communicate(timeout=30)  # The pipe closes only when the worker has gone too.
    assert not Path("out/results.csv").exists()
    console("batch", "cord", cohort, "-o", "out", "--jobs", 2)
    assert read_csv("out/results.csv") == read_csv("clean/results.csv")


def test_a_scan_that_the_method_refuses_keeps_its_reason_on_every_rerun(console, mr):
    noise = np.random.default_rng(0).rayleigh(20, mr.scan.grid.shape)
    write_volume(mr.scan.with_voxels(noise), "noise.nii")
    for _ in range(3):
        console("batch", "cord", "noise.nii", "-o", "out")
        (row,) = read_csv("out/results.csv")
        assert (row["status"], row["reason"].partition(":")[0]) == ("refused", "No spinal cord was found")


def test_our_own_mask_does_not_hide_a_folders_seeds(console, samples):
    write_volume(samples("phantom-mr").scan, "scan.nii.gz")
    spinalseg.save(samples("phantom-mr").clean, "cord.nii.gz")
    Path("seeds.mrk.json").touch()
    assert [Path(case.seeds).name for case in find_cohort(["."], Path("out")).cases] == ["seeds.mrk.json"]


def test_a_dead_worker_takes_only_its_own_task():
    deaths = dict(run_all(exec, ["pass", "import os; os._exit(9)", "1", "2", "3"], 2, None))
    assert [task for task, death in deaths.items() if death] == ["import os; os._exit(9)"]
    assert len(deaths) == 5


def test_a_surprise_fails_one_row_and_is_tried_again(console, cohort, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(work, "read_volume", lambda *_: 1 / 0)
        spinalseg.run_batch("cord", [cohort / "a"], "out")
    assert by_image()["a/t2w.nii.gz"]["status"] == "failed"
    spinalseg.run_batch("cord", [cohort / "a"], "out")
    assert by_image()["a/t2w.nii.gz"]["status"] == "ok"


def test_a_correction_survives_reruns_and_is_never_put_on_another_scan(console, cohort, mr):
    batch = spinalseg.run_batch("cord", [cohort / "a"], "out")
    work.save_correction(CaseFolder(batch.root, batch.cases[0]), batch.settings, mr.truth.cropped(np.s_[:, :, 10:30]))
    shutil.copytree(cohort / "a", cohort / "moved")
    spinalseg.run_batch("cord", [cohort / "b/../a", cohort / "moved"], "out")
    assert [(row["case"], row["corrected"]) for row in read_csv("out/results.csv")] == [
        ("a/t2w", "yes"),
        ("moved/t2w", "yes"),
    ]
    spinalseg.run_batch("cord", [cohort / "a"], "out")
    row = by_image()["a/t2w.nii.gz"]
    assert (row["corrected"], float(row["length_mm"])) == ("yes", pytest.approx(17, abs=3))
    write_volume(mr.scan.with_voxels(mr.scan.voxels + 1), cohort / "a/t2w.nii.gz")
    spinalseg.run_batch("cord", [cohort / "a"], "out")
    assert (by_image()["a/t2w.nii.gz"]["status"], by_image()["a/t2w.nii.gz"]["corrected"]) == ("doubt", "no")
    assert list(Path("out").glob("corrections/*.nrrd"))


@pytest.mark.parametrize(
    "text",
    [
        "case,image,seeds\none,a/t2w.nii.gz,\ntwo,b/t2w.nii.gz,a/t2w_seeds.mrk.json\n",
        '\ufeffsep=;\r\nMy cohort;;\r\n;;\r\n Case ;"Image";SEEDS\r\none;a\\t2w.nii.gz ;\r\n;;\r\n'
        "two;b\\t2w.nii.gz;a\\t2w_seeds.mrk.json\r\n",
    ],
    ids=["clean", "spreadsheet"],
)
def test_a_table_of_cases(cohort, text):
    (cohort / "cases.csv").write_bytes(text.encode())
    found = [(case.name, case.image, case.seeds) for case in find_cohort([cohort / "cases.csv"], cohort / "out").cases]
    assert found == [
        (name, str(cohort / folder / "t2w.nii.gz"), str(cohort / "a/t2w_seeds.mrk.json"))
        for name, folder in (("one", "a"), ("two", "b"))
    ]


@pytest.mark.tools
def test_a_dask_cluster_gives_the_same_table(console, cohort):
    from distributed import LocalCluster

    spinalseg.run_batch("cord", [cohort], "here")
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        console("batch", "cord", cohort, "-o", "out", "--scheduler", cluster.scheduler_address)
    assert read_csv("out/results.csv") == read_csv("here/results.csv")
