"""What release 1.0.0 wrote, from phantoms, still opens whole. Its scene is tested with the panels.

The batch's paths were stored with the word STUDY in place of their folder.
"""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import spinalseg
from spinalseg.cohort.store import Batch
from support.checks import CHECKOUT, read_csv


@pytest.fixture(autouse=True)
def released(console):
    shutil.copytree(CHECKOUT / "Testing/released/1.0.0", ".", dirs_exist_ok=True)
    settings = Path("batch/batch.json")
    settings.write_text(settings.read_text().replace("STUDY", console.folder.as_posix()))
    (case_folder,) = Path("batch/cases").iterdir()
    digest = hashlib.sha256(f"{console.folder / 'scans/phantom.nii.gz'}\nNone\nphantom".encode()).hexdigest()[:8]
    return case_folder.rename(case_folder.with_name(f"phantom-{digest}"))  # As that release would name it here.


def test_its_models_segment(ct, mr):
    for segment, phantom, name in ((spinalseg.segment_canal, ct, "canal"), (spinalseg.segment_cord, mr, "cord")):
        result = segment(phantom.scan, model=f"{name}.npz")
        assert result.record()["model"]["file"] == f"{name}.npz"
        assert spinalseg.evaluate(result, phantom.truth).dice > 0.9


def test_its_record_still_tells_the_structure_the_doubts_and_the_scan(mr):
    stored, profile = json.loads(Path("mask.json").read_text()), spinalseg.measure_mask("mask.nii.gz")
    assert stored["version"] == "1.0.0"
    assert profile.structure.key == "cord"
    assert [doubt.reason for doubt in profile.doubts] == [doubt["reason"] for doubt in stored["doubts"]] != []
    scan = spinalseg.read_volume("scans/phantom.nii.gz")
    assert spinalseg.measure_change(scan, scan, masks=["mask.nii.gz"] * 2).change_percent == pytest.approx(0, abs=0.01)
    with pytest.raises(spinalseg.Refusal, match="another scan"):
        spinalseg.measure_change(scan.with_voxels(-scan.voxels), scan, masks=["mask.nii.gz"] * 2)


def test_its_batch_opens_and_runs_on_in_the_same_folders(released):
    (before,) = read_csv("batch/results.csv")
    ((_, outcome),) = Batch.open(Path("batch")).outcomes()
    assert (outcome.status, len(outcome.doubts) > 0) == ("doubt", True)
    assert outcome.measures["area_mm2"] == pytest.approx(float(before["area_mm2"]), abs=0.01)
    spinalseg.run_batch("cord", ["scans"], "batch")
    (after,) = read_csv("batch/results.csv")
    assert list(after)[: len(before)] == list(before)
    assert (after["mask"], after["status"]) == (f"cases/{released.name}/mask.nii.gz", "doubt")
    assert float(after["area_mm2"]) == pytest.approx(float(before["area_mm2"]), rel=0.02)
