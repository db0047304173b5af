"""From a BIDS folder, a table or DICOM to the three tables."""

import shutil
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import spinalseg
from spinalseg import Refusal, Volume
from spinalseg.cohort import work
from spinalseg.cohort.discover import find_cohort
from spinalseg.cohort.store import CaseFolder
from spinalseg.geometry.volume import binary
from spinalseg.io.dates import parse_dates
from spinalseg.io.masks import write_volume
from spinalseg.phantoms import MrPhantom
from support.checks import read_csv
from support.dicom import write_series
from support.shapes import later_visit
from support.study import add_scan, date_sessions

TINY = Volume(np.zeros((2, 2, 2), np.uint8), np.eye(4))


@cache
def phantom(year=0, contrast="T2"):
    """Its area falls by 2 % of the first visit's each year."""
    size = (1 - 0.02 * year) ** 0.5
    return MrPhantom(contrast, size_mm=(56, 72, 50), cord_mm=(12 * size, 8 * size), seed=year).render()


@pytest.fixture
def study(console):
    for session, year in (("a", 0), ("b", 1), ("c", 3)):
        add_scan("bids", "01", session, phantom(year).scan)
    date_sessions("bids", "01", a="2020-01-01T09:00:00", b="2021-01-01", c="2023-01-01")
    return Path("bids")


def changes():
    return {(row["subject"], row["contrast"]): row for row in read_csv("out/changes.csv")}


def test_a_real_study_runs_from_one_command_to_three_tables(console, data):
    first = spinalseg.read_volume(data / "mr/errsm21_t2/image.nii.gz")
    add_scan("bids", "01", "1", first, AcquisitionDateTime="2020-01-01T10:00:00")
    add_scan("bids", "01", "2", later_visit(first, spinalseg.segment_cord(first).line), AcquisitionDate="20220101")
    add_scan("bids", "01", "1", spinalseg.read_volume(data / "mr/errsm21_t1/image.nii.gz"), "T1w")
    console("batch", "cord", "bids", "--levels", "C2:C3", "--jobs", 2, "-o", "out")
    results, levels = read_csv("out/results.csv"), read_csv("out/levels.csv")
    assert [(row["session"], row["contrast"], row["date"]) for row in results] == [
        ("ses-1", "T1w", "missing"),
        ("ses-1", "T2w", "2020-01-01"),
        ("ses-2", "T2w", "2022-01-01"),
    ]
    two = [
        row for row in levels if (row["session"], row["contrast"]) == ("ses-2", "T2w") and row["level"] in ("C2", "C3")
    ]
    mean_mm2 = np.average([float(row["area_mm2"]) for row in two], weights=[float(row["length_mm"]) for row in two])
    assert float(results[2]["area_mm2"]) == pytest.approx(mean_mm2, rel=0.002)
    row = changes()["sub-01", "T2w"]
    assert (row["status"], row["stretch"], row["visits"]) == ("ok", "C2:C3", "2")
    assert float(row["length_mm"]) == pytest.approx(float(results[1]["length_mm"]), abs=1.5)
    assert float(row["change_percent_per_year"]) == pytest.approx(-1.98, abs=0.25)
    assert "fewer than two visits" in changes()["sub-01", "T1w"]["reason"]
    methods = " ".join(Path("out/methods.txt").read_text("utf-8").split())
    assert all(fact in methods for fact in (spinalseg.__version__, "cord.npz (SHA-256", "C2 to C3", "Of 3 scans"))


def test_the_rate_uses_every_visit_and_only_what_changed_is_measured_again(console, study):
    console("batch", "cord", study, "-o", "out")
    row, (stored,) = changes()["sub-01", "T2w"], Path("out").glob("changes/*")
    assert (row["status"], row["visits"], row["sessions"]) == ("ok", "3", "ses-a ses-b ses-c")
    assert [float(row[name]) for name in ("change_percent", "change_percent_per_year")] == pytest.approx(
        [-6, -2], rel=0.05
    )
    written = stored.stat().st_mtime_ns
    console("batch", "cord", study, "-o", "out")
    assert stored.stat().st_mtime_ns == written
    date_sessions(study, "01", a="2020-01-01", b="2022-01-01", c="2026-01-01")
    console("batch", "cord", study, "-o", "out")
    assert float(changes()["sub-01", "T2w"]["change_percent_per_year"]) == pytest.approx(-1, rel=0.05)


