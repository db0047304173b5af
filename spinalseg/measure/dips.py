"""Dips in one figure of a profile that are deeper than a healthy spine's, and than the mask's own noise."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinalseg.geometry.volume import Array
from spinalseg.measure.levels import place_name
from spinalseg.measure.profile import Profile
from spinalseg.measure.waists import is_usual_waist
from spinalseg.reliability import GOOD
from spinalseg.structures import CANAL

DIAMETER, AREA = "diameter_ap_mm", "area_mm2"
SMOOTHING_MM, SHOULDER_MM = 1.5, 7
SHORT_MM, LONG_MM = 11, 24  # From a dip to its shoulders: one disc's bulge, and a longer stretch.
MIN_RISE = 0.5  # Each shoulder must stand this share of the depth above the dip, so that a taper has none.
END_MM = 6  # A mask's ends are its least sure part.
SAME_SITE_MM = 8
LUMBAR_FACTOR = 1.2  # Healthy lumbar levels have deeper waists at their discs.
UNRELIABLE_FACTOR = 1.2
NOISE_REACH_MM = 70
SPREADS, ROUGHNESSES = 4.0, 3.5
STEP_IN_VOXELS = 1.1  # The diameter of a mask of whole voxels steps by one for no reason.
RECOVERED = 0.9
DISCS_OF_THE_NECK = ("C2-", "C3-", "C4-", "C5-", "C6-", "C7-")


@dataclass(frozen=True)
class Dip:
    """A local minimum of one figure along a profile."""

    row: int
    figure: str
    rows: slice  # From where it starts to where it has recovered.


def find_dips(profile: Profile, figure: str, usable: Array) -> list[Dip]:
    """Those whose lowest point lies in a `usable` section."""
    rows, whole = np.arange(len(profile.whole)), np.flatnonzero(profile.whole)
    values = np.interp(rows, whole, profile[figure][whole])
    smooth = ndimage.gaussian_filter1d(values, SMOOTHING_MM, mode="nearest")
    is_inner = usable & (rows >= whole[0] + END_MM) & (rows <= whole[-1] - END_MM)
    normal = (profile.structure or CANAL).normal_dips_percent[figure]
    dips: list[Dip] = []
    for reach_mm, normal_percent in zip((SHORT_MM, LONG_MM), normal):
        depths, lower_shoulders = _depths(values, smooth, reach_mm)
        least = normal_percent / 100 * _allowance(profile, figure, reach_mm)
        candidates = np.flatnonzero(is_inner & (depths > least))
        for row in candidates[np.argsort(smooth[candidates] / lower_shoulders[candidates])].tolist():
            if any(dip.rows.start <= row < dip.rows.stop or abs(dip.row - row) <= SAME_SITE_MM for dip in dips):
                continue
            if _has_waists(profile, row) and is_usual_waist(smooth, row, depths[row]):
                continue
            if depths[row] > _noise(profile, figure, values, depths, row, least[row], is_inner):
                dips.append(Dip(row, figure, _extent(smooth, row, lower_shoulders[row], reach_mm)))
    return dips


def _has_waists(profile: Profile, row: int) -> bool:
    """Whether this is bony canal with deep waists. The neck's are slight, and it often narrows at several levels."""
    return (profile.structure or CANAL) is CANAL and not place_name(profile, row).startswith(DISCS_OF_THE_NECK)


def _depths(values: Array, smooth: Array, reach_mm: int) -> tuple[Array, Array]:
    """How far each section lies below the chord between its shoulders, as a share, and the lower shoulder."""
    rows, shoulders = np.arange(len(values)), ndimage.uniform_filter1d(values, SHOULDER_MM, mode="nearest")
    above, below = (np.interp(rows + step, rows, shoulders) for step in (-reach_mm, reach_mm))
    lower = np.minimum(above, below)
    return np.minimum(1 - 2 * smooth / (above + below), (1 - smooth / lower) / MIN_RISE), lower


def _allowance(profile: Profile, figure: str, reach_mm: int) -> Array:
    reliability = profile.reliability.of_diameter_ap if figure == DIAMETER else profile.reliability.of_area
    lumbar_mm = min((disc.start_mm for disc in profile.discs if disc.name.startswith("L")), default=np.inf)
    by_level = np.where(profile["distance_mm"] > lumbar_mm - SHORT_MM, LUMBAR_FACTOR if reach_mm == SHORT_MM else 1, 1)
    return by_level * (1.0 if reliability == GOOD else UNRELIABLE_FACTOR)


def _noise(profile: Profile, figure: str, values: Array, depths: Array, row: int, least: float, usable: Array) -> float:
    """The depth that noise alone could reach here.

    The depths around a site measure the noise, unless other levels are narrowed too. Disease does not make a mask
    rough from slice to slice, so the roughness bounds how much of them can be noise.
    """
    away_mm = abs(profile["distance_mm"] - row)
    is_near = usable & (away_mm <= NOISE_REACH_MM)
    others = depths[is_near & (away_mm > SAME_SITE_MM) & (depths > 0)]
    spread = float(np.quantile(others, 0.68)) if len(others) else 0.0
    lag = max(1, round(profile.reliability.slice_mm))
    bends = ndimage.convolve1d(np.log(values), np.kron([1, -2, 1], np.eye(lag)[0])[: 2 * lag + 1], mode="nearest")
    roughness = float(np.quantile(abs(bends[is_near]), 0.68))
    noise = min(SPREADS * spread, float(np.hypot(least, ROUGHNESSES * roughness)))
    if figure == DIAMETER and profile.has_whole_voxels:
        step_mm = STEP_IN_VOXELS * profile.reliability.deep_mm
        return max(noise, step_mm / (values[row] + step_mm))
    return noise


def _extent(smooth: Array, row: int, shoulder: float, reach_mm: int) -> slice:
    is_low = smooth < smooth[row] + RECOVERED * (shoulder - smooth[row])
    above, below = (min(int(np.append(side, False).argmin()), reach_mm) for side in (is_low[row::-1], is_low[row:]))
    return slice(max(row - above, 0), row + below + 1)
