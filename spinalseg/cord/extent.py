"""Where the cord starts and stops, by the reading of the spine and the user's seeds."""

from dataclasses import dataclass, replace

import numpy as np

from spinalseg.cord.seeds import Seeds
from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine, interpolate_rows, unit
from spinalseg.geometry.tube import Tube
from spinalseg.geometry.volume import Array
from spinalseg.spine.anatomy import Contents
from spinalseg.spine.ends import End
from spinalseg.spine.reading import Reading

MIN_CORD_MM, MIN_CORD_SHARE = 12, 0.7  # A cord must be this long, or fill this share of a shorter stretch.
MIN_PROBABILITY = 0.75  # The reader's, on average over the cord.
END_SLACK_MM = {End.EDGE: np.inf, End.SKULL: 10.0, End.CONUS: 15.0, End.LOST: 5.0}
"""How far a seed may move each kind of end outwards. The reader places them no better than this."""
SAME_END_MM = 4.0
TAPER_MM, MAX_DRIFT_MM = 20.0, 1.5

SEEN_INSTEAD = {
    Contents.NO_SPINE: "no spine",
    Contents.BRAIN_STEM: "only the brain stem, above the foramen magnum",
    Contents.SAC: "only the dural sac with no cord in it, as it is below the conus",
    Contents.CANAL: "a spinal canal in which cord and fluid cannot be told apart",
}


@dataclass(frozen=True, eq=False)
class Extent:
    """Everything comes as a pair: the upper end, and the lower."""

    ends_ras: Array
    kinds: tuple[End, End]
    stops_before_seed: tuple[bool, bool] = (False, False)


def require_cord(reading: Reading | None) -> Reading:
    """The reading, if it shows a cord. Otherwise a refusal says what it shows instead."""
    rows = np.arange(len(reading.contents) if reading else 0)
    if not reading or not _shows_cord(reading, rows):
        raise Refusal(
            f"No spinal cord was found: the scan shows {_seen_instead(reading, rows)}. "
            "Give an MR that shows the cord; if this one does, place a seed in it at each end."
        )
    return reading


def whole_cord(reading: Reading) -> Extent:
    """From the foramen magnum to the tip of the conus, as far as the scan shows it."""
    return Extent(reading.line.points_ras[reading.rows_of(Contents.CORD)[[0, -1]]], _kinds_of_ends(reading))


def between_seeds(reading: Reading, seeds: Seeds) -> Extent:
    """From one outer seed to the other, unless the cord ends first."""
    outer_ras = seeds.points_ras[[0, -1]]
    seeds_mm = np.array([reading.line.locate(point)[0] for point in outer_ras])
    first, last = np.clip(np.rint(seeds_mm), 0, len(reading.contents) - 1).astype(int)
    rows = np.arange(first, last + 1)
    if not _shows_cord(reading, rows):
        raise Refusal(
            f"No spinal cord shows between the seeds, starting from {seeds.name(0)}: "
            f"there the scan shows {_seen_instead(reading, rows)}. "
            "Check that this is an MR of the cord and that each seed lies inside it."
        )
    cord = whole_cord(reading)
    beyond_mm = (seeds_mm - reading.rows_of(Contents.CORD)[[0, -1]]) * (-1, 1)
    is_cut = beyond_mm > [END_SLACK_MM[kind] for kind in cord.kinds]
    upper, lower = (
        kind if cut or (mm > -SAME_END_MM and kind in (End.SKULL, End.CONUS)) else End.SEED
        for kind, mm, cut in zip(cord.kinds, beyond_mm, is_cut)
    )
    return Extent(np.where(is_cut[:, None], cord.ends_ras, outer_ras), (upper, lower), (is_cut[0], is_cut[1]))


def tapered(tube: Tube, canal: CentreLine) -> Tube:
    """Narrowed to a point at its lower end, and kept on the course that it had in the canal.

    Roots hide the last of the conus, so its outline there is not seen, and fat beside the sac can draw it away.
    """
    tube = tube.about(tube.centroids_ras)
    sections = tube.sections
    upwards = np.cross(sections.right[0], sections.anterior[0])
    above_tip_mm = (sections.centres - sections.centres[-1]) @ upwards
    first = int(np.argmax(above_tip_mm <= TAPER_MM))
    most_mm2 = tube.areas_mm2[first] * (above_tip_mm + above_tip_mm[-2] / 2) / TAPER_MM
    shrinking = np.where(above_tip_mm < TAPER_MM, np.minimum(most_mm2 / tube.areas_mm2, 1), 1)
    canal_mm = (canal.points_ras - sections.centres[-1]) @ upwards
    offsets = sections.centres - interpolate_rows(-above_tip_mm, np.maximum.accumulate(-canal_mm), canal.points_ras)
    drifts = (offsets - offsets[first]) * (above_tip_mm < TAPER_MM)[:, None]
    excess = unit(drifts) * np.maximum(np.linalg.norm(drifts, axis=1, keepdims=True) - MAX_DRIFT_MM, 0)
    return Tube(replace(sections, centres=sections.centres - excess), tube.radii_mm * np.sqrt(shrinking)[:, None])


def _shows_cord(reading: Reading, rows: Array) -> bool:
    cord = rows[reading.contents[rows] == Contents.CORD]
    is_long = len(cord) >= max(min(MIN_CORD_MM, MIN_CORD_SHARE * len(rows)), 1)
    return is_long and bool(reading.probabilities[cord, Contents.CORD].mean() > MIN_PROBABILITY)


def _seen_instead(reading: Reading | None, rows: Array) -> str:
    if reading is None:
        return SEEN_INSTEAD[Contents.NO_SPINE]
    lengths_mm = np.bincount(reading.contents[rows], minlength=len(Contents))
    lengths_mm[Contents.NO_SPINE] = min(MIN_CORD_MM, lengths_mm[Contents.NO_SPINE])
    most = Contents(int(lengths_mm.argmax()))
    return SEEN_INSTEAD.get(most, "too little of one, or too faintly, to be sure")


def _kinds_of_ends(reading: Reading) -> tuple[End, End]:
    def kind(row_beyond: int, reaches_edge: bool, expected: Contents, natural: End) -> End:
        if not 0 <= row_beyond < len(reading.contents):
            return End.EDGE if reaches_edge else End.LOST
        return natural if reading.contents[row_beyond] == expected else End.LOST

    cord = reading.rows_of(Contents.CORD)
    return (
        kind(cord[0] - 1, reading.reaches_edge[0], Contents.BRAIN_STEM, End.SKULL),
        kind(cord[-1] + 1, reading.reaches_edge[1], Contents.SAC, End.CONUS),
    )
