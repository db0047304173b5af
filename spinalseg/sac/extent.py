"""Where the sac starts and stops, by the reading of the spine and the classifier."""

from dataclasses import dataclass, replace

import numpy as np

from spinalseg.errors import Refusal
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array, Grid
from spinalseg.sac.classifier import ROW_MM
from spinalseg.sac.settings import SAC_SETTINGS
from spinalseg.spine.anatomy import Contents
from spinalseg.spine.ends import End
from spinalseg.spine.reading import Reading

EXTENT = SAC_SETTINGS.extent


@dataclass(frozen=True, eq=False)
class Stretch:
    """A stretch of the canal, and why it ends where it does."""

    line: CentreLine
    top: End
    bottom: End
    cord_end_mm: float  # Along the line. The sac cannot end before the cord does.
    sacrum_mm: float  # Where L5-S1 lies along the line, or infinity.


def require_canal(reading: Reading | None) -> Reading:
    """The reading, if it shows enough of a canal below the skull, and surely enough."""
    if reading:
        canal = reading.probabilities[reading.contents > Contents.BRAIN_STEM, Contents.CORD :].sum(1)
        if len(canal) >= EXTENT.min_length_mm and canal.mean() > EXTENT.min_probability:
            return reading
    raise Refusal(
        "No dural sac was found: the scan shows no spinal canal. "
        "Give an MR of the spine; if this is one, place a seed in the sac at each end."
    )


def along_canal(reading: Reading, scan: Grid, inside_ras: Array) -> Stretch:
    """All the canal below the foramen magnum, and any more that the user's points lie in."""
    rows = np.flatnonzero(reading.contents > Contents.BRAIN_STEM).tolist()
    seeds_mm = [reading.line.locate(point)[0] for point in inside_ras]
    last_row = len(reading.contents) - 1
    is_below_skull = rows[0] > 0 and reading.contents[rows[0] - 1] == Contents.BRAIN_STEM
    first = rows[0] if is_below_skull else int(max(min([rows[0], *seeds_mm]), 0))
    last = int(min(max([rows[-1], *seeds_mm]), last_row))
    top = End.SKULL if is_below_skull else End.EDGE if first == 0 and reading.reaches_edge[0] else End.LOST
    bottom = End.EDGE if last == last_row and reading.reaches_edge[1] else End.LOST
    line = CentreLine(reading.line.points_ras[first : last + 1])
    leaves_scan = ~scan.contains(line.extended(EXTENT.near_edge_mm, EXTENT.near_edge_mm).points_ras[[0, -1]])
    line = line.extended(*(EXTENT.overshoot_mm * (leaves_scan & [top is End.EDGE, bottom is End.EDGE])))
    cord = reading.rows_of(Contents.CORD)
    cord_end_mm = line.locate(reading.line.points_ras[cord[-1]])[0] if len(cord) else 0.0
    lowest = [line.locate(disc.ras)[0] for disc in reading.discs if disc.below == "S1"]
    return Stretch(line, top, bottom, cord_end_mm, min(lowest, default=np.inf))


def down_to_tip(canal: Stretch, has_sac: Array, is_in_scan: Array, inside_ras: Array) -> tuple[int, Stretch]:
    """How many of the classifier's rows hold the sac, and the stretch with the end that this gives it.

    The sac has no gaps, so it runs on through a stretch with no fluid if enough of it shows below.
    """
    past_usual_tip_mm = np.maximum(ROW_MM * np.arange(len(has_sac)) - canal.sacrum_mm - EXTENT.usual_tip_mm, 0)
    log_odds = np.clip(has_sac, -EXTENT.max_log_odds, EXTENT.max_log_odds) - past_usual_tip_mm / EXTENT.tip_spread_mm
    totals = np.concatenate([[0], (log_odds * is_in_scan).cumsum()])
    certain_mm = max([canal.cord_end_mm, *(canal.line.locate(point)[0] for point in inside_ras)])
    least = min(int(np.ceil(certain_mm / ROW_MM)), len(has_sac))
    count = least + int(totals[least:].argmax())
    if is_in_scan[:count].sum() * ROW_MM < EXTENT.min_length_mm:
        raise Refusal(
            "No dural sac was found: the canal in this scan holds no bright fluid, as below the sac's tip. "
            "Give a T2 scan of the spine above the sacrum."
        )
    if is_in_scan[count:].sum() * ROW_MM < EXTENT.near_edge_mm and canal.bottom is End.EDGE:
        return len(has_sac), canal
    return count, replace(
        canal, bottom=End.TIP if count * ROW_MM > canal.sacrum_mm - EXTENT.highest_tip_mm else End.LOST
    )
