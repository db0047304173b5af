"""From files, folders and tables to a list of cases."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from spinalseg.cohort.cases import Case, canonical, case_of, why_not_a_scan
from spinalseg.cohort.dicom_cases import DicomCase, DicomFinder
from spinalseg.cohort.people import with_visits
from spinalseg.cohort.table import cases_in_table
from spinalseg.dicom.acquisition import read_acquisition
from spinalseg.dicom.sources import is_dicom_input, sources_in
from spinalseg.errors import Refusal
from spinalseg.io import bids
from spinalseg.io.files import IMAGE_SUFFIXES, PathLike, split_name
from spinalseg.measure.visits import Acquisition


@dataclass(frozen=True)
class Cohort:
    """What was found in a batch's inputs."""

    cases: list[Case]
    passed_over: list[tuple[str, str]]  # Every other file or folder, and why it has no case.


def find_cohort(
    inputs: Iterable[PathLike], output: Path, contrasts: Sequence[str] = (), earlier: Collection[str] = ()
) -> Cohort:
    """`contrasts` limits the cases to those. Images that were run `earlier` into this output are never passed over."""
    search = _Search(output.resolve(), contrasts, earlier)
    for path in map(canonical, inputs):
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


def _header_of(case: Case) -> Acquisition:
    try:
        return read_acquisition(Path(case.image), case.series)
    except (Refusal, OSError):  # Its row will say what is wrong.
        return Acquisition()


class _Search:
    """Gathers cases from one input after another, and accounts for every file that gives none."""

    def __init__(self, output: Path, contrasts: Sequence[str], earlier: Collection[str]) -> None:
        self._output, self._dicom = output, DicomFinder()
        self._contrasts, self._earlier = [each.casefold() for each in contrasts], earlier
        self._cases: list[Case] = []
        self._visited: set[Path] = set()
        self.passed_over: list[tuple[Path, str]] = []

    def add(self, path: Path) -> None:
        if path.is_dir():
            self._add_tree(path)
        elif path.suffix.lower() in (".csv", ".tsv", ".txt"):
            self._cases += cases_in_table(path)
        elif path.suffix.lower() == ".zip" and path.is_file():
            self._add_zip(path)
        elif path.name.upper() == "DICOMDIR":
            self._add_tree(path.parent)
        elif not (is_dicom_input(path) and self._dicom.add_slice(path)):
            self._cases.append(case_of(path))

    def finish(self) -> list[Case]:
        headers = list(map(_header_of, self._cases))
        for found in self._dicom.findings():
            if isinstance(found, DicomCase):
                name = (
                    f"{split_name(found.image)[0] if found.image.is_file() else found.image.name} series {found.series}"
                )
                self._cases.append(case_of(found.image, found.series, name * found.shares_image))
                headers.append(found.header)
            else:
                self.passed_over.append(found)
        wanted = []
        for case in with_visits(self._cases, headers):
            names = case.contrast.casefold(), case.contrast.casefold().rpartition("_")[2]
            if not self._contrasts or set(names) & set(self._contrasts):
                wanted.append(case)
            else:
                self.passed_over.append((Path(case.image), f"its contrast is {case.contrast or 'not known'}"))
        return wanted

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
        if folder.name in bids.NOT_DATA_FOLDERS and (folder.parent / "dataset_description.json").exists():
            was_run = any(Path(image).is_relative_to(folder) for image in self._earlier)
            return "" if was_run else "not part of the BIDS data set's scans"
        return "a hidden folder" if folder.name.startswith(".") else "derived data" * (folder.name == "derivatives")

    def _add_files(self, folder: Path, files: list[Path]) -> None:
        others = []
        for path in files:
            reason = why_not_a_scan(path) or bids.why_not_anatomical(path, self._contrasts)
            if not reason or str(path) in self._earlier:
                self._cases.append(case_of(path))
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
            self._cases.append(case_of(path))  # Its row will say what is wrong.
