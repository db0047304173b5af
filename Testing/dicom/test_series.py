import numpy as np
import pytest

from spinalseg import read_volume
from support.checks import assert_same
from support.dicom import write_series
from support.shapes import reordered


@pytest.fixture
def series(console, ct_sample):
    return write_series(ct_sample.scan, console.folder / "study")


def test_a_messy_folder_gives_its_one_volume(console, ct_sample):
    scan, folder = reordered(ct_sample.scan, (0, 1, 2), (1, 1, 1)), console.folder / "study"
    files = write_series(scan, folder / "deep", slope=0.5, suffix="")
    write_series(scan.cropped(np.s_[:, :, :3]), folder, 2, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    write_series(scan.cropped(np.s_[:, :, :3]), folder, 3, SOPClassUID="1.2.840.10008.5.1.4.1.1.88.67")
    (folder / "notes.txt").write_text("not DICOM")
    (folder / "copy").write_bytes(files[0].read_bytes())
    console("canal", folder, "-o", "mask.nii", "--soft")
    assert_same("mask.nii", ct_sample.clean)
    assert "SECRET" not in (console.folder / "mask.json").read_text().upper()


def test_several_series_are_listed_and_one_is_picked(console, ct_sample, series):
    write_series(ct_sample.scan.cropped(np.s_[:, :, :5]), console.folder / "study", 7)
    message = console.refusal("canal", "study", "-o", "mask.nii")
    assert "--series" in message
    assert "7 (CT, 5 slices)" in message
    console("canal", "study", "--series", 1, "-o", "mask.nii", "--soft")
    assert_same("mask.nii", ct_sample.clean)


def test_a_missing_slice_is_named(console, series):
    series[10].unlink()
    message = console.refusal("canal", "study", "-o", "mask.nii")
    assert all(word in message for word in ("gap", series[9].name, series[11].name))


@pytest.mark.parametrize("size", [0, 100, 140, 400, -1000])
def test_a_truncated_file_is_named(console, series, size):
    series[-1].write_bytes(series[-1].read_bytes()[:size])
    assert series[-1].name in console.refusal("canal", "study", "-o", "mask.nii")


def test_a_scanners_own_series_equals_its_nifti(data):
    series, part = read_volume(data / "dicom/crlm-1004"), read_volume(data / "ct/crlm-1004-detail/image.nii.gz")
    ijk = np.random.default_rng(0).integers(0, part.grid.shape, (500, 3))
    assert series.sample(part.grid.to_ras(ijk)) == pytest.approx(part.voxels[tuple(ijk.T)], abs=1)
