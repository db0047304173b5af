"""Tables in and out, as spreadsheets save and open them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from spinalseg.errors import Refusal
from spinalseg.io.files import PathLike, atomically, read_bytes

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """Each row that holds anything, with its line number and its cells trimmed."""
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Refusal(f'{path} is not UTF-8 text. Save it again as "CSV UTF-8".') from error

    def parsed(delimiter: str) -> list[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        return [(number, row) for number, row in rows if any(row) and not row[0].lower().startswith("sep=")]

    try:
        # The true delimiter splits the most rows. Semicolons and tabs win ties, because they go with decimal commas.
        return max(
            map(parsed, ";\t,"), key=lambda rows: sum(len(row) > 1 for _, row in rows if not row[0].startswith("#"))
        )
    except csv.Error as error:
        raise Refusal(f"{path} is not a table ({error}). Save it again as CSV.") from error


def column_key(heading: str) -> str:
    """A heading without its case, spacing or unit."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", heading).lower()


def parse_number(cell: str, path: Path, line: int) -> float:
    """Coordinates have no thousands, so a comma in one is its decimal mark."""
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").lstrip("'"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise Refusal(f'{path}, line {line}: "{cell}" is not a number. Write it like -12.5.')
    return value


def write_table(path: PathLike, rows: Iterable[Mapping[str, object]], columns: Sequence[str] | None = None) -> None:
    """With `columns` given, the rows are written as they come. Bytes of a name in another encoding become escapes."""
    if not columns:
        rows = list(rows)
        columns = list(dict.fromkeys(name for row in rows for name in row))
    with (
        atomically(Path(path)) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        table = csv.writer(file)
        table.writerow(columns)
        table.writerows([_cell(row.get(name)) for name in columns] for row in rows)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{round(float(value), 3) + 0.0:.10g}" if math.isfinite(value) else ""
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return "'" + value  # A spreadsheet would otherwise run it.
    return "" if value is None else str(value)
