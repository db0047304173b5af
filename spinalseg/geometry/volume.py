"""An array that knows where it lies."""

from dataclasses import dataclass
from itertools import permutations, product
from math import prod
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from spinalseg.errors import Refusal
from spinalseg.geometry.affines import shifted, transformed, untransformed

Array = NDArray[Any]

MAX_VOXELS = 1024 * 1024 * 2048
MAX_EXTENT_MM = 2500.0
MAX_FIELD_LITRES = 2000.0


@dataclass(frozen=True, eq=False)
class Grid:
    """Voxel positions without the voxels. The affine maps (i, j, k, 1) to RAS millimetres, and may be sheared."""

    shape: tuple[int, ...]
    ijk_to_ras: Array

    @property
    def axes_mm(self) -> Array:
        """Columns are the world steps along i, j and k."""
        return self.ijk_to_ras[:3, :3]

    @property
    def spacing_mm(self) -> Array:
        """The length of a step along i, j and k."""
        return np.linalg.norm(self.axes_mm, axis=0)

    @property
    def directions(self) -> Array:
        """Columns are the unit vectors along i, j and k."""
        return self.axes_mm / self.spacing_mm

    @property
    def voxel_mm3(self) -> float:
        """The volume of one voxel."""
        return float(abs(np.linalg.det(self.axes_mm)))

    def to_ras(self, ijk: ArrayLike) -> Array:
        """Voxel indices (..., 3), which may be fractional, as world points."""
        return transformed(self.ijk_to_ras, ijk)

    def to_ijk(self, ras: ArrayLike) -> Array:
        """World points (..., 3) as fractional voxel indices."""
        return untransformed(self.ijk_to_ras, ras)

    def contains(self, ras: ArrayLike, slack_voxels: float | Array = 0.5) -> Array:
        """Whether each point lies within `slack_voxels` of the outermost voxels' centres."""
        ijk = self.to_ijk(ras)
        return np.asarray(((ijk >= -slack_voxels) & (ijk <= np.array(self.shape) - 1 + slack_voxels)).all(-1))

    def corners_ras(self) -> Array:
        """The centres of the eight corner voxels."""
        return self.to_ras(list(product(*((0, n - 1) for n in self.shape))))

    def box_around(self, ras: Array, margin_mm: float = 0.0) -> tuple[slice, ...]:
        """The part of the grid that holds the points and a margin around them. It may be empty."""
        ijk = self.to_ijk(ras).reshape(-1, 3)
        margin = margin_mm * np.linalg.norm(np.linalg.inv(self.axes_mm), axis=1)
        low = np.clip(np.floor(ijk.min(0) - margin), 0, self.shape).astype(int)
        high = np.clip(np.ceil(ijk.max(0) + margin) + 1, 0, self.shape).astype(int)
        return tuple(slice(a, b) for a, b in zip(low, high))

    def shifted(self, first_ijk: ArrayLike, step: ArrayLike = 1.0) -> Array:
        """The affine of a grid that starts at `first_ijk` and moves `step` of our voxels at a time."""
        return shifted(self.ijk_to_ras, first_ijk, step)

    def part(self, box: tuple[slice, ...]) -> "Grid":
        """The grid of a box of our voxels."""
        return Grid(tuple(int(side.stop - side.start) for side in box), self.shifted([side.start for side in box]))

    def part_around(self, other: "Grid") -> "Grid":
        """Those of our voxels that the other grid reaches."""
        return self.part(self.box_around(other.corners_ras()))

    def widened_to(self, other: "Grid") -> "Grid":
        """Our voxels, continued until they hold the other grid too, and one further."""
        ijk = self.to_ijk(np.concatenate([self.corners_ras(), other.corners_ras()])).round(3)
        low, high = np.floor(ijk.min(0)) - 1, np.ceil(ijk.max(0)) + 1
        return Grid(tuple(int(n) for n in high - low + 1), self.shifted(low))

    def matches(self, other: "Grid", tolerance_mm: float = 0.05) -> bool:
        """Whether both have the same voxels in the same places."""
        return self.shape == other.shape and bool(abs(self.corners_ras() - other.corners_ras()).max() < tolerance_mm)

    def ras_order(self) -> tuple[int, ...]:
        """The voxel axes that run nearest to right, anterior and superior."""
        return self.ras_orders()[0]

    def ras_orders(self) -> list[tuple[int, ...]]:
        """The same, followed by any other order that is nearly as good, as happens at about 45 degrees."""
        fits = {order: abs(self.directions[(0, 1, 2), order]).sum() for order in permutations(range(3))}
        return sorted(
            (order for order in fits if fits[order] > max(fits.values()) - 0.1), key=lambda order: -fits[order]
        )

    def require_within_limits(self) -> None:
        """Refuses a grid with too many voxels, or larger than any body."""
        extent_mm = self.spacing_mm * self.shape
        if prod(self.shape) > MAX_VOXELS:
            raise Refusal(
                f"The image claims {' x '.join(map(str, self.shape))} voxels, over the limit of 1024 x 1024 x 2048 "
                "in all. Crop it to the spine, or export it again if its header is damaged."
            )
        if extent_mm.max() > MAX_EXTENT_MM or extent_mm.prod() > MAX_FIELD_LITRES * 1e6:
            raise Refusal(
                f"The image spans {' x '.join(f'{mm:.0f}' for mm in extent_mm)} mm, more than any body. "
                "Correct the voxel spacing in its header, which must be in millimetres."
            )


