"""What is known along a training scan's canal. Where a label is vague, it allows several answers."""

from dataclasses import dataclass, field

import numpy as np

from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array, Volume
from spinalseg.spine.anatomy import HEIGHTS_MM, NAMED, VERTEBRAE, Contents
from spinalseg.training.cases import Case, traced_canal
from spinalseg.training.mr_examples import Example

DISC_WIDTH_MM = 2.2  # The standard deviation of a disc's target.
VAGUE_TOP_MM, VAGUE_TIP_MM, VAGUE_SAC_END_MM = 2.0, 4.0, 8.0
VAGUE_LINE_END_MM = 25.0  # The canal may go on for this far past a line's end.
C2_C3, L1_L2, L2_L3, L5_S1 = (VERTEBRAE.index(name) for name in ("C3", "L2", "L3", "S1"))
C7_T1, T12_L1 = (VERTEBRAE.index(name) for name in ("T1", "L1"))
REGION_BORDERS = np.array([0, C7_T1, T12_L1, L5_S1, len(VERTEBRAE)])
_USUAL_DEPTHS_MM = np.cumsum([0, *HEIGHTS_MM.values()])  # Of disc 2, 3 and so on, below disc 2.
_DISC_NUMBERS = np.arange(len(_USUAL_DEPTHS_MM)) + 2


@dataclass(frozen=True, eq=False)
class SpineLabels:
    """Places are distances along the line. An end of the cord or the sac that is not in view lies at infinity."""

    line: CentreLine
    discs_mm: dict[int, float] = field(default_factory=dict)  # By the number of the vertebra below.
    are_names_sure: bool = False
    region: str = ""  # The first letter of every vertebra in view, if that is all that is known.
    cord_top_mm: float = -np.inf
    conus_tip_mm: tuple[float, float] = (np.inf, np.inf)  # It lies between these.
    sac_end_mm: tuple[float, float] = (np.inf, np.inf)
    shows_cord: bool = True  # Whether cord and fluid differ, as they do not in CT.

    def contents_at(self, along_mm: Array) -> Array:
        """Which of `Contents` each place may be: (places, contents)."""

        def between(start_mm: float, end_mm: float) -> Array:
            return (along_mm >= max(start_mm, -VAGUE_LINE_END_MM)) & (
                along_mm <= min(end_mm, self.line.length_mm + VAGUE_LINE_END_MM)
            )

        allowed = np.zeros((len(along_mm), len(Contents)), bool)
        below_top_mm = self.cord_top_mm - VAGUE_TOP_MM
        allowed[:, Contents.BRAIN_STEM] = between(-np.inf, max(self.cord_top_mm + VAGUE_TOP_MM, 0))
        if self.shows_cord:
            allowed[:, Contents.CORD] = between(below_top_mm, self.conus_tip_mm[1])
            allowed[:, Contents.SAC] = between(self.conus_tip_mm[0], self.sac_end_mm[1])
        allowed[:, Contents.CANAL] = between(self.sac_end_mm[0] if self.shows_cord else below_top_mm, np.inf)
        allowed[:, Contents.NO_SPINE] = (along_mm < 0) | (along_mm > self.line.length_mm)
        if self.cord_top_mm == -np.inf:
            allowed[:, Contents.BRAIN_STEM] &= along_mm < 0
        return allowed

    def level_at(self, along_mm: Array) -> Array:
        """Disc numbers that run on smoothly between the discs, and past the outer ones at the usual heights."""
        numbers, places_mm = np.array(sorted(self.discs_mm.items())).T
        usual_mm = np.interp(numbers, _DISC_NUMBERS, _USUAL_DEPTHS_MM)
        size = np.ptp(places_mm) / np.ptp(usual_mm) if len(numbers) > 1 else 1.0
        beyond_mm = along_mm - np.clip(along_mm, places_mm[0], places_mm[-1])
        return np.interp(np.interp(along_mm, places_mm, usual_mm) + beyond_mm / size, _USUAL_DEPTHS_MM, _DISC_NUMBERS)

    def vertebrae_at(self, along_mm: Array, miscounts: Array, keeps_region: bool) -> Array:
        """Which of `NAMED` each place may be: (places, names). The further from a marked disc, the more.

        Each answer is moved by its `miscounts`, but with `keeps_region` never out of its own region of the spine.
        """
        if not self.discs_mm:
            return np.tile([name.startswith(self.region) for name in NAMED], (len(along_mm), 1))
        levels = self.level_at(along_mm)
        past_marks = abs(levels - np.clip(levels, min(self.discs_mm), max(self.discs_mm)))
        slack = 0.04 + 0.15 * past_marks + (not self.are_names_sure)
        region = np.searchsorted(REGION_BORDERS, levels, "right") - 1
        moved = levels + miscounts
        is_in_region = (moved >= REGION_BORDERS[region]) & (moved < REGION_BORDERS[region + 1])
        levels = np.where(is_in_region | (not keeps_region), moved, levels)
        first, last = (np.clip(np.floor(levels + side * slack), C2_C3 - 1, L5_S1 + 1)[:, None] for side in (-1, 1))
        numbers = np.arange(C2_C3 - 1, L5_S1 + 2)
        return (numbers >= first) & (numbers <= last)

    def disc_targets_at(self, along_mm: Array) -> Array:
        """1 on a disc and 0 away from it, or NaN where there may be discs that were not marked."""
        if not self.discs_mm:
            return np.full(len(along_mm), np.nan)
        nearest_mm = abs(along_mm[:, None] - list(self.discs_mm.values())).min(1)
        levels = self.level_at(along_mm)
        # There are none above C2-C3, and the remnants in the sacrum do not count.
        is_known = np.isin(np.clip(np.rint(levels), C2_C3, L5_S1), list(self.discs_mm))
        return np.where(is_known, np.exp(-0.5 * (nearest_mm / DISC_WIDTH_MM) ** 2), np.nan)


