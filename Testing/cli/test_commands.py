import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import spinalseg
from spinalseg.cli import main
from spinalseg.io.masks import write_volume
from support.checks import CHECKOUT, read_csv
from support.shapes import tube


def test_the_mask_and_its_record(console, sample):
    write_volume(sample.scan, "scan.nrrd")
    contents = []
    for _ in range(2):
        console(sample.verb, "scan.nrrd", "-o", "mask.nii.gz", *sample.options)
        contents.append(Path("mask.nii.gz").read_bytes())
    mask, record = spinalseg.read_volume("mask.nii.gz"), json.loads(Path("mask.json").read_text())
    assert contents[0] == contents[1]
    assert (mask.voxels.dtype, np.unique(mask.voxels).tolist()) == (np.uint8, [0, 1])
    assert spinalseg.evaluate(mask, sample.clean).dice > 0.999
    assert {"version", "model", "settings", "seeds", "timings_s", "doubts"} <= record.keys()


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["canal"],
        ["cord", "a", "-o", "b", "--point", "1", "2", "nan"],
        ["batch", "cord", "a", "-o", "b", "--jobs", "0"],
    ],
)
def test_usage_errors_exit_with_two(words):
    with pytest.raises(SystemExit, match="2"):
        main(words)


def test_the_toolboxs_columns(console):
    write_volume(tube(half_size_mm=(10, 10, 40)), "mask.nii")
    Path("discs.csv").write_text("label,r,a,s\nC2-C3,0,9,20\nC3-C4,0,9,0\n")
    for table in (["--per-level"], ["--below-c2c3", 20]):
        console("measure", "mask.nii", "--discs", "discs.csv", *table, "--sct-columns", "-o", "table.csv")
        (row,) = read_csv("table.csv")
        assert (row["Filename"], row["Slice (I->S)"], row["VertLevel"]) == (
            "mask.nii",
            "41:60",
            "3" * (len(table) == 1),
        )
        assert (float(row["MEAN(area)"]), float(row["SUM(length)"])) == pytest.approx((75.4, 20), rel=0.01)


def test_the_program_does_not_run_the_parts_of_numpy_that_only_scipy_names(mr, tmp_path):
    write_volume(mr.scan, scan := tmp_path / "scan.nii")
    command = [sys.executable, "-Ximporttime", "-m", "spinalseg", "sac", scan, "-o", tmp_path / "mask.nii"]
    imported = subprocess.run(command, cwd=CHECKOUT, check=True, capture_output=True, text=True).stderr
    assert "scipy.ndimage" in imported
    assert "numpy.testing." not in imported
    assert "numpy.f2py." not in imported


def test_segmenting_the_cord_imports_nothing_that_slicer_lacks():
    script = (
        "import sys, spinalseg, spinalseg.cli.commands, spinalseg.cohort.run; "
        "from spinalseg.phantoms import EXAMPLE_MR;"
        "spinalseg.measure_mask(spinalseg.segment_cord(EXAMPLE_MR.render().scan));"
        "print({'sklearn', 'torch', 'matplotlib', 'nibabel', 'skimage'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=CHECKOUT, text=True).strip() == "set()"
