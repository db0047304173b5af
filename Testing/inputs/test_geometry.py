"""However a scan is stored, the result in the world is the same."""

import json
from itertools import permutations, product

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

import spinalseg
from spinalseg import Volume, read_volume
from spinalseg.geometry.resample import onto, world_grid
from spinalseg.geometry.volume import Grid
from spinalseg.io.masks import write_volume
from support.checks import area, assert_same
from support.dicom import write_series
from support.shapes import as_axial_slab, moved, reordered, turned

ORDERS = list(product(permutations(range(3)), product((0, 1), repeat=3)))


def test_all_48_axis_orders_give_the_same_upright_scan(sample):
    upright = sample.scan.upright()
    for order, flips in ORDERS:
        other = reordered(sample.scan, order, flips).upright()
        assert other.grid.matches(upright.grid)
        assert np.array_equal(other.voxels, upright.voxels)


@pytest.mark.parametrize("index", [7, 20, 45])
def test_any_axis_order_and_origin(console, sample, index):
    shift = turned((0, 0, 0), (300.5, -77.25, 1000))
    scan = moved(reordered(sample.scan, *ORDERS[index]), shift)
    write_volume(scan, "scan.nii")
    points = (
        [] if sample.seeds is None else [word for point in sample.seeds + shift[:3, 3] for word in ("--point", *point)]
    )
    console(sample.verb, "scan.nii", "-o", "mask.nii", "--soft", *points)
    assert read_volume("mask.nii").grid.matches(scan.grid)
    assert_same(moved(read_volume("mask.nii"), np.linalg.inv(shift)), sample.clean)


@pytest.mark.parametrize("degrees", [(15, 10, 5), (44, 0, 0), (0, 0, 45), (25, -25, 25)])
def test_an_oblique_header(sample, degrees):
    turn = turned(degrees)
    result = sample.segment(moved(sample.scan, turn), None if sample.seeds is None else sample.seeds @ turn[:3, :3].T)
    assert_same(moved(result.fractions, np.linalg.inv(turn)), sample.clean)


def test_an_oblique_grid_around_upright_anatomy(samples, mr):
    sample, turn = samples("phantom-mr"), turned((0, 0, 45))
    grid = world_grid(moved(sample.scan, np.linalg.inv(turn)).grid.corners_ras(), 0.8)
    result = sample.segment(onto(sample.scan, Grid(grid.shape, turn @ grid.ijk_to_ras), order=3))
    assert area(result) == pytest.approx(area(sample.clean), rel=0.01)


@pytest.mark.parametrize("degrees", [-45, -25, 25, 45])
def test_an_axial_slab_angled_to_the_cord_needs_no_seeds(data, degrees):
    scan = read_volume(data / "mr/errsm18_t2/image.nii.gz")
    height_mm, gain = as_axial_slab(scan, spinalseg.segment_cord(scan), degrees)
    assert height_mm > 30
    assert abs(gain) < 0.05


@pytest.mark.parametrize("name", ["errsm11_t1", "errsm21_t1", "errsm21_t2"])
def test_the_cords_area_does_not_follow_the_size_of_the_voxels(data, name):
    scan = read_volume(data / "mr" / name / "image.nii.gz")
    assert abs(as_axial_slab(scan, spinalseg.segment_cord(scan))[1]) < 0.04


def test_a_ct_flipped_front_to_back_under_its_header(ct_sample):
    scan = ct_sample.scan.upright()
    result = spinalseg.segment_canal(scan.with_voxels(scan.voxels[:, ::-1]))
    soft = result.mask(soft=True)
    assert_same(soft.with_voxels(soft.voxels[:, ::-1]), ct_sample.clean)


def nifti(scan, sform, qform, voxels=None):
    image = nibabel.Nifti1Image(np.array(scan.voxels if voxels is None else voxels), None)
    image.set_sform(sform, 1)
    image.set_qform(sform if qform is None else qform, int(qform is not None))
    image.to_filename("scan.nii")


