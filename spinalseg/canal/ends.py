"""How the canal ends: at the scan's edge, the skull or the sacrum, or for no reason that we can see."""

import numpy as np

from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array, Volume
from spinalseg.spine.ends import End

EDGE_REACH_MM = 44
OVERSHOOT_MM = 20.0  # Lets the scan's edge, and not our last plane, cut a tilted canal.
PADDING_BELOW_HU = -300.0
SACRAL_EDGE_REACH_MM = 8.0
MIN_LENGTH_MM = 5


def close_ends(line: CentreLine, hu: Volume, reaches_sacrum: bool, outside_ras: Array) -> tuple[CentreLine, End, End]:
    """The line, with the kinds of its upper and lower end. A canal ends only at the skull or in the sacrum.

    So any other end runs on to an edge that is near, unless the user has put an outside point in its way.
    """
    in_body = np.flatnonzero(~_is_padding(line.points_ras, hu))
    if len(in_body) < MIN_LENGTH_MM:
        raise Refusal("The points lie in air, not in a spinal canal. Move them into the canal, or delete them.")
    line = CentreLine(line.points_ras[in_body[0] : in_body[-1] + 1])
    ahead = line.extended(EDGE_REACH_MM, EDGE_REACH_MM).points_ras
    above_mm, below_mm = (
        _run_to_edge(part, hu, outside_ras) for part in (ahead[EDGE_REACH_MM::-1], ahead[-EDGE_REACH_MM - 1 :])
    )
    top, bottom = (End.LOST if mm is None else End.EDGE for mm in (above_mm, below_mm))
    if _opens_into_skull(line, hu):
        top, above_mm = End.SKULL, None
    # The sacral canal bends backwards, so a straight run to any but a very near edge would go into bone.
    if reaches_sacrum and (below_mm is None or below_mm > OVERSHOOT_MM + SACRAL_EDGE_REACH_MM):
        bottom, below_mm = End.SACRUM, None
    return line.extended(above_mm or 0, below_mm or 0), top, bottom


def _run_to_edge(ahead: Array, hu: Volume, outside_ras: Array) -> float | None:
    """How far to extend, if the points ahead leave the scan, or enter the air that pads it."""
    inside = hu.grid.contains(ahead)
    gone = ~inside | _is_padding(ahead, hu)
    if not gone.any() or (np.linalg.norm(ahead[:, None] - outside_ras, axis=2) < 6).any():
        return None
    steps = int(gone.argmax())
    return steps + (-1.0 if inside[steps] else OVERSHOOT_MM)


def _is_padding(points: Array, hu: Volume) -> Array:
    """Whether all round each point is air. A metal streak blacks out the canal, but not the bone beside it."""
    steps = np.array([(i, j) for i in (-24, -12, 0, 12, 24) for j in (-24, -12, 0, 12, 24)])
    return np.asarray(
        np.quantile(hu.sample(points[:, None] + steps @ hu.grid.directions[:, :2].T), 0.8, axis=1) < PADDING_BELOW_HU
    )


def _disc(centre: Array, radius_mm: float, hu: Volume) -> Array:
    """HU in an axial disc, as far as the scan shows it."""
    span = np.arange(-radius_mm, radius_mm + 1, 2.0)
    offsets = np.stack(np.meshgrid(span, span), -1).reshape(-1, 2)
    offsets = offsets[np.linalg.norm(offsets, axis=1) <= radius_mm]
    points = centre + offsets @ hu.grid.directions[:, :2].T
    return hu.sample(points[hu.grid.contains(points)])


def _opens_into_skull(line: CentreLine, hu: Volume) -> bool:
    """The paper's maximal diameter: above the end lies brain, wider than any canal, with neither fat nor bone in it."""
    upwards, forwards = hu.grid.directions[:, 2], hu.grid.directions[:, 1]
    level_hu = np.median(hu.sample(line.points_ras[:30]))
    for height_mm in (16, 24, 32, 40):
        values = _disc(line.points_ras[0] + height_mm * upwards - 6 * forwards, 20, hu)
        if len(values) > 200 and (abs(values - level_hu) < 70).mean() > 0.9:
            return True
    return False
