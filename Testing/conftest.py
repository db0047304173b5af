import os
import sys
from functools import cache
from importlib import import_module

import pytest

pytest.register_assert_rewrite("support.checks")

import spinalseg  # noqa: E402
from spinalseg.cli import main  # noqa: E402
from spinalseg.phantoms import CtPhantom, MrPhantom  # noqa: E402
from support.checks import DATA, Sample  # noqa: E402


@pytest.fixture(scope="session")
def data():
    """The real scans. CI must have them: there, nothing is skipped."""
    if not DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no real scans in {DATA}; set SPINALSEG_DATA")
    return DATA


@pytest.fixture(scope="session")
def torch():
    """Only training the spine needs it. CI must have it."""
    return import_module("torch") if os.environ.get("CI") else pytest.importorskip("torch")


@pytest.fixture(scope="session")
def ct():
    return CtPhantom(size_mm=(100, 130, 90), spacing_mm=(1.0, 1.0, 2.0), scoliosis_deg=15).render()


@pytest.fixture(scope="session")
def mr():
    return MrPhantom(size_mm=(56, 72, 60), scoliosis_deg=6).render()


@pytest.fixture(scope="session")
def samples(request, ct, mr):
    @cache
    def sample(name):
        seeds = None
        if name == "phantom-ct":
            scan = ct.scan
        elif name == "phantom-mr":
            scan, seeds = mr.scan, mr.line.points_ras[[0, -1]]
        else:
            folder = request.getfixturevalue("data") / ("ct/hcc-015-detail" if name == "real-ct" else "mr/errsm30_t2")
            scan = spinalseg.read_volume(folder / "image.nii.gz")
            seeds = spinalseg.read_points(folder / "seeds.mrk.json").ras if name == "real-mr" else None
        if seeds is None:
            return Sample("canal", scan, None, spinalseg.segment_canal(scan))
        return Sample("cord", scan, seeds, spinalseg.segment_cord(scan, seeds))

    return sample


@pytest.fixture
def unmended(monkeypatch):
    """The canal's mask as its wall fills it, before the last step forces it into one piece."""
    monkeypatch.setattr("spinalseg.api.canal.in_one_piece", lambda fractions, line: fractions)


def _sample_fixture(*names):
    @pytest.fixture(params=names)
    def fixture(request, samples):
        if request.param.startswith("real"):
            request.getfixturevalue("data")
        return samples(request.param)

    return fixture


ct_sample = _sample_fixture("phantom-ct", "real-ct")
mr_sample = _sample_fixture("phantom-mr", "real-mr")
sample = _sample_fixture("phantom-ct", "real-ct", "phantom-mr", "real-mr")


class Console:
    """The command line, in this process and in an empty folder."""

    def __init__(self, folder, capfd):
        self.folder, self._capfd = folder, capfd

    def __call__(self, *words):
        code = main(list(map(str, words)))
        output = self._capfd.readouterr()
        assert code == 0, output.err
        self.stderr = output.err
        return output.out

    def refusal(self, *words):
        """The one line that a refused command prints, having left no file."""
        before = set(self.folder.rglob("*"))
        self._capfd.readouterr()
        assert main(list(map(str, words))) == 1
        (message,) = self._capfd.readouterr().err.splitlines()
        assert set(self.folder.rglob("*")) == before
        return message


@pytest.fixture
def console(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    return Console(tmp_path, capfd)


@pytest.fixture(scope="session")
def application():
    from host.application import Host

    return Host()


@pytest.fixture
def host(application, monkeypatch):
    """With an empty scene. An exception in a slot or an observer, which Slicer only prints, fails the test."""
    import slicer

    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: errors.append(error))
    application.dialogs.clear()
    application.answer = True
    yield application
    for _, widget in application.windows.values():
        widget.exit()
    slicer.mrmlScene.Clear()
    if errors:
        raise errors[0]
