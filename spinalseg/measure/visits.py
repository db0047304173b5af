"""One visit of one person, and two visits compared section by section."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np

from spinalseg.errors import Refusal
from spinalseg.geometry.affines import transformed
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array, Grid, Volume
from spinalseg.measure.edges import area_corrections
from spinalseg.measure.profile import Profile
from spinalseg.measure.registration import register
from spinalseg.progress import Progress

MIN_STRETCH_MM = 8
MIN_MATCH, POOR_MATCH = 0.7, 0.8  # Two people fall short of the first; see docs/accuracy.md.
MAX_BORE_SHIFT_MM = 20.0
SAME_SETTING = 0.05


@dataclass(frozen=True)
class Acquisition:
    """What a scan's header or sidecar tells, where it does."""

    day: date | None = None
    scanner: dict[str, str] = field(default_factory=dict)
    sequence: dict[str, float] = field(default_factory=dict)
    person: dict[str, str] = field(default_factory=dict, repr=False)  # Only ever compared, never written.
    contrast: str = ""  # As BIDS would name it.


@dataclass(frozen=True, eq=False)
class Visit:
    """A scan with its cord, in the scan's own world."""

    name: str
    image: Volume  # Around the cord, upright, and with values of about 0 to 1.
    grid: Grid  # The whole scan's.
    fractions: Volume
    profile: Profile
    acquisition: Acquisition
    is_final: Array  # For each row of the profile: whether the outline is someone's own, and must not be moved.


@dataclass(frozen=True, eq=False)
class Pair:
    """A later visit against the first, at sections that are whole in both."""

    later: Visit
    first_mm: Array  # Along each visit's own profile.
    later_mm: Array
    first_mm2: Array
    later_mm2: Array
    doubts: list[str]


def require_one_person(first: Acquisition, second: Acquisition) -> None:
    """People change their names, so the name counts only where there is nothing better."""
    shared = [key for key in first.person if key in second.person]
    telling = [key for key in shared if key != "name"] or shared
    if differing := [key for key in telling if first.person[key] != second.person[key]]:
        raise Refusal(
            f"The two visits are of two people: their headers differ in the {' and the '.join(differing)}. "
            "If they are one person's after all, convert them to NIfTI or correct the headers."
        )


def compare(first: Visit, later: Visit, progress: Progress) -> Pair:
    """Only the visits' geometry moves to the space halfway between them, so neither is blurred or favoured."""
    require_one_person(first.acquisition, later.acquisition)
    halfway = register((first.image, later.image), (first.profile.line, later.profile.line), progress)
    if halfway.match < MIN_MATCH:  # Even if the headers agree: an anonymiser may give everyone one ID.
        raise Refusal(
            "The two visits do not match after registration. "
            "Check that they show the same person and stretch, in one contrast."
        )
    visits, moves = (first, later), (halfway.from_first, halfway.from_second)
    lines = [CentreLine(transformed(move, each.profile.line.points_ras)) for each, move in zip(visits, moves)]
    along_mm = _shared_stretch(lines, [each.profile.whole for each in visits])
    areas = [np.interp(mm, each.profile["distance_mm"], each.profile["area_mm2"]) for each, mm in zip(visits, along_mm)]
    is_whole = np.isfinite(areas).all(0)
    if is_whole.sum() < MIN_STRETCH_MM:
        raise too_little_shared()
    is_final = np.any([each.is_final[np.rint(mm).astype(int)] for each, mm in zip(visits, along_mm)], 0)
    if (is_free := is_whole & ~is_final).any():
        sections = Sections.across(CentreLine((lines[0].at(along_mm[0]) + lines[1].at(along_mm[1])) / 2))[is_free]
        images = _moved(first.image, moves[0]), _moved(later.image, moves[1])
        masks = _moved(first.fractions, moves[0]), _moved(later.fractions, moves[1])
        halves = np.sqrt(area_corrections(images, masks, sections))
        areas[0][is_free] /= halves
        areas[1][is_free] *= halves
    doubts = _unlike(first, later) + ["the visits match poorly after registration"] * (halfway.match < POOR_MATCH)
    if is_final[is_whole].mean() > 0.5:
        doubts += _unlike_masks(first, later)
    heights_mm = [each.profile.line.at(mm)[:, 2].mean() for each, mm in zip(visits, along_mm)]
    if (shift_mm := np.ptp(heights_mm)) > MAX_BORE_SHIFT_MM:
        doubts.append(f"the position in the bore differs by {shift_mm:.0f} mm")
    return Pair(later, along_mm[0][is_whole], along_mm[1][is_whole], areas[0][is_whole], areas[1][is_whole], doubts)


def too_little_shared() -> Refusal:
    """The refusal for visits that hardly overlap."""
    return Refusal(
        f"The visits share under {MIN_STRETCH_MM} mm of cord. Give scans, and seeds, that cover the same levels."
    )


def _moved(volume: Volume, move: Array) -> Volume:
    return Volume(volume.voxels, move @ volume.ijk_to_ras)


def _shared_stretch(lines: list[CentreLine], whole: list[Array]) -> Array:
    """Matching places about 1 mm apart along both lines, between the ends that both masks reach."""
    ends = np.array([line.points_ras[np.flatnonzero(rows)[[0, -1]]] for line, rows in zip(lines, whole)])
    ends_mm = np.array([[[line.locate(end)[0] for end in own] for own in ends] for line in lines])
    starts_mm, stops_mm = ends_mm[..., 0].max(1) + 0.01, ends_mm[..., 1].min(1) - 0.01
    if (stops_mm - starts_mm).min() < MIN_STRETCH_MM - 1:
        raise too_little_shared()
    return np.linspace(starts_mm, stops_mm, round((stops_mm - starts_mm).mean()) + 1, axis=1)


def _unlike(first: Visit, later: Visit) -> list[str]:
    a, b = first.acquisition, later.acquisition
    scanner = [name for name in a.scanner if a.scanner[name] != b.scanner.get(name, a.scanner[name])]
    sequence = [
        name for name, value in a.sequence.items() if not np.isclose(value, b.sequence.get(name, value), SAME_SETTING)
    ]
    before_mm, after_mm = (each.grid.spacing_mm[list(each.grid.ras_order())] for each in (first, later))
    if not np.allclose(before_mm, after_mm, SAME_SETTING):
        sequence.append("voxel size")
    return [
        f"the {what} differs ({', '.join(names)})"
        for what, names in (("scanner", scanner), ("sequence", sequence))
        if names
    ]


def _unlike_masks(first: Visit, later: Visit) -> list[str]:
    """People and programs draw the edge in different places, by more than a year's atrophy."""
    if (first.is_final.mean() > 0.5) == (later.is_final.mean() > 0.5):
        return []
    return ["one visit's mask was drawn or given, and the other's is automatic"]
