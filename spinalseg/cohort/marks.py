"""The reviewers' verdicts, from the `marks.csv` that the review sheet saves. Each belongs to one mask."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from spinalseg.cohort.cases import Case
from spinalseg.cohort.store import Batch, CaseFolder, Outcome
from spinalseg.errors import Refusal
from spinalseg.io.tables import column_key, read_rows

MARKS_FILE = "marks.csv"
PASS, FAIL = "pass", "fail"
_SPELLINGS = {"": "", PASS: PASS, "passed": PASS, FAIL: FAIL, "failed": FAIL}


@dataclass(frozen=True)
class Reviewed:
    """A case as it now stands."""

    case: Case
    outcome: Outcome
    key: str  # Of its mask, which no other case in the batch has.
    mark: str


def reviewed_cases(batch: Batch) -> Iterator[Reviewed]:
    """One at a time. A mark on a mask that has since changed no longer counts."""
    rows = read_marks(batch.root)
    by_key = {row["mask"]: row["mark"] for row in rows if row["mask"]}
    # Release 1.0's file, and one that was typed, name only the case.
    by_name = {(row["case"], row["image"]): row["mark"] for row in rows if not row["mask"]}
    copies: Counter[str] = Counter()
    for case, outcome in batch.outcomes():
        digest = (outcome.mask_digest or outcome.scan_digest or case.folder[-8:])[:16]
        copies[digest] += 1
        key = f"m{digest}-{copies[digest]}"  # The letter keeps a spreadsheet from taking it for a number.
        named = next(filter(None, map(by_name.get, _names_of(case))), "")
        if named and _is_corrected_since_marking(CaseFolder(batch.root, case), outcome):
            named = ""
        yield Reviewed(case, outcome, key, by_key.get(key, named))


def _names_of(case: Case) -> Iterable[tuple[str, str]]:
    return (case.name, case.image), (case.name, ""), ("", case.image)


def _is_corrected_since_marking(folder: CaseFolder, outcome: Outcome) -> bool:
    correction = folder.correction(outcome.scan_digest)
    return correction.exists() and correction.stat().st_mtime > (folder.root / MARKS_FILE).stat().st_mtime


def read_marks(root: Path) -> list[dict[str, str]]:
    """Rows of case, image, mask and mark. There are none if the batch folder has no such file."""
    path = root / MARKS_FILE
    if not path.exists():
        return []
    rows, headings = [], None
    for line, row in read_rows(path):
        keys = [column_key(cell) for cell in row]
        if headings is None or keys == headings:
            headings = keys if "mark" in keys else None
            continue
        cells = {key: cell.removeprefix("'") for key, cell in zip(headings, row)}
        if (mark := cells.get("mark", "").lower()) not in _SPELLINGS:
            raise Refusal(f'{path}, line {line}: "{mark}" is not a mark. Write pass or fail, or leave the cell empty.')
        rows.append(
            {"case": cells.get("case", ""), "image": cells.get("image", ""), "mask": cells.get("maskid", "")}
            | {"mark": _SPELLINGS[mark]}
        )
    if headings is None or not {"case", "image", "maskid"} & set(headings):
        raise Refusal(f'{path} lacks the columns "case" and "mark". Save it again from the review sheet.')
    return rows
