"""Pictures of a result on its scan, which follow the centre line so that a curved spine shows whole."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from spinalseg.doubts import Doubt
from spinalseg.geometry.centreline import CentreLine, interpolate_rows
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array, Volume
from spinalseg.structures import Structure

DOUBT_COLOUR = (255, 90, 70)
TILE_PX = 120


def along_view(
    scan: Volume,
    fractions: Volume,
    line: CentreLine,
    structure: Structure,
    doubts: Sequence[Doubt],
    coronal: bool = False,
    height_px: int = 480,
) -> Image.Image:
    """Sagittal with the front on the left, or coronal with the right on the left. Bars mark the doubts."""
    points, (shown, hidden) = line.points_ras[::-1], (0, 1) if coronal else (1, 0)
    pixel_mm = max((np.ptp(points[:, 2]) + 30) / height_px, 0.2)
    heights = np.arange(points[:, 2].max() + 15, points[:, 2].min() - 15, -pixel_mm)
    across = np.arange(points[:, shown].max() + 35, points[:, shown].min() - 35, -pixel_mm)
    plane = np.empty((len(heights), len(across), 3))
    plane[..., 2], plane[..., shown] = heights[:, None], across
    plane[..., hidden] = interpolate_rows(heights, np.maximum.accumulate(points[:, 2]), points)[:, hidden, None]
    picture = _overlay(scan, fractions, plane, structure)
    for doubt in doubts:
        top, bottom = sorted((heights[0] - line.at([doubt.start_mm, doubt.end_mm])[:, 2]) / pixel_mm)
        ImageDraw.Draw(picture).rectangle((0, top, 5, bottom), DOUBT_COLOUR)
    return picture


def axial_tiles(
    scan: Volume, fractions: Volume, line: CentreLine, structure: Structure, rows: int = 4, columns: int = 3
) -> Image.Image:
    """True sections at even steps from the top, with the front up and the right on the left."""
    count = rows * columns
    sections = Sections.across(line)[((np.arange(count) + 0.5) / count * len(line.points_ras)).astype(int)]
    offsets = np.linspace(1, -1, TILE_PX) * structure.view_radius_mm
    planes = sections.points(offsets[None, None, :], offsets[None, :, None]).reshape(rows, columns, TILE_PX, TILE_PX, 3)
    return _overlay(scan, fractions, planes.swapaxes(1, 2).reshape(rows * TILE_PX, columns * TILE_PX, 3), structure)


def side_by_side(pictures: list[Image.Image], gap_px: int = 6) -> Image.Image:
    sheet = Image.new("RGB", (sum(p.width + gap_px for p in pictures) - gap_px, max(p.height for p in pictures)))
    left = 0
    for picture in pictures:
        sheet.paste(picture, (left, (sheet.height - picture.height) // 2))
        left += picture.width + gap_px
    return sheet


def _overlay(scan: Volume, fractions: Volume, plane: Array, structure: Structure) -> Image.Image:
    values, inside = scan.sample(plane, np.nan), fractions.sample(plane, 0) >= 0.5
    shown = np.isfinite(values)
    if structure.window:  # Set from the structure's contents, so that a stored offset does not matter.
        low, high = (np.median(values[inside & shown]) if (inside & shown).any() else 0) + np.array(structure.window)
    else:
        low, high = np.quantile(values[shown], [0.01, 0.995])
    grey = np.clip((np.where(shown, values, low) - low) / max(high - low, 1e-12), 0, 1)
    rgb = np.repeat((255 * grey).astype(np.uint8)[..., None], 3, 2)
    rgb[inside & ~ndimage.binary_erosion(inside)] = structure.colour
    return Image.fromarray(rgb)
