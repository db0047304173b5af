"""However a scan's values are stored, the result is the same, or the refusal says what the image is."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

import spinalseg
from spinalseg.geometry.resample import onto
from spinalseg.geometry.volume import binary
from spinalseg.intensities import hounsfield_scale, mr_scale
from spinalseg.io.masks import write_volume
from spinalseg.phantoms import CtPhantom
from support.checks import assert_same
from support.dicom import write_series


def with_corners(voxels, value):
    """Pads outside a circle, as a scanner does."""
    i, j, _ = np.indices(voxels.shape, sparse=True)
    return np.where(np.hypot(i / voxels.shape[0] - 0.5, j / voxels.shape[1] - 0.5) > 0.62, value, voxels)


def spiked(voxels):
    draw = np.random.default_rng(0).random(voxels.shape)
    return np.select([draw < 0.0005, draw < 0.001], [-32768, 32767], voxels).astype(np.int16)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_values_that_are_not_finite_around_the_body(console, sample, value):
    scan = sample.scan.upright()
    write_volume(scan.with_voxels(with_corners(scan.voxels, value).astype(np.float32)), "scan.nrrd")
    console(sample.verb, "scan.nrrd", "-o", "mask.nrrd", "--soft", *sample.options)
    assert_same("mask.nrrd", sample.clean)


MR_CHANGES = {
    "tiny": lambda v: v * 1e-4,
    "huge": lambda v: v * 1e6,
    "z-scored": lambda v: (v - v.mean()) / v.std(),
    "uint16": lambda v: (v * 30).astype(np.uint16),
    "spikes": spiked,
    **{f"bias {axis}": lambda v, axis=axis: v * 2 ** (np.indices(v.shape)[axis] / v.shape[axis]) for axis in range(3)},
}


@pytest.mark.parametrize("change", MR_CHANGES)
def test_mr_in_any_units(mr_sample, change):
    scan = mr_sample.scan
    assert_same(mr_sample.segment(scan.with_voxels(MR_CHANGES[change](scan.voxels.astype(float)))), mr_sample.clean)


@pytest.mark.parametrize("offset", [1000, 1024])
def test_ct_with_an_offset_gives_a_notice(ct_sample, offset):
    result = ct_sample.segment(
        ct_sample.scan.with_voxels(np.maximum(ct_sample.scan.voxels + offset, 0).astype(np.uint16))
    )
    assert_same(result, ct_sample.clean)
    assert "stored as HU + 10" in result.notices[-1]


@pytest.mark.parametrize("padding", [-2000, -3024, -32768])
def test_ct_padding_with_slope_and_intercept(console, ct_sample, padding):
    image = nibabel.Nifti1Image(
        ((with_corners(ct_sample.scan.voxels.astype(int), padding) + 1024) // 2).astype(np.int16),
        ct_sample.scan.ijk_to_ras,
    )
    image.header.set_slope_inter(2, -1024)
    image.to_filename("scan.nii")
    console("canal", "scan.nii", "-o", "mask.nii", "--soft")
    assert_same("mask.nii", ct_sample.clean)


@pytest.mark.parametrize("top", [1, 255])
def test_a_windowed_ct_is_refused(console, ct_sample, top):
    write_volume(ct_sample.scan.with_voxels(np.clip((ct_sample.scan.voxels + 160) / 400, 0, 1) * top), "scan.nii")
    assert "windowed" in console.refusal("canal", "scan.nii", "-o", "mask.nii")


def test_the_wrong_modality_is_refused(console, sample):
    write_volume(sample.scan, "scan.nii")
    verb, cause = ("cord", "this is a CT") if sample.verb == "canal" else ("canal", "looks like MR")
    assert cause in console.refusal(verb, "scan.nii", "-o", "mask.nii")


def signed(voxels, null_point):
    """As a phase-sensitive inversion recovery: air at zero, fluid below it and cord above it."""
    noise = np.random.default_rng(0).normal(0, 20, voxels.shape)
    return np.rint(1000 * (voxels / null_point - 1) * np.clip(4 * voxels / null_point, 0, 1) + noise)


@pytest.mark.parametrize("case", ["errsm11_t1", "errsm21_t1", "unf01_t1"])
def test_a_signed_mr_is_not_taken_for_a_ct(data, case):
    scan, label = (spinalseg.read_volume(data / "mr" / case / f"{name}.nii.gz") for name in ("image", "label"))
    psir = scan.with_voxels(signed(scan.voxels.astype(float), 0.7 * np.median(scan.voxels[label.voxels > 0.5])))
    assert spinalseg.evaluate(spinalseg.segment_cord(psir), spinalseg.segment_cord(scan)).dice > 0.93


def test_a_dark_eight_bit_mr_is_not_taken_for_a_label_map(data):
    scan = spinalseg.read_volume(data / "mr/gmc9584_t2s/image.nii.gz")
    dark = scan.with_voxels(np.rint(scan.voxels * (12 / scan.voxels.max())).astype(np.uint8))
    assert spinalseg.evaluate(spinalseg.segment_cord(dark), spinalseg.segment_cord(scan)).dice > 0.93


@pytest.mark.parametrize("case", ["hcc-006", "lidc-0314", "crlm-1006"])
def test_a_ct_cropped_until_it_holds_no_air(data, case):
    scan = spinalseg.read_volume(data / f"ct/{case}-detail/image.nii.gz")
    whole = spinalseg.segment_canal(scan)
    crop = scan.cropped(scan.grid.box_around(whole.line.at(whole.line.length_mm / 2 + np.array([-8, 8])), 22))
    assert spinalseg.evaluate(spinalseg.segment_canal(crop), onto(whole.fractions, crop.grid)).dice > 0.95


def test_the_dicom_modality_outweighs_the_values(console, ct):
    write_series(ct.scan, console.folder / "study", modality="MR")
    assert mr_scale(spinalseg.read_volume("study")).gain > 0
    assert "header says that this is MR" in console.refusal("canal", "study", "-o", "mask.nii")


def test_points_in_air_are_refused(console, ct):
    write_volume(
        ct.scan.with_voxels(np.pad(ct.scan.voxels[:30], ((0, 120), (0, 0), (0, 0)), constant_values=-1000)), "ct.nii"
    )
    assert "in air" in console.refusal("canal", "ct.nii", "-o", "mask.nii", "--point", 60, 0, 30, "--point", 60, 0, -30)


def test_every_real_scan_is_taken_for_what_it_is(data):
    for path in sorted(data.glob("*/*/image.nii.gz")):
        scan = spinalseg.read_volume(path)
        right, wrong = (hounsfield_scale, mr_scale) if path.parts[-3] == "ct" else (mr_scale, hounsfield_scale)
        assert right(scan).offset == 0 or right is mr_scale, path
        with pytest.raises(spinalseg.Refusal):
            print(path, wrong(scan))


@pytest.mark.parametrize("kind", ["time series", "colour image", "single slice", "label map", "blank"])
def test_what_is_not_a_scan_is_named(console, sample, kind):
    voxels = np.array(sample.scan.voxels).T
    image = {
        "time series": lambda: sitk.JoinSeries([sitk.GetImageFromArray(voxels)] * 3),
        "colour image": lambda: sitk.GetImageFromArray(np.stack([voxels.astype(np.uint8)] * 3, -1), isVector=True),
        "single slice": lambda: sitk.GetImageFromArray(voxels[:1]),
        "label map": lambda: sitk.GetImageFromArray(binary(sample.clean.mask()).voxels.T * 3),
        "blank": lambda: sitk.GetImageFromArray(0 * voxels),
    }[kind]()
    sitk.WriteImage(image, "scan.nii")
    assert kind in console.refusal(sample.verb, "scan.nii", "-o", "mask.nii")


def test_a_ct_with_no_spine_is_refused(console):
    write_volume(CtPhantom(legs_at_mm=200).render().scan, "legs.nii")
    assert "No spinal canal" in console.refusal("canal", "legs.nii", "-o", "mask.nii")


@pytest.mark.parametrize("case", ["neg-head-phantom", "neg-sts-020"])
def test_a_real_ct_with_no_spine_is_refused(console, data, case):
    assert "No spinal canal" in console.refusal("canal", data / "ct" / case / "image.nii.gz", "-o", "mask.nii")


@pytest.mark.parametrize("seeded", [True, False])
def test_noise_is_refused(console, mr_sample, seeded):
    write_volume(
        mr_sample.scan.with_voxels(np.random.default_rng(0).rayleigh(100, mr_sample.scan.voxels.shape)), "noise.nii"
    )
    assert "No spinal cord" in console.refusal("cord", "noise.nii", "-o", "mask.nii", *mr_sample.options * seeded)
