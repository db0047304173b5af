"""A mask's profile: its figures in true planes across a smooth centre line, every millimetre."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from spinalseg.doubts import Doubt, doubt_between
from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine, interpolate_rows
from spinalseg.geometry.sections import Sections, ray_steps
from spinalseg.geometry.volume import Array, Volume
from spinalseg.measure.figures import centroids_and_areas, section_figures
from spinalseg.measure.masks import without_strays
from spinalseg.progress import Progress, on_two_cores
from spinalseg.reliability import Reliability
from spinalseg.spine.discs import GUESS_MARK
from spinalseg.structures import Structure

FIGURES = ("area_mm2", "diameter_ap_mm", "diameter_rl_mm", "eccentricity", "solidity")
SMOOTHING_MM = 8.0
MAX_RADIUS_MM = 40.0
END_SLACK_MM = 3.0  # Two lines through one mask may end this far apart.


@dataclass(frozen=True)
class Level:
    """A vertebra's stretch of a profile's line, which may run on past the line's ends."""

    name: str
    start_mm: float
    end_mm: float
    is_guess: bool
    doubts: tuple[str, ...]  # About its name.

    @property
    def label(self) -> str:
        """The name, followed by "?" if it is a guess."""
        return self.name + GUESS_MARK * self.is_guess


@dataclass(frozen=True, eq=False)
class Profile:
    """A value in each column for each point of the line. Sections that are cut short hold NaN."""

    line: CentreLine
    columns: dict[str, Array]
    reliability: Reliability
    has_whole_voxels: bool  # As a drawn mask has, with no partial volumes.
    structure: Structure | None = None
    doubts: tuple[Doubt, ...] = ()  # Along this line.
    notices: tuple[str, ...] = ()
    levels: tuple[Level, ...] = ()
    listed_levels: tuple[Level, ...] = ()  # Those of them that the "level" column names.
    discs: tuple[Level, ...] = ()  # As stretches of no length.
    disc_doubts: tuple[str, ...] = ()  # Where the user's discs disagree with the scan.

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    @property
    def c2c3(self) -> Level | None:
        """The C2-C3 disc, if the profile has it."""
        return next((disc for disc in self.discs if disc.name == "C2-C3"), None)

    @property
    def whole(self) -> Array:
        """Whether each section was measured, and not cut short."""
        return np.isfinite(self["area_mm2"])

    def with_columns(self, **columns: Array) -> Self:
        """A copy with these columns added."""
        return replace(self, columns=self.columns | columns)

    def with_doubts(self, doubts: Iterable[Doubt]) -> Self:
        """Adds doubts that were raised along another line, such as the one that the mask was made along."""
        moved = []
        for doubt in doubts:
            middle_mm, half_mm = self.line.locate(doubt.centre_ras)[0], (doubt.end_mm - doubt.start_mm) / 2
            if -half_mm - END_SLACK_MM <= middle_mm <= self.line.length_mm + half_mm + END_SLACK_MM:
                moved.append(doubt_between(self.line, middle_mm - half_mm, middle_mm + half_mm, doubt.reason))
        return replace(self, doubts=(*self.doubts, *moved))

    def doubts_within(self, where: Array) -> list[Doubt]:
        """Those that touch any of the chosen sections."""
        return [doubt for doubt in self.doubts if where[int(doubt.start_mm) : int(np.ceil(doubt.end_mm)) + 1].any()]

    def doubts_at(self, row: int) -> str:
        """The reasons for doubt at one section, as a table's cell."""
        reasons = [doubt.reason for doubt in self.doubts_within(self["distance_mm"] == row)]
        return "; ".join([*self.disc_doubts, *reasons])

    def rows(self) -> list[dict[str, object]]:
        """A table with a row for each section. The last column holds its doubts."""
        cells = zip(*(column.tolist() for column in self.columns.values()))
        return [
            dict(zip(self.columns, each), **self.reliability.cells, doubts=self.doubts_at(row))
            for row, each in enumerate(cells)
        ]

    def mean(self, name: str = "area_mm2", where: Array | bool = True) -> float:
        """A column's mean over the whole sections among `where`, or NaN if there are none."""
        values = self[name][np.isfinite(self[name]) & where]
        return float(values.mean()) if len(values) else np.nan


def measure_profile(fractions: Volume) -> Profile:
    """The profile of a mask of fractions. One with no whole section is refused."""
    mask = without_strays(fractions.upright())
    line = _centre_line(mask)
    sections = Sections.across(line)
    figures = measure_sections(mask, sections, section_figures)
    if not (np.isfinite(figures["area_mm2"]) & _is_inner(line, mask)).any():
        raise Refusal(
            "The mask has no whole section: it is too short, or cut by the image's edge all along. Give a longer mask."
        )
    centres = sections.points(*(np.nan_to_num(figures[name]) for name in ("right_mm", "front_mm")))
    columns = {
        "distance_mm": np.arange(len(centres), dtype=float),
        "r_mm": centres[:, 0],
        "a_mm": centres[:, 1],
        "s_mm": centres[:, 2],
    }
    columns |= {name: np.where(_is_inner(line, mask), figures[name], np.nan) for name in FIGURES}
    columns["angle_deg"] = np.degrees(np.arccos(np.clip(-line.tangents[:, 2], -1, 1)))
    return Profile(line, columns, Reliability.of(mask.grid), not ((mask.voxels > 0) & (mask.voxels < 1)).any())


