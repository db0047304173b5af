"""Damaged and huge files, and outputs that cannot be written. Caps apply to a child process."""

import gzip
import json
import os
import pickle
import resource
import signal
import subprocess
import sys

import nibabel
import numpy as np
import pytest

import spinalseg
from spinalseg import models
from spinalseg.io import masks
from spinalseg.phantoms import CtPhantom
from support.checks import CHECKOUT
from support.measuring import run_measured


def capped(limit, amount, *words):
    def cap():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(limit, (amount, amount))

    env = os.environ | {"PYTHONPATH": str(CHECKOUT), "OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(
        [sys.executable, "-m", "spinalseg", *words], preexec_fn=cap, env=env, capture_output=True, text=True, timeout=60
    )


@pytest.mark.parametrize("share", [0, 0.5, 0.98])
@pytest.mark.parametrize("name", ["scan.nii", "scan.nii.gz", "scan.nrrd"])
def test_a_truncated_file_is_refused(console, ct_sample, name, share):
    masks.write_volume(ct_sample.scan, name)
    os.truncate(name, int(share * (console.folder / name).stat().st_size))
    assert "truncated" in console.refusal("canal", name, "-o", "mask.nii")


@pytest.mark.parametrize("name", ["scan.nii.gz", "scan.nrrd"])
def test_a_file_damaged_in_the_middle_is_refused(console, ct, name):
    masks.write_volume(ct.scan, name)
    content = bytearray((console.folder / name).read_bytes())
    content[200_000:200_400] = bytes(400)
    (console.folder / name).write_bytes(content)
    assert "damaged" in console.refusal("canal", name, "-o", "mask.nii")


@pytest.mark.parametrize(("side", "cause"), [(30_000, "over the limit"), (1200, "truncated")])
@pytest.mark.parametrize("name", ["huge.nii.gz", "huge.nrrd"])
def test_a_lying_header_is_refused_within_a_gigabyte(console, name, side, cause):
    header = nibabel.Nifti1Header()
    header.set_data_shape((side,) * 3)
    nrrd = f"NRRD0004\ntype: float\ndimension: 3\nsizes: {side} {side} {side}\nendian: little\nencoding: raw\n\n0000"
    (console.folder / name).write_bytes(
        nrrd.encode() if "nrrd" in name else gzip.compress(header.binaryblock + bytes(100))
    )
    done = capped(resource.RLIMIT_DATA, 10**9, "canal", name, "-o", "mask.nii")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert cause in done.stderr


def test_two_thousand_slices_fit_in_twice_their_size(console):
    part = CtPhantom(size_mm=(110, 130, 27), spacing_mm=(0.9, 0.9, 0.54), bow_mm=0).render().scan
    block = np.pad(
        part.voxels,
        [(195, 512 - 195 - part.grid.shape[0]), (184, 512 - 184 - part.grid.shape[1]), (0, 0)],
        constant_values=-1000,
    )
    header = nibabel.Nifti1Image(block, part.ijk_to_ras).header
    header.set_data_shape((512, 512, 2000))
    header["vox_offset"], header["scl_slope"], header["scl_inter"] = 352, 1, 0
    with (console.folder / "tall.nii").open("wb") as file:
        file.write(header.binaryblock + bytes(4))
        file.writelines([block.tobytes("F")] * 40)
    cost = run_measured([sys.executable, "-m", "spinalseg", "canal", "tall.nii", "-o", "mask.nii.gz"])
    (console.folder / "tall.nii").unlink()
    assert cost.peak_mb < 2 * 512 * 512 * 2000 * 2 / 1e6 + 500
    assert json.loads((console.folder / "mask.json").read_text())["length_mm"] == pytest.approx(1080, abs=3)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("missing/mask.nii", "does not exist"),
        ("scan.nii", "also an input"),
        ("mask.png", "not a format"),
        ("scan.nrrd", "would overwrite"),
        ("/proc/mask.nii", "cannot be written"),
    ],
)
def test_a_bad_output_is_found_before_the_scan_is_read(console, output, cause):
    (console.folder / "scan.nii").write_text("unreadable")
    (console.folder / "scan.json").write_text('{"EchoTime": 0.1}')
    assert cause in console.refusal("canal", "scan.nii", "-o", output)


@pytest.mark.parametrize("name", ["mask.nii", "mask.nii.gz", "mask.nrrd"])
def test_a_full_disk_leaves_the_old_mask(console, ct, name):
    masks.write_volume(ct.scan, "scan.nii")
    console("canal", "scan.nii", "-o", name)
    before = {path.name: path.read_bytes() for path in console.folder.iterdir()}
    done = capped(resource.RLIMIT_FSIZE, 9000, "canal", "scan.nii", "-o", name, "--soft")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "cannot be written" in done.stderr
    assert {path.name: path.read_bytes() for path in console.folder.iterdir()} == before


def test_an_interrupt_while_writing_leaves_nothing(console, samples, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(masks, "_require_whole", interrupt)
    with pytest.raises(KeyboardInterrupt):
        spinalseg.save(samples("phantom-ct").clean, "mask.nii")
    assert not list(console.folder.iterdir())


class RunsCode:
    def __reduce__(self):
        return open, ("ran", "w")


@pytest.mark.parametrize("kind", ["canal", "cord"])
@pytest.mark.parametrize(
    "fault", ["truncated", "pickle", "object", "newer", "missing array", "wrong shape", "other kind"]
)
def test_a_bad_model_is_refused_and_runs_nothing(console, samples, kind, fault):
    masks.write_volume(samples("phantom-ct" if kind == "canal" else "phantom-mr").scan, "scan.nii")
    good = models.shipped(kind).path
    arrays, key = dict(np.load(good)), "tree0.node1.votes" if kind == "canal" else "region.layer1"
    changes = {
        "object": {key: np.array([RunsCode()])},
        "newer": {"format": models.FORMAT + 1},
        "wrong shape": {key: arrays[key][1:]},
        "other kind": {"kind": "x"},
    }
    if fault == "missing array":
        del arrays[key]
    np.savez("model.npz", **arrays | changes.get(fault, {}))
    if fault in ("truncated", "pickle"):
        (console.folder / "model.npz").write_bytes(
            pickle.dumps(RunsCode()) if fault == "pickle" else good.read_bytes()[:9000]
        )
    cause = {"newer": "Upgrade", "other kind": f"not the {kind}"}.get(fault, "damaged")
    assert cause in console.refusal(kind, "scan.nii", "-o", "mask.nii", "--model", "model.npz")


def test_a_model_of_format_one_gives_the_same_mask(console, sample):
    arrays = models.shipped(sample.verb).arrays
    np.savez("old.npz", format=1, kind=sample.verb, **arrays)
    masks.write_volume(sample.scan, "scan.nii")
    own = ["--model", "old.npz", "--model", models.shipped("spine").path]
    console(sample.verb, "scan.nii", "-o", "mask.nii", *own, *sample.options)
    assert spinalseg.evaluate("mask.nii", sample.clean).dice > 0.999
    assert json.loads((console.folder / "mask.json").read_text())["model"]["file"] == "old.npz"
