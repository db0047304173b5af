"""Dates in a table's column, as programs and spreadsheets write them."""

import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path

from spinalseg.errors import Refusal

_NO_DATE = ("", "n/a", "na", "missing", "unknown")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ].*)?|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})(?: .*)?")


def parse_dates(cells: Mapping[int, str], path: Path) -> dict[int, date | None]:
    """By line number. Whether day or month comes first is settled for the column as a whole, or refused."""
    year_last = {line: found for line, cell in cells.items() if (found := _YEAR_LAST.fullmatch(cell))}
    is_day_first = any(int(found[1]) > 12 or found[2] == "." for found in year_last.values())
    is_month_first = any(int(found[3]) > 12 for found in year_last.values())
    dates: dict[int, date | None] = {}
    for line, cell in cells.items():
        parts: list[str] = []
        if found := _YEAR_FIRST.fullmatch(cell):
            parts = list(filter(None, found.groups()))
        elif found := year_last.get(line):
            if is_day_first == is_month_first and int(found[1]) != int(found[3]):
                raise Refusal(f'{path}, line {line}: "{cell}" may be day first or month first. Write it as 2024-03-31.')
            parts = [found[4], found[3], found[1]] if is_day_first else [found[4], found[1], found[3]]
        try:
            dates[line] = None if cell.lower() in _NO_DATE else date(*map(int, parts))
        except (ValueError, TypeError) as error:
            raise Refusal(f'{path}, line {line}: "{cell}" is not a date. Write it as 2024-03-31.') from error
    return dates