def measure_sections(
    mask: Volume,
    sections: Sections,
    figures_of: Callable[[Array, Array], dict[str, Array]] = centroids_and_areas,
    pixel_mm: float | None = None,
) -> dict[str, Array]:
    """The figures of an upright mask in any planes, or NaN where its end or the image's edge cuts one short."""
    spacing_mm = mask.grid.spacing_mm

    def measured(batch: Sections) -> dict[str, Array]:
        steps = ray_steps(16, MAX_RADIUS_MM, 1.0)
        half_mm = np.where(mask.sample(batch[::3].ray_points(steps), 0) > 0.02, steps, 0).max() + 2.5
        pixel = pixel_mm or float(np.clip(half_mm / 26, 0.3, max(0.3, 0.6 * spacing_mm.min())))
        offsets = np.arange(-int(half_mm / pixel) - 1, int(half_mm / pixel) + 2) * pixel
        points = batch.points(offsets[None, :, None], offsets[None, None, :])
        images = mask.sample(points)
        figures = figures_of(images, offsets)
        is_cut = _touches_an_end(mask, points, images) | (images.max((1, 2)) < 0.5)
        return {name: np.where(is_cut, np.nan, values) for name, values in figures.items()}

    parts = on_two_cores(measured, sections.in_runs(48), Progress())
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _touches_an_end(mask: Volume, points: Array, images: Array) -> Array:
    """Whether a section reaches past the image's edge, or towards a slice that has no mask."""
    rows, *_ = inside = np.nonzero(images[:, ::2, ::2] > 0.2)
    ijk = mask.grid.to_ijk(points[:, ::2, ::2][inside])
    areas = mask.voxels.sum((0, 1))
    # A slice with far less than its neighbour is the blurred end of a soft mask.
    filled = (areas > 0) & (areas > 0.35 * ndimage.maximum_filter1d(areas, 3))
    past = np.interp(ijk[:, 2], np.arange(-1, len(areas) + 1), np.pad(filled, 1)) < 0.99
    past |= ((ijk[:, :2] < 0) | (ijk[:, :2] > np.array(mask.grid.shape[:2]) - 1)).any(1)
    return np.bincount(rows[past], minlength=len(images)) > 0


def _centre_line(mask: Volume) -> CentreLine:
    """Through the slices' centroids, and then through the true sections', which a slanted end does not mislead."""
    areas = mask.voxels.sum((0, 1))
    slices = np.flatnonzero(mask.voxels.max((0, 1)) >= 0.5)[::-1]
    if len(slices) < 2:
        raise Refusal("The mask lies in one axial slice, so it has no centre line. Give a mask of a stretch of spine.")
    centroids = [
        np.arange(len(sums)) @ sums[:, slices] / areas[slices] for sums in (mask.voxels.sum(1), mask.voxels.sum(0))
    ]
    line = CentreLine.through(mask.grid.to_ras(np.column_stack([*centroids, slices])), SMOOTHING_MM)
    for _ in range(2):
        sections = Sections.across(line)[::2]
        figures = measure_sections(mask, sections, pixel_mm=1.0)
        whole = np.isfinite(figures["area_mm2"]) & _is_inner(line, mask)[::2]
        if whole.sum() < 4:
            break
        rows = np.flatnonzero(whole)
        centres = sections[whole].points(figures["right_mm"][whole], figures["front_mm"][whole])
        inner = CentreLine.through(interpolate_rows(np.arange(rows[0], rows[-1] + 1), rows, centres), SMOOTHING_MM)
        line = _out_to_the_ends(inner, mask, 2.0 * rows[0], 2.0 * (len(whole) - rows[-1]))
    return line


def _is_inner(line: CentreLine, mask: Volume) -> Array:
    """False near the line's ends, where a mask that ends square to the line fades without touching an empty slice."""
    voxel_mm = abs(line.tangents @ mask.grid.axes_mm).sum(1)
    from_end_mm = np.minimum(line.distances_mm, line.length_mm - line.distances_mm)
    return from_end_mm >= np.minimum(voxel_mm, voxel_mm / 2 + 1)


def _out_to_the_ends(line: CentreLine, mask: Volume, above_mm: float, below_mm: float) -> CentreLine:
    """Runs the line on through the cut sections, as far as it stays in the mask."""
    slack_mm = mask.grid.spacing_mm[2] + 2
    points = line.extended(above_mm + slack_mm, below_mm + slack_mm).points_ras
    inside = np.flatnonzero(mask.sample(points, 0) >= 0.5)
    return CentreLine(points[inside[0] : inside[-1] + 1]) if len(inside) > 1 else line
