"""Any tool's mask as fractions from 0 to 1, cropped to its structure."""

import numpy as np
from scipy import ndimage

from spinalseg.errors import Refusal
from spinalseg.resample import onto
from spinalseg.volume import Volume

SPECK_SHARE = 0.02


def as_fractions(mask: Volume, label: int | None = None, margin: int = 2) -> Volume:
    """`label` picks one value of a label map. The crop keeps a margin, so only the image's own edge touches it."""
    box = mask.occupied_box(margin)
    if box is None:
        raise Refusal("The mask is empty. Give a mask of the cord or the canal.")
    part = mask.cropped(box)
    values = np.nan_to_num(part.voxels, nan=0, posinf=0, neginf=0) if part.voxels.dtype.kind == "f" else part.voxels
    if label is not None:
        if not (values == label).any():
            raise Refusal(f"The mask has no label {label}. Give one of its values to --label.")
        return as_fractions(part.with_voxels(values == label), margin=margin)
    # Resampled soft masks overshoot a little.
    if values.max() > 1.2 or values.min() < -0.2:
        present = np.unique(values[values != 0])
        if len(present) > 1:
            raise Refusal(
                f"The mask holds {len(present)} values besides 0, so it is a label map or a scan. "
                "Give a mask of one structure, or pick its value with --label."
            )
        values = values != 0
    if not (values >= 0.5).any():
        raise Refusal("The mask is empty: no voxel is even half inside. Give a mask of the cord or the canal.")
    return part.with_voxels(np.clip(values.astype(np.float32), 0, 1))


def without_specks(fractions: Volume) -> Volume:
    """Stray voxels from a brush or another tool would drag the centre line aside."""
    pieces, count = ndimage.label(fractions.voxels > 0.05, np.ones((3, 3, 3)))
    if count < 2:
        return fractions
    sizes = np.bincount(pieces.ravel())
    is_speck = sizes < SPECK_SHARE * sizes[1:].max()
    is_speck[0] = False
    return fractions.with_voxels(np.where(is_speck[pieces], np.float32(0), fractions.voxels))


def with_edits(fractions: Volume, edited: Volume) -> tuple[Volume, bool]:
    """The edited mask, keeping the fractions in each axial slice that the user left alone, and whether any
    was changed.
    """
    grid = fractions.grid.widened_to(edited.grid)
    before, after = (onto(volume, grid, order=0).voxels for volume in (fractions, edited))
    changed = ((before >= 0.5) != (after > 0)).any(grid.ras_order()[:2], keepdims=True)
    return Volume(np.where(changed, after, before), grid.ijk_to_ras), bool(changed.any())
