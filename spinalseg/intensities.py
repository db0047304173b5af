"""What kind of image a scan is, and its values on the scale that each method expects."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Array, Scan, Volume

AIR_HU, METAL_HU = -1000.0, 3000.0
SAMPLE_SIZE = 300_000
WINDOWED_RANGE = 256
MAX_LABELS = 200
MIN_NEGATIVE_SHARE = 0.012  # Of the soft tissue: noise and specks of fat, in a crop with no air.


@dataclass(frozen=True)
class Scale:
    """Maps raw voxels to (voxel - offset) * gain, clipped. Voxels that are not finite count as the lowest value."""

    offset: float
    gain: float
    low: float
    high: float

    def __call__(self, raw: Array) -> Array:
        """The mapped values, as float32."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.subtract(raw, self.offset, dtype=np.float32)
            if self.gain != 1:
                values *= np.float32(self.gain)
        if raw.dtype.kind == "f":
            values[~np.isfinite(raw)] = self.low
        return np.clip(values, self.low, self.high, out=values)


def is_ct(scan: Volume) -> bool:
    """Whether a scan is more likely a CT than an MR, where no command says which it is."""
    values = _sample(scan)
    return _is_ct(scan, values) or (not _modality(scan) and _ct_offset(values) == 0)


def hounsfield_scale(scan: Volume) -> Scale:
    """The map to HU, which undoes a stored offset of 1000 or 1024. The scan is a CT unless something rules that out."""
    values = _sample(scan)
    if _modality(scan) == "MR":
        raise Refusal("The DICOM header says that this is MR, not CT. For MR, segment the cord instead.")
    if np.ptp(values) <= WINDOWED_RANGE:
        raise Refusal(
            f"The values run from {values.min():.3g} to {values.max():.3g}, so this is a windowed or normalised image, "
            "not a CT in Hounsfield units. Give the original CT; for MR, segment the cord instead."
        )
    offset = _ct_offset(values)
    if offset is None and _modality(scan) != "CT":
        raise Refusal(
            "The values show no soft tissue in Hounsfield units, so this looks like MR, not CT. "
            "For MR, segment the cord instead."
        )
    return Scale(offset or 0.0, 1.0, AIR_HU, METAL_HU)


def mr_scale(scan: Volume) -> Scale:
    """The map to about 0..1, whatever the stored units and despite a few wild voxels."""
    values = _sample(scan)
    if _is_ct(scan, values):
        evidence = "The DICOM header says so" if _modality(scan) else "The values are Hounsfield units"
        raise Refusal(f"{evidence}: this is a CT, which hides the cord. Segment the canal instead.")
    low, high = np.quantile(values, [0.003, 0.997])
    if high <= low:
        raise Refusal("The image is nearly blank. Check that it is the scan, and that it was exported whole.")
    return Scale(float(low), float(1 / (high - low)), 0.0, 1.5)


def _is_ct(scan: Volume, values: Array) -> bool:
    """A header outweighs the values."""
    return _modality(scan) == "CT" if _modality(scan) else _ct_offset(values, strict=True) is not None


def _modality(scan: Volume) -> str:
    return scan.modality if isinstance(scan, Scan) else ""


def _sample(scan: Volume) -> Array:
    """Finite values from whole rows spread over a scan, once it has passed the checks that CT and MR share."""
    scan.grid.require_within_limits()
    if min(scan.grid.shape) < 2:
        raise Refusal("The image is a single slice. Give the whole 3-D scan, or the folder of its DICOM files.")
    stride, upright = max(1, int((scan.voxels.size / SAMPLE_SIZE) ** 0.5)), scan.upright().voxels
    rows = upright[:, ::stride, ::stride].astype(float)
    values = rows[np.isfinite(rows)]
    if not len(values) or values.min() == values.max():
        if scan.voxels.dtype.kind == "f" or scan.voxels.min() == scan.voxels.max():
            raise Refusal("The image is blank: it has one value throughout. Check that it is the scan.")
        raise _label_map()
    could_be_labels = not _modality(scan) and values.min() >= 0 and _has_flat_regions(rows)
    if could_be_labels and _has_flat_regions(upright[::stride, :, ::stride].swapaxes(0, 1).astype(float)):
        raise _label_map()
    return values


def _has_flat_regions(rows: Array) -> bool:
    """Along the first axis. A dark 8-bit scan has flat runs too, but it goes from one to the next by single steps."""
    rows = np.where(np.isfinite(rows), rows, 0)
    values, steps = rows[1:][rows[1:] > 0], abs(np.diff(rows, axis=0))[rows[1:] > 0]
    if not len(values) or (steps == 0).mean() < 0.5 or (values % 1).any():
        return False
    kinds = len(np.unique(values))
    return kinds <= 2 or (kinds < MAX_LABELS and bool((steps == 1).sum() < 0.5 * (steps > 0).sum()))


def _label_map() -> Refusal:
    return Refusal("The image is a label map, with a few flat values, not a scan. Give the scan that it was drawn on.")


def _share(values: Array, low: float, high: float) -> float:
    return float(((values >= low) & (values < high)).mean())


def _is_in_hu(values: Array, strict: bool) -> bool:
    """Whether the values have a CT's peak of soft tissue, and something below zero beside it."""
    share = partial(_share, values)

    def density(low: float, high: float) -> float:
        return share(low, high) / (high - low)

    # A signed MR fills the values below zero too, but without a CT's valley between air and fat.
    soft_tissue, valley = max(density(15, 65), density(65, 115)), density(-600, -300)
    if share(-150, 150) < 0.15 * share(-400, np.inf) or soft_tissue < 3 * valley:
        return False
    if share(-1030, -800) > 0.01 and density(-1030, -800) > 4 * valley:
        return True
    # With no air, soft tissue must be the highest peak. A signed MR's is its air, which lies evenly around zero.
    if soft_tissue < max(10 * valley, 0.75 * density(-15, 15), 1.1 * density(-65, -15)):
        return False
    if strict:
        has_fat = share(-120, -50) > 0.01 and density(-120, -50) > 2 * density(-260, -190)
        return has_fat and share(500, np.inf) > 0.01 and soft_tissue > 1.5 * density(150, 300)
    # Interpolation gives other MR only a thin tail below zero.
    return share(-np.inf, -15) > MIN_NEGATIVE_SHARE * share(-15, 150)


def _ct_offset(values: Array, strict: bool = False) -> float | None:
    """What was added to HU, or None if this is not CT.

    `strict` is for refusing an MR, which must not happen by chance.
    """
    share = partial(_share, values)
    if np.ptp(values) <= WINDOWED_RANGE:
        return None
    if _is_in_hu(values[values != 0], strict):  # Zero pads both kinds of scan.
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
