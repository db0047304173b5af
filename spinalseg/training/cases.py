"""A folder of cases: `ct/` or `mr/`, each with `cases.json` and a folder per case."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine
from spinalseg.io.lps import flip_lps

FOLDS = 3


@dataclass(frozen=True)
class Case:
    folder: Path
    facts: dict[str, Any]
    fold: int

    @property
    def name(self) -> str:
        return self.folder.name

    def file(self, stem: str) -> Path | None:
        return next(
            (path for suffix in (".nii.gz", ".nii", ".nrrd") if (path := self.folder / (stem + suffix)).exists()), None
        )


def list_cases(root: Path, kind: str) -> list[Case]:
    """Every case, with a fold that all scans of one subject share."""
    index = next((path for path in (root / kind / "cases.json", root / "cases.json") if path.exists()), None)
    if index is None:
        raise Refusal(f"{root} has no {kind}/cases.json. Lay the cases out as docs/training.md shows.")
    try:
        entries = json.loads(index.read_bytes())
        subjects = list(dict.fromkeys(entry["subject"] for entry in entries))
        return [Case(index.parent / entry["id"], entry, subjects.index(entry["subject"]) % FOLDS) for entry in entries]
    except (ValueError, KeyError, TypeError) as error:
        raise Refusal(f'{index} is not a list of cases, each with an "id" and a "subject": {error}.') from error


def training_cases(root: Path, kind: str, leave_out_fold: int | None) -> list[Case]:
    cases = [case for case in list_cases(root, kind) if case.facts.get("train_ok") and case.fold != leave_out_fold]
    if not cases:
        raise Refusal(f'No {kind} case in {root} has "train_ok": true. Mark those that may be trained on.')
    return cases


def cordless_heights(case: Case) -> dict[str, float]:
    """The S coordinates "above" and "below" which the case is known to hold no cord."""
    return json.loads(Path(__file__).with_name("no_cord.json").read_bytes())["cases"].get(case.name, {})


@dataclass(frozen=True, eq=False)
class TracedCanal:
    line: CentreLine
    top: str  # "foramen-magnum", "image-edge" or "label-end"
    bottom: str  # "sacrum", "image-edge" or "label-end"


def traced_canal(case: Case) -> TracedCanal:
    path = case.folder / "centreline.json"
    try:
        traced = json.loads(path.read_bytes())
        line, top, bottom = (
            CentreLine.through(flip_lps(traced["points_lps_mm"])[::-1], 3.0),
            traced["top"],
            traced["bottom"],
        )
    except (OSError, ValueError, KeyError) as error:
        raise Refusal(f"{path} is missing or not a centre line ({error}). See docs/training.md.") from error
    above_mm = json.loads(Path(__file__).with_name("foramen_magnum.json").read_bytes())["above_line_mm"].get(case.name)
    if above_mm is not None:
        height = line.points_ras[0, 2] + above_mm
        points = line.extended(20, 0).points_ras
        line, top = CentreLine(points[np.argmax(points[:, 2] <= height) :]), "foramen-magnum"
    return TracedCanal(line, top, bottom)
