"""The canal's steps in order: classify, cascade, close the ends, place the wall, raise doubts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from spinalseg.canal.boosting import Pyramid
from spinalseg.canal.cascade import cascade
from spinalseg.canal.doubts import find_doubts
from spinalseg.canal.ends import End, close_ends
from spinalseg.canal.features import VOXEL_MM
from spinalseg.canal.track import Track, find_track
from spinalseg.canal.wall import REACH_MM, Evidence, Wall, place_wall
from spinalseg.doubts import Doubt
from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.resample import is_oblique, onto, regrid, world_grid
from spinalseg.geometry.tube import Tube
from spinalseg.geometry.volume import Array, Volume
from spinalseg.intensities import Scale
from spinalseg.progress import Progress

MIN_EVIDENCE = 5.0
CLEAR_SUPPORT = 0.72


@dataclass(frozen=True, eq=False)
class Detection:
    hu: Volume  # At 2 mm, stored so that the anatomy is upright.
    probability: Array
    track: Track

    @property
    def is_clear(self) -> bool:
        return (
            len(self.track.points) > min(0.5 * self.hu.grid.shape[2], 60) and self.track.support.mean() > CLEAR_SUPPORT
        )


@dataclass(frozen=True, eq=False)
class Canal:
    tube: Tube
    line: CentreLine
    top: End
    bottom: End
    doubts: list[Doubt]
    notices: list[str]


def find_canal(
    scan: Volume, to_hu: Scale, model: Pyramid, inside_ras: Array, outside_ras: Array, progress: Progress
) -> Canal:
    with progress.step("Resampling", 0.05):
        coarse = regrid(scan.upright(), [VOXEL_MM] * 3, to_hu, progress)
    with progress.step("Classifying", 0.2):
        found = detect(coarse, model, inside_ras, outside_ras, progress)
    with progress.step("Walking", 0.45):
        grid = found.hu.grid
        *_, stage = cascade(
            found.hu, found.probability, found.track.points, grid.to_ijk(inside_ras), grid.to_ijk(outside_ras), progress
        )
        line, top, bottom = close_ends(stage.line, found.hu, outside_ras)
    with progress.step("Placing the wall", 0.7):
        native = scan.cropped(scan.grid.box_round(line.points_ras, REACH_MM + 6))
        native = native.with_voxels(to_hu(native.voxels))
        rough = stage.mask.with_voxels(stage.mask.voxels.astype(np.float32))
        wall = place_wall(
            Evidence(native, rough, grid.directions[:, 0], inside_ras, outside_ras),
            line,
            progress,
        )
    shown = _within(wall, scan)
    slices = grid.to_ijk(shown.line.points_ras)[:, 2]
    tracked = found.track.points[:, 2]
    support = np.interp(slices, tracked, found.track.support) * ((slices > tracked[0] - 3) & (slices < tracked[-1] + 3))
    is_reversed = grid.directions[1, 1] < 0
    notices = (
        ["The spine faces backwards: check the scan's orientation before reading left and right."]
        if is_reversed
        else []
    )
    return Canal(wall.tube, shown.line, top, bottom, find_doubts(shown, native, support, top, bottom), notices)


def in_one_piece(fractions: Volume, line: CentreLine) -> Volume:
    """Keeps the largest piece at or over 0.5, with the line's own voxels, lest coarse ones break a narrow canal."""
    mask = fractions.voxels >= 0.5
    points = line.at(np.arange(1, line.length_mm - 1, 0.25))
    mask[tuple(np.rint(fractions.grid.to_ijk(points[fractions.grid.contains(points, 0.49)])).astype(int).T)] = True
    pieces, count = ndimage.label(mask, np.ones((3, 3, 3)))
    if count > 1:
        mask = pieces == np.bincount(pieces[mask]).argmax()
    return fractions.with_voxels(np.where(mask, np.maximum(fractions.voxels, 0.5), np.minimum(fractions.voxels, 0.49)))


def detect(coarse: Volume, model: Pyramid, inside_ras: Array, outside_ras: Array, progress: Progress) -> Detection:
    """Classifies the scan as it is stored and, unless that is clear, in the other ways that it might lie."""
    best = None
    for hu in _poses(coarse):
        probability = model.classify(hu.voxels, progress)
        track = find_track(probability, hu.grid.to_ijk(inside_ras), hu.grid.to_ijk(outside_ras))
        if track and (best is None or track.evidence > 1.1 * best.track.evidence):
            best = Detection(hu, probability, track)
        if best and best.is_clear:
            break
    if best is None or best.track.evidence < MIN_EVIDENCE:
        raise Refusal(
            "No spinal canal was found. Check that this CT shows at least 30 mm of spine and that its orientation "
            "is right; if so, place two inside points in the canal."
        )
    return best


def _poses(coarse: Volume) -> Iterator[Volume]:
    yield coarse
    if is_oblique(coarse):
        yield from (coarse.upright(order) for order in coarse.grid.ras_orders() if order != (0, 1, 2))
        yield onto(coarse, world_grid(coarse.grid.corners_ras(), VOXEL_MM), outside=-1000.0)
    yield coarse.flipped(1)  # A prone patient under a supine header.


def _within(wall: Wall, scan: Volume) -> Wall:
    """The wall without the overshoot past the scan's edges."""
    first, *_, last = np.flatnonzero(scan.grid.contains(wall.line.points_ras))
    rows = slice(first, last + 1)
    return replace(
        wall,
        tube=wall.tube[rows],
        line=CentreLine(wall.line.points_ras[rows]),
        seen=wall.seen[rows],
        contents_hu=wall.contents_hu[rows],
        has_contrast=wall.has_contrast[rows],
        profiles_hu=wall.profiles_hu[rows],
    )
