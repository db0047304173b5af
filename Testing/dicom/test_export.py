import shutil
import subprocess

import numpy as np
import pydicom
import pytest
from scipy.spatial import KDTree
from skimage.draw import polygon2mask

import spinalseg
from spinalseg.dicom import export as dicom_export
from spinalseg.dicom.regions import edge_loops
from spinalseg.io.lps import flip_lps
from support.dicom import PATIENT, write_series
from support.shapes import moved, reordered, turned


@pytest.fixture(params=["phantom", "real"])
def study(request, console, ct):
    if request.param == "real":
        return request.getfixturevalue("data") / "dicom/crlm-1004"
    write_series(reordered(ct.scan, (0, 1, 2), (1, 1, 0)), console.folder / "study")
    return console.folder / "study"


def polygons(structures, number):
    """Read with pydicom alone, by the image that each refers to."""
    return [
        (each.ContourImageSequence[0].ReferencedSOPInstanceUID, np.reshape(np.array(each.ContourData, float), (-1, 3)))
        for each in structures.ROIContourSequence[number].ContourSequence
    ]


def signed_area(points):
    x, y = points[:, 0], points[:, 1]
    return (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


@pytest.mark.parametrize("soft", [[], ["--soft"]])
def test_the_contours_hold_the_masks_volume_and_lie_on_it(console, study, soft):
    console("canal", study, "-o", "mask.nrrd", *soft)
    console("export", "mask.nrrd", "--dicom", study, "--margin", 5, "-o", "rs.dcm")
    mask, structures = spinalseg.read_volume("mask.nrrd"), pydicom.dcmread("rs.dcm")
    assert [roi.ROIName for roi in structures.StructureSetROISequence] == ["SpinalCanal", "SpinalCanal_PRV05"]
    volume = abs(sum(signed_area(points) for _, points in polygons(structures, 0))) * mask.grid.spacing_mm[2]
    assert volume == pytest.approx(mask.voxels.sum() * mask.grid.voxel_mm3, rel=0.02)
    images = {image.SOPInstanceUID: image for image in map(pydicom.dcmread, study.iterdir())}
    drawn = np.zeros(mask.grid.shape, bool)
    for uid, points in polygons(structures, 0):
        assert points[:, 2] == pytest.approx(float(images[uid].ImagePositionPatient[2]), abs=1e-3)
        assert images[uid].FrameOfReferenceUID == structures.FrameOfReferenceUID
        ijk = mask.grid.to_ijk(flip_lps(points))
        drawn[..., round(ijk[0, 2])] ^= polygon2mask(mask.grid.shape[:2], ijk[:, :2])
    assert spinalseg.evaluate(mask.with_voxels(drawn), mask).dice > (0.98 if soft else 0.9999)
    assert (
        max(len(str(value)) for each in structures.ROIContourSequence[1].ContourSequence for value in each.ContourData)
        <= 16
    )


@pytest.mark.tools
def test_dciodvfy_finds_no_error(console, study):
    assert shutil.which("dciodvfy"), "install dicom3tools"
    console("canal", study, "-o", "mask.nrrd", "--soft")
    console("export", "mask.nrrd", "--dicom", study, "--margin", 5, "-o", "rs.dcm")
    report = subprocess.run(["dciodvfy", "rs.dcm"], capture_output=True, text=True).stderr
    assert "RTStructureSet" in report
    assert not [line for line in report.splitlines() if line.startswith("Error")]


def test_the_margin_lies_five_millimetres_out(console, ct):
    write_series(ct.scan, console.folder / "study")
    spinalseg.export(ct.truth, "study", "rs.dcm", margin_mm=5)
    structures = pydicom.dcmread("rs.dcm")
    inner, outer = (np.concatenate([points for _, points in polygons(structures, n)]) for n in (0, 1))
    assert np.quantile(KDTree(inner).query(outer)[0], [0.05, 0.95]) == pytest.approx(5, abs=0.5)
    assert structures.PatientName == PATIENT


@pytest.mark.tools
def test_a_seg_reads_back_as_the_mask(console, study, recwarn):
    import highdicom

    console("canal", study, "-o", "mask.seg.nrrd")
    console("export", "mask.seg.nrrd", "--dicom", study, "--format", "seg", "--margin", 3, "-o", "seg.dcm")
    assert not recwarn.list  # They would name the patient.
    mask, read = (
        spinalseg.read_volume("mask.seg.nrrd"),
        highdicom.seg.segread("seg.dcm").get_volume(segment_numbers=[1], combine_segments=True),
    )
    assert spinalseg.evaluate(spinalseg.Volume(read.array, np.diag([-1, -1, 1, 1]) @ read.affine), mask).dice == 1


def test_refusals(console, ct, monkeypatch):
    files = write_series(ct.scan, console.folder / "study")
    with pytest.raises(spinalseg.Refusal, match="within the DICOM series"):
        spinalseg.export(moved(ct.truth, turned((0, 0, 0), (0, 0, 40))), "study", "rs.dcm")
    with pytest.raises(spinalseg.Refusal, match="did not write"):
        spinalseg.export(ct.truth, "study", files[0])
    monkeypatch.setattr(dicom_export, "find_spec", lambda name: None)
    with pytest.raises(spinalseg.Refusal, match="highdicom"):
        spinalseg.export(ct.truth, "study", "seg.dcm", file_format="seg")


@pytest.mark.parametrize("seed", range(10))
def test_edge_loops_enclose_exactly_the_pixels(seed):
    image = np.random.default_rng(seed).random((9, 8)) < 0.6
    assert sum(map(signed_area, edge_loops(image))) == image.sum()


def test_a_mask_goes_on_its_own_series_even_from_a_resampled_copy_but_on_no_other(console, data):
    series = data / "dicom/crlm-1004"
    own, other = (spinalseg.read_volume(data / f"ct/{name}/image.nii.gz") for name in ("crlm-1004", "crlm-1006"))
    clean = spinalseg.segment_canal(own)
    spinalseg.save(clean, "own.nii.gz")
    console("export", "own.nii.gz", "--dicom", series, "-o", "rs.dcm")
    # Even with the other person's canal laid right on this one's.
    shift = clean.line.at(100) - spinalseg.segment_canal(other).line.at(100)
    spinalseg.save(
        spinalseg.segment_canal(moved(other, turned((0, 0, 0), shift)).cropped(np.s_[:, :, 15:45])), "other.nii.gz"
    )
    assert "another scan" in console.refusal("export", "other.nii.gz", "--dicom", series, "-o", "wrong.dcm")


def test_a_series_without_a_study_is_refused(console, ct):
    write_series(ct.scan, console.folder / "study", StudyInstanceUID="")
    with pytest.raises(spinalseg.Refusal, match="no StudyInstanceUID"):
        spinalseg.export(ct.truth, "study", "rs.dcm")
