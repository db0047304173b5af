"""A batch folder: its list of cases, each case's outcome, and the users' corrections."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from spinalseg.cohort.discover import Case
from spinalseg.errors import Refusal
from spinalseg.io.files import write_text
from spinalseg.io.tables import write_table
from spinalseg.measure.profile import FIGURES

FORMAT = 2  # Version 1 lacks the settings for levels and for the spine's model, and opens as it is.
COLUMNS = (
    "case",
    "status",
    "reason",
    "stretch",
    "length_mm",
    *FIGURES,
    "area_sd_mm2",
    "doubt_mm",
    "corrected",
    "image",
    "mask",
    "notices",
    "area_reliability",
    "diameter_ap_reliability",
)

Status = Literal["ok", "doubt", "refused", "failed"]


@dataclass(frozen=True)
class Settings:
    structure: str
    model: str | None = None
    below_c2c3_mm: float | None = None
    levels: str | None = None
    spine_model: str | None = None

    @property
    def models(self) -> list[str]:
        return [path for path in (self.model, self.spine_model) if path]


@dataclass(frozen=True)
class Outcome:
    status: Status
    reason: str = ""
    measures: dict[str, Any] = field(default_factory=dict)
    doubts: list[dict[str, Any]] = field(default_factory=list)
    areas_mm2: list[float | None] = field(default_factory=list)
    mask: str = ""  # Within the batch folder.
    fingerprint: str = ""  # Of everything that the outcome depends on.
    files_digest: str = ""  # While the files are the same, the scan need not be read for
    scan_digest: str = ""  # that of its pixels and geometry.


@dataclass(frozen=True)
class Batch:
    root: Path
    settings: Settings
    cases: list[Case]

    @classmethod
    def open(cls, root: Path) -> Self:
        try:
            stored = json.loads((root / "batch.json").read_bytes())
            if stored["format"] > FORMAT:
                raise Refusal(f"{root} was written by a newer release. Upgrade SpinalSeg.")
            return cls(root, Settings(**stored["settings"]), [Case(**case) for case in stored["cases"]])
        except (OSError, json.JSONDecodeError, KeyError, TypeError) as error:
            raise Refusal(
                f"{root} is not a batch folder: it has no readable batch.json. Give the output of spinalseg batch."
            ) from error

    def save(self) -> None:
        stored = {"format": FORMAT, "settings": asdict(self.settings), "cases": [asdict(case) for case in self.cases]}
        write_text(self.root / "batch.json", json.dumps(stored, indent=1))

    def outcomes(self) -> Iterator[tuple[Case, Outcome]]:
        """One at a time, so that memory does not grow with the cohort."""
        for case in self.cases:
            yield case, CaseFolder(self.root, case).outcome() or Outcome("failed", "Not run yet. Run the batch again.")

    def write_results(self) -> None:
        rows = (
            {
                "case": case.name,
                "status": outcome.status,
                "reason": outcome.reason,
                **outcome.measures,
                "image": case.image,
                "mask": outcome.mask,
            }
            for case, outcome in self.outcomes()
        )
        write_table(self.root / "results.csv", rows, COLUMNS)


@dataclass(frozen=True)
class CaseFolder:
    root: Path
    case: Case

    def __truediv__(self, name: str) -> Path:
        return self.root / "cases" / self.case.folder / name

    def outcome(self) -> Outcome | None:
        try:
            return Outcome(**json.loads((self / "outcome.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def finish(self, outcome: Outcome) -> None:
        """Written last, so a case that has an outcome is complete."""
        (self / "").mkdir(parents=True, exist_ok=True)
        write_text(self / "outcome.json", json.dumps(asdict(outcome)))

    def correction(self, scan_digest: str) -> Path:
        """Named after the scan's content, so that it follows a scan that moves, and is never put on another."""
        return self.root / "corrections" / f"{scan_digest[:16]}.nrrd"
