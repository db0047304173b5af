"""A few of a scan's values round a result, which later tell whether another image is that same scan."""

import numpy as np

from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array, Volume

SAME_SCAN = 0.75  # A resampled copy agrees better than this, and another person's spine worse.


def take_probes(scan: Volume, line: CentreLine) -> Array:
    """Rows of R, A, S and value, from the wall outwards, where scans differ most."""
    sections = Sections.across(line)[np.linspace(0, len(line.points_ras) - 1, 12).astype(int)]
    points = sections.ray_points(np.tile([9.0, 17.0], (1, 5, 1))).reshape(-1, 3).round(1)
    probes = np.column_stack([points, scan.sample(points, np.nan)])
    return probes[np.isfinite(probes[:, 3])]


def agreement(probes: Array, scan: Volume) -> float:
    """The rank correlation, which other units do not change."""
    ranks = [values.argsort().argsort() for values in (probes[:, 3], scan.sample(probes[:, :3]))]
    return float(np.asarray(np.corrcoef(ranks))[0, 1]) if len(probes) > 10 else 1.0
