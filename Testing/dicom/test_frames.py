"""However frames are packed, a stack reads as its volume, or is refused by its true cause."""

import os
import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset

from spinalseg import Refusal, Volume, read_volume
from spinalseg.dicom.sources import sources_in
from support.dicom import multi_frame, save, write_series
from support.shapes import moved, turned

LEGACY_MR = "1.2.840.10008.5.1.4.1.1.4.4"


def random_volume(rng, slices=9):
    affine = turned(rng.uniform(-180, 180, 3), rng.uniform(-200, 200, 3)) @ np.diag(
        [*rng.uniform((0.4, 0.4, 1), (1, 1, 5)), 1]
    )
    affine[:3, 2] += rng.choice([0, 0.3]) * affine[:3, 1]  # A gantry tilt.
    return Volume(4 * rng.integers(-200, 500, (rng.integers(8, 20), rng.integers(8, 20), slices)), affine)


def datasets(volume, scratch, number=1, **tags):
    files = write_series(volume, scratch / "scratch", number, "MR", intercept=0, **tags)
    slices = list(map(pydicom.dcmread, files))
    shutil.rmtree(scratch / "scratch")
    return slices


def save_all(slices, folder, prefix=""):
    return [save(each, folder / f"{prefix}{n}.dcm") for n, each in enumerate(slices)]


def assert_reads_as(found, volume):
    assert np.array_equal(found.voxels, volume.voxels)
    assert found.grid.matches(volume.grid, tolerance_mm=0.02)


def run_length_encoded(dataset, path):
    dataset = pydicom.dcmread(save(dataset, path))
    dataset.compress(uid.RLELossless)
    dataset.save_as(path)


def bare(dataset, path):
    """With no preamble, no file header and no SOP class."""
    del dataset.SOPClassUID
    content = DicomBytesIO()
    content.is_little_endian = content.is_implicit_VR = True
    write_dataset(content, dataset)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.getvalue())


WRITERS = (
    save,
    lambda dataset, path: save(dataset, path, uid.ImplicitVRLittleEndian),
    lambda dataset, path: save(dataset, path, uid.DeflatedExplicitVRLittleEndian),
    run_length_encoded,
    bare,
)


@pytest.mark.parametrize("seed", range(40))
def test_any_shuffling_and_packaging_reads_back_as_the_volume(tmp_path, seed):
    rng = np.random.default_rng(seed)
    volume = random_volume(rng, rng.integers(3, 14))
    slices = datasets(volume, tmp_path)
    for each in slices:
        each.RescaleSlope, each.RescaleIntercept = rng.choice([0.5, 1, 2, 4]), 4 * rng.integers(-99, 99)
        stored = (np.frombuffer(each.PixelData, "<i2") - each.RescaleIntercept) / each.RescaleSlope
        each.PixelData = stored.astype("<i2").tobytes()
    cuts = np.flatnonzero(rng.random(len(slices) - 1) < rng.choice([0, 0.4, 1])) + 1
    for number, part in enumerate(np.split(rng.permutation(len(slices)), cuts)):
        frames = [slices[index] for index in part]
        sop_class = (uid.EnhancedMRImageStorage, LEGACY_MR)[rng.integers(2)]
        dataset = frames[0] if len(frames) == 1 else multi_frame(frames, sop_class, decimals=rng.choice([2, 4]))
        path = tmp_path / "study" / rng.choice(["", "a", "b/c"]) / f"{number}{rng.choice(['', '.dcm', '.IMA'])}"
        WRITERS[rng.integers(len(WRITERS))](dataset, path)
    for litter in (".DS_Store", "._1.dcm", "DICOMDIR"):
        (tmp_path / "study" / litter).write_bytes(rng.bytes(300))
    given = [
        tmp_path / "study",
        tmp_path / "study/DICOMDIR",
        shutil.make_archive(tmp_path / "study", "zip", tmp_path / "study"),
    ]
    found = read_volume((given + [path] * (not len(cuts)))[rng.integers(3 + (not len(cuts)))])
    assert_reads_as(found, volume)
    assert (found.modality, found.notices) == ("MR", ())


@pytest.fixture
def volume():
    return random_volume(np.random.default_rng(0))


@pytest.fixture(params=["slices", "one file"])
def store(request, tmp_path):
    def write(slices):
        save_all([multi_frame(slices)] if request.param == "one file" else slices, tmp_path / "study")
        return tmp_path / "study"

    return write


def of_one_series(*parts):
    slices = [each for part in parts for each in part]
    for each in slices:
        each.SeriesInstanceUID = slices[0].SeriesInstanceUID
    return slices


