"""Each person's change in cord area over their visits, in one contrast. It runs alike here and in a worker."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np

from spinalseg.api import read_volume
from spinalseg.api.change import load_visit
from spinalseg.api.inputs import load_mask
from spinalseg.cohort.cases import Case, safe_name
from spinalseg.cohort.marks import FAIL, Reviewed
from spinalseg.cohort.store import FRACTIONS, CaseFolder, Outcome
from spinalseg.dicom.acquisition import read_acquisition
from spinalseg.errors import Refusal
from spinalseg.io.files import write_text
from spinalseg.measure.change import change_over
from spinalseg.measure.visits import Pair, Visit, compare
from spinalseg.progress import Progress
from spinalseg.version import VERSION
from spinalseg.wording import listed


@dataclass(frozen=True)
class Series:
    """One subject's scans of one contrast, without those that a reviewer has failed."""

    root: Path
    subject: str
    contrast: str
    cases: tuple[Case, ...]  # In order of time, as far as that is known.
    failed: tuple[str, ...]  # The labels of those that the reviewer failed.
    fingerprint: str  # Of everything that the row depends on.

    @property
    def path(self) -> Path:
        """Where its row is stored between runs."""
        return self.root / "changes" / f"{safe_name(self.subject, f'{self.subject} {self.contrast}')}.json"

    def stored_row(self) -> dict[str, object] | None:
        """None if it has yet to be measured as it now stands."""
        try:
            stored = json.loads(self.path.read_bytes())
            return dict(stored["row"]) if stored["fingerprint"] == self.fingerprint else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def needs_measuring(self) -> bool:
        """Whether it has no row for its present inputs, or one that failed."""
        return (self.stored_row() or {"status": "failed"})["status"] == "failed"

    def finish(self, row: dict[str, object]) -> None:
        """Stores its row with the fingerprint of its inputs."""
        self.path.parent.mkdir(exist_ok=True)
        write_text(self.path, json.dumps({"fingerprint": self.fingerprint, "row": row}))


def find_series(root: Path, cases: Iterable[Reviewed]) -> list[Series]:
    """One for each subject and contrast, in the order in which the batch first meets them."""
    groups: dict[tuple[str, str], list[tuple[Case, str]]] = defaultdict(list)
    for each in (each for each in cases if each.case.subject):
        kept = groups[each.case.subject, each.case.contrast.casefold()]
        kept.append((each.case, "" if each.mark == FAIL else f"{each.outcome.fingerprint} {each.outcome.status}"))
    found = []
    for (subject, _), group in groups.items():
        kept = sorted(((case, state) for case, state in group if state), key=lambda pair: _in_time(pair[0]))
        failed = tuple(_label(case) for case, state in group if not state)
        fingerprint = hashlib.sha256(repr((VERSION, kept, failed)).encode()).hexdigest()
        found.append(Series(root, subject, group[0][0].contrast, tuple(case for case, _ in kept), failed, fingerprint))
    return found


def _in_time(case: Case) -> tuple[str, int, str]:
    """Sessions without dates go by their names, in which "ses-10" follows "ses-9"."""
    return case.date or "none", len(case.session), case.session


def run_series(series: Series) -> None:
    """Leaves a row whatever happens."""
    left_out: list[str] = []
    row: dict[str, object]
    try:
        row = _measured(series, left_out)
    except Refusal as refusal:
        left_out += [f"{label} is left out, as it failed the review" for label in series.failed]
        row = {"status": "refused", "reason": " ".join([refusal.for_storing(), *(f"{each}." for each in left_out)])}
    except Exception as error:  # One person's surprise must not stop the study.
        row = {"status": "failed", "reason": f"{type(error).__name__}: {error}"}
    series.finish(row)


def _measured(series: Series, left_out: list[str]) -> dict[str, object]:
    """Adds to `left_out` each scan that cannot be used, and why."""
    cases = _usable(series, left_out)
    if len({case.session or case.folder for case in cases}) < 2:
        raise Refusal("There are fewer than two visits to compare.")
    first, outcome = _visit(series.root, cases[0])
    pairs: list[Pair] = []
    used = [cases[0]]
    for case in cases[1:]:
        try:
            pairs.append(compare(first, _visit(series.root, case)[0], Progress()))
            used.append(case)
        except Refusal as refusal:
            left_out.append(f"{_label(case)} is left out: {refusal.for_storing().partition('. ')[0].rstrip('.')}")
    if not pairs:
        raise Refusal(f"No later visit can be compared with {first.name}.")
    along_mm = first.profile["distance_mm"]
    within = (along_mm >= outcome.stretch_mm[0]) & (along_mm <= outcome.stretch_mm[1]) if outcome.stretch_mm else None
    change = change_over(first, pairs, within)
    doubts = [*left_out, *outcome.stretch_doubts, *_doubts_about_labels(used), *change.doubts]
    return change.row() | {
        "status": "doubt" if doubts else "ok",
        "reason": "; ".join(doubts),
        "visits": len({case.session or case.folder for case in used}),
        "sessions": " ".join(dict.fromkeys(map(_label, used))),
        "stretch": outcome.measures["stretch"] if outcome.stretch_mm else "all that the visits share",
    }


def _usable(series: Series, left_out: list[str]) -> list[Case]:
    """Those that were measured. If the others give a rate, a scan without a date cannot join them."""
    cases = []
    for case in series.cases:
        outcome = CaseFolder(series.root, case).outcome()
        if outcome and outcome.status in ("ok", "doubt"):
            cases.append(case)
        else:
            left_out.append(f"{_label(case)} is left out, as its scan was not measured")
    if len({case.date for case in cases if case.date}) < 2:
        return sorted(cases, key=lambda case: (len(case.session), case.session))
    left_out += [f"{_label(case)} is left out, as its date is missing" for case in cases if not case.date]
    return [case for case in cases if case.date]


def _visit(root: Path, case: Case) -> tuple[Visit, Outcome]:
    folder = CaseFolder(root, case)
    acquisition = read_acquisition(Path(case.image), case.series)
    acquisition = replace(acquisition, day=date.fromisoformat(case.date) if case.date else None)
    outcome, scan = folder.outcome(), read_volume(case.image, case.series)
    assert outcome
    return load_visit(_label(case), scan, load_mask(folder / FRACTIONS), acquisition, is_ready=False), outcome


def _label(case: Case) -> str:
    return case.session or case.name


def _doubts_about_labels(cases: list[Case]) -> list[str]:
    undated = list(dict.fromkeys(_label(case) for case in cases if not case.date))
    doubts = [f"the date of {listed(undated)} is missing, so there is no yearly rate"] * bool(undated)
    if not undated and len({case.date for case in cases}) == 1:
        doubts.append("the visits have the same date, so there is no yearly rate")
    if np.ptp([int(case.is_dated_by_header) for case in cases]) and not undated:
        doubts.append("some dates come from a table and others from a header, and only one kind may have been shifted")
    return doubts + ["the contrast is not stated"] * (not cases[0].contrast)
