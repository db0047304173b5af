"""How the canal ends: at the scan's edge, the skull or the sacrum, or for no reason that we can see."""

from itertools import product

import numpy as np

from spinalseg.canal.features import VOXEL_MM
from spinalseg.canal.settings import CANAL_SETTINGS
from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array, Volume
from spinalseg.spine.ends import End

ENDS = CANAL_SETTINGS.ends
IN_AIR = "The points lie in air, not in a spinal canal. Move them into the canal, or delete them."


def refuse_points_in_air(inside_ras: Array, hu: Volume) -> None:
    """The search leaves out the air around the body, so it would pass over such a point in silence."""
    if len(inside_ras) and _is_padding(inside_ras, hu).any():
        raise Refusal(IN_AIR)


def close_ends(line: CentreLine, hu: Volume, reaches_sacrum: bool, outside_ras: Array) -> tuple[CentreLine, End, End]:
    """The line, with the kinds of its upper and lower end. A canal ends only at the skull or in the sacrum.

    So any other end runs on to an edge that is near, unless the user has put an outside point in its way.
    """
    in_body = np.flatnonzero(~_is_padding(line.points_ras, hu))
    if len(in_body) < ENDS.min_length_mm:
        raise Refusal(IN_AIR)
    line, reach_mm = CentreLine(line.points_ras[in_body[0] : in_body[-1] + 1]), ENDS.edge_reach_mm
    longer_ras = line.extended(reach_mm, reach_mm).points_ras
    above_mm = _run_to_edge(longer_ras[reach_mm::-1], hu, outside_ras)
    below_mm = _run_to_edge(longer_ras[-reach_mm - 1 :], hu, outside_ras)
    top, bottom = (End.LOST if mm is None else End.EDGE for mm in (above_mm, below_mm))
    if _opens_into_skull(line, hu):
        top, above_mm = End.SKULL, None
    if reaches_sacrum and (below_mm is None or below_mm > ENDS.overshoot_mm + ENDS.sacral_edge_reach_mm):
        bottom, below_mm = End.SACRUM, None
    return line.extended(above_mm or 0, below_mm or 0), top, bottom


def _run_to_edge(ahead_ras: Array, hu: Volume, outside_ras: Array) -> float | None:
    """How far to extend, if the points ahead leave the scan, or enter the air that pads it."""
    is_in_scan = hu.grid.contains(ahead_ras)
    is_gone = ~is_in_scan | _is_padding(ahead_ras, hu)
    is_blocked = (np.linalg.norm(ahead_ras[:, None] - outside_ras, axis=2) < ENDS.blocking_click_mm).any()
    if is_blocked or not is_gone.any():
        return None
    first_gone_mm = int(is_gone.argmax())
    return first_gone_mm - 1 if is_in_scan[first_gone_mm] else first_gone_mm + ENDS.overshoot_mm


def _in_axial_plane(span_mm: Array, hu: Volume) -> Array:
    """World offsets to a square of points."""
    return np.array(list(product(span_mm, repeat=2))) @ hu.grid.directions[:, :2].T


def _is_padding(points_ras: Array, hu: Volume) -> Array:
    """Whether nearly all around each point is air."""
    offsets = _in_axial_plane(np.linspace(-ENDS.padding_reach_mm, ENDS.padding_reach_mm, 5), hu)
    around_hu = hu.sample(points_ras[:, None] + offsets)
    return np.asarray(np.quantile(around_hu, ENDS.padding_share, axis=1) < ENDS.padding_below_hu)


def _opens_into_skull(line: CentreLine, hu: Volume) -> bool:
    """The paper's maximal diameter: above the end lies brain, wider than any canal, with neither fat nor bone in it."""
    _, forwards, upwards = hu.grid.directions.T
    contents_hu = np.median(hu.sample(line.points_ras[: ENDS.contents_length_mm]))
    square = _in_axial_plane(np.arange(-ENDS.brain_radius_mm, ENDS.brain_radius_mm + 1, VOXEL_MM), hu)
    disc = square[np.linalg.norm(square, axis=1).round(3) <= ENDS.brain_radius_mm]
    for height_mm in ENDS.brain_heights_mm:
        points_ras = disc + line.points_ras[0] + height_mm * upwards - ENDS.brain_behind_mm * forwards
        is_brain = abs(hu.sample(points_ras[hu.grid.contains(points_ras)]) - contents_hu) < ENDS.brain_within_hu
        if len(is_brain) > ENDS.min_brain_samples and is_brain.mean() > ENDS.brain_share:
            return True
    return False
