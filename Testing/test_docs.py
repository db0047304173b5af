"""Runs every snippet of the manual, page by page, and follows every link."""

import doctest
import inspect
import re
import shlex
import shutil
import subprocess
import textwrap
from pathlib import Path

import numpy as np
import pytest

import spinalseg
from spinalseg import Points
from spinalseg.cli.demo import run_demo
from spinalseg.io.seeds import write_points
from spinalseg.phantoms import CtPhantom, MrPhantom
from support.cases import lay_out
from support.checks import CHECKOUT, HOST, read_csv
from support.dicom import write_series
from support.study import add_scan

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def snippets(page):
    """Those marked `setup` install and test the project, as CI does."""
    found = re.findall(
        r"^ *```(sh|python|python slicer)\n(.*?)^ *```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL
    )
    return [(kind, textwrap.dedent(code)) for kind, code in found]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    run_demo(folder := tmp_path_factory.mktemp("demo"))
    return folder


def run(kind, code, console):
    if kind == "python":
        exec(code, {})
    elif kind == "python slicer":
        Path("script.py").write_text(code + "\nraise SystemExit(0)")
        subprocess.run([*HOST, "--python-script", "script.py"], check=True)
    else:
        for program, *words in map(shlex.split, code.splitlines()):
            if program == "Slicer":
                subprocess.run(
                    [*HOST, *(CHECKOUT / word if word.endswith(".py") else word for word in words)], check=True
                )
            else:
                console(*words)


@pytest.mark.tools
@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=lambda page: page.name)
def test_the_snippets_run(page, console, demo, ct):
    shutil.copytree(demo, "demo")
    write_series(ct.scan, Path("planning-ct"))
    if page.name == "walkthroughs.md":
        spinalseg.export(ct.truth, "planning-ct", "clinic.dcm", name="Canal_Clinic")
        for session, name in enumerate(("phantom-mr", "phantom-mr-later")):
            scan = add_scan(
                "bids", "01", session, spinalseg.read_volume(f"demo/{name}.nii.gz"), AcquisitionDate=f"202{session}0101"
            )
            discs = Points.of([(0, 12, 18)], ("C2-C3",))
            write_points(discs, scan.with_name(scan.name.replace(".nii.gz", "_discs.mrk.json")))
    if page.name == "training.md":
        lay_out("ct", [CtPhantom(spacing_mm=(1.3,) * 3)])
        lay_out("mr", [MrPhantom(size_mm=(56, 72, 50))])
    for kind, code in snippets(page):
        run(kind, code, console)
    if page.name == "walkthroughs.md":
        areas = [float(read_csv(name)[0]["area_mm2"]) for name in ("cohort/results.csv", "area.csv")]
        assert areas == pytest.approx([75.4] * 2, rel=0.02)
        for name in ("change.csv", "study/changes.csv"):
            assert float(read_csv(name)[0]["change_percent_per_year"]) == pytest.approx(-2, abs=0.5)
        assert [float(row["s_mm"]) for row in read_csv("narrowings.csv")] == pytest.approx([0], abs=1.5)
        point = np.array([(11.0, -4, 14)])
        before, after = (
            spinalseg.read_volume(name).sample(point) for name in ("demo/phantom-canal.seg.nrrd", "canal.nii.gz")
        )
        assert before > 0.5 > after


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in [
                name.lower().replace(" ", "-")
                for name in re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            ]


def test_the_manual_names_the_whole_public_api():
    manual = (CHECKOUT / "docs/python.md").read_text("utf-8")
    assert [name for name in spinalseg.__all__ if f"`{name}" not in manual or not getattr(spinalseg, name)] == []


@pytest.mark.parametrize("name", spinalseg.__all__)
def test_each_public_name_explains_itself_with_an_example_that_runs(name, console, demo, ct):
    public = getattr(spinalseg, name)
    if inspect.isfunction(public):
        described = re.findall(r"^([\w, ]+) : ", inspect.getdoc(public), re.MULTILINE)
        assert ", ".join(described) == ", ".join(inspect.signature(public).parameters)
    shutil.copytree(demo, "demo")
    if name == "export":
        write_series(ct.scan, Path("planning-ct"))
    if name == "train":
        lay_out("ct", [CtPhantom(spacing_mm=(1.3,) * 3)])
    runner = doctest.DocTestRunner()
    for examples in doctest.DocTestFinder().find(public, name, globs={"spinalseg": spinalseg, "np": np}):
        runner.run(examples)
    assert runner.tries > 0
    assert runner.failures == 0


def test_completion_sees_the_whole_public_api():
    assert set(dir(spinalseg)) == {*spinalseg.__all__, "__version__"}