def test_where_qform_and_sform_disagree_the_mask_lies_where_itk_shows_the_scan(console, ct_sample):
    affine = ct_sample.scan.ijk_to_ras
    nifti(ct_sample.scan, affine, turned((0, 0, 5), (30, 0, 0)) @ affine)
    console("canal", "scan.nii", "-o", "mask.nii", "--soft")
    scan, mask = sitk.ReadImage("scan.nii"), sitk.ReadImage("mask.nii")
    assert (*mask.GetOrigin(), *mask.GetDirection()) == pytest.approx(
        (*scan.GetOrigin(), *scan.GetDirection()), abs=1e-3
    )
    assert_same(Volume(read_volume("mask.nii").voxels, affine), ct_sample.clean)


def test_axes_skewed_by_rounding_and_a_fourth_axis_of_one(console, sample):
    skew = np.eye(4)
    skew[0, 1] = 0.001
    nifti(sample.scan, sample.scan.ijk_to_ras @ skew, None, sample.scan.voxels[..., None])
    console(sample.verb, "scan.nii", "-o", "mask.nii", "--soft", *sample.options)
    assert not console.stderr
    assert_same("mask.nii", sample.clean)


@pytest.mark.parametrize("stored_as", ["dicom", "scan.nii", "scan.nrrd"])
def test_a_gantry_tilt_is_honoured(console, ct_sample, stored_as):
    upright = ct_sample.scan.upright()
    affine, middle = upright.ijk_to_ras.copy(), np.array(upright.grid.shape) / 2
    affine[:3, 1] = turned((18, 0, 0))[:3, :3] @ affine[:3, 1]
    affine[:3, 3] = upright.grid.to_ras(middle) - affine[:3, :3] @ middle
    tilted = onto(upright, Grid(upright.grid.shape, affine), outside=None, order=3).cropped(np.s_[:, :, 6:-6])
    {
        "dicom": lambda: write_series(tilted, console.folder / "dicom"),
        "scan.nii": lambda: nifti(tilted, tilted.ijk_to_ras, None),
    }.get(stored_as, lambda: write_volume(tilted, stored_as))()
    assert ".nrrd" in console.refusal("canal", stored_as, "-o", "mask.nii.gz")
    console("canal", stored_as, "-o", "mask.nrrd", "--soft")
    assert read_volume("mask.nrrd").grid.matches(tilted.grid)
    found, clean = spinalseg.measure_mask("mask.nrrd"), spinalseg.measure_mask(ct_sample.clean)
    heights = found["s_mm"][found.whole]
    assert found.mean() == pytest.approx(
        clean.mean(where=(clean["s_mm"] >= heights.min()) & (clean["s_mm"] <= heights.max())), rel=0.02
    )


def test_a_tiny_crop_with_seeds_on_its_outer_slices(mr_sample):
    scan, centre = mr_sample.scan.upright(), mr_sample.clean.line.at(25)
    half = np.rint(np.array([12, 12, 6]) / scan.grid.spacing_mm).astype(int)
    crop = scan.cropped(tuple(slice(c - h, c + h) for c, h in zip(np.rint(scan.grid.to_ijk(centre)).astype(int), half)))
    result = spinalseg.segment_cord(crop, [(*centre[:2], height) for height in crop.grid.corners_ras()[:2, 2]])
    remains = onto(mr_sample.clean.fractions, crop.grid)
    assert spinalseg.evaluate(result, remains).dice >= 0.98
    assert area(result) == pytest.approx(area(remains), rel=0.01)


@pytest.mark.parametrize("name", ["my scan é 脊髓/IMAGE.NII.GZ", "=1+1/<b>x.NRRD", "a.b/scan.Nii"])
def test_any_path(console, samples, name):
    sample, path = samples("phantom-mr"), console.folder / name
    path.parent.mkdir()
    write_volume(sample.scan, path)
    console("cord", path, "-o", path.with_name("MÄSK 脊.NII.GZ"), "--soft", *sample.options)
    assert_same(path.with_name("MÄSK 脊.NII.GZ"), sample.clean)
    assert json.loads(path.with_name("MÄSK 脊.json").read_text())["structure"] == "cord"


def test_a_compressed_file_is_read_and_not_its_plain_twin(console, ct):
    write_volume(ct.scan, "scan.nii.gz")
    write_volume(ct.scan.with_voxels(ct.scan.voxels * 0), "scan.nii")
    assert np.array_equal(read_volume("scan.nii.gz").voxels, ct.scan.voxels)
