"""A few of a scan's values around a result, which later tell whether another image is that same scan."""

import numpy as np
import scipy

from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array, Volume

SAME_SCAN = 0.75  # A resampled copy agrees better than this, and another person's spine worse.
SECTIONS, RAYS = 12, 5
RADII_MM = (9.0, 17.0)  # From the wall outwards, where scans differ most.
MIN_SAMPLES = 11


def take_scan_samples(scan: Volume, line: CentreLine) -> Array:
    """Rows of R, A, S and the scan's value there."""
    sections = Sections.across(line)[np.linspace(0, len(line.points_ras) - 1, SECTIONS).astype(int)]
    points_ras = sections.ray_points(np.tile(RADII_MM, (1, RAYS, 1))).reshape(-1, 3).round(1)
    rows = np.column_stack([points_ras, scan.sample(points_ras, np.nan)])
    return rows[np.isfinite(rows[:, 3])]


def agreement(scan_samples: Array, scan: Volume) -> float:
    """Spearman's rank correlation, which other units do not change. Too few samples count as agreeing."""
    if len(scan_samples) < MIN_SAMPLES:
        return 1.0
    values = np.nan_to_num(scan.sample(scan_samples[:, :3]))
    is_flat = not np.ptp(values) or not np.ptp(scan_samples[:, 3])
    return 0.0 if is_flat else float(scipy.stats.spearmanr(scan_samples[:, 3], values).statistic)
