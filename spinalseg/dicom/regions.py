"""A mask and its margins on a DICOM series' slices, as voxels and as closed contours."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinalseg.errors import Refusal
from spinalseg.geometry.resample import onto
from spinalseg.geometry.volume import Array, Grid, Volume
from spinalseg.progress import Progress
from spinalseg.results import Origin
from spinalseg.structures import Structure

MAX_MARGIN_MM = 50.0
CELL_MM = 0.3


@dataclass(frozen=True, eq=False)
class Source:
    """A mask, and what a file must say of it and of its margins."""

    fractions: Volume
    structure: Structure
    origin: Origin
    description: str


@dataclass(frozen=True, eq=False)
class Region:
    """One structure to export, on cells finer than the series' pixels."""

    name: str
    source: Source
    is_margin: bool
    cells: Volume  # True or false, in the series' slices, with each pixel split into `splits` x `splits` cells.
    splits: int

    def voxels_on(self, grid: Grid) -> Array:
        """Whether each voxel of the series is at least half inside."""
        n, (width, height, count) = self.splits, self.cells.grid.shape
        shares = self.cells.voxels.reshape(width // n, n, height // n, n, count).mean((1, 3))
        return (
            Volume(shares >= 0.5, self.cells.grid.shifted(((n - 1) / 2, (n - 1) / 2, 0), (n, n, 1)))
            .placed_on(grid)
            .voxels
        )

    def contours(self) -> Iterator[Array]:
        """Closed polygons in RAS, along the cells' edges.

        Through voxel centres they would lose an eighth of the volume.
        """
        for k in range(self.cells.grid.shape[2]):
            for loop in edge_loops(self.cells.voxels[..., k]):
                # The middles of fine steps make a smooth line, which cuts inwards as often as outwards.
                points = _corners_only((loop + np.roll(loop, -1, 0)) / 2 if self.splits > 1 else loop)
                yield self.cells.grid.to_ras(np.column_stack([points, np.full(len(points), k)]))


def checked_margins(margins_mm: Sequence[float]) -> list[float]:
    """Each once, and without zero, which adds nothing."""
    if not all(0 <= mm <= MAX_MARGIN_MM for mm in margins_mm):
        raise Refusal(f"The margin must be from 0 to {MAX_MARGIN_MM:.0f} mm.")
    return [mm for mm in dict.fromkeys(margins_mm) if mm]


def regions_on(
    source: Source, series: Grid, names: Sequence[str], margins_mm: Sequence[float], progress: Progress
) -> list[Region]:
    """The mask's own, and one for each margin. `names` has one for each."""
    fractions = source.fractions
    points = fractions.grid.to_ras(np.argwhere(fractions.voxels >= 0.5))
    if (share := series.contains(points).mean()) < 0.98:
        raise Refusal(
            f"Only {share:.0%} of the mask lies within the DICOM series. Give the series that the mask was made from."
        )
    box = series.box_around(points, max(margins_mm, default=0) + fractions.grid.spacing_mm.max() + 1)
    shares = onto(fractions, series.part(box))
    is_soft = bool((abs(shares.voxels - 0.5) < 0.45).any())
    fine_splits = int(np.clip(np.ceil(series.spacing_mm[:2].max() / CELL_MM), 2, 6))
    own = Region(names[0], source, False, *_cells(shares, fine_splits if is_soft else 1, is_soft))
    cells = own.cells if is_soft or not margins_mm else _cells(shares, fine_splits, False)[0]
    return [
        own,
        *(
            Region(name, source, True, _grown(cells, mm, progress), fine_splits)
            for name, mm in zip(names[1:], margins_mm)
        ),
    ]


def _cells(shares: Volume, splits: int, is_soft: bool) -> tuple[Volume, int]:
    width, height, count = shares.grid.shape
    first = (1 / splits - 1) / 2
    grid = Grid(
        (width * splits, height * splits, count), shares.grid.shifted((first, first, 0), (1 / splits, 1 / splits, 1))
    )
    cells = np.zeros(grid.shape, bool)
    for k, image in enumerate(np.moveaxis(shares.voxels, 2, 0)):
        fine = ndimage.zoom(image, splits, order=int(is_soft), mode="nearest", grid_mode=True)
        # Each slice keeps its area. A fixed level of 0.5 would shave round sections and drop a thin end slice.
        wanted = round(float(image.sum()) * splits**2)
        if is_soft and wanted >= splits**2:
            cells[..., k] = fine >= np.partition(fine.ravel(), -wanted)[-wanted]
        else:
            cells[..., k] = fine >= 0.5
    return _without_holes(Volume(cells, grid.ijk_to_ras)), splits


def _without_holes(cells: Volume) -> Volume:
    """Planning systems disagree on what a contour inside another means, and none of these structures has holes."""
    for k in np.flatnonzero(cells.voxels.any((0, 1))):
        image = cells.voxels[..., k][ndimage.find_objects(cells.voxels[..., k].astype(np.uint8))[0]]
        outside, _ = ndimage.label(np.pad(~image, 1, constant_values=True))
        image[...] = outside[1:-1, 1:-1] != outside[0, 0]
    return cells


def _grown(cells: Volume, margin_mm: float, progress: Progress) -> Volume:
    """Everything within the margin in 3-D.

    A contour stands for its whole slice, so the next slice is half a gap away.
    """
    spacing_mm, count = cells.grid.spacing_mm, cells.grid.shape[2]
    grown = np.zeros_like(cells.voxels)
    steps = np.arange(-count, count + 1)
    heights_mm = np.maximum(abs(steps) - 0.5, 0) * spacing_mm[2]
    steps, heights_mm = steps[heights_mm <= margin_mm], heights_mm[heights_mm <= margin_mm]
    for k in np.flatnonzero(cells.voxels.any((0, 1))):
        box = ndimage.find_objects(cells.voxels[..., k].astype(np.uint8))[0]
        near = tuple(
            slice(max(part.start - pad, 0), part.stop + pad)
            for part, pad in zip(box, (margin_mm / spacing_mm[:2]).astype(int) + 2)
        )
        distance_mm = (
            ndimage.distance_transform_edt(~cells.voxels[near][..., k], spacing_mm[:2]) - spacing_mm[:2].mean() / 2
        )
        for step, height_mm in zip(steps, heights_mm):
            if 0 <= k + step < count:
                grown[near][..., k + step] |= distance_mm <= np.sqrt(margin_mm**2 - height_mm**2)
        progress.tick()
    return _without_holes(cells.with_voxels(grown))


def edge_loops(image: Array) -> Iterator[Array]:
    """The closed chains of pixel corners around a 2-D mask, anticlockwise around pieces and clockwise around holes."""
    padded = np.pad(image, 1)
    onwards: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
    corners = ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))
    for side, beside in enumerate((padded[1:-1, :-2], padded[2:, 1:-1], padded[1:-1, 2:], padded[:-2, 1:-1])):
        pixels = np.argwhere(image & ~beside)
        for start, end in zip((pixels + corners[side]).tolist(), (pixels + corners[side + 1]).tolist()):
            onwards[tuple(start)].append(tuple(end))
    for first, ends in onwards.items():
        while ends:
            loop = [ends.pop()]
            while loop[-1] != first:
                loop.append(onwards[loop[-1]].pop())
            yield np.array(loop) - 0.5


def _corners_only(loop: Array) -> Array:
    return loop[(loop - np.roll(loop, 1, 0) != np.roll(loop, -1, 0) - loop).any(1)]
