"""A folder of cases: `ct/`, `mr/` and `spine/`, each with `cases.json` and a folder per case, and `landmarks.json`."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine
from spinalseg.io.files import read_bytes
from spinalseg.io.lps import flip_lps

FOLDS = 3


@dataclass(frozen=True)
class Case:
    """One scan's folder, with its entries in `cases.json` (`facts`) and in the files of landmarks."""

    folder: Path
    facts: dict[str, Any]
    landmarks: dict[str, Any]
    kind: str
    fold: int

    @property
    def name(self) -> str:
        """Its id, which is its folder's name."""
        return self.folder.name

    def file(self, stem: str) -> Path | None:
        """The image or label with this stem, in whichever format it has, or None."""
        return next(
            (path for suffix in (".nii.gz", ".nii", ".nrrd") if (path := self.folder / (stem + suffix)).exists()), None
        )


def list_cases(root: Path, kinds: Sequence[str], more_landmarks: Sequence[Path] = ()) -> list[Case]:
    """Every case of those kinds, with a fold that all scans of one subject share.

    Each key in `more_landmarks` replaces the same key of that case in the folder's own `landmarks.json`.
    """
    indexes = {kind: path for kind in kinds if (path := root / kind / "cases.json").exists()}
    if not indexes and len(kinds) == 1 and (root / "cases.json").exists():
        indexes = {kinds[0]: root / "cases.json"}
    if not indexes:
        raise Refusal(f"{root} has no {kinds[0]}/cases.json. Lay the cases out as docs/training.md shows.")
    own = root / "landmarks.json"
    landmarks = _merged_landmarks([own, *more_landmarks] if own.exists() else more_landmarks)
    cases: list[Case] = []
    folds: dict[str, int] = {}
    for kind, index in indexes.items():
        try:
            entries = json.loads(index.read_bytes())
            listed = {f"{kind}/{entry['id']}" for entry in entries}
            entries += [
                {"id": Path(place).name, "subject": marks["subject"], "train_ok": marks.get("train_ok")}
                for place, marks in landmarks.items()
                if place.startswith(f"{kind}/") and place not in listed and "subject" in marks
            ]
            for number, subject in enumerate(dict.fromkeys(entry["subject"] for entry in entries)):
                folds.setdefault(subject, number % FOLDS)
            cases += [
                Case(index.parent / each["id"], each, landmarks[f"{kind}/{each['id']}"], kind, folds[each["subject"]])
                for each in entries
            ]
        except (ValueError, KeyError, TypeError) as error:
            raise Refusal(f'{index} is not a list of cases, each with an "id" and a "subject": {error}.') from error
    return cases


def _merged_landmarks(paths: Sequence[Path]) -> dict[str, dict[str, Any]]:
    merged: dict[str, dict[str, Any]] = defaultdict(dict)
    for path in paths:
        content = read_bytes(path)
        try:
            for place, marks in json.loads(content).items():
                merged[place] |= marks
        except (ValueError, AttributeError, TypeError) as error:
            raise Refusal(f"{path} is not a file of landmarks ({error}). See docs/training.md.") from error
    return merged


def training_cases(
    root: Path, kinds: Sequence[str], leave_out_fold: int | None, more_landmarks: Sequence[Path] = ()
) -> list[Case]:
    """The cases that may be trained on, without those of one fold."""
    listed = list_cases(root, kinds, more_landmarks)
    cases = [case for case in listed if case.facts.get("train_ok") and case.fold != leave_out_fold]
    if not cases:
        raise Refusal(f'No case in {root} has "train_ok": true. Mark those that may be trained on.')
    return cases


@dataclass(frozen=True, eq=False)
class TracedCanal:
    """A CT's reference centre line, and why it ends where it does."""

    line: CentreLine
    top: str  # "foramen-magnum", "image-edge" or "label-end"
    bottom: str  # "sacrum", "image-edge" or "label-end"


def traced_canal(case: Case) -> TracedCanal:
    """A CT's centre line, carried on or cut back to the foramen magnum where the landmarks give that."""
    path = case.folder / "centreline.json"
    try:
        if "line_ras_mm" in case.landmarks:
            points, top, bottom = np.array(case.landmarks["line_ras_mm"]), "image-edge", "image-edge"
        else:
            traced = json.loads(path.read_bytes())
            points, top, bottom = flip_lps(traced["points_lps_mm"])[::-1], traced["top"], traced["bottom"]
        line = CentreLine.through(points, 3.0)
    except (OSError, ValueError, KeyError) as error:
        raise Refusal(f"{path} is missing or not a centre line ({error}). See docs/training.md.") from error
    if "cord_top_ras_mm" in case.landmarks:
        points = line.extended(20, 0).points_ras
        is_below = points[:, 2] <= case.landmarks["cord_top_ras_mm"][2] + 0.1
        line, top = CentreLine(points[is_below.argmax() :]), "foramen-magnum"
    return TracedCanal(line, top, bottom)
