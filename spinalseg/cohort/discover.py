"""From files, folders and tables to a list of cases, each with the seeds and discs saved beside it."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from spinalseg.errors import Refusal
from spinalseg.io.files import IMAGE_SUFFIXES, PathLike, split_name
from spinalseg.io.records import read_record
from spinalseg.io.tables import column_key, read_rows

_NOT_A_SCAN = re.compile(
    r"(^|[_.-])(d?seg|segmentation|mask|labels?|labeled|ring|levels|discs|propseg)([_.-]|$)", re.IGNORECASE
)
_POINT_SUFFIXES = (".mrk.json", ".fcsv")
_IMAGE_HEADINGS = ("image", "scan", "path", "file", "filename", "imagepath")
_NAME_HEADINGS = ("case", "caseid", "id", "name", "subject")


@dataclass(frozen=True)
class Case:
    name: str
    image: str
    series: str | None = None
    seeds: str | None = None
    discs: str | None = None

    @property
    def folder(self) -> str:
        """Unique to the scan."""
        digest = hashlib.sha256(os.fsencode(f"{self.image}\n{self.series}\n{self.name}")).hexdigest()[:8]
        return re.sub(r"[^\w-]+", "_", self.name)[:60].strip("_-") + "-" + digest


def find_cases(inputs: Iterable[PathLike], output: Path) -> list[Case]:
    cases: list[Case] = []
    for path in map(_canonical, inputs):
        if path.is_dir():
            cases += _from_folder(path, output.resolve())
        elif path.suffix.lower() in (".csv", ".tsv", ".txt"):
            cases += _from_table(path)
        else:
            cases.append(_case(path))
    if not cases:
        raise Refusal(
            "No scans were found. Give image files, folders of them or of DICOM files, or a table with an image column."
        )
    by_folder: dict[str, Case] = {}
    for case in cases:
        if by_folder.setdefault(case.folder, case) != case:
            raise Refusal(
                f"{case.image} is listed twice as {case.name}, with different seeds or discs. "
                "Give each row its own case name."
            )
    return _told_apart(list(by_folder.values()))


def _canonical(path: PathLike) -> Path:
    """One spelling for each file. A link to a file stays, so that what lies beside it is found."""
    return Path(path).resolve() if Path(path).is_dir() else Path(path).parent.resolve() / Path(path).name


def _told_apart(cases: list[Case]) -> list[Case]:
    """Cases that share a name get as many of their folders in front of it as it takes."""
    names = [case.name for case in cases]
    for depth in range(1, 9):
        counts = Counter(names)
        names = [
            name
            if counts[name] == 1
            else "/".join([*Path(case.image).parts[1:-1][-depth:], case.name.rpartition("/")[2]])
            for case, name in zip(cases, names)
        ]
    return [replace(case, name=name) for case, name in zip(cases, names)]


def _is_scan(path: Path) -> bool:
    return (
        split_name(path)[1] in IMAGE_SUFFIXES
        and not path.name.startswith(".")
        and not _NOT_A_SCAN.search(path.name)
        and read_record(path) is None
    )


def _case(image: Path, series: str | None = None, name: str = "") -> Case:
    stem = image.name if image.is_dir() else split_name(image)[0]
    seeds = _beside(image, stem, ("seeds",), _POINT_SUFFIXES, bare=True)
    discs = _beside(
        image, stem, ("discs", "levels", "labels_discs", "seg_labeled"), (*_POINT_SUFFIXES, ".nii.gz"), bare=False
    )
    if not name:
        name = f"{image.parent.name}/{stem}" if stem.lower() in ("image", "scan", "ct", "t1", "t2", "dicom") else stem
    return Case(name, str(image), series, seeds, discs)


def _beside(image: Path, stem: str, roles: tuple[str, ...], suffixes: tuple[str, ...], bare: bool) -> str | None:
    """`<scan>_<role>`, `<scan>` if `bare`, or just `<role>` where the scan has its folder to itself."""
    names = [f"{stem}{joint}{role}" for role in roles for joint in "_-."] + [stem] * bare
    own = [image.with_name(name + suffix) for name in names for suffix in suffixes]
    if found := next((path for path in own if path.is_file()), None):
        return str(found)
    folder = image if image.is_dir() else image.parent
    found = next((path for role in roles for suffix in suffixes if (path := folder / (role + suffix)).is_file()), None)
    return str(found) if found and sum(map(_is_scan, folder.iterdir())) <= 1 else None


def _from_folder(root: Path, output: Path) -> Iterator[Case]:
    visited = set()
    for parent, folders, names in os.walk(root, followlinks=True):
        folder = Path(parent)
        if folder.resolve() in visited:
            folders.clear()
            continue
        visited.add(folder.resolve())
        skipped = {
            name
            for name in folders
            if name.startswith(".") or name == "derivatives" or _is_batch(folder / name, output)
        }
        folders[:] = sorted(set(folders) - skipped)
        files = [folder / name for name in sorted(names)]
        yield from (_case(path) for path in files if _is_scan(path))
        yield from _dicom_cases(
            folder, [path for path in files if split_name(path)[1] not in IMAGE_SUFFIXES and path.is_file()]
        )


def _is_batch(folder: Path, output: Path) -> bool:
    return folder.resolve() in (output, output / "cases") or (folder / "batch.json").exists()


def _dicom_cases(folder: Path, files: list[Path]) -> list[Case]:
    from spinalseg.dicom.series import find_series

    try:
        found = find_series(files)
    except Refusal:
        return [_case(folder)]  # Its row will name the broken file.
    numbers = [str(series.first.get("SeriesNumber") or "") for series in found]
    picks = [number if number and numbers.count(number) == 1 else series.uid for series, number in zip(found, numbers)]
    return [_case(folder, pick, f"{folder.name} series {pick}" if len(found) > 1 else "") for pick in picks]


def _from_table(path: Path) -> Iterator[Case]:
    """Rows above the heading are titles. Paths count from the table's folder."""
    columns: list[str] = []
    for line, row in read_rows(path):
        keys = [column_key(cell) for cell in row]
        if not columns or keys == columns:
            columns = keys if set(keys) & set(_IMAGE_HEADINGS) else []
            continue
        cells = dict(zip(columns, row))
        image, name = (
            next((cells[key] for key in headings if cells.get(key)), "")
            for headings in (_IMAGE_HEADINGS, _NAME_HEADINGS)
        )
        if not image:
            raise Refusal(f"{path}, line {line}: the image cell is empty. Fill it in, or delete the row.")
        image_path, seeds, discs = (
            cell and str(path.parent / cell.replace("\\", "/"))
            for cell in (image, cells.get("seeds"), cells.get("discs"))
        )
        case = _case(_canonical(str(image_path)), cells.get("series") or None, name)
        yield Case(case.name, case.image, case.series, seeds or case.seeds, discs or case.discs)
    if not columns:
        raise Refusal(
            f'{path} has no column named "image". Add a heading row: '
            "image, and optionally case, seeds, discs and series."
        )
