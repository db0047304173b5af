"""A refusal names the true cause, and no mistake ends in a traceback."""

import os
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

import spinalseg
from spinalseg import Refusal
from spinalseg.geometry.itk import to_itk
from spinalseg.geometry.volume import binary
from spinalseg.io import seeds
from spinalseg.io.masks import write_volume
from support.checks import area


@pytest.mark.parametrize("name", ["scan.nii", "scan.nii.gz"])
def test_nifti2_is_named(console, mr, name):
    nibabel.Nifti2Image(mr.scan.voxels, mr.scan.ijk_to_ras).to_filename(name)
    message = console.refusal("cord", name, "-o", "mask.nii")
    assert ("NIfTI-2" in message, "damaged" in message) == (True, False)


@pytest.mark.parametrize("name", ["scan.nii", "scan.hdr", "scan.nrrd"])
def test_a_header_with_no_orientation_is_named(console, mr, name):
    if name == "scan.nrrd":
        sizes = " ".join(map(str, mr.scan.grid.shape))
        header = f"NRRD0004\ntype: short\ndimension: 3\nsizes: {sizes}\nendian: little\nencoding: raw\n\n"
        Path(name).write_bytes(header.encode() + mr.scan.voxels.tobytes("F"))
    else:
        (nibabel.AnalyzeImage if name == "scan.hdr" else nibabel.Nifti1Image)(mr.scan.voxels, None).to_filename(name)
    assert "no orientation" in console.refusal("cord", name, "-o", "mask.nii")


def test_a_lack_of_memory_is_not_called_damage(console, mr, monkeypatch):
    def fail(reader):
        raise RuntimeError(
            "Exception thrown in SimpleITK ImageFileReader_Execute: Failed to allocate memory for image."
        )

    write_volume(mr.scan, "scan.nii")
    monkeypatch.setattr(sitk.ImageFileReader, "Execute", fail)
    assert "not enough memory" in console.refusal("cord", "scan.nii", "-o", "mask.nii")


@pytest.mark.parametrize(
    ("name", "data_name"),
    [
        ("m.hdr", "m.img"),
        ("m.img", "m.img"),
        ("m.vtk", "m.vtk"),
        ("m.mha", "m.mha"),
        ("m.mhd", "m.raw"),
        ("m.gipl", "m.gipl"),
    ],
)
def test_a_truncated_mask_in_any_format_is_refused(console, mr, name, data_name):
    sitk.WriteImage(to_itk(binary(mr.truth)), name)
    assert area(name) == pytest.approx(75.4, rel=0.03)
    os.truncate(data_name, int(0.7 * Path(data_name).stat().st_size))
    with pytest.raises(Refusal, match="truncated"):
        area(name)


def test_label_one_of_a_soft_mask_is_the_whole_mask(mr):
    assert spinalseg.measure_mask(mr.truth, label=1).mean() == area(mr.truth)


@pytest.mark.parametrize(("top", "label"), [(1.0, None), (1.0, 1), (255, 40), (255.5, 40)])
def test_a_scan_given_as_the_mask_is_refused(mr, top, label):
    voxels = mr.scan.voxels * (top / mr.scan.voxels.max())
    with pytest.raises(Refusal, match="scan"):
        spinalseg.measure_mask(mr.scan.with_voxels(voxels.round() if top == 255 else voxels), label=label)


@pytest.mark.parametrize(
    "call",
    [
        lambda: spinalseg.export("m.nii", ".", "rs.dcm", file_format="RTSTRUCT"),
        lambda: spinalseg.export("m.nii", ".", "rs.dcm", structure="spinal cord"),
        lambda: spinalseg.run_batch("chord", ["."], "out"),
        lambda: spinalseg.train("Canal", ".", "m.npz"),
    ],
)
def test_a_misspelt_argument_lists_the_choices(console, call):
    with pytest.raises(Refusal, match='Choose "'):
        call()


def test_a_negative_training_seed(console):
    assert "seed" in console.refusal("train", "canal", ".", "-o", "m.npz", "--seed", -1)


def test_a_huge_table_of_points_is_refused_unparsed(tmp_path, monkeypatch):
    np.savetxt(tmp_path / "p.csv", np.ones((20_000, 3)), delimiter=",", header="r,a,s", comments="")
    monkeypatch.setattr(seeds, "read_rows", None)
    with pytest.raises(Refusal, match="at most 1000 points"):
        spinalseg.read_points(tmp_path / "p.csv")