@dataclass(frozen=True, eq=False)
class Volume:
    """A 3-D image that knows where it lies.

    Parameters
    ----------
    voxels : numpy.ndarray
        Indexed [i, j, k], as in nibabel. Transpose an array from SimpleITK or Slicer.
    ijk_to_ras : numpy.ndarray
        The 4 x 4 affine that maps those indices to RAS millimetres.

    Raises
    ------
    Refusal
        If the array is not one real 3-D volume, or the affine is not finite and invertible.

    Examples
    --------
    >>> volume = spinalseg.Volume(np.zeros((4, 5, 6)), np.diag([2.0, 2.0, 3.0, 1.0]))
    >>> volume.grid.to_ras([1, 1, 1]).tolist()
    [2.0, 2.0, 3.0]
    """

    voxels: Array
    ijk_to_ras: Array

    def __post_init__(self) -> None:
        voxels, affine = np.asanyarray(self.voxels), np.asarray(self.ijk_to_ras, float)
        if voxels.ndim > 3 and prod(voxels.shape[3:]) == 1:
            voxels = voxels.reshape(voxels.shape[:3], order="A")
        require_scalar_volume(voxels.shape, voxels.dtype.kind == "c")
        if affine.shape != (4, 4) or not np.isfinite(affine).all() or abs(np.linalg.det(affine[:3, :3])) < 1e-12:
            raise Refusal("The image's geometry is not a valid 4 x 4 affine. Export the scan again.")
        object.__setattr__(self, "voxels", voxels)
        object.__setattr__(self, "ijk_to_ras", affine)

    @property
    def grid(self) -> Grid:
        """Its geometry, without the voxels."""
        return Grid(self.voxels.shape, self.ijk_to_ras)

    def with_voxels(self, voxels: Array) -> Self:
        """Other values in the same places."""
        return type(self)(voxels, self.ijk_to_ras)

    def cropped(self, box: tuple[slice, ...]) -> Self:
        """A view of a box of the voxels, which stay where they were in the world."""
        return type(self)(self.voxels[box], self.grid.shifted([part.start or 0 for part in box]))

    def placed_on(self, grid: Grid) -> Self:
        """On another stretch of the same voxels, with zeros where this has none."""
        whole = np.zeros(grid.shape, self.voxels.dtype, order="F")
        first = np.rint(grid.to_ijk(self.ijk_to_ras[:3, 3])).astype(int)
        low, high = np.clip(first, 0, grid.shape), np.clip(first + self.voxels.shape, 0, grid.shape)
        whole[tuple(map(slice, low, high))] = self.voxels[tuple(map(slice, low - first, high - first))]
        return type(self)(whole, grid.ijk_to_ras)

    def flipped(self, axis: int) -> Self:
        """The same image in the world, stored backwards along one axis."""
        unit = np.eye(3)[axis]
        return type(self)(
            np.flip(self.voxels, axis), self.grid.shifted(unit * (self.grid.shape[axis] - 1), 1 - 2 * unit)
        )

    def upright(self, order: tuple[int, ...] | None = None) -> Self:
        """The same image, as a view whose i, j and k run nearest to right, anterior and superior."""
        order = order or self.grid.ras_order()
        volume = type(self)(self.voxels.transpose(order), self.ijk_to_ras[:, [*order, 3]])
        for axis in np.flatnonzero(np.diag(volume.ijk_to_ras)[:3] < 0):
            volume = volume.flipped(int(axis))
        return volume

    def occupied_box(self, margin: int = 0) -> tuple[slice, ...] | None:
        """The box around all voxels that are not zero."""
        box = [slice(None)] * 3
        for axis in memory_order(self.voxels):
            used = np.flatnonzero(self.voxels[tuple(box)].any(tuple(a for a in range(3) if a != axis)))
            if not len(used):
                return None
            box[axis] = slice(max(used[0] - margin, 0), min(used[-1] + 1 + margin, self.voxels.shape[axis]))
        return tuple(box)

    def sample(self, ras: Array, outside: float | None = None) -> Array:
        """Trilinear values at points (..., 3). Past the edge the last voxel repeats, unless `outside` is given."""
        to_ijk = np.linalg.inv(self.ijk_to_ras)[:3]
        ijk = to_ijk[:, :3] @ ras.reshape(-1, 3).T  # A row for each axis, as scipy takes them.
        ijk += to_ijk[:, 3:]
        values = scipy.ndimage.map_coordinates(self.voxels, ijk, np.float32, order=1, mode="nearest")
        if outside is not None:
            values[((ijk < -0.5) | (ijk > np.reshape(self.voxels.shape, (3, 1)) - 0.5)).any(0)] = outside
        return values.reshape(ras.shape[:-1])


@dataclass(frozen=True, eq=False)
class Scan(Volume):
    """A volume as it was read, with what its files say beyond the voxels."""

    modality: str = ""  # "CT" or "MR", where a header tells.
    notices: tuple[str, ...] = ()


def require_scalar_volume(shape: tuple[int, ...], is_complex: bool = False) -> None:
    """Refuses a single slice, a time series or complex numbers."""
    if len(shape) < 3:
        raise Refusal("The image is a single slice. Give the whole 3-D scan, or the folder of its DICOM files.")
    if prod(shape[3:]) > 1:
        raise Refusal(f"The image is a time series of {prod(shape[3:])} volumes. Give one of them, or their mean.")
    if is_complex:
        raise Refusal("The image holds complex numbers. Give its magnitude.")


def binary(fractions: Volume) -> Volume:
    """The voxels that are at least half inside, as uint8."""
    return fractions.with_voxels((fractions.voxels >= 0.5).astype(np.uint8))


def memory_order(voxels: Array) -> Array:
    """The axes from slowest to fastest, which is the order that reads an array quickest."""
    return np.argsort([-abs(stride) for stride in voxels.strides], kind="stable")
