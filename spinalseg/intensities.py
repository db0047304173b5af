"""What kind of image a scan is, and its values on the scale that each method expects."""

from dataclasses import dataclass

import numpy as np

from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Array, Volume

AIR_HU, METAL_HU = -1000.0, 3000.0
SAMPLE_SIZE = 300_000


@dataclass(frozen=True)
class Scale:
    """Maps raw voxels to (voxel - offset) * gain, clipped. Voxels that are not finite count as the lowest value."""

    offset: float
    gain: float
    low: float
    high: float

    def __call__(self, raw: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.subtract(raw, self.offset, dtype=np.float32)
            if self.gain != 1:
                values *= np.float32(self.gain)
        if raw.dtype.kind == "f":
            values[~np.isfinite(raw)] = self.low
        return np.clip(values, self.low, self.high, out=values)


def is_ct(scan: Volume) -> bool:
    """Whether a scan that could be either is a CT."""
    return _ct_offset(_sample(scan), strict=True) is not None


def hounsfield_scale(scan: Volume) -> Scale:
    """The map to HU, which undoes a stored offset of 1000 or 1024."""
    values = _sample(scan)
    offset = _ct_offset(values)
    if offset is not None:
        return Scale(offset, 1.0, AIR_HU, METAL_HU)
    if np.ptp(values) <= 256:
        raise Refusal(
            f"The values run from {values.min():.3g} to {values.max():.3g}, so this is a windowed or normalised image, "
            "not a CT in Hounsfield units. Give the original CT; for MR, segment the cord instead."
        )
    raise Refusal(
        "The values show no air, fat and soft tissue in Hounsfield units, so this looks like MR, not CT. "
        "For MR, segment the cord instead."
    )


def mr_scale(scan: Volume) -> Scale:
    """The map to about 0..1, whatever the stored units and despite a few wild voxels."""
    values = _sample(scan)
    if _ct_offset(values, strict=True) is not None:
        raise Refusal(
            "The values are Hounsfield units, so this is a CT, which hides the cord. Segment the canal instead."
        )
    low, high = np.quantile(values, [0.003, 0.997])
    if high <= low:
        raise Refusal("The image is nearly blank. Check that it is the scan, and that it was exported whole.")
    return Scale(float(low), float(1 / (high - low)), 0.0, 1.5)


def _sample(scan: Volume) -> Array:
    """Finite values from whole rows spread over a scan, once it has passed the checks that CT and MR share."""
    scan.grid.require_within_limits()
    if min(scan.grid.shape) < 2:
        raise Refusal("The image is a single slice. Give the whole 3-D scan, or the folder of its DICOM files.")
    stride = max(1, int((scan.voxels.size / SAMPLE_SIZE) ** 0.5))
    rows = scan.upright().voxels[:, ::stride, ::stride].astype(float)
    values = rows[np.isfinite(rows)]
    if not len(values) or values.min() == values.max():
        if scan.voxels.dtype.kind == "f" or scan.voxels.min() == scan.voxels.max():
            raise Refusal("The image is blank: it has one value throughout. Check that it is the scan.")
        raise _label_map()
    inner = rows[1:] > values.min()
    is_flat = inner.any() and (rows[1:] == rows[:-1])[inner].mean() > 0.5
    if is_flat and values.min() >= 0 and (values % 1 == 0).all() and len(np.unique(values)) < 200:
        raise _label_map()
    return values


def _label_map() -> Refusal:
    return Refusal("The image is a label map, with a few flat values, not a scan. Give the scan that it was drawn on.")


def _ct_offset(values: Array, strict: bool = False) -> float | None:
    """What was added to HU, or None if this is not CT.

    `strict` is for refusing an MR, which must not happen by chance.
    """

    def share(low: float, high: float) -> float:
        return float(((values >= low) & (values < high)).mean())

    if np.ptp(values) <= 256:
        return None
    # Interpolation gives an MR a thin tail below zero, but no peak of air or fat.
    has_air_or_fat = share(-1100, -800) > 0.01 or share(-130, -70) > max(0.005, 0.7 * share(-55, -25))
    if has_air_or_fat and share(-150, 150) > 0.15 * share(-400, np.inf):
        return 0.0
    # Bright fluid can lie near 1000 too, but it is not most of the body, with so little just below it.
    soft_tissue, air = share(850, 1170), values[(values > -50) & (values < 60)]
    if soft_tissue < max(0.03, 3 * share(450, 800), 0.4 * share(450, np.inf)):
        return None
    if share(1030, 1110) < 0.15 * soft_tissue:  # No muscle.
        return None
    if strict and (len(air) < 0.02 * len(values) or share(1300, np.inf) < 0.01 * soft_tissue):
        return None
    return 1000.0 if len(air) and np.median(air) < 12 else 1024.0
