"""The sac's steps in order: straighten, classify, find the tip, walk, place the wall, raise doubts."""

from dataclasses import dataclass

import numpy as np

from spinalseg.doubts import Doubt
from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.points import Clicks
from spinalseg.geometry.resample import near_line
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.tube import Tube
from spinalseg.geometry.volume import Array, Volume
from spinalseg.intensities import Scale
from spinalseg.networks import sigmoid
from spinalseg.progress import Progress
from spinalseg.sac.classifier import ROW_MM, SacModel, SacScores, straighten
from spinalseg.sac.doubts import find_doubts
from spinalseg.sac.extent import Stretch, along_canal, down_to_tip, require_canal
from spinalseg.sac.settings import SAC_SETTINGS
from spinalseg.sac.straight import Straightened
from spinalseg.sac.walk import walk_sac
from spinalseg.sac.wall import place_wall
from spinalseg.spine.ends import End
from spinalseg.spine.reading import Reading

FINEST_MM = (0.55, 0.55, 0.9)
SURROUNDINGS_MM = 32.0  # Holds the corners of the classifier's sections.


@dataclass(frozen=True, eq=False)
class Sac:
    """The finished sac. Its tube overshoots the scan's edges, and its line does not."""

    tube: Tube
    line: CentreLine
    top: End
    bottom: End
    reading: Reading
    doubts: list[Doubt]


def trace_sac(
    scan: Volume,
    scale: Scale,
    reading: Reading | None,
    model: SacModel,
    clicks: Clicks,
    progress: Progress,
) -> Sac:
    """The sac along a line that the spine was read on."""
    with progress.step("Classifying", 0.3):
        reading = require_canal(reading)
        canal = along_canal(reading, scan.grid, clicks.inside_ras)
        image = near_line(scan, scale, canal.line, SURROUNDINGS_MM, FINEST_MM)
        straight, stretch = classify(image, canal, model, clicks.inside_ras)
    with progress.step("Walking", 0.4):
        *_, stage = walk_sac(straight, clicks, progress)
    with progress.step("Placing the wall", 0.5):
        wall = place_wall(image, straight, stage, stretch.bottom is End.TIP, clicks)
    centres = wall.tube.centroids_ras
    first, *_, last = np.flatnonzero(scan.grid.contains(centres))  # Without the overshoot past the scan's edges.
    line = CentreLine.through(centres[first : last + 1], SAC_SETTINGS.wall.line_smoothing_mm)
    return Sac(wall.tube, line, stretch.top, stretch.bottom, reading, find_doubts(wall, image, line, stretch))


def classify(image: Volume, canal: Stretch, model: SacModel, inside_ras: Array) -> tuple[Straightened, Stretch]:
    """The straightened scan with the classifier's answers, as far down as there is a sac."""
    centres = canal.line.at(np.arange(0, canal.line.length_mm + 1e-6, ROW_MM))
    rows = Sections.across(CentreLine(centres))
    values = straighten(lambda points: image.sample(points, np.nan), rows)
    scores, is_in_scan = model.classify(values), image.grid.contains(centres)
    _require_bright_fluid(scores, is_in_scan)
    has_sac = np.minimum(scores.has_sac, scores.inside.max((1, 2)))  # Both of its answers must see one.
    count, stretch = down_to_tip(canal, has_sac, is_in_scan, inside_ras)
    return Straightened(rows[:count], values[:count], sigmoid(scores.inside[:count])), stretch


def _require_bright_fluid(scores: SacScores, is_in_scan: Array) -> None:
    if sigmoid(scores.is_fluid_bright[is_in_scan]).mean() < SAC_SETTINGS.extent.min_bright_share:
        raise Refusal(
            "The fluid in this scan is not bright, as in T1, so the dural sac does not show. "
            "Give a T2, STIR or T2* scan from the same visit."
        )
