"""Any tool's mask as fractions from 0 to 1, cropped to its structure."""

import numpy as np
from scipy import ndimage

from spinalseg.errors import Refusal
from spinalseg.geometry.resample import onto
from spinalseg.geometry.volume import Volume

SPECK_SHARE = 0.02
MAX_ASIDE_MM = 8.0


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


def without_strays(upright: Volume) -> Volume:
    """Keeps the largest piece and those that continue it.

    Others, from a brush or another tool, would drag the line aside.
    """
    pieces, count = ndimage.label(upright.voxels > 0.05, np.ones((3, 3, 3)))
    if count < 2:
        return upright
    sizes = np.bincount(pieces.ravel())[1:]
    order = np.argsort(-sizes)
    spacing_mm, kept = upright.grid.spacing_mm, [order[0]]
    for index in order[1:][sizes[order[1:]] >= SPECK_SHARE * sizes.max()]:
        own, others = (
            np.argwhere(pieces == index + 1) * spacing_mm,
            np.argwhere(np.isin(pieces, np.add(kept, 1))) * spacing_mm,
        )
        middle = own[abs(own[:, 2] - others[:, 2].mean()).argmin(), 2]
        rise_mm = abs(others[:, 2] - middle).min()
        level = others[abs(others[:, 2] - middle) <= rise_mm + 1e-6].mean(0)
        if np.linalg.norm(own[own[:, 2] == middle].mean(0)[:2] - level[:2]) < MAX_ASIDE_MM + rise_mm:
            kept.append(index)
        elif sizes[index] > 0.25 * sizes.max():
            raise Refusal("The mask holds two large pieces side by side. Give a mask of one structure.")
    return upright.with_voxels(np.where(np.isin(pieces, [0, *np.add(kept, 1)]), upright.voxels, np.float32(0)))


def with_edits(fractions: Volume, edited: Volume) -> tuple[Volume, bool]:
    """The edited mask, keeping the fractions in each axial slice that the user left alone, and whether any
    was changed.
    """
    grid = fractions.grid.widened_to(edited.grid)
    before, after = (onto(volume, grid, order=0).voxels for volume in (fractions, edited))
    changed = ((before >= 0.5) != (after > 0)).any(grid.ras_order()[:2], keepdims=True)
    return Volume(np.where(changed, after, before), grid.ijk_to_ras), bool(changed.any())
