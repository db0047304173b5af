"""Cases from a user's table."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from spinalseg.cohort.cases import Case, canonical, case_of
from spinalseg.errors import Refusal
from spinalseg.io.dates import parse_dates
from spinalseg.io.tables import column_key, read_rows

_HEADINGS = {
    "image": ("image", "scan", "path", "file", "filename", "imagepath"),
    "name": ("case", "caseid", "id", "name", "subject"),
    "subject": ("subject", "subjectid", "participant", "participantid"),
    "session": ("session", "sessionid", "visit"),
    "contrast": ("contrast",),
    "date": ("date", "acqtime", "scandate"),
    "seeds": ("seeds",),
    "discs": ("discs",),
    "series": ("series",),
}


def cases_in_table(path: Path) -> Iterator[Case]:
    """Paths count from the table's folder. A cell wins over what the scan's own name or header says."""
    rows = dict(_rows(path))
    dates = parse_dates({line: cells["date"] for line, cells in rows.items()}, path)
    for line, cells in rows.items():
        if not cells["image"]:
            raise Refusal(f"{path}, line {line}: the image cell is empty. Fill it in, or delete the row.")
        image, seeds, discs = (
            cells[key] and str(path.parent / cells[key].replace("\\", "/")) for key in ("image", "seeds", "discs")
        )
        case = case_of(canonical(image), cells["series"] or None, cells["name"])
        yield replace(
            case,
            seeds=seeds or case.seeds,
            discs=discs or case.discs,
            subject=cells["subject"] or case.subject,
            session=cells["session"] or case.session,
            contrast=cells["contrast"] or case.contrast,
            date=str(dates[line] or case.date),
        )


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """With their line numbers, under our own headings. Rows above the heading are titles."""
    columns: list[str] = []
    for line, row in read_rows(path):
        keys = [column_key(cell) for cell in row]
        if not columns or keys == columns:
            columns = keys if set(keys) & set(_HEADINGS["image"]) else []
            continue
        cells = dict(zip(columns, row))
        yield line, {ours: next(filter(None, map(cells.get, theirs)), "") for ours, theirs in _HEADINGS.items()}
    if not columns:
        raise Refusal(
            f'{path} has no column named "image". Add a heading row: '
            "image, and optionally case, subject, session, contrast, date, seeds, discs and series."
        )
