"""Straightened stretches for the sac's classifier: invented ones as a scanner would show them, and real ones."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from spinalseg.geometry.centreline import CentreLine, interpolate_rows, smoothed, unit
from spinalseg.geometry.resample import near_line, world_grid
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array, Volume
from spinalseg.intensities import mr_scale
from spinalseg.io.images import read_image
from spinalseg.progress import Progress
from spinalseg.sac.classifier import OFFSETS_MM, ROW_MM, network_input, straighten
from spinalseg.sac.method import FINEST_MM, SURROUNDINGS_MM
from spinalseg.spine.anatomy import Contents
from spinalseg.spine.model import SpineModel
from spinalseg.spine.mr import MrSpine
from spinalseg.training.cases import Case
from spinalseg.training.fitting import sample_quickly
from spinalseg.training.sac_anatomy import Anatomy
from spinalseg.training.sac_scanner import CONTRAST_SHARES, FIRST_DARK, scan_of, truth_of

ROWS = 40
BRIGHT_FLUID = ("T2", "STIR", "MT-on", "EPI")  # How the names of such contrasts start.
VAGUE_TIP_MM = 5.0
FAR_MM = (17.0, 15.0)  # No sac reaches this far to the side of the canal's middle, or to its front or back,
FLARE_MM = 20.0  # except this near the skull.
WALL_VOXEL_MM, WALL_SLAB_MM, WALL_MARGIN_MM, WALL_BLUR_MM = 0.5, 2.0, 6.0, 1.5


class Example(NamedTuple):
    """Values as `straighten` gives them, and the targets for `SacScores`. NaN marks a target that is not known."""

    values: Array
    inside: Array
    has_sac: Array
    is_fluid_bright: Array

    def varied(self, rng: np.random.Generator) -> tuple[Array, ...]:
        """The network's input and the targets, perhaps mirrored, with another grey scale, or cut by a scan's edge."""
        values, inside, has_sac, is_bright = (each.astype(np.float32) for each in self)
        values = np.maximum(values - rng.uniform(0, 0.05) * np.nanmedian(values), 0) ** np.exp(rng.normal(-0.1, 0.35))
        values += np.nanmean(values) * max(rng.uniform(-1.2, 0.8), 0)
        values *= np.exp(rng.normal(0, 0.01) * np.arange(ROWS) + rng.uniform(-2, 0), dtype=np.float32)[:, None, None]
        if rng.random() < 0.5:
            values, inside = values[:, ::-1], inside[:, ::-1]
        if rng.random() < 0.2:
            tilted = np.arange(ROWS)[:, None, None] + rng.normal(0, 0.25) * OFFSETS_MM - rng.uniform(10, ROWS - 10)
            is_cut = (tilted * rng.choice([-1, 1]) > 6) | (abs(tilted) > rng.choice([8, ROWS]))
            values, inside = (np.where(is_cut, np.float32(np.nan), each) for each in (values, inside))
        is_in_scan = np.isfinite(values[:, len(OFFSETS_MM) // 2, len(OFFSETS_MM) // 2])
        of_rows = (np.where(is_in_scan, each, np.float32(np.nan)) for each in (has_sac, is_bright))
        return network_input(values), np.ascontiguousarray(inside), *of_rows


def invented_example(anatomy: Anatomy, rng: np.random.Generator) -> Example:
    """The anatomy in a random contrast, through random slices."""
    contrast = rng.choice(len(CONTRAST_SHARES), p=CONTRAST_SHARES)
    scan = scan_of(anatomy, contrast, rng)
    rows = _astray(CentreLine.through(anatomy.middles_mm * (1, 1, -1)), rng.uniform(4, 8), rng)
    values, inside = (straighten(partial(sample_quickly, each), rows) for each in (scan, truth_of(anatomy)))
    has_sac = np.nansum(inside, (1, 2)) > 3
    if contrast >= FIRST_DARK:
        inside, has_sac = inside * np.nan, has_sac * np.nan
    return Example(values.astype(np.float16), inside.astype(np.float16), has_sac, np.full(ROWS, contrast < FIRST_DARK))


def _astray(line: CentreLine, start_mm: float, rng: np.random.Generator, size: float = 1.0) -> Sections:
    """Rows along the line, as far off it and as turned as those of a line that was found may be."""
    centres = interpolate_rows(start_mm + np.arange(ROWS) * ROW_MM * size, line.distances_mm, line.points_ras)
    waves = np.sin(np.arange(ROWS)[:, None] / rng.uniform(10, 30, 2) + rng.uniform(0, 7, 2))
    centres[:, :2] += waves * rng.normal(0, 1.3, 2) + rng.normal(0, 1.2, 2)
    turn = rng.normal(0, 0.1)
    rows = Sections.across(CentreLine(smoothed(centres, 2.0)), np.array([np.cos(turn), np.sin(turn), 0]))
    stretches = size * np.exp(rng.normal(0, 0.06, 2))
    return Sections(rows.centres, rows.right * stretches[0], rows.anterior * stretches[1])


@dataclass(frozen=True, eq=False)
class RealScan:
    """A scan, with whatever its labels and landmarks say of its sac."""

    image: Volume
    line: CentreLine
    is_fluid_bright: bool
    sac: Volume | None  # NaN where it is not labelled.
    cord: Volume | None
    bones: list[Volume]  # Vertebrae and discs.
    discs_ras: Array
    tip_mm: float | None  # Along the line.
    lowest_sure_mm: float  # The sac reaches at least this far.

    @classmethod
    def of(cls, case: Case, spine: SpineModel) -> Self | None:
        """None if its contrast is not stated, or if no spine is found in it."""
        if not (path := case.file("image")) or "contrast" not in case.facts:
            return None
        scan = read_image(path)
        scale = mr_scale(scan)
        reading = MrSpine(scan, scale, spine, Progress()).reading
        if reading is None or len(rows := np.flatnonzero(reading.contents > Contents.BRAIN_STEM)) < 2:
            return None
        line = CentreLine(reading.line.points_ras[rows[0] : rows[-1] + 1])
        masks = {
            stem: (mask := read_image(file).upright()).with_voxels((mask.voxels > 0.5).astype(np.float32))
            for stem in ("sac_label", "label", "vertebrae", "disc_bodies")
            if (file := case.file(stem))
        }
        if sac := masks.pop("sac_label", None):
            sac.voxels[..., ~sac.voxels.any((0, 1))] = np.nan
        cord, marks = masks.pop("label", None), case.landmarks
        if not sac and "sac_walls_ras_mm" in marks:
            sac = _between_walls(np.array(marks["sac_walls_ras_mm"]))
        discs = marks.get("discs_ras_mm", {})
        tip_mm = line.locate(marks["sac_end_ras_mm"])[0] if "sac_end_ras_mm" in marks else None
        lowest_sure_mm = line.locate(discs["L5-S1"])[0] - 10 if "L5-S1" in discs else line.length_mm
        return cls(
            near_line(scan, scale, line, SURROUNDINGS_MM, FINEST_MM),
            line,
            case.facts["contrast"].startswith(BRIGHT_FLUID),
            sac,
            cord,
            list(masks.values()),
            np.array([place for name, place in discs.items() if name != "L5-S1"]).reshape(-1, 3),
            tip_mm,
            lowest_sure_mm if tip_mm is None else tip_mm - VAGUE_TIP_MM,
        )

    def example(self, rng: np.random.Generator) -> Example:
        """A random stretch, straightened along a line that strays as a found one would."""
        size, span_mm = rng.uniform(0.87, 1.2), ROWS * ROW_MM
        start_mm = -10 + rng.random() * (self.line.length_mm - span_mm + 20)
        if self.tip_mm and rng.random() < 0.4:
            start_mm = self.tip_mm - rng.uniform(0, span_mm)
        rows = _astray(self.line.extended(200, 200), 200 + start_mm, rng, size)
        along_mm = start_mm + np.arange(ROWS) * ROW_MM * size
        points = straighten(lambda points: points, rows)
        values = sample_quickly(self.image, points)
        has_sac = np.where((along_mm > 0) & (along_mm < self.lowest_sure_mm), 1.0, np.nan)
        is_bright = has_sac * self.is_fluid_bright
        if not self.is_fluid_bright:
            return Example(values, values * np.nan, has_sac * np.nan, is_bright)
        if self.tip_mm:
            has_sac[along_mm > self.tip_mm + VAGUE_TIP_MM] = 0
        return Example(
            values, np.where(np.isfinite(values), self._inside(points, along_mm, has_sac), np.nan), has_sac, is_bright
        )

    def _inside(self, points: Array, along_mm: Array, has_sac: Array) -> Array:
        inside = np.full(points.shape[:-1], np.nan, np.float32)
        aside_mm = points - self.line.at(along_mm)[:, None, None]
        reach = (aside_mm[..., 0] / FAR_MM[0]) ** 2 + (aside_mm[..., 1:] ** 2).sum(-1) / FAR_MM[1] ** 2
        inside[(reach > 1) & ((has_sac == 1) & (along_mm > FLARE_MM))[:, None, None]] = inside[has_sac == 0] = 0
        for bone in self.bones:
            inside[sample_quickly(bone, points) > 0.95] = 0
        if self.cord:
            inside[sample_quickly(self.cord, points) > 0.95] = 1
        if len(self.discs_ras) > 1:  # From disc to disc, the canal's middle lies in the sac.
            discs = self.discs_ras[np.argsort(self.discs_ras[:, 2])]
            middles = [np.interp(points[..., 2], discs[:, 2], discs[:, axis], np.nan, np.nan) for axis in (0, 1)]
            inside[np.hypot(points[..., 0] - middles[0], points[..., 1] - middles[1]) < 1.5] = 1
        if self.sac:
            labelled = sample_quickly(self.sac, points)
            inside = np.where(np.isfinite(labelled), labelled, inside)
        return inside


def _between_walls(walls_ras: Array) -> Volume:
    """A label for a slab around the sac's middle plane, from pairs of points on its front and back walls."""
    count = 12 * len(walls_ras)
    front, back = (
        interpolate_rows(np.linspace(0, len(each) - 1, count), np.arange(len(each)), each)
        for each in walls_ras.swapaxes(0, 1)
    )
    half_mm = np.linalg.norm(front - back, axis=1) / 2
    planes = Sections((front + back) / 2, np.tile([1.0, 0, 0], (count, 1)), unit(front - back))
    right_mm = np.linspace(-WALL_SLAB_MM, WALL_SLAB_MM, 13)
    front_mm = np.linspace(-1, 1, 100) * (half_mm[:, None] + WALL_MARGIN_MM)
    points = planes.points(right_mm[None, :, None], front_mm[:, None])
    grid = world_grid(points.reshape(-1, 3), WALL_VOXEL_MM)
    label = np.full(grid.shape, np.nan, np.float32)
    shares = np.clip(0.5 + (half_mm[:, None] - abs(front_mm)) / WALL_BLUR_MM, 0, 1)
    label[tuple(np.moveaxis(np.rint(grid.to_ijk(points)).astype(int), -1, 0))] = shares[:, None]
    return Volume(label, grid.ijk_to_ras)
