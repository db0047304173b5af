"""From files, folders and tables to a list of cases, each with the seeds and discs saved beside it."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from spinalseg.cohort.dicom_cases import DicomCase, DicomFinder
from spinalseg.dicom.sources import is_dicom_input, sources_in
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


@dataclass(frozen=True)
class Cohort:
    cases: list[Case]
    passed_over: list[tuple[str, str]]  # Every other file or folder, and why it has no case.


def find_cohort(inputs: Iterable[PathLike], output: Path) -> Cohort:
    search = _Search(output.resolve())
    for path in map(_canonical, inputs):
        search.add(path)
    cases = search.finish()
    if not cases:
        example = (
            f" {search.passed_over[0][0]} was passed over: {search.passed_over[0][1]}." if search.passed_over else ""
        )
        raise Refusal(
            f"No scans were found.{example} "
            "Give image files, folders of them or of DICOM files, or a table with an image column."
        )
    by_folder: dict[str, Case] = {}
    for case in cases:
        if by_folder.setdefault(case.folder, case) != case:
            raise Refusal(
                f"{case.image} is listed twice as {case.name}, with different seeds or discs. "
                "Give each row its own case name."
            )
    roles = {path: role for case in cases for path, role in ((case.seeds, "seeds"), (case.discs, "discs"))}
    images = {case.image for case in cases if not Path(case.image).is_dir() and not case.image.lower().endswith(".zip")}
    passed_over = [
        (str(path), f"used as a scan's {roles[str(path)]}" if str(path) in roles else reason)
        for path, reason in dict.fromkeys(search.passed_over)
        if str(path) not in images
    ]
    return Cohort(_told_apart(list(by_folder.values())), passed_over)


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


def _why_not_a_scan(path: Path) -> str:
    """Empty for an image file that is taken for a scan."""
    if path.name.startswith("."):
        return "a hidden file"
    if split_name(path)[1] not in IMAGE_SUFFIXES:
        return "not an image"
    if read_record(path) is not None:
        return "one of SpinalSeg's own masks"
    return "its name marks it as a mask or as labels" if _NOT_A_SCAN.search(path.name) else ""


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
    if found := next((path for path in own if os.path.isfile(path)), None):  # noqa: PTH113
        return str(found)
    folder = image if image.is_dir() else image.parent
    found = next((path for role in roles for suffix in suffixes if (path := folder / (role + suffix)).is_file()), None)
    return str(found) if found and sum(not _why_not_a_scan(path) for path in folder.iterdir()) <= 1 else None


class _Search:
    """Gathers cases from one input after another, and accounts for every file that gives none."""

    def __init__(self, output: Path) -> None:
        self._output, self._dicom = output, DicomFinder()
        self._cases: list[Case] = []
        self._visited: set[Path] = set()
        self.passed_over: list[tuple[Path, str]] = []

    def add(self, path: Path) -> None:
        if path.is_dir():
            self._add_tree(path)
        elif path.suffix.lower() in (".csv", ".tsv", ".txt"):
            self._cases += _from_table(path)
        elif path.suffix.lower() == ".zip" and path.is_file():
            self._add_zip(path)
        elif path.name.upper() == "DICOMDIR":
            self._add_tree(path.parent)
        elif not (is_dicom_input(path) and self._dicom.add_slice(path)):
            self._cases.append(_case(path))

    def finish(self) -> list[Case]:
        for found in self._dicom.findings():
            if isinstance(found, DicomCase):
                name = (
                    f"{split_name(found.image)[0] if found.image.is_file() else found.image.name} series {found.series}"
                )
                self._cases.append(_case(found.image, found.series, name * found.shares_image))
            else:
                self.passed_over.append(found)
        return self._cases

    def _add_tree(self, root: Path) -> None:
        def note_closed(error: OSError) -> None:
            self.passed_over.append((Path(error.filename), f"a folder that cannot be opened: {error.strerror}"))

        for parent, folders, names in os.walk(root, onerror=note_closed, followlinks=True):
            folder = Path(parent)
            if reason := self._why_not_searched(folder, root):
                self.passed_over.append((folder, reason))
                folders.clear()
                continue
            self._visited.add(folder.resolve())
            folders.sort()
            self._add_files(folder, [folder / name for name in sorted(names)])

    def _why_not_searched(self, folder: Path, root: Path) -> str:
        if folder.resolve() in self._visited:
            return "a folder that was already searched"
        if not os.access(folder, os.X_OK):  # Its names can be listed, but none of its files opened.
            return "a folder that cannot be opened: Permission denied"
        if folder == root:
            return ""
        if folder.resolve() in (self._output, self._output / "cases") or os.path.exists(folder / "batch.json"):  # noqa: PTH110
            return "the output of a batch"
        return "a hidden folder" if folder.name.startswith(".") else "derived data" * (folder.name == "derivatives")

    def _add_files(self, folder: Path, files: list[Path]) -> None:
        others = []
        for path in files:
            if not (reason := _why_not_a_scan(path)):
                self._cases.append(_case(path))
            elif path.suffix.lower() == ".zip" and reason == "not an image":
                self._add_zip(path)
            elif split_name(path)[1] in IMAGE_SUFFIXES:
                self.passed_over.append((path, reason))
            else:
                others.append((path, reason))
        # Beside DICOM, any file may be named after the patient, so those are counted and not named.
        if not self._dicom.add(folder, [path for path, _ in others]):
            unnamed = [path for path, _ in others if path.name.startswith("._") or not os.path.isfile(path)]  # noqa: PTH113
            self.passed_over += [(path, reason) for path, reason in others if path not in unnamed]
            self.passed_over += [(folder, f"{len(unnamed)} broken links or macOS side files")] * bool(unnamed)

    def _add_zip(self, path: Path) -> None:
        try:
            if not self._dicom.add(path, sources_in(path)[0]):
                self.passed_over.append((path, "a zip with no DICOM in it"))
        except Refusal:
            self._cases.append(_case(path))  # Its row will say what is wrong.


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
