import json
from datetime import date

import numpy as np
import pytest
from scipy import ndimage

import spinalseg
from spinalseg import Refusal
from spinalseg.io.masks import write_volume
from spinalseg.phantoms import MrPhantom
from support.checks import read_csv
from support.dicom import write_series
from support.shapes import later_visit, moved, turned


@pytest.mark.parametrize("name", ["phantom", "errsm11_t2", "errsm21_t1", "gmc9584_t2s", "errsm30_t2"])
def test_two_percent_across_reads_four_in_area_and_swapping_inverts_it(request, mr, name):
    first = (
        mr.scan
        if name == "phantom"
        else spinalseg.read_volume(request.getfixturevalue("data") / "mr" / name / "image.nii.gz")
    )
    second = later_visit(first, spinalseg.segment_cord(first).line)
    forward = spinalseg.measure_change(first, second, dates=(date(2020, 1, 1), date(2022, 1, 1)))
    assert forward.change_percent == pytest.approx(-3.96, abs=0.5)
    assert forward.change_percent_per_year == pytest.approx(forward.change_percent / 2, rel=0.01)
    backward = spinalseg.measure_change(second, first)
    assert (1 + forward.change_percent / 100) * (1 + backward.change_percent / 100) == pytest.approx(1, abs=1e-4)


def test_the_same_stretch_is_compared_when_coverage_and_table_differ(data):
    scan = spinalseg.read_volume(data / "mr/errsm18_t2/image.nii.gz").upright()
    upper, lower = scan.cropped(np.s_[:, :, 80:]), moved(scan.cropped(np.s_[:, :, :150]), turned((3, 0, 2), (5, 9, 70)))
    change = spinalseg.measure_change(upper, lower)
    assert change.change_percent == pytest.approx(0, abs=0.3)  # The two scans' mean areas differ by a quarter.
    assert change.length_mm == pytest.approx(68, abs=6)
    assert any("position in the bore" in doubt for doubt in change.doubts)


@pytest.mark.parametrize(
    "pair", [("errsm18_t2", "errsm21_t2"), ("gmc9669_t2s", "sgsingle_glen_t2s"), ("errsm11_t1", "errsm21_t1")], ids=str
)
def test_two_people_are_refused_by_their_anatomy(data, pair):
    with pytest.raises(Refusal, match="same person"):
        spinalseg.measure_change(*(data / "mr" / name / "image.nii.gz" for name in pair))


@pytest.mark.parametrize("tags", [{"PatientID": "SECRET2"}, {"PatientBirthDate": "19510101"}])
def test_two_patients_headers_are_refused_without_being_quoted(console, mr, tags):
    for folder, own in (("a", {}), ("b", tags)):
        write_series(
            mr.scan, console.folder / folder, modality="MR", intercept=0, **{"PatientBirthDate": "19500101"} | own
        )
    message = console.refusal("change", "a", "b", "-o", "change.csv")
    assert "two people" in message
    assert not any(word in message for word in ("SECRET", "195"))


def test_dates_scanner_and_sequence_come_from_dicom_and_bids(console, mr):
    write_series(
        mr.scan, console.folder / "a", modality="MR", intercept=0, StudyDate="20200101", Manufacturer="A", EchoTime=100
    )
    write_volume(MrPhantom(size_mm=(56, 72, 60), scoliosis_deg=6, seed=1).render().scan, "b.nii")
    (console.folder / "b.json").write_text(
        json.dumps({"AcquisitionDateTime": "2021-01-01T10:00:00", "Manufacturer": "B", "EchoTime": 0.1, "FlipAngle": 9})
    )
    console("change", "a", "b.nii", "-o", "change.csv")
    (row,) = read_csv("change.csv")
    assert float(row["years"]) == pytest.approx(1, abs=0.01)
    assert float(row["change_percent"]) == pytest.approx(0, abs=0.4)
    assert row["doubts"] == "the scanner differs (maker)"


@pytest.mark.parametrize("contrast", ["T1", "T2"])
def test_a_blurrier_visit_does_not_read_as_atrophy(contrast):
    first = MrPhantom(contrast, size_mm=(56, 72, 50)).render().scan
    blurred = first.with_voxels(ndimage.gaussian_filter(first.voxels * 1.0, (0.6, 0.6, 0)))
    assert spinalseg.measure_change(first, blurred).change_percent == pytest.approx(0, abs=0.3)


def test_ready_masks_are_measured_as_they_are_and_series_are_picked(console, mr):
    smaller = MrPhantom(size_mm=(56, 72, 60), scoliosis_deg=6, cord_mm=(12, 7.2)).render()
    for number, phantom in enumerate((mr, smaller), 1):
        write_series(
            phantom.scan, console.folder / "study", number, modality="MR", intercept=0, StudyDate=f"202{number}0101"
        )
        write_volume(phantom.truth, f"mask{number}.nii.gz")
    console("change", "study", "study", "--series", 1, 1, "--masks", "mask1.nii.gz", "mask2.nii.gz", "-o", "masks.csv")
    console("change", "study", "study", "--series", 1, 2, "-o", "scans.csv")
    (masks,), (scans,) = read_csv("masks.csv"), read_csv("scans.csv")
    assert [float(row["change_percent"]) for row in (masks, scans)] == pytest.approx([-10, -10], abs=0.4)
    assert ("one session" in masks["rescan_error_basis"], "separate sessions" in scans["rescan_error_basis"]) == (
        True,
        True,
    )
    assert float(scans["rescan_error_percent"]) > 2 * float(masks["rescan_error_percent"])


def test_a_mask_of_another_scan_is_refused(data):
    first, second = (data / "mr" / name / "image.nii.gz" for name in ("errsm11_t2", "errsm21_t2"))
    with pytest.raises(Refusal, match=r"Visit 1.*another scan"):
        spinalseg.measure_change(first, second, masks=(spinalseg.segment_cord(second), None))
