"""The canal's steps in order: classify, cascade, read the spine, close the ends, place the wall, raise doubts."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from spinalseg.canal.boosting import Pyramid
from spinalseg.canal.doubts import find_doubts
from spinalseg.canal.ends import MIN_LENGTH_MM, close_ends
from spinalseg.canal.features import VOXEL_MM
from spinalseg.canal.sacrum import Sacrum
from spinalseg.canal.track import Track, find_track
from spinalseg.canal.walk import walk_canal
from spinalseg.canal.wall import REACH_MM, Evidence, Wall, place_wall
from spinalseg.doubts import Doubt
from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.poses import poses
from spinalseg.geometry.resample import regrid
from spinalseg.geometry.tube import Tube
from spinalseg.geometry.volume import Array, Volume
from spinalseg.intensities import AIR_HU, Scale
from spinalseg.progress import Progress
from spinalseg.spine.discs import Disc
from spinalseg.spine.ends import End
from spinalseg.spine.model import SpineModel
from spinalseg.spine.reading import Reading, read_along
from spinalseg.walks.cascade import Stage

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
class RoughCanal:
    """The canal on the 2 mm grid, with the reading of the spine along it."""

    found: Detection
    stage: Stage
    reading: Reading


@dataclass(frozen=True, eq=False)
class Canal:
    tube: Tube
    line: CentreLine
    top: End
    bottom: End
    bottom_level: str  # The vertebra in which it ends, if that is in the sacrum.
    discs: tuple[Disc, ...]
    doubts: list[Doubt]
    notices: list[str]


def follow_canal(
    scan: Volume,
    to_hu: Scale,
    model: Pyramid,
    spine: SpineModel,
    inside_ras: Array,
    outside_ras: Array,
    progress: Progress,
) -> RoughCanal:
    """The steps that naming the levels needs too."""
    with progress.step("Resampling", 0.05):
        coarse = regrid(scan.upright(), [VOXEL_MM] * 3, to_hu, progress)
    with progress.step("Classifying", 0.2):
        found = detect(coarse, model, inside_ras, outside_ras, progress)
    grid = found.hu.grid
    with progress.step("Walking", 0.45):
        *_, stage = walk_canal(
            found.hu, found.probability, found.track.points, grid.to_ijk(inside_ras), grid.to_ijk(outside_ras), progress
        )
    with progress.step("Reading the spine", 0.65):
        right_ras = np.cross(*grid.directions.T[1:])  # Not the first axis: the pose may be mirrored.
        return RoughCanal(found, stage, read_along(stage.line, found.hu, scan.grid, right_ras, True, spine.reader))


def finish_canal(
    scan: Volume, to_hu: Scale, rough: RoughCanal, inside_ras: Array, outside_ras: Array, progress: Progress
) -> Canal:
    """Closes the ends, places the wall on the scan's own voxels, and raises the doubts."""
    found, stage, grid = rough.found, rough.stage, rough.found.hu.grid
    sacrum = Sacrum.reached_by(stage.line, rough.reading)
    line, top, bottom = close_ends(stage.line, found.hu, sacrum is not None, outside_ras)
    with progress.step("Placing the wall", 0.7):
        native = scan.cropped(scan.grid.box_round(line.points_ras, REACH_MM + 6))
        native = native.with_voxels(to_hu(native.voxels))
        walked = stage.mask.with_voxels(stage.mask.voxels.astype(np.float32))
        wall = place_wall(
            Evidence(native, walked, grid.directions[:, 0], inside_ras, outside_ras),
            line,
            progress,
        )
    if sacrum:
        stop_mm = sacrum.stop_mm(wall.line, inside_ras)
        if stop_mm < wall.line.distances_mm[scan.grid.contains(wall.line.points_ras)][-1]:
            wall, bottom = _part(wall, slice(max(int(stop_mm), MIN_LENGTH_MM) + 1)), End.SACRUM
    shown = _within(wall, scan)
    level = sacrum.level_at_end(shown.line) if sacrum and bottom is End.SACRUM else ""
    slices = grid.to_ijk(shown.line.points_ras)[:, 2]
    tracked = found.track.points[:, 2]
    support = np.interp(slices, tracked, found.track.support) * ((slices > tracked[0] - 3) & (slices < tracked[-1] + 3))
    is_reversed = grid.directions[1, 1] < 0
    notices = (
        ["The spine faces backwards: check the scan's orientation before reading left and right."]
        if is_reversed
        else []
    )
    doubts = find_doubts(shown, native, support, top, bottom)
    return Canal(
        wall.tube, shown.line, top, bottom, level, rough.reading.discs, doubts, notices + rough.reading.notices
    )


def detect(coarse: Volume, model: Pyramid, inside_ras: Array, outside_ras: Array, progress: Progress) -> Detection:
    """Classifies the scan as it is stored and, unless that is clear, in the other ways that it might lie."""
    best, prone = None, coarse.flipped(1)  # A prone patient may lie under a supine header.
    for hu in chain(poses(coarse, VOXEL_MM, AIR_HU), [prone]):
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


def _within(wall: Wall, scan: Volume) -> Wall:
    """The wall without the overshoot past the scan's edges."""
    first, *_, last = np.flatnonzero(scan.grid.contains(wall.line.points_ras))
    return _part(wall, slice(first, last + 1))


def _part(wall: Wall, rows: slice) -> Wall:
    return replace(
        wall,
        tube=wall.tube[rows],
        line=CentreLine(wall.line.points_ras[rows]),
        seen=wall.seen[rows],
        contents_hu=wall.contents_hu[rows],
        has_contrast=wall.has_contrast[rows],
        profiles_hu=wall.profiles_hu[rows],
    )
