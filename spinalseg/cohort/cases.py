"""One scan of a cohort, with the seeds and discs saved beside it and the visit that it belongs to."""

import hashlib
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from spinalseg.io import bids
from spinalseg.io.files import IMAGE_SUFFIXES, split_name
from spinalseg.io.records import read_record
from spinalseg.measure.visits import Acquisition

_NOT_A_SCAN = re.compile(
    r"(^|[_.-])((d|gm|wm|deep|prop)?seg|segmentation|mask|labels?|labeled|ring|levels|discs|centerline)([_.-]|$)"
    r"|^(warp_|straight_ref)",
    re.IGNORECASE,
)
_POINT_SUFFIXES = (".mrk.json", ".fcsv")


@dataclass(frozen=True)
class Case:
    """One scan of a batch, with the files and the facts that belong to it."""

    name: str
    image: str
    series: str | None = None
    seeds: str | None = None
    discs: str | None = None
    subject: str = ""
    session: str = ""
    contrast: str = ""
    date: str = ""  # As 2024-03-31.
    is_dated_by_header: bool = False  # Not by a table, whose dates may have been shifted for privacy.

    @property
    def folder(self) -> str:
        """Unique to the scan."""
        return safe_name(self.name, f"{self.image}\n{self.series}\n{self.name}")

    def completed_by(self, header: Acquisition) -> "Case":
        """With the date and the contrast of its DICOM header or its sidecar, where nothing else gave them."""
        case = replace(self, contrast=self.contrast or header.contrast)
        return case if case.date or not header.day else replace(case, date=str(header.day), is_dated_by_header=True)


def safe_name(name: str, identity: str) -> str:
    """A name that any file system takes, and that differs whenever `identity` does."""
    digest = hashlib.sha256(os.fsencode(identity)).hexdigest()[:8]
    return re.sub(r"[^\w-]+", "_", name)[:60].strip("_-") + "-" + digest


def canonical(path: str | os.PathLike[str]) -> Path:
    """One spelling for each file. A link to a file stays, so that what lies beside it is found."""
    return Path(path).resolve() if Path(path).is_dir() else Path(path).parent.resolve() / Path(path).name


def why_not_a_scan(path: Path) -> str:
    """Empty for an image file that is taken for a scan."""
    if path.name.startswith("."):
        return "a hidden file"
    if split_name(path)[1] not in IMAGE_SUFFIXES:
        return "not an image"
    if read_record(path) is not None:
        return "one of SpinalSeg's own masks"
    return "its name marks it as a mask or as labels" if _NOT_A_SCAN.search(path.name) else ""


def case_of(image: Path, series: str | None = None, name: str = "") -> Case:
    """With all that the scan's name, its folders and the files around it tell."""
    stem = image.name if image.is_dir() else split_name(image)[0]
    seeds = _beside(image, stem, ("seeds",), _POINT_SUFFIXES, bare=True)
    discs = _beside(image, stem, ("discs", "levels", "labels_discs"), (*_POINT_SUFFIXES, ".nii.gz"), bare=False)
    discs = discs or str(bids.toolbox_discs(image) or "") or _beside(image, stem, ("seg_labeled",), (".nii.gz",), False)
    if not name:
        name = f"{image.parent.name}/{stem}" if stem.lower() in ("image", "scan", "ct", "t1", "t2", "dicom") else stem
    subject, session = (bids.entity_in(image, key) for key in ("sub", "ses"))
    contrast = named.contrast if (named := bids.BidsName.of(image)) else ""
    return Case(name, str(image), series, seeds, discs, subject, session, contrast, str(bids.listed_date(image) or ""))


def _beside(image: Path, stem: str, roles: tuple[str, ...], suffixes: tuple[str, ...], bare: bool) -> str | None:
    """`<scan>_<role>`, `<scan>` if `bare`, or just `<role>` where the scan has its folder to itself."""
    names = [f"{stem}{joint}{role}" for role in roles for joint in "_-."] + [stem] * bare
    own = [image.with_name(name + suffix) for name in names for suffix in suffixes]
    if found := next((path for path in own if os.path.isfile(path)), None):  # noqa: PTH113
        return str(found)
    folder = image if image.is_dir() else image.parent
    found = next((path for role in roles for suffix in suffixes if (path := folder / (role + suffix)).is_file()), None)
    return str(found) if found and sum(not why_not_a_scan(path) for path in folder.iterdir()) <= 1 else None
