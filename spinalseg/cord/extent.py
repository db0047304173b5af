"""Where the cord starts and stops, by the reading of the spine and the user's seeds."""

from dataclasses import dataclass, replace

import numpy as np

from spinalseg.cord.seeds import Seeds
from spinalseg.cord.settings import CORD_SETTINGS
from spinalseg.cord.stack import Stack
from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine, interpolate_rows, unit
from spinalseg.geometry.tube import Tube
from spinalseg.geometry.volume import Array
from spinalseg.spine.anatomy import Contents
from spinalseg.spine.ends import End
from spinalseg.spine.reading import Reading

EXTENT = CORD_SETTINGS.extent
END_SLACK_MM = {
    End.EDGE: np.inf,
    End.SKULL: EXTENT.skull_slack_mm,
    End.CONUS: EXTENT.conus_slack_mm,
    End.LOST: EXTENT.lost_slack_mm,
}
SHOWN_INSTEAD = {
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
            f"No spinal cord was found: the scan shows {_shown_instead(reading, rows)}. "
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
            f"there the scan shows {_shown_instead(reading, rows)}. "
            "Check that this is an MR of the cord and that each seed lies inside it."
        )
    cord = whole_cord(reading)
    beyond_mm = (seeds_mm - reading.rows_of(Contents.CORD)[[0, -1]]) * (-1, 1)
    is_cut = beyond_mm > [END_SLACK_MM[kind] for kind in cord.kinds]
    upper, lower = (
        kind if cut or (mm > -EXTENT.same_end_mm and kind in (End.SKULL, End.CONUS)) else End.SEED
        for kind, mm, cut in zip(cord.kinds, beyond_mm, is_cut)
    )
    return Extent(np.where(is_cut[:, None], cord.ends_ras, outer_ras), (upper, lower), (is_cut[0], is_cut[1]))


def outermost_ends(ends_ras: Array, reading: Reading, stack: Stack) -> Array:
    """Points in the first and the last slice of the whole cord, or in those of these ends if they lie further out."""
    (first, last), (top, tip) = (stack.fine_slices(each) for each in (ends_ras, whole_cord(reading).ends_ras))
    return stack.fine.grid.to_ras([(0, 0, min(first, top)), (0, 0, max(last, tip))])


def tapered(tube: Tube, canal: CentreLine) -> Tube:
    """Narrowed to a point at its lower end, and kept on the course that it had in the canal.

    Roots hide the last of the conus, so its outline there is not seen, and fat beside the sac can draw it away.
    """
    tube = tube.about(tube.centroids_ras)
    sections = tube.sections
    upwards = np.cross(sections.right[0], sections.anterior[0])
    above_tip_mm = (sections.centres - sections.centres[-1]) @ upwards
    is_hidden, last_plain = above_tip_mm < EXTENT.taper_mm, int(np.argmax(above_tip_mm <= EXTENT.taper_mm))

    half_slice_mm = above_tip_mm[-2] / 2
    most_mm2 = tube.areas_mm2[last_plain] * (above_tip_mm + half_slice_mm) / EXTENT.taper_mm
    area_shares = np.where(is_hidden, np.minimum(most_mm2 / tube.areas_mm2, 1), 1)

    canal_below_tip_mm = np.maximum.accumulate((sections.centres[-1] - canal.points_ras) @ upwards)
    offsets = sections.centres - interpolate_rows(-above_tip_mm, canal_below_tip_mm, canal.points_ras)
    drifts = (offsets - offsets[last_plain]) * is_hidden[:, None]
    excess = unit(drifts) * np.maximum(np.linalg.norm(drifts, axis=1, keepdims=True) - EXTENT.max_drift_mm, 0)
    return Tube(replace(sections, centres=sections.centres - excess), tube.radii_mm * np.sqrt(area_shares)[:, None])


def _shows_cord(reading: Reading, rows: Array) -> bool:
    cord = rows[reading.contents[rows] == Contents.CORD]
    is_long = len(cord) >= max(min(EXTENT.min_cord_mm, EXTENT.min_cord_share * len(rows)), 1)
    return is_long and bool(reading.probabilities[cord, Contents.CORD].mean() > EXTENT.min_probability)


def _shown_instead(reading: Reading | None, rows: Array) -> str:
    if reading is None:
        return SHOWN_INSTEAD[Contents.NO_SPINE]
    lengths_mm = np.bincount(reading.contents[rows], minlength=len(Contents))
    lengths_mm[Contents.NO_SPINE] = min(EXTENT.min_cord_mm, int(lengths_mm[Contents.NO_SPINE]))
    most = Contents(int(lengths_mm.argmax()))
    return SHOWN_INSTEAD.get(most, "too little of one, or too faintly, to be sure")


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