def labels_of(case: Case, label: Volume | None) -> SpineLabels | None:
    """From a case's landmarks, and its centre line or its cord's `label`. None if they give no line."""
    marks = case.landmarks
    try:
        line = _line(case, label)
        return _along(line, case) if line else None
    except Refusal:
        raise
    except (ValueError, TypeError, IndexError, AttributeError) as error:
        raise Refusal(
            f"The landmarks of {case.name} ({', '.join(marks)}) cannot be read: {error}. See docs/training.md."
        ) from error


def has_no_spine(case: Case) -> bool:
    """Whether no canal runs through the scan. One with no cord but a line, or discs, shows a brain stem or a sac."""
    marks = case.landmarks
    is_marked = "line_ras_mm" in marks or bool(marks.get("discs_ras_mm"))
    return case.facts.get("region") == "no-spine" or (bool(marks.get("no_cord")) and not is_marked)


def _line(case: Case, label: Volume | None) -> CentreLine | None:
    marks = case.landmarks
    if case.kind == "ct":
        traced = traced_canal(case)
        points = traced.line.extended(30 * (traced.top == "foramen-magnum"), 0).points_ras
        if sacral := marks.get("sacral_line_ras_mm"):
            points = np.concatenate([points[points[:, 2] > sacral[0][2] + 5], sacral])
        return CentreLine.through(points, 3.0)
    if "line_ras_mm" in marks:
        points = np.array(marks["line_ras_mm"])
    elif label is not None:
        upright = label.upright()
        cord = Example(upright, upright)
        points = upright.grid.to_ras(cord.centres_ijk[cord.labelled_slices])[::-1]
    else:
        ends = [marks[key] for key in ("cord_top_ras_mm", "conus_tip_ras_mm", "sac_end_ras_mm") if key in marks]
        points = np.array(sorted([*marks.get("discs_ras_mm", {}).values(), *ends], key=lambda point: -point[2]))
    return CentreLine.through(points, 5.0) if len(points) > 1 else None


def _along(line: CentreLine, case: Case) -> SpineLabels:
    marks = case.landmarks

    def place_mm(key: str, otherwise: float) -> float:
        return line.locate(marks[key])[0] if key in marks else otherwise

    discs_mm = {
        VERTEBRAE.index(name.partition("-")[2]): line.locate(point)[0]
        for name, point in marks.get("discs_ras_mm", {}).items()
    }
    top_mm = place_mm("cord_top_ras_mm", -np.inf)
    if case.kind == "ct" and traced_canal(case).top == "foramen-magnum":
        top_mm = line.locate(traced_canal(case).line.points_ras[0])[0]
    tip_mm, sac_end_mm = place_mm("conus_tip_ras_mm", np.inf), place_mm("sac_end_ras_mm", np.inf)
    tip_between_mm = (tip_mm - VAGUE_TIP_MM, tip_mm + VAGUE_TIP_MM)
    sac_end_between_mm = (sac_end_mm - VAGUE_SAC_END_MM, sac_end_mm + VAGUE_SAC_END_MM)
    if marks.get("no_cord"):
        top_mm, tip_between_mm = (top_mm, (-np.inf, -np.inf)) if discs_mm else (np.inf, (np.inf, np.inf))
    elif np.isinf(tip_mm) and L1_L2 in discs_mm:  # Unmarked, so anywhere that a conus can be.
        tip_between_mm = (discs_mm[L1_L2] - 3 * HEIGHTS_MM["T12"], discs_mm.get(L2_L3, np.inf))
    if np.isinf(sac_end_mm) and L5_S1 in discs_mm:
        sac_end_between_mm = (discs_mm[L5_S1], np.inf)
    return SpineLabels(
        line,
        discs_mm,
        bool(marks.get("names_sure", True)),
        {"cervical": "C", "thoracic": "T", "lumbar": "L"}.get(marks.get("region", ""), ""),
        top_mm,
        tip_between_mm,
        sac_end_between_mm,
        case.kind != "ct" and marks.get("cord_visible", True),
    )
