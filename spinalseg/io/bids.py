"""What the Brain Imaging Data Structure says of a file, by its name, its place and the tables above it."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self

from spinalseg.io.dates import parse_dates
from spinalseg.io.files import split_name
from spinalseg.io.tables import column_key, read_rows

ANATOMICAL = frozenset(
    "t1w t2w pdw pd t2starw t2star flair stir psir unit1 mp2rage megre mese vfa mts mtr mpm pdt2 inplanet1 inplanet2 "  # noqa: SIM905
    "flash irt1 t1map t2map t2starmap r1map r2map r2starmap pdmap ct".split()
)
DATA_TYPES = ("anat", "ct", "dwi", "func", "fmap", "perf", "pet")
NOT_DATA_FOLDERS = ("sourcedata", "code", "stimuli")
_NAME = re.compile(r"(sub-[a-zA-Z0-9+]+)((?:_[a-z]+-[a-zA-Z0-9+]+)*)_([a-zA-Z0-9]+)")
_SAME_CONTRAST = ("ses", "run")  # Every other entity may change how the cord looks.
_DERIVED = ("desc", "space", "label", "seg", "res")
_DATE_HEADINGS = ("acqtime", "acqdate", "date", "sessiondate", "scandate")

# As Spinal Cord Toolbox and its data sets name them after the scan, with people's own work first.
TOOLBOX_DISC_ROLES = (
    "labels-disc-manual", "label-discs_dlabel", "label-disc", "labels-disc", "label-discs", "labels_disc",
    "seg_labeled_discs", "totalspineseg_discs", "step1_levels", "seg_labeled", "label-SC_seg_labeled",
)  # fmt: skip


@dataclass(frozen=True)
class BidsName:
    """As in `sub-01_ses-02_acq-sag_T2w.nii.gz`."""

    subject: str
    entities: dict[str, str]
    suffix: str

    @classmethod
    def of(cls, path: Path) -> Self | None:
        """The parts of a file's name, or None if it is not a BIDS name."""
        found = _NAME.fullmatch(split_name(path)[0])
        return found and cls(found[1], dict(pair.split("-") for pair in found[2].split("_")[1:]), found[3])

    @property
    def contrast(self) -> str:
        """The suffix, after any entities that tell such scans apart: "T2w", or "acq-sag_T2w"."""
        kept = (f"{key}-{value}" for key, value in self.entities.items() if key not in _SAME_CONTRAST)
        return "_".join([*kept, self.suffix])


def entity_in(path: Path, key: str) -> str:
    """Such as "sub-01", from the file's name or else the nearest folder that has it."""
    found = (re.search(rf"(?:^|_)({key}-[a-zA-Z0-9+]+)", part) for part in path.parts[::-1])
    return next((each[1] for each in found if each), "")


def _subject_folder(path: Path) -> Path | None:
    """If the file lies in or below `sub-*/[ses-*/]<data type>/`."""
    for folder in path.parents:
        above = folder.parent.parent if folder.parent.name.startswith("ses-") else folder.parent
        if folder.name in DATA_TYPES and above.name.startswith("sub-"):
            return above
    return None


def why_not_anatomical(path: Path, wanted: list[str]) -> str:
    """Empty outside a BIDS tree, and for a scan in one that is anatomical or whose suffix is `wanted`."""
    if _subject_folder(path) is None:
        return ""
    name = BidsName.of(path)
    if name is None or path.parent.name not in DATA_TYPES or any(key in name.entities for key in _DERIVED):
        return "another tool's output: its name or its place is not that of a BIDS scan"
    is_anatomical = name.suffix.lower() in ANATOMICAL and name.entities.get("part", "mag") == "mag"
    is_wanted = any(each.lower() in (name.suffix.lower(), name.contrast.lower()) for each in wanted)
    return "" if is_anatomical or is_wanted else "not an anatomical scan"


def toolbox_discs(image: Path) -> Path | None:
    """The toolbox's disc file for a scan: in the same place under any of the data set's derivatives, or beside it."""
    folders = [image.parent]
    if subject := _subject_folder(image):
        within = image.parent.relative_to(subject.parent)
        folders = [*(each / within for each in sorted((subject.parent / "derivatives").glob("*"))), *folders]
    stem = split_name(image)[0]
    names = (f"{stem}_{role}{suffix}" for role in TOOLBOX_DISC_ROLES for suffix in (".nii.gz", ".nii"))
    present = [folder for folder in folders if folder.is_dir()]
    return next((folder / name for name in names for folder in present if _is_file(folder / name)), None)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # The scan's own name may already be as long as names can be.
        return False


def listed_date(image: Path) -> date | None:
    """From the session's `scans.tsv`, or else the subject's `sessions.tsv`."""
    if (subject := _subject_folder(image)) is None:
        return None
    session = entity_in(image, "ses")
    scans = subject / session / "_".join(filter(None, (subject.name, session, "scans.tsv")))
    by_file = {Path(name.replace("\\", "/")).name: day for name, day in _dates_by(scans, "filename").items()}
    by_session = _dates_by(subject / f"{subject.name}_sessions.tsv", "sessionid")
    return by_file.get(image.name) or by_session.get(session) or by_session.get(session.removeprefix("ses-"))


def _dates_by(path: Path, key: str) -> dict[str, date | None]:
    if not path.is_file() or not (rows := read_rows(path)):
        return {}
    headings = [column_key(cell) for cell in rows[0][1]]
    table = {line: dict(zip(headings, row)) for line, row in rows[1:]}
    heading = next((each for each in _DATE_HEADINGS if each in headings), "")
    dates = parse_dates({line: cells.get(heading, "") for line, cells in table.items()}, path)
    return {cells.get(key, ""): dates[line] for line, cells in table.items()}
