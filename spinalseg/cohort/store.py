"""A batch folder: its list of cases, each case's outcome, and the users' corrections."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, Self

from spinalseg.cohort.cases import Case
from spinalseg.errors import Refusal
from spinalseg.io.files import write_text
from spinalseg.structures import CORD

FORMAT = 2  # Version 1 lacks the identity, some settings and each case's visit, and opens as it is.
FRACTIONS = "fractions.nrrd"

Status = Literal["ok", "doubt", "refused", "failed"]


@dataclass(frozen=True)
class Settings:
    """The options that a batch was run with."""

    structure: str
    model: str | None = None
    below_c2c3_mm: float | None = None
    levels: str | None = None
    spine_model: str | None = None
    rtstruct: bool = False
    margins_mm: list[float] = field(default_factory=list)

    @property
    def models(self) -> list[str]:
        """The paths of the user's own models."""
        return [path for path in (self.model, self.spine_model) if path]

    @property
    def has_changes(self) -> bool:
        """Only the cord's change is measured."""
        return self.structure == CORD.key


@dataclass(frozen=True)
class Outcome:
    """How one case ended, with what the tables need of it."""

    status: Status
    reason: str = ""
    measures: dict[str, Any] = field(default_factory=dict)
    doubts: list[dict[str, Any]] = field(default_factory=list)
    levels: list[dict[str, Any]] = field(default_factory=list)
    stretch_mm: list[float] = field(default_factory=list)  # Where the measured one starts and ends, if it is not all.
    stretch_doubts: list[str] = field(default_factory=list)
    mask_digest: str = ""
    mask: str = ""  # Within the batch folder.
    fingerprint: str = ""  # Of everything that the outcome depends on.
    files_digest: str = ""  # While the files are the same, the scan need not be read for
    scan_digest: str = ""  # that of its pixels and geometry.


@dataclass(frozen=True)
class Batch:
    """A batch folder: its settings and its cases."""

    root: Path
    settings: Settings
    cases: list[Case]
    identity: str  # Tells it from other batches of the same scans.

    @classmethod
    def open(cls, root: Path) -> Self:
        """Reads the folder's batch.json, as this or any earlier release wrote it."""
        try:
            stored = json.loads(content := (root / "batch.json").read_bytes())
            if stored["format"] > FORMAT:
                raise Refusal(f"{root} was written by a newer release. Upgrade SpinalSeg.")
            identity = stored.get("identity") or hashlib.sha256(content).hexdigest()[:16]
            return cls(root, Settings(**stored["settings"]), [Case(**case) for case in stored["cases"]], identity)
        except (OSError, json.JSONDecodeError, KeyError, TypeError) as error:
            raise Refusal(
                f"{root} is not a batch folder: it has no readable batch.json. Give the output of spinalseg batch."
            ) from error

    def save(self) -> None:
        """Writes batch.json."""
        stored = {
            "format": FORMAT,
            "identity": self.identity,
            "settings": asdict(self.settings),
            "cases": [asdict(case) for case in self.cases],
        }
        write_text(self.root / "batch.json", json.dumps(stored, indent=1))

    def outcomes(self) -> Iterator[tuple[Case, Outcome]]:
        """One at a time, so that memory does not grow with the cohort."""
        for case in self.cases:
            yield case, CaseFolder(self.root, case).outcome_so_far()


@dataclass(frozen=True)
class CaseFolder:
    """Where one case's files lie. `folder / name` gives a file's path."""

    root: Path
    case: Case

    def __truediv__(self, name: str) -> Path:
        return self.root / "cases" / self.case.folder / name

    def outcome(self) -> Outcome | None:
        """The stored outcome, or None if there is none that can be read."""
        try:
            stored = json.loads((self / "outcome.json").read_bytes())
            return Outcome(**{each.name: stored[each.name] for each in fields(Outcome) if each.name in stored})
        except (OSError, ValueError, TypeError):
            return None

    def outcome_so_far(self) -> Outcome:
        """The same, with a case that has not run counted as failed."""
        return self.outcome() or Outcome("failed", "Not run yet. Run the batch again.")

    def finish(self, outcome: Outcome) -> None:
        """Written last, so a case that has an outcome is complete."""
        (self / "").mkdir(parents=True, exist_ok=True)
        write_text(self / "outcome.json", json.dumps(asdict(outcome)))

    def correction(self, scan_digest: str) -> Path:
        """Named after the scan's content, so that it follows a scan that moves, and is never put on another."""
        return self.root / "corrections" / f"{scan_digest[:16]}.nrrd"

    def corrected_discs(self, scan_digest: str) -> Path:
        """Those that a reviewer placed, which win over the case's own."""
        return self.correction(scan_digest).with_suffix(".mrk.json")
