"""Guards against regressions. The shipped models trained on most of these, so they are no measure of accuracy."""

import numpy as np
import pytest

import spinalseg
from accuracy.common import dice
from accuracy.cord import lesion_errors
from spinalseg.training.cases import list_cases, traced_canal
from support.checks import LABELS, pieces


@pytest.mark.parametrize(
    "name",
    [
        "lung1-002",
        "4dlung-113-detail",
        "lidc-0314-detail",
        "lungfcp-0001-detail",
        "acrin-flt-001",
        "colonography-0518",
        "totalseg-example",
        "openkbp-162",
    ],
)
def test_the_canal_is_whole_and_ends_where_it_should(data, name, unmended):
    (case,) = (case for case in list_cases(data, ["ct"], LABELS) if case.name == name)
    result, traced = spinalseg.segment_canal(case.file("image")), traced_canal(case)
    assert pieces(result) == 1
    assert np.mean([result.line.locate(point)[1] < 5 for point in traced.line.points_ras]) > 0.97
    assert result.line.points_ras[0, 2] == pytest.approx(traced.line.points_ras[0, 2], abs=8)
    assert -50 < result.line.points_ras[-1, 2] - traced.line.points_ras[-1, 2] < 15
    if case.file("ring"):
        assert dice(result.fractions, spinalseg.read_volume(case.file("ring"))) > 0.92
    if name.startswith("4dlung"):
        assert "metal" in {doubt.reason for doubt in result.doubts}


@pytest.mark.parametrize("seeded", [True, False])
@pytest.mark.parametrize("name", ["errsm18_t2", "gmc9669_t2s", "unf01_t1", "hcsc004_dwi", "leipzig01_epi"])
def test_the_cord_in_each_contrast(data, name, seeded):
    folder = data / "mr" / name
    result = spinalseg.segment_cord(folder / "image.nii.gz", folder / "seeds.mrk.json" if seeded else None)
    assert dice(result.fractions, spinalseg.read_volume(folder / "label.nii.gz")) > 0.9


def test_a_whole_head_t1_that_just_reaches_c2_c3(data):
    scan = spinalseg.read_volume(data / "mr/studyforrest_t1/image.nii.gz")
    result = spinalseg.segment_cord(scan.cropped(np.s_[:, :, 55:]))
    assert result.line.points_ras[[0, -1], 2] == pytest.approx((-70, -122), abs=8)
    assert 65 < spinalseg.measure_mask(result).mean() < 90


def test_lesions_painted_into_a_real_cord_stay_inside(data):
    folder = data / "mr/errsm18_t2"
    scan, label = (spinalseg.read_volume(folder / f"{name}.nii.gz") for name in ("image", "label"))
    clean = spinalseg.segment_cord(scan, folder / "seeds.mrk.json")
    assert [error for error, _ in lesion_errors(scan, label, folder / "seeds.mrk.json", clean, None)] == pytest.approx(
        [0] * 4, abs=0.05
    )
