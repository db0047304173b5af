"""The ways in which a structure can end."""

from enum import StrEnum

from spinalseg.doubts import Doubt, doubt_between
from spinalseg.geometry.centreline import CentreLine

DOUBTED_MM = 10.0


class End(StrEnum):
    """The values are the words of a result's record."""

    EDGE = "scan edge"
    SKULL = "foramen magnum"
    CONUS = "conus"
    SACRUM = "sacrum"
    TIP = "tip of the sac"
    SEED = "seed"
    LOST = "lost"  # Inside the scan, for no reason that we can see.


def doubts_at_ends(line: CentreLine, top: bool, bottom: bool, reason: str) -> list[Doubt]:
    """One for each end that is flagged."""
    places_mm = [mm for is_flagged, mm in ((top, 0.0), (bottom, line.length_mm)) if is_flagged]
    return [doubt_between(line, mm - DOUBTED_MM, mm + DOUBTED_MM, reason) for mm in places_mm]
