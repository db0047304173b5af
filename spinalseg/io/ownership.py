"""Whether a file is one that SpinalSeg wrote, and may therefore replace."""

import json
from pathlib import Path

from spinalseg.io.files import file_sha256
from spinalseg.io.records import read_record

TABLE_COLUMNS = frozenset(
    """
    distance_mm r_mm a_mm s_mm area_mm2 diameter_ap_mm diameter_rl_mm eccentricity solidity angle_deg occupation_ratio
    level level_coverage from_c2c3_mm doubts stretch length_mm area_sd_mm2 healthy_low_mm2 healthy_high_mm2
    reference_above_mm reference_below_mm compression_percent area_reduction_percent rank dip_in
    area_reliability diameter_ap_reliability healthy_low_ap_mm healthy_high_ap_mm
    area1_mm2 area2_mm2 change_percent rescan_error_percent years change_percent_per_year rescan_error_basis
    subject session contrast date mark rtstruct visits sessions
    case status reason doubt_mm corrected image mask notices passed_over
    Filename VertLevel MEAN(area) STD(area) MEAN(diameter_AP) MEAN(diameter_RL) MEAN(eccentricity) MEAN(solidity)
    SUM(length)
    """.split()  # noqa: SIM905
) | {"Slice (I->S)"}
MIN_COLUMNS = 8  # Every table of measures has more.
PASSED_OVER_COLUMNS = ("passed_over", "reason")


def is_our_table(path: Path) -> bool:
    """By its heading. A table to which someone has added a column is theirs."""
    with path.open("rb") as file:
        heading = tuple(file.readline(4096).decode("latin-1").strip().split(","))
    return heading == PASSED_OVER_COLUMNS or (len(heading) >= MIN_COLUMNS and TABLE_COLUMNS.issuperset(heading))


def is_our_mask(path: Path) -> bool:
    """By its record. A mask that has been edited since is its editor's; release 1.0's records cannot tell."""
    record = read_record(path)
    return record is not None and record.get("sha256") in (None, file_sha256(path))


def is_our_point_list(path: Path) -> bool:
    """By a key that Slicer drops when it saves the points again."""
    try:
        return path.stat().st_size < 1e6 and json.loads(path.read_bytes()).get("program") == "spinalseg"
    except (ValueError, AttributeError, RecursionError):
        return False
