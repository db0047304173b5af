"""The one reader of points: Slicer's .mrk.json and .fcsv files, and its tables of control points."""

import json
from collections.abc import Iterable
from pathlib import Path

from spinalseg.errors import Refusal
from spinalseg.geometry.points import MAX_POINTS, Points
from spinalseg.io.files import PathLike, read_bytes, require_writable, write_text
from spinalseg.io.lps import flip_lps
from spinalseg.io.ownership import is_our_point_list
from spinalseg.io.tables import column_key, parse_number, read_rows

JSON_BYTES_EACH, TABLE_BYTES_EACH = 3000, 500  # Several times what Slicer writes for a point.
_SCHEMA = "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
_SYSTEMS = {"ras": "RAS", "0": "RAS", "lps": "LPS", "1": "LPS"}
_FCSV_COLUMNS = ["id", "x", "y", "z", "ow", "ox", "oy", "oz", "vis", "sel", "lock", "label", "desc", "associatednodeid"]
_SUMMARY_ROWS = ("total", "sum", "mean", "average")  # What a spreadsheet adds below.
_FCSV_DEFINED = "2"  # In an unnamed column after the named ones.


def read_points(path: PathLike) -> Points:
    """Read seeds or discs that Slicer saved.

    Parameters
    ----------
    path : path
        A .mrk.json or .fcsv file, or a table of points.

    Returns
    -------
    Points
        Those that have been placed, in RAS.

    Raises
    ------
    Refusal
        If the file cannot be read as points, or holds over 1000.

    Examples
    --------
    >>> spinalseg.read_points("demo/phantom-mr_seeds.mrk.json").labels
    ('upper', 'lower')
    """
    path = Path(path)
    if path.suffix.lower() not in (".json", ".fcsv", ".csv", ".tsv", ".txt"):
        raise Refusal(f"{path} is not a file of points. Save them from Slicer as .mrk.json or .fcsv.")
    is_json = path.suffix.lower() == ".json"
    if path.is_file() and path.stat().st_size > MAX_POINTS * (JSON_BYTES_EACH if is_json else TABLE_BYTES_EACH):
        raise Refusal(
            f"{path} is too large for a file of at most {MAX_POINTS} points. Check that it is the right file."
        )
    return _from_json(path) if is_json else _from_table(path)


def require_points_target(path: Path, inputs: Iterable[PathLike | None]) -> None:
    """Finds before the work what would stop `write_points`."""
    if not path.name.lower().endswith(".mrk.json"):
        raise Refusal(f"{path.name} is not a Slicer point list. End its name in .mrk.json.")
    require_writable(path, is_our_point_list, inputs)


def write_points(points: Points, path: PathLike) -> None:
    """Writes a Slicer point list, in RAS."""
    controls = [{"label": label, "position": position} for label, position in zip(points.labels, points.ras.tolist())]
    markup = {"type": "Fiducial", "coordinateSystem": "RAS", "controlPoints": controls}
    write_text(Path(path), json.dumps({"@schema": _SCHEMA, "program": "spinalseg", "markups": [markup]}, indent=1))


def _in_ras(positions: list[list[float]], labels: list[str], system: str, path: Path) -> Points:
    if system.strip().lower() not in _SYSTEMS:
        raise Refusal(
            f"{path} does not say whether its points are RAS or LPS. "
            "Save it from Slicer again, or name its columns r, a, s."
        )
    points = Points.of(positions, tuple(labels))
    return points if _SYSTEMS[system.strip().lower()] == "RAS" else Points(flip_lps(points.ras), points.labels)


def _from_json(path: Path) -> Points:
    content, points = read_bytes(path), Points.of([])
    try:
        for markup in json.loads(content)["markups"]:
            controls = [
                c
                for c in markup.get("controlPoints", [])
                if c.get("positionStatus", "defined") == "defined" and c.get("position")
            ]
            units = markup.get("coordinateUnits", "mm")
            to_mm = {"mm": 1.0, "um": 1e-3}[units if isinstance(units, str) else units[0]]
            positions = [[float(value) * to_mm for value in control["position"]] for control in controls]
            labels = [str(control.get("label", "")) for control in controls]
            points += _in_ras(positions, labels, markup.get("coordinateSystem", "LPS"), path)
    except Refusal:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise Refusal(
            f"{path} is not a Slicer markups file ({type(error).__name__}: {error}). Save the points again."
        ) from error
    return points


def _from_table(path: Path) -> Points:
    columns: list[str] = []
    system, positions, labels = "", [], []
    for line, row in read_rows(path):
        keys = [column_key(cell) for cell in row]
        if row[0].startswith("#"):
            name, _, value = ",".join(row).partition("=")
            if column_key(name) == "coordinatesystem":
                system, columns = value.strip(" ,;\t"), columns or _FCSV_COLUMNS
            elif column_key(name) == "columns":
                columns = [
                    column_key(cell) for cell in value.replace(";", ",").replace("\t", ",").rstrip(",").split(",")
                ]
        elif axes := next((axes for axes in ("ras", "lps", "xyz") if set(axes) <= set(keys)), None):
            columns = ["xyz"[axes.index(key)] if key and key in tuple(axes) else key for key in keys]
            system = system if axes == "xyz" else axes
        elif columns and keys[0] not in _SUMMARY_ROWS:
            if any(row[len(columns) + 2 * ("associatednodeid" in columns) :]):
                raise Refusal(
                    f"{path}, line {line} has more cells than the heading. Write decimals with a point, like -12.5."
                )
            cells = dict(zip(columns, row))
            status = row[len(columns)] if len(row) > len(columns) and "associatednodeid" in columns else ""
            if status in ("", _FCSV_DEFINED) and cells.get("defined", "1").lower() not in ("0", "false"):
                positions.append([parse_number(cells.get(axis, ""), path, line) for axis in "xyz"])
                labels.append(cells.get("label", ""))
    return _in_ras(positions, labels, system, path)
