"""Tables as the panels show them: what matters first, in words, and with no more decimals than mean anything."""

import math
from collections.abc import Mapping, Sequence

from slicer.i18n import tr as _


def _columns() -> dict[str, tuple[str, int]]:
    """Each one's heading and decimals, in order. Files keep the names."""
    return {
        "level": (_("Level"), 0),
        "stretch": (_("Stretch"), 0),
        "area_mm2": (_("Area\n(mm²)"), 1),
        "diameter_ap_mm": (_("Front to back\n(mm)"), 1),
        "diameter_rl_mm": (_("Side to side\n(mm)"), 1),
        "compression_percent": (_("Diameter less\nby (%)"), 0),
        "area_reduction_percent": (_("Area less\nby (%)"), 0),
        "occupation_ratio": (_("Cord's\nshare"), 2),
        "doubts": (_("Doubts"), 0),
        "healthy_low_mm2": (_("Healthy from\n(mm²)"), 0),
        "healthy_high_mm2": (_("Healthy to\n(mm²)"), 0),
        "healthy_low_ap_mm": (_("Healthy from\n(mm)"), 1),
        "healthy_high_ap_mm": (_("Healthy to\n(mm)"), 1),
        "rank": (_("Rank"), 0),
        "length_mm": (_("Length\n(mm)"), 0),
        "distance_mm": (_("From the\ntop (mm)"), 0),
        "eccentricity": (_("Eccentricity"), 2),
        "solidity": (_("Solidity"), 2),
    }


def readable(rows: Sequence[Mapping[str, object]]) -> tuple[list[dict[str, object]], dict[str, str]]:
    """The rows with only the columns worth showing, as text, and those columns' headings."""
    columns = {name: column for name, column in _columns().items() if any(_cell(row.get(name), 0) for row in rows)}
    shown: list[dict[str, object]] = [
        {name: _cell(row[name], decimals) for name, (heading, decimals) in columns.items()} for row in rows
    ]
    return shown, {name: heading for name, (heading, decimals) in columns.items()}


def _cell(value: object, decimals: int) -> str:
    if isinstance(value, float):
        return f"{value:.{decimals}f}" if math.isfinite(value) else ""
    return "" if value is None else str(value)
