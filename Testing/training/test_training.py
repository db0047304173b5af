"""Short trainings on phantoms: enough to show that a user's own cases give a model that works."""

from pathlib import Path

import pytest

import spinalseg
from spinalseg.phantoms import CtPhantom, MrPhantom
from spinalseg.training.cases import list_cases, training_cases
from support.cases import lay_out


def test_the_canal_trains_the_same_twice_and_works(console, ct):
    lay_out("ct", [CtPhantom(spacing_mm=(1.3,) * 3, canal_mm=(across, 15)) for across in (18, 24)])
    for name in ("own.npz", "again.npz"):
        console("train", "canal", "cases", "-o", name, "--effort", 0.02)
    assert Path("own.npz").read_bytes() == Path("again.npz").read_bytes()
    assert spinalseg.evaluate(spinalseg.segment_canal(ct.scan, model="own.npz"), ct.truth).dice > 0.95


def test_the_cord_trains_and_works(console, mr):
    lay_out("mr", [MrPhantom(size_mm=(56, 72, 50), cord_mm=size) for size in ((11, 7), (13, 8.5))])
    console("train", "cord", "cases", "-o", "own.npz", "--effort", 0.02)
    assert (
        spinalseg.evaluate(spinalseg.segment_cord(mr.scan, mr.line.points_ras[[0, -1]], model="own.npz"), mr.truth).dice
        > 0.88
    )


@pytest.mark.parametrize("kind", ["ct", "mr"])
@pytest.mark.parametrize("fold", range(3))
def test_no_left_out_subject_or_forbidden_case_is_trained_on(data, kind, fold):
    trained = training_cases(data, kind, fold)
    left_out = {case.facts["subject"] for case in list_cases(data, kind) if case.fold == fold}
    assert left_out
    assert not left_out & {case.facts["subject"] for case in trained}
    assert all(case.facts["train_ok"] for case in trained)


def test_a_folder_without_cases_is_refused(console):
    assert "cases.json" in console.refusal("train", "canal", ".", "-o", "own.npz")