def test_a_missing_date_is_said(console, study):
    date_sessions(study, "01", a="2020-01-01", b="n/a", c="2023-01-01")
    console("batch", "cord", study, "-o", "out")
    row = changes()["sub-01", "T2w"]
    assert (row["status"], row["visits"], row["reason"]) == ("doubt", "2", "ses-b is left out, as its date is missing")
    date_sessions(study, "01", a="2020-01-01")
    console("batch", "cord", study, "-o", "out")
    row = changes()["sub-01", "T2w"]
    assert (row["change_percent_per_year"], float(row["change_percent"])) == ("", pytest.approx(-6, abs=0.3))
    assert "date of ses-b and ses-c is missing" in row["reason"]


def test_a_failed_scan_leaves_the_changes_until_its_correction_takes_its_place(console, study):
    batch = spinalseg.run_batch("cord", [study], "out")
    Path("out/marks.csv").write_bytes(b"\xef\xbb\xbfCase;Mark\r\nsub-01_ses-c_T2w; Fail\r\nsub-01_ses-a_T2w;pass\r\n")
    console("batch", "cord", study, "-o", "out")
    assert [row["mark"] for row in read_csv("out/results.csv")] == ["pass", "", "fail"]
    assert changes()["sub-01", "T2w"]["sessions"] == "ses-a ses-b"
    drawn = binary(MrPhantom(size_mm=(56, 72, 50), cord_mm=(10, 7)).render().truth)
    work.save_correction(CaseFolder(batch.root, batch.cases[2]), batch.settings, drawn)
    console("batch", "cord", study, "-o", "out")
    row = changes()["sub-01", "T2w"]
    assert float(row["area2_mm2"]) == pytest.approx(spinalseg.measure_mask(drawn).mean(), rel=0.02)
    assert "ses-c: one visit's mask was drawn" in row["reason"]
    Path("out/marks.csv").write_text("case,mark\nsub-01_ses-a_T2w,fail\nsub-01_ses-b_T2w,fail\n")
    console("batch", "cord", study, "-o", "out")
    assert "ses-b is left out, as it failed the review" in changes()["sub-01", "T2w"]["reason"]
    Path("out/marks.csv").write_text("case,mark\nsub-01_ses-a_T2w,maybe\n")
    assert 'line 2: "maybe" is not a mark' in console.refusal("batch", "cord", study, "-o", "out")


def test_another_persons_scan_is_left_out_and_named(console, data):
    for session, name in enumerate(("gmc9584_t2s", "gmc9669_t2s", "gmc9584_t2s_run2")):
        add_scan("bids", "01", session, spinalseg.read_volume(data / "mr" / name / "image.nii.gz"), "T2starw")
    spinalseg.run_batch("cord", ["bids"], "out")
    row = changes()["sub-01", "T2starw"]
    assert (row["sessions"], "ses-1 is left out: The two visits do not match" in row["reason"]) == ("ses-0 ses-2", True)