def test_two_echoes_are_two_stacks(tmp_path, volume, store):
    late = volume.with_voxels(volume.voxels // 2)
    study = store(of_one_series(datasets(late, tmp_path, EchoTime=100), datasets(volume, tmp_path, EchoTime=20)))
    with pytest.raises(Refusal, match=r"several stacks in series 1.*1a \(MR, 9 slices, echo 1\); 1b"):
        read_volume(study)
    assert_reads_as(read_volume(study, "1a"), volume)
    assert_reads_as(read_volume(study, "1B"), late)


def test_slabs_at_their_own_angles_can_each_be_picked(tmp_path, volume, store):
    square = volume.with_voxels(volume.voxels[:8, :8, :4])
    slabs = [moved(square, turned((degrees, 0, 0), (0, 0, 300 * n))) for n, degrees in enumerate((-9, 0, 0, 0.5))]
    study = store(of_one_series(*(datasets(slab, tmp_path) for slab in slabs[::-1])))
    with pytest.raises(Refusal, match=r"slab.*angle"):
        read_volume(study, 1)
    found = sorted((read_volume(study, f"1{letter}") for letter in "abcd"), key=lambda each: each.ijk_to_ras[2, 3])
    for each, slab in zip(found, slabs):
        assert_reads_as(each, slab)


def test_a_slab_that_lacks_a_slice_is_not_two_slabs(tmp_path, volume, store):
    first, second = (datasets(each, tmp_path) for each in (volume, moved(volume, turned((9, 0, 0), (0, 0, 900)))))
    with pytest.raises(Refusal, match="gap of"):
        read_volume(store(of_one_series(first[:4], first[5:], second)), "1a")


def test_an_empty_slice_with_no_suffix_is_noticed(tmp_path, volume):
    files = [save(each, tmp_path / f"study/IM{n:04}") for n, each in enumerate(datasets(volume, tmp_path))]
    files[-1].write_bytes(b"")
    with pytest.raises(Refusal, match="IM0008"):
        read_volume(tmp_path / "study")


def test_a_real_series_of_compressed_slabs(data):
    slabs = [read_volume(data / "dicom/mrix-slabs", f"7{letter}") for letter in "abcde"]
    assert sum(slab.grid.shape[2] for slab in slabs) == len(list((data / "dicom/mrix-slabs").iterdir()))
    assert all(slab.grid.spacing_mm[2] == pytest.approx(5, abs=0.01) and slab.voxels.std() > 10 for slab in slabs)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [([0, 1, 2, 5, 6, 7], "gap of"), ([4] * 6, "time series at one position"), ([4], "single slice")],
    ids=["gap", "cine", "one"],
)
def test_frames_that_are_no_volume_are_refused_by_their_cause(tmp_path, volume, store, rows, cause):
    slices = of_one_series([datasets(volume, tmp_path)[row] for row in rows])
    with pytest.raises(Refusal, match=cause):
        read_volume(store(slices))


def test_a_file_for_each_volume_is_a_stack_for_each(tmp_path, volume):
    parts = [datasets(volume, tmp_path) for _ in range(3)]
    of_one_series(*parts)
    save_all(map(multi_frame, parts), tmp_path / "study")
    with pytest.raises(Refusal, match="volume 3"):
        read_volume(tmp_path / "study")
    assert_reads_as(read_volume(tmp_path / "study", "1c"), volume)


def test_a_slice_with_other_pixels_is_named(tmp_path, volume):
    slices = datasets(volume, tmp_path)
    slices[-1].PixelSpacing = [1.5, 1.5]
    save_all(slices, tmp_path / "study")
    with pytest.raises(Refusal, match="differ in pixel size"):
        read_volume(tmp_path / "study")


def test_slices_that_an_anonymiser_gave_one_identifier_are_not_copies(tmp_path, volume):
    save_all(datasets(volume, tmp_path, SOPInstanceUID="1.2.3"), tmp_path / "study")
    assert_reads_as(read_volume(tmp_path / "study"), volume)


def unusable(kind, volume, folder):
    dataset, path = datasets(volume, folder, 2)[0], folder / "study/other.dcm"
    if kind == "mosaic":
        dataset.ImageType = ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]
    elif kind == "float":
        del dataset.PixelData, dataset.BitsStored
        dataset.BitsAllocated, dataset.FloatPixelData = 32, bytes(4 * dataset.Rows * dataset.Columns)
    save(dataset, path)
    if kind == "damaged":
        path.write_bytes(b"Not DICOM at all. " * 20)


@pytest.mark.parametrize("kind", ["mosaic", "float", "damaged"])
def test_a_file_that_is_not_needed_neither_blocks_a_series_nor_goes_unsaid(tmp_path, volume, kind):
    unusable(kind, volume, tmp_path)
    with pytest.raises(Refusal, match=kind):
        read_volume(tmp_path / "study")
    save_all(datasets(volume, tmp_path), tmp_path / "study")
    found = read_volume(tmp_path / "study")
    assert_reads_as(found, volume)
    assert [kind in notice and "other" not in notice for notice in found.notices] == [True]


@pytest.mark.parametrize("size", [0, 300, -20])
def test_another_series_truncated_file_does_not_block_this_one(tmp_path, volume, size):
    save_all(datasets(volume, tmp_path), tmp_path / "study")
    cut = save_all(datasets(volume, tmp_path, 2), tmp_path / "study", "other")[3]
    cut.write_bytes(cut.read_bytes()[:size])
    assert_reads_as(read_volume(tmp_path / "study", 1), volume)
    with pytest.raises(Refusal, match=r"gap|damaged"):
        read_volume(tmp_path / "study", 2)


@pytest.mark.parametrize(
    ("syntax", "cause"), [(uid.MPEG2MPML, "compression.*MPEG2"), (uid.JPEG2000Lossless, "damaged")]
)
def test_pixels_that_cannot_be_decoded(tmp_path, volume, syntax, cause):
    for number, dataset in enumerate(datasets(volume, tmp_path)):
        dataset.PixelData = encapsulate([b"not a picture!" * 9])
        dataset["PixelData"].is_undefined_length, dataset["PixelData"].VR = True, "OB"
        save(dataset, tmp_path / f"study/{number}.dcm", syntax)
    with pytest.raises(Refusal, match=cause):
        read_volume(tmp_path / "study")


def test_a_folder_that_cannot_be_opened_is_counted(tmp_path, volume, monkeypatch):
    save_all(datasets(volume, tmp_path), tmp_path / "study")
    (tmp_path / "study/closed").mkdir()
    scandir = os.scandir

    def guarded(path):
        if Path(path).name == "closed":
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", guarded)
        assert sources_in(tmp_path / "study")[1] == 1
        assert "permission" in read_volume(tmp_path / "study").notices[0]
