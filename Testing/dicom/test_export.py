import shutil
import subprocess
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from scipy.spatial import KDTree
from skimage.draw import polygon2mask

import spinalseg
from spinalseg import Points
from spinalseg.dicom import seg as dicom_seg
from spinalseg.dicom.regions import edge_loops
from spinalseg.geometry.volume import binary
from spinalseg.io.lps import flip_lps
from spinalseg.io.masks import write_volume
from support.checks import read_csv
from support.dicom import PATIENT, save, write_series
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
    assert [roi.ROIName for roi in structures.StructureSetROISequence] == ["SpinalCanal", "SpinalCanal_PRV5"]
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


def clinics_set(ct, study, syntax=None, **changes):
    """A structure set with one approved structure, numbered 7, and a private tag."""
    spinalseg.export(moved(ct.truth, turned((0, 0, 0), (0, 2, 0))), study, "clinic.dcm", name="Cord_Dr")
    clinics = pydicom.dcmread("clinic.dcm")
    clinics.StructureSetROISequence[0].ROINumber = clinics.ROIContourSequence[0].ReferencedROINumber = 7
    clinics.RTROIObservationsSequence[0].ReferencedROINumber = 7
    clinics.ROIContourSequence[0].private_block(0x3007, "Planner", create=True).add_new(1, "LO", "kept")
    approval = {"ApprovalStatus": "APPROVED", "ReviewDate": "20200101", "ReviewTime": "1200", "ReviewerName": "A^B"}
    clinics.update({"Manufacturer": "Planner"} | approval | changes)
    return save(clinics, Path("clinic.dcm"), syntax or ExplicitVRLittleEndian)


@pytest.mark.tools
@pytest.mark.parametrize("kind", ["RTStructureSet", "Segmentation", "into"])
def test_dciodvfy_finds_no_error(console, study, kind):
    assert shutil.which("dciodvfy"), "install dicom3tools"
    options = ["--format", "seg"] * (kind == "Segmentation")
    if kind == "into":
        console("export", "--dicom", study, "--name", "Theirs", "-o", "clinic.dcm")
        kind, options = "RTStructureSet", ["--into", "clinic.dcm"]
    console("export", "--dicom", study, "--margin", 5, *options, "-o", "out.dcm")
    report = subprocess.run(["dciodvfy", "out.dcm"], capture_output=True, text=True).stderr
    assert kind in report
    assert not [line for line in report.splitlines() if line.startswith("Error")]


@pytest.mark.tools
@pytest.mark.parametrize("syntax", [ExplicitVRLittleEndian, ImplicitVRLittleEndian])
def test_an_independent_reader_finds_the_clinics_contours_unchanged(console, ct, syntax):
    write_series(ct.scan, Path("study"))
    before = clinics_set(ct, "study", syntax).read_bytes()
    console("export", "--dicom", "study", "--into", "clinic.dcm", "--margin", 3, "--margin", 10, "-o", "both.dcm")

    def contours(name):
        dump = subprocess.run(["dcdump", name], capture_output=True, text=True).stderr
        return [line for line in dump.splitlines() if "(0x3006,0x0050)" in line or "(0x3007," in line]

    theirs, both = contours("clinic.dcm"), contours("both.dcm")
    assert (both[: len(theirs)], Path("clinic.dcm").read_bytes()) == (theirs, before)
    assert len(both) > 3 * len(theirs) > 100
    result, clinics = pydicom.dcmread("both.dcm"), pydicom.dcmread("clinic.dcm")
    assert [(roi.ROINumber, roi.ROIName) for roi in result.StructureSetROISequence] == [
        (7, "Cord_Dr"),
        (8, "SpinalCanal"),
        (9, "SpinalCanal_PRV3"),
        (10, "SpinalCanalPRV10"),
    ]
    assert (result.ApprovalStatus, "ReviewerName" in result) == ("UNAPPROVED", False)
    assert (
        result.PredecessorStructureSetSequence[0].ReferencedSOPInstanceUID
        == clinics.SOPInstanceUID
        != result.SOPInstanceUID
    )


def test_a_clash_another_frame_and_a_broken_set_are_refused(console, ct):
    for folder in ("study", "other"):
        write_series(ct.scan, Path(folder))
    Path("cut.dcm").write_bytes(clinics_set(ct, "study").read_bytes()[:20_000])
    for words, cause in (
        (["--dicom", "study", "--into", "clinic.dcm", "--name", "cord_dr"], "already has a cord_dr"),
        (["--dicom", "other", "--into", "clinic.dcm"], "another frame of reference"),
        (["--dicom", "study", "--into", "cut.dcm"], "cut.dcm"),
        (["--dicom", "study", "--into", next(Path("other").iterdir())], "not an RTSTRUCT"),
        (["--dicom", "study", "--name", "SpinalCanal_Whole"], "1 to 16"),
    ):
        assert cause in console.refusal("export", *words, "-o", "out.dcm")
    assert "also an input" in console.refusal("export", "--dicom", "study", "--into", "clinic.dcm", "-o", "clinic.dcm")


