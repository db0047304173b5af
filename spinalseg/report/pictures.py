"""Pictures of results on their scan, which follow the centre line so that a curved spine shows whole."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from PIL import Image, ImageDraw

from spinalseg.doubts import Doubt
from spinalseg.geometry.centreline import CentreLine, interpolate_rows
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array, Volume
from spinalseg.structures import Structure

DOUBT_COLOUR = (255, 90, 70)
TILE_PX = 120
MR_GAMMA = 0.75  # Bright fluid would otherwise leave the bones black.
FINEST_PIXEL_MM = 0.15
PAST_ENDS_MM, BESIDE_LINE_MM = 15.0, 35.0


class Outline(NamedTuple):
    """A mask to draw. The first of a picture's sets its grey scale."""

    fractions: Volume
    structure: Structure


@dataclass(frozen=True, eq=False)
class Picture:
    """Two layers, so that a page can hide the outlines."""

    grey: Image.Image
    outlines: Image.Image  # Clear elsewhere.

    @classmethod
    def of(cls, scan: Volume, outlines: Sequence[Outline], plane: Array, line_px: float = 1.0) -> Self:
        """`plane` holds each pixel's place in the world."""
        values, layer = scan.sample(plane, np.nan), np.zeros((*plane.shape[:2], 4), np.uint8)
        masks = [each.fractions.sample(plane, 0) for each in outlines]
        for mask, outline in zip(masks, outlines):
            from_edge_px = abs(mask - 0.5) / (np.hypot(*np.gradient(mask)) + 1e-6)
            opacity = np.clip(line_px / 2 + 0.5 - from_edge_px, 0, 1) * np.isfinite(values)
            layer[opacity > 0, :3] = outline.structure.colour
            layer[..., 3] = np.maximum(layer[..., 3], 255 * opacity)
        return cls(_grey(values, masks[0] >= 0.5, outlines[0].structure), Image.fromarray(layer))

    def flat(self) -> Image.Image:
        """The scan with its outlines drawn on it, as one image."""
        return Image.alpha_composite(self.grey.convert("RGBA"), self.outlines).convert("RGB")


def _grey(values: Array, inside: Array, structure: Structure) -> Image.Image:
    shown = np.isfinite(values)
    if structure.window:  # Set from the structure's contents, so that a stored offset does not matter.
        low, high = (np.median(values[inside & shown]) if (inside & shown).any() else 0) + np.array(structure.window)
    else:
        values = np.maximum(values - np.quantile(values[shown], 0.01), 0) ** MR_GAMMA
        low, high = 0, np.quantile(values[shown], 0.995)
    grey = np.clip((np.where(shown, values, low) - low) / max(high - low, 1e-12), 0, 1)
    return Image.fromarray((255 * grey).astype(np.uint8))


@dataclass(frozen=True, eq=False)
class CurvedView:
    """Sagittal with the front on the left, or coronal with the right on the left. Each row is one height."""

    plane: Array
    pixel_mm: float
    shown_axis: int

    @classmethod
    def along(cls, line: CentreLine, height_px: int, coronal: bool = False) -> Self:
        """A sagittal or coronal view that bends with the line, at most `height_px` high."""
        points, (shown, hidden) = line.points_ras[::-1], (0, 1) if coronal else (1, 0)
        pixel_mm = max((np.ptp(points[:, 2]) + 2 * PAST_ENDS_MM) / height_px, FINEST_PIXEL_MM)
        heights = np.arange(points[:, 2].max() + PAST_ENDS_MM, points[:, 2].min() - PAST_ENDS_MM, -pixel_mm)
        across = np.arange(points[:, shown].max() + BESIDE_LINE_MM, points[:, shown].min() - BESIDE_LINE_MM, -pixel_mm)
        plane = np.empty((len(heights), len(across), 3))
        plane[..., 2], plane[..., shown] = heights[:, None], across
        plane[..., hidden] = interpolate_rows(heights, np.maximum.accumulate(points[:, 2]), points)[:, hidden, None]
        return cls(plane, pixel_mm, shown)

    def pixels_of(self, points_ras: Array) -> Array:
        """As (..., 2): from the left, and from the top."""
        return np.asarray((self.plane[0, 0] - points_ras)[..., [self.shown_axis, 2]] / self.pixel_mm)


def section_planes(sections: Sections, radius_mm: float, size_px: int) -> Array:
    """A square in each section, with the front up and the right on the left."""
    offsets = np.linspace(1, -1, size_px) * radius_mm
    return sections.points(offsets[None, None, :], offsets[None, :, None])


def along_view(
    scan: Volume,
    fractions: Volume,
    line: CentreLine,
    structure: Structure,
    doubts: Sequence[Doubt],
    coronal: bool = False,
    height_px: int = 480,
) -> Image.Image:
    """A `CurvedView` of one result. Bars mark the doubts."""
    view = CurvedView.along(line, height_px, coronal)
    picture = Picture.of(scan, [Outline(fractions, structure)], view.plane).flat()
    for doubt in doubts:
        top, bottom = sorted(view.pixels_of(line.at([doubt.start_mm, doubt.end_mm]))[:, 1])
        ImageDraw.Draw(picture).rectangle((0, top, 5, bottom), DOUBT_COLOUR)
    return picture


def axial_tiles(
    scan: Volume, fractions: Volume, line: CentreLine, structure: Structure, rows: int = 4, columns: int = 3
) -> Image.Image:
    """True sections at even steps from the top."""
    count = rows * columns
    sections = Sections.across(line)[((np.arange(count) + 0.5) / count * len(line.points_ras)).astype(int)]
    planes = section_planes(sections, structure.view_radius_mm, TILE_PX).reshape(rows, columns, TILE_PX, TILE_PX, 3)
    sheet = planes.swapaxes(1, 2).reshape(rows * TILE_PX, columns * TILE_PX, 3)
    return Picture.of(scan, [Outline(fractions, structure)], sheet).flat()


def side_by_side(pictures: list[Image.Image], gap_px: int = 6) -> Image.Image:
    """The pictures in one row, centred on its height."""
    sheet = Image.new("RGB", (sum(p.width + gap_px for p in pictures) - gap_px, max(p.height for p in pictures)))
    left = 0
    for picture in pictures:
        sheet.paste(picture, (left, (sheet.height - picture.height) // 2))
        left += picture.width + gap_px
    return sheet


def embedded(picture: Image.Image) -> str:
    """As a JPEG address that a page holds within itself."""
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=88, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()
