"""How the canal ends: at the scan's edge, the skull or the sacrum, or for no reason that we can see."""

from enum import StrEnum

import numpy as np

from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array, Volume

EDGE_REACH_MM = 44
OVERSHOOT_MM = 20.0  # Lets the scan's edge, and not our last plane, cut a tilted canal.
AIR_BELOW_HU, PADDING_BELOW_HU, BONE_ABOVE_HU = -600.0, -300.0, 180.0


class End(StrEnum):
    EDGE = "scan edge"
    SKULL = "foramen magnum"
    SACRUM = "sacrum"
    LOST = "lost"


def close_ends(line: CentreLine, hu: Volume, outside_ras: Array) -> tuple[CentreLine, End, End]:
    """The line, with the kinds of its upper and lower end.

    A canal ends only at the skull or in the sacrum, so any other end runs on to an edge that is near,
    unless the user has put an outside point in its way.
    """
    first, *_, last = np.flatnonzero(~_is_padding(line.points_ras, hu))
    line = CentreLine(line.points_ras[first : last + 1])
    ahead = line.extended(EDGE_REACH_MM, EDGE_REACH_MM).points_ras
    above_mm, below_mm = (
        _run_to_edge(part, hu, outside_ras) for part in (ahead[EDGE_REACH_MM::-1], ahead[-EDGE_REACH_MM - 1 :])
    )
    top, bottom = (End.LOST if mm is None else End.EDGE for mm in (above_mm, below_mm))
    if _opens_into_skull(line, hu):
        top, above_mm = End.SKULL, None
    if (below_mm is None or below_mm > OVERSHOOT_MM + 10) and _lies_between_hip_bones(line.points_ras[-1], hu):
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


def _disc(centre: Array, radius_mm: float, hu: Volume) -> tuple[Array, Array]:
    """HU in an axial disc, as far as the scan shows it, with each value's offset to the right."""
    span = np.arange(-radius_mm, radius_mm + 1, 2.0)
    offsets = np.stack(np.meshgrid(span, span), -1).reshape(-1, 2)
    offsets = offsets[np.linalg.norm(offsets, axis=1) <= radius_mm]
    points = centre + offsets @ hu.grid.directions[:, :2].T
    shown = hu.grid.contains(points)
    return hu.sample(points)[shown], offsets[shown, 0]


def _opens_into_skull(line: CentreLine, hu: Volume) -> bool:
    """The paper's maximal diameter: above the end lies brain, wider than any canal, with neither fat nor bone in it."""
    upwards, forwards = hu.grid.directions[:, 2], hu.grid.directions[:, 1]
    level_hu = np.median(hu.sample(line.points_ras[:30]))
    for height_mm in (16, 24, 32, 40):
        values, _ = _disc(line.points_ras[0] + height_mm * upwards - 6 * forwards, 20, hu)
        if len(values) > 200 and (abs(values - level_hu) < 70).mean() > 0.9:
            return True
    return False


def _lies_between_hip_bones(point: Array, hu: Volume) -> bool:
    """Only in the pelvis is there much bone far out on both sides, with no lung beside it."""
    values, right_mm = _disc(point + 10 * hu.grid.directions[:, 1], 70, hu)
    bone_mm2 = [4 * ((values > BONE_ABOVE_HU) & (side * right_mm > 32)).sum() for side in (-1, 1)]
    lung = ((values < AIR_BELOW_HU) & (values > -960)).mean()
    return bool(min(bone_mm2) > 200 and lung < 0.12)