def test_levels_set_the_extent_and_may_reach_past_the_scan(console, ct):
    write_series(ct.scan, Path("study"))
    discs = Points.of([(0, 0, 27), (0, 0, 0), (0, 0, -27)], ("T12-L1", "L1-L2", "L2-L3"))
    for levels, expected_mm in (("L1:L2", (-27, 27)), ("C1:L1", (0, 44))):
        spinalseg.export(ct.truth, "study", "rs.dcm", levels=levels, discs=discs)
        heights = [points[0, 2] for _, points in polygons(pydicom.dcmread("rs.dcm"), 0)]
        assert (min(heights), max(heights)) == pytest.approx(expected_mm, abs=2.5)
    with pytest.raises(spinalseg.Refusal, match="none of C1:C7"):
        spinalseg.export(ct.truth, "study", "rs.dcm", levels="C1:C7", discs=discs)


def test_only_an_untouched_mask_is_automatic_and_holes_are_filled(console, ct):
    write_series(ct.scan, Path("study"))
    console("canal", "study", "-o", "ours.nrrd")
    holed = binary(spinalseg.read_volume("ours.nrrd"))
    holed.voxels[tuple(np.rint(holed.grid.to_ijk(ct.line.points_ras)).astype(int).T)] = 0

    def exported(mask):
        console("export", mask, "--dicom", "study", "-o", "rs.dcm")
        return pydicom.dcmread("rs.dcm")

    files = [exported("ours.nrrd"), exported("ours.nrrd")]
    for name in ("ours.nrrd", "theirs.nrrd"):
        write_volume(holed, name)
        files.append(exported(name))
    assert [each.StructureSetROISequence[0].ROIGenerationAlgorithm for each in files] == ["AUTOMATIC"] * 2 + [
        "SEMIAUTOMATIC",
        "",
    ]
    assert len({each.SOPInstanceUID for each in files}) == 4
    assert len({len(polygons(each, 0)) for each in files}) == 1


@pytest.mark.parametrize("file_format", ["rtstruct", pytest.param("seg", marks=pytest.mark.tools)])
@pytest.mark.parametrize(
    ("encoding", "name"),
    [("ISO_IR 144", "Люкс^Юлия"), (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎"), ("ISO_IR 100", "Müller^Zoë")],
)
def test_a_patients_name_survives_in_any_script(console, ct, file_format, encoding, name):
    part = np.s_[:, :, :4]
    write_series(
        ct.scan.cropped(part), Path("study"), SpecificCharacterSet=encoding, PatientName=name, StudyDescription=name
    )
    spinalseg.export(ct.truth.cropped(part), "study", "out.dcm", file_format=file_format, margin_mm=2)
    result = pydicom.dcmread("out.dcm")
    assert (str(result.PatientName), result.StudyDescription) == (name, name)
    if file_format == "seg":
        assert [each.SegmentedPropertyTypeCodeSequence[0].CodeValue for each in result.SegmentSequence] == [
            "61853006",
            "130057",
        ]


@pytest.mark.parametrize("is_soft", [False, True])
def test_a_structure_of_an_rtstruct_serves_as_the_reference(console, ct, is_soft):
    write_series(ct.scan, Path("study"))
    write_volume(mask := ct.truth if is_soft else binary(ct.truth), "mask.nrrd")
    spinalseg.export(mask, "study", "both.dcm", into=clinics_set(ct, "study"), margin_mm=5)
    same = spinalseg.evaluate(mask, "both.dcm", name="spinalcanal")
    assert (same.dice, same.area_similarity) == pytest.approx((1, 1), abs=0.01)
    shifted = spinalseg.evaluate(mask, moved(ct.truth, turned((0, 0, 0), (0, 2, 0)))).dice
    assert float(console("evaluate", "mask.nrrd", "both.dcm", "--name", "Cord_Dr").split()[1]) == pytest.approx(
        shifted, abs=0.01
    )
    assert "Cord_Dr, SpinalCanal" in console.refusal("evaluate", "mask.nrrd", "both.dcm", "--name", "Heart")


def test_a_batch_exports_every_dicom_case(console, ct):
    write_series(ct.scan, Path("in/study"))
    write_volume(ct.scan, "in/plain.nrrd")
    console("batch", "canal", "in", "--rtstruct", "--margin", 5, "-o", "out")
    none, path = (row["rtstruct"] for row in read_csv("out/results.csv"))
    assert (none, len(pydicom.dcmread(Path("out", path)).ROIContourSequence)) == ("", 2)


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
    monkeypatch.setattr(dicom_seg, "find_spec", lambda name: None)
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
