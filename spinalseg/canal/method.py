"""The canal's steps in order: classify, cascade, read the spine, close the ends, place the wall, raise doubts."""

from dataclasses import dataclass

import numpy as np

from spinalseg.canal.boosting import Pyramid
from spinalseg.canal.detection import Detection, detect
from spinalseg.canal.doubts import find_doubts
from spinalseg.canal.ends import close_ends, refuse_points_in_air
from spinalseg.canal.features import VOXEL_MM
from spinalseg.canal.sacrum import Sacrum
from spinalseg.canal.settings import CANAL_SETTINGS
from spinalseg.canal.walk import walk_canal
from spinalseg.canal.wall import Evidence, place_wall, walked_wall
from spinalseg.doubts import Doubt
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.points import Clicks
from spinalseg.geometry.resample import regrid
from spinalseg.geometry.tube import Tube
from spinalseg.geometry.volume import Volume
from spinalseg.intensities import Scale
from spinalseg.progress import Progress
from spinalseg.spine.discs import Disc
from spinalseg.spine.ends import End
from spinalseg.spine.model import SpineModel
from spinalseg.spine.reading import Reading, read_along
from spinalseg.walks.cascade import Stage

FACES_BACKWARDS = "The spine faces backwards: check the scan's orientation before reading left and right."


@dataclass(frozen=True, eq=False)
class WalkedCanal:
    """The paper's result on the 2 mm grid, with the reading of the spine along it."""

    detection: Detection
    stage: Stage
    reading: Reading


@dataclass(frozen=True, eq=False)
class Canal:
    """The finished canal. Its tube overshoots the scan's edges, and its line does not."""

    tube: Tube
    line: CentreLine
    top: End
    bottom: End
    bottom_level: str  # The vertebra in which it ends, if that is in the sacrum.
    discs: tuple[Disc, ...]
    doubts: list[Doubt]
    notices: list[str]


def follow_canal(
    scan: Volume, to_hu: Scale, model: Pyramid, spine: SpineModel, clicks: Clicks, progress: Progress
) -> WalkedCanal:
    """The paper's steps, and then the reading of the spine. Naming the levels needs no more than these."""
    with progress.step("Resampling", 0.05):
        coarse = regrid(scan.upright(), [VOXEL_MM] * 3, to_hu, progress)
    refuse_points_in_air(clicks.inside_ras, coarse)
    with progress.step("Classifying", 0.2):
        detection = detect(coarse, model, clicks, progress)
    with progress.step("Walking", 0.45):
        *_, stage = walk_canal(detection.hu, detection.probability, detection.track_ras, clicks, progress)
    with progress.step("Reading the spine", 0.65):
        right_ras = np.cross(*detection.hu.grid.directions.T[1:])  # Not the first axis, which may be mirrored.
        reading = read_along(stage.line, detection.hu, scan.grid, right_ras, True, spine.reader)
    return WalkedCanal(detection, stage, reading)


def finish_canal(
    scan: Volume, to_hu: Scale, walked: WalkedCanal, clicks: Clicks, refine: bool, progress: Progress
) -> Canal:
    """Closes the ends, places the wall on the scan's own voxels, and raises the doubts.

    Without `refine` the wall is the walk's own, and is not cut short in the sacrum.
    """
    detection, reading = walked.detection, walked.reading
    sacrum = Sacrum.reached_by(walked.stage.line, reading)
    line, top, bottom = close_ends(walked.stage.line, detection.hu, sacrum is not None, clicks.outside_ras)
    with progress.step("Placing the wall", 0.7):
        near_line = scan.cropped(scan.grid.box_around(line.points_ras, CANAL_SETTINGS.wall.surroundings_mm))
        hu = near_line.with_voxels(to_hu(near_line.voxels))
        evidence = Evidence(hu, walked.stage.probability, detection.hu.grid.directions[:, 0], clicks)
        wall = (place_wall if refine else walked_wall)(evidence, line, progress)

    if sacrum and refine:
        stop_mm = sacrum.stop_mm(wall.line, clicks.inside_ras)
        if stop_mm < wall.line.distances_mm[scan.grid.contains(wall.line.points_ras)][-1]:
            wall, bottom = wall[: max(int(stop_mm), CANAL_SETTINGS.ends.min_length_mm) + 1], End.SACRUM
    first, *_, last = np.flatnonzero(scan.grid.contains(wall.line.points_ras))
    in_scan = wall[first : last + 1]
    level = sacrum.level_at_end(in_scan.line) if sacrum and bottom is End.SACRUM else ""

    support = detection.support_at(in_scan.line.points_ras, CANAL_SETTINGS.doubts.track_slack_slices)
    doubts = find_doubts(in_scan, hu, support, top, bottom)
    notices = [FACES_BACKWARDS] if detection.hu.grid.directions[1, 1] < 0 else []
    return Canal(wall.tube, in_scan.line, top, bottom, level, reading.discs, doubts, notices + reading.notices)