def test_only_anatomical_scans_are_taken_with_their_toolbox_discs(console):
    t2, t1, on, off = (add_scan("bids", "01", "a", TINY, each) for each in ("T2w", "T1w", "mt-on_MTS", "mt-off_MTS"))
    for suffix in ("T2w_RPI_r", "T2w_centerline", "T1w_seg_labeled_discs", "desc-denoised_T2w", "part-phase_MEGRE"):
        add_scan("bids", "01", "a", TINY, suffix)
    add_scan("bids", "01", "a", TINY, "dwi", kind="dwi")
    add_scan("bids/sourcedata", "01", "a", TINY)
    add_scan("bids", "01", "a", TINY, kind="anat/label")
    manual = add_scan("bids/derivatives/labels", "01", "a", TINY, "T2w_labels-disc-manual")
    Path("bids/sub-01/ses-a/sub-01_ses-a_scans.tsv").write_text(
        f"filename\tacq_time\nanat/{t2.name}\t2020-02-03T04:05:06"
    )

    def found(*contrasts):
        return {Path(case.image).name: case for case in find_cohort(["bids"], Path("out"), contrasts).cases}

    cases = found()
    assert {name: case.contrast for name, case in cases.items()} == {
        t2.name: "T2w",
        t1.name: "T1w",
        on.name: "mt-on_MTS",
        off.name: "mt-off_MTS",
    }
    assert (cases[t2.name].discs, cases[t2.name].date) == (str(manual.resolve()), "2020-02-03")
    assert (cases[t1.name].discs.endswith("T1w_seg_labeled_discs.nii.gz"), cases[t1.name].date) == (True, "")
    assert [len(found(*each)) for each in (["t2w"], ["MTS"], ["mt-on_MTS", "dwi"])] == [1, 2, 2]
    with pytest.raises(Refusal, match="No scans"):
        found("FLAIR")


def test_a_batch_that_ran_other_scans_keeps_them_when_it_resumes(console):
    add_scan("bids", "01", "a", TINY)
    other = add_scan("bids", "01", "a", TINY, "dwi", kind="dwi")
    spinalseg.run_batch("cord", ["bids", other], "out")
    assert len(spinalseg.run_batch("cord", ["bids"], "out").cases) == 2


def test_a_table_gives_the_visits(console):
    Path("cases.csv").write_text(
        "Subject;Visit;Contrast;Date;Image\nAnn;1;T2w;31/01/2020;a.nii\nAnn;2;t2w;01/02/2022;b.nii"
    )
    for name, year in (("a", 0), ("b", 2)):
        write_volume(phantom(year).scan, f"{name}.nii")
    console("batch", "cord", "cases.csv", "-o", "out")
    (row,) = changes().values()
    assert (row["subject"], float(row["change_percent_per_year"])) == ("Ann", pytest.approx(-2, abs=0.15))


def test_dicom_headers_give_the_visits_without_naming_the_patient(console):
    tags = {"modality": "MR", "intercept": 0, "ScanningSequence": "SE", "EchoTime": 100}
    for year in (0, 2):
        write_series(phantom(year).scan, Path("in/p1", f"v{year}"), StudyDate=f"202{year}0101", **tags)
    write_series(phantom().scan, Path("in/p2"), StudyDate="20210101", PatientID="SECRET2", **tags)
    console("batch", "cord", "in", "-o", "out")
    assert list(changes()) == [("p1", "T2w"), ("p2", "T2w")]
    assert float(changes()["p1", "T2w"]["change_percent_per_year"]) == pytest.approx(-2, abs=0.15)
    assert not [path for path in Path("out").rglob("*.*") if b"SECRET" in path.read_bytes().upper()]


@pytest.mark.tools
def test_a_dask_cluster_gives_the_same_changes(console, study):
    from distributed import LocalCluster

    shutil.rmtree(study / "sub-01/ses-b")
    spinalseg.run_batch("cord", [study], "here")
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        console("batch", "cord", study, "-o", "out", "--scheduler", cluster.scheduler_address)
    assert read_csv("out/changes.csv") == read_csv("here/changes.csv")
    assert changes()["sub-01", "T2w"]["visits"] == "2"


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("style", ["%Y-%m-%d", "%Y%m%d", "%Y/%m/%d 00:00", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y"])
def test_a_column_of_dates_reads_back(seed, style):
    days = [
        date(2001, 1, 20),
        *(date(2000, 1, 1) + timedelta(int(n)) for n in np.random.default_rng(seed).integers(9000, size=9)),
    ]
    assert list(parse_dates({line: day.strftime(style) for line, day in enumerate(days)}, Path("t")).values()) == days


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("03/04/2020", "day first or month first"), ("2020-13-01", "not a date"), ("43831", "not a date")],
)
def test_an_unclear_date_is_refused(cell, cause):
    with pytest.raises(Refusal, match=f"line 7.*{cause}"):
        parse_dates({7: cell}, Path("cases.csv"))
