"""Short trainings on phantoms: enough to show that a user's own cases give a model that works."""

from pathlib import Path

import pytest

import spinalseg
from spinalseg import models
from spinalseg.api.training import RECIPES
from spinalseg.phantoms import CtPhantom, MrPhantom
from spinalseg.training.cases import list_cases, training_cases
from support.cases import lay_out
from support.checks import FOLDS, LABELS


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


@pytest.mark.tools
def test_the_spine_trains_and_works(torch, console, mr):
    lay_out("mr", [MrPhantom(size_mm=(56, 72, 110), bow_mm=bow) for bow in (0, 12)])
    lay_out("ct", [CtPhantom(spacing_mm=(1.3,) * 3)])
    console("train", "spine", "cases", "-o", "own.npz", "--effort", 0.03, "--seed", 5)
    own = models.ModelFile.read(Path("own.npz"))
    assert (own.seed, own.cases) == (5, ("ct/case0", "mr/case0", "mr/case1"))
    assert spinalseg.evaluate(spinalseg.segment_cord(mr.scan, model="own.npz"), mr.truth).dice > 0.95


@pytest.mark.tools
def test_the_sac_trains_and_works(torch, console, mr):
    lay_out("mr", [MrPhantom(size_mm=(56, 72, 70))])
    console("train", "sac", "cases", "-o", "own.npz", "--effort", 0.02)
    assert spinalseg.evaluate(spinalseg.segment_sac(mr.scan, model="own.npz"), mr.sac).dice > 0.9


def allowed_cases(data, kind, fold=None):
    return {f"{case.kind}/{case.name}" for case in training_cases(data, RECIPES[kind].folders, fold, LABELS)}


@pytest.mark.parametrize("kind", RECIPES)
def test_each_shipped_model_names_its_seed_and_its_cases(data, kind):
    assert models.shipped(kind).seed == 0
    assert len(models.shipped(kind).cases) > 50
    assert set(models.shipped(kind).cases) <= allowed_cases(data, kind)


@pytest.mark.parametrize("kind", RECIPES)
@pytest.mark.parametrize("fold", range(3))
def test_no_left_out_subject_or_forbidden_case_is_trained_on(data, kind, fold):
    trained = training_cases(data, RECIPES[kind].folders, fold, LABELS)
    left_out = {case.facts["subject"] for case in list_cases(data, RECIPES[kind].folders, LABELS) if case.fold == fold}
    assert left_out
    assert not left_out & {case.facts["subject"] for case in trained}
    assert all(case.facts["train_ok"] for case in trained)


@pytest.mark.parametrize("path", sorted(FOLDS.glob("*.npz")), ids=lambda path: path.stem)
def test_each_kept_fold_learned_from_none_of_the_people_that_it_scores(data, path):
    kind, fold = path.stem[:-1], int(path.stem[-1])
    assert set() < set(models.ModelFile.read(path).cases) <= allowed_cases(data, kind, fold)


def test_a_folder_without_cases_is_refused(console):
    assert "cases.json" in console.refusal("train", "canal", ".", "-o", "own.npz")
