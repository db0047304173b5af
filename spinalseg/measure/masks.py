"""Any tool's mask as fractions from 0 to 1, cropped to its structure."""

import numpy as np
from scipy import ndimage

from spinalseg.errors import Refusal
from spinalseg.geometry.resample import onto
from spinalseg.geometry.volume import Array, Volume

SPECK_SHARE = 0.02
MAX_ASIDE_MM = 8.0
MAX_FRACTION = 1.2
MAX_AREA_MM2 = 1500.0  # Twice the widest canal.
FAINT, MAX_BLUR = 0.05, 5  # A soft mask has at most so many voxels over FAINT for each that is half inside.
MIN_TOUCHING = 0.5


def as_fractions(mask: Volume, label: int | None = None, margin: int = 2) -> Volume:
    """`label` picks one value of a label map, and in a soft mask 1 is the whole of it.

    The crop keeps a margin, so only the image's own edge touches it.
    """
    box = mask.occupied_box(margin)
    if box is None:
        raise Refusal("The mask is empty. Give a mask of the cord or the canal.")
    part = mask.cropped(box)
    values = np.nan_to_num(part.voxels, nan=0, posinf=0, neginf=0) if part.voxels.dtype.kind == "f" else part.voxels
    is_whole_numbers = values.dtype.kind != "f" or bool((values % 1 == 0).all())
    if label is not None and (is_whole_numbers or label != 1 or values.max() > MAX_FRACTION):
        return as_fractions(part.with_voxels(_of_label(values, label, is_whole_numbers)), margin=margin)
    # Resampled soft masks overshoot a little.
    if values.max() > MAX_FRACTION or values.min() < 1 - MAX_FRACTION:
        present = np.unique(values[values != 0])
        if len(present) > 1:
            raise Refusal(
                f"The mask holds {len(present)} values besides 0, so it is a label map or a scan. "
                "Give a mask of one structure, or pick its value with --label."
            )
        values = values != 0
    if not (values >= 0.5).any():
        raise Refusal("The mask is empty: no voxel is even half inside. Give a mask of the cord or the canal.")
    sections = (values >= 0.5).sum(part.grid.ras_order()[:2]) * part.grid.spacing_mm[
        list(part.grid.ras_order()[:2])
    ].prod()
    if np.median(sections[sections > 0]) > MAX_AREA_MM2 or (values > FAINT).sum() > MAX_BLUR * (values >= 0.5).sum():
        raise _not_a_mask()
    return part.with_voxels(np.clip(values.astype(np.float32), 0, 1))


def _of_label(values: Array, label: int, is_whole_numbers: bool) -> Array:
    if not is_whole_numbers:
        raise Refusal(
            "The mask's values are not whole numbers, so it is a scan or an interpolated label map, and has no label "
            f"{label}. Give a mask of one structure, or resample the labels with nearest neighbours."
        )
    chosen = values == label
    if not chosen.any():
        raise Refusal(f"The mask has no label {label}. Give one of its values to --label.")
    # A label's voxels lie together. Those of one grey value in a scan are scattered.
    touching = max((np.moveaxis(chosen, axis, 0)[1:] & np.moveaxis(chosen, axis, 0)[:-1]).sum() for axis in range(3))
    if touching < MIN_TOUCHING * chosen.sum():
        raise _not_a_mask()
    return chosen


def _not_a_mask() -> Refusal:
    return Refusal("This looks like a scan, or a mask of something far larger than a spinal canal. Give the mask.")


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


def is_painted(fractions: Volume, points_ras: Array) -> Array:
    """Whether each point lies in an axial slice of whole voxels, which is what `with_edits` makes of an edited one."""
    upright = fractions.upright()
    is_whole = np.count_nonzero((upright.voxels > 0) & (upright.voxels < 1), (0, 1)) == 0
    return np.asarray(
        is_whole[np.clip(np.rint(upright.grid.to_ijk(points_ras)[:, 2]), 0, len(is_whole) - 1).astype(int)]
    )
