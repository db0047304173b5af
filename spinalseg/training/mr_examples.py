"""Short labelled stacks cut from real MR scans, with new sizes, contrasts and flaws."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, signal

from spinalseg.cord.stack import FINEST_MM
from spinalseg.geometry.centreline import interpolate_rows
from spinalseg.geometry.resample import onto, regrid
from spinalseg.geometry.volume import Array, Volume


@dataclass(frozen=True, eq=False)
class Example:
    """Image and label on one grid, as in `Stack.fine`. Slices without any label are unlabelled, unless `complete`."""

    image: Volume
    label: Volume
    complete: bool = False

    @property
    def labelled_slices(self) -> Array:
        """Whether each slice has more than a speck of label."""
        return self.label.voxels.sum((0, 1)) * self.label.grid.spacing_mm[:2].prod() > 8

    @property
    def centres_ijk(self) -> Array:
        """The label's centroid in each slice, or the nearest that there is."""
        label, slices = self.label.voxels, np.arange(self.label.grid.shape[2])
        known = self.labelled_slices
        if not known.any():
            return np.column_stack([np.tile(np.array(label.shape[:2]) / 2, (len(slices), 1)), slices])
        sums = label.sum(1)[:, known], label.sum(0)[:, known]
        centroids = np.stack([np.arange(len(part)) @ part / part.sum(0) for part in sums], 1)
        return np.column_stack([interpolate_rows(slices, slices[known], centroids), slices])


def on_axes(voxels: Array, spacing_mm: Array) -> Volume:
    """A volume whose axes run to the right, to the front and downwards."""
    return Volume(voxels.astype(np.float32, copy=False), np.diag([*(spacing_mm * (1, 1, -1)), 1.0]))


def smooth_noise(shape: tuple[int, ...], period: Array | tuple[float, ...], rng: np.random.Generator) -> Array:
    """A random field of unit variance that changes over `period` voxels along each axis."""
    field = rng.standard_normal([int(n / p) + 4 for n, p in zip(shape, period)], np.float32)
    for n, p in zip(shape, period):
        weights = np.exp(-((np.arange(len(field))[:, None] - 1 - rng.random() - np.arange(n) / p) ** 2) / 0.6)
        field = np.tensordot(field, (weights / np.linalg.norm(weights, axis=0)).astype(np.float32), (0, 0))
    return field


def varied(
    source: Example, centres_ijk: Array, reach_mm: float, rng: np.random.Generator, off_cord: bool = False
) -> Example:
    """A short crop of the source with a new size, contrast, tilt and noise. With `off_cord` it lies anywhere."""
    spacing_mm, shape = source.image.grid.spacing_mm, np.array(source.image.grid.shape)
    count = min(shape[2], max(5, round(36 / spacing_mm[2])))
    first = int(np.clip(rng.integers(-count // 2, shape[2] - count // 2), 0, shape[2] - count))
    centres = centres_ijk[first : first + count, :2]
    if off_cord:
        centres = rng.uniform(0, shape[:2])[None]
    # Some crops end close to the cord, as some scans do.
    margins = np.where(rng.random((2, 2)) < 0.06, rng.uniform(8, 14), reach_mm) / spacing_mm[:2]
    low, high = np.maximum(centres.min(0) - margins[0], 0).astype(int), (centres.max(0) + margins[1]).astype(int) + 1
    box = (slice(low[0], high[0]), slice(low[1], high[1]), slice(first, first + count))
    image, label = source.image.voxels[box], source.label.voxels[box]
    for axis in (0, 2):
        if rng.random() < 0.5:
            image, label = np.flip(image, axis), np.flip(label, axis)
    size = rng.uniform(0.62, 0.9) if rng.random() < 0.3 else rng.uniform(0.88, 1.15)
    spacing_mm = spacing_mm * size * np.exp(rng.normal(0, (0.06, 0.1, 0.15)))
    image = _with_new_contrast(image, label, spacing_mm, rng)
    # Past a label's ends the cord goes on, so there only a crop that misses it is known to hold none.
    passing = centres_ijk[first : first + count, :2]
    misses_cord = not ((passing > low - 10 / spacing_mm[:2]) & (passing < high + 10 / spacing_mm[:2])).all(1).any()
    example = Example(on_axes(image, spacing_mm), on_axes(label, spacing_mm), complete=misses_cord or source.complete)
    if rng.random() < 0.2:
        example = tilted(example, rng)
    return scanned(coarsened(example, rng) if rng.random() < 0.35 else example, rng, 0.04 * image.std() + 1e-4)


def _with_new_contrast(image: Array, label: Array, spacing_mm: Array, rng: np.random.Generator) -> Array:
    draw = rng.random()
    if draw < 0.12:
        image = image.max() - image
    elif draw < 0.3 and label.any():
        # Folding at the cord's own value darkens bright fluid and leaves bone dark, much as T1 does.
        cord = np.quantile(image[label > 0.5 * label.max()], 0.6)
        if np.quantile(image, 0.99) > 1.4 * cord:
            image = np.where(
                image > cord, cord - (image - cord) / (image.max() - cord) * cord * rng.uniform(0.5, 1), image
            )
    elif draw < 0.6:
        image = image ** np.float32(np.exp(rng.normal(0, 0.18)))
    if rng.random() < 0.2:
        lesion = label * np.clip(3 * (smooth_noise(image.shape, (5, 5, 14) / spacing_mm, rng) - 0.8), 0, 1)
        image = image + lesion * rng.uniform(0.3, 1) * (np.quantile(image, rng.choice([0.99, 0.99, 0.2])) - image)
    return image


def with_surface_lesion(example: Example, rng: np.random.Generator) -> Example:
    """Up to half the cord made just like its fluid for 8 to 22 mm, so that only the slices beyond show its edge."""
    image, grid = example.image.voxels, example.image.grid
    cord = onto(example.label, grid).voxels
    core, rim = cord > 0.9, ndimage.binary_dilation(cord > 0.5, np.ones((3, 3, 1)), 2) & (cord < 0.1)
    if not core.any() or not rim.any():
        return example
    fluid = np.quantile(image[rim], rng.uniform(0.7, 0.95) if np.median(image[rim]) > np.median(image[core]) else 0.3)
    centres = grid.to_ijk(example.label.grid.to_ras(example.centres_ijk))[: grid.shape[2]]
    i, j, k = np.indices(grid.shape, sparse=True)
    angle, spacing_mm = rng.uniform(0, 2 * np.pi), grid.spacing_mm
    side_mm = np.cos(angle) * (i - centres[:, 0]) * spacing_mm[0] + np.sin(angle) * (j - centres[:, 1]) * spacing_mm[1]
    reach_mm = rng.uniform(4, 11) - abs(k - rng.uniform(0.3, 0.7) * grid.shape[2]) * spacing_mm[2]
    lesion = np.clip(2 * cord, 0, 1) * np.clip(side_mm - rng.uniform(-0.8, 1.5), 0, 1) * (reach_mm > 0)
    painted = image + lesion * (fluid - image) * min(1.0, rng.uniform(0.7, 1.6))
    return Example(example.image.with_voxels(painted.astype(np.float32)), example.label, example.complete)


def tilted(example: Example, rng: np.random.Generator) -> Example:
    """As if the cord ran up to 42 degrees more steeply through the slices. Whole-pixel shifts add no blur."""
    spacing_mm, axis = example.image.grid.spacing_mm, int(rng.choice([0, 1], p=[0.2, 0.8]))
    count, width = example.image.grid.shape[2], example.image.grid.shape[axis]
    slope = rng.uniform(-0.9, 0.9) * min(1, 3 / spacing_mm[2])
    spacing_mm[axis] *= np.hypot(1, slope)
    shifts = np.rint((np.arange(count) - count / 2) * slope * spacing_mm[2] / spacing_mm[axis]).astype(int)
    margin = abs(shifts).max() // 2
    taken = np.expand_dims(np.clip(np.arange(-margin, width + margin)[:, None] - shifts, 0, width - 1), 1 - axis)
    image, label = (
        on_axes(np.take_along_axis(each.voxels, taken, axis), spacing_mm) for each in (example.image, example.label)
    )
    return Example(image, label, example.complete)


def coarsened(example: Example, rng: np.random.Generator) -> Example:
    """As if scanned with larger pixels, thicker slices, or as a sagittal stack."""
    spacing_mm = example.image.grid.spacing_mm
    pixel_mm = rng.uniform(0.6, 1.3)
    wanted = (rng.uniform(2, 4.5), 0.7, 1.0) if rng.random() < 0.15 else (pixel_mm, pixel_mm, rng.choice([1, 1, 3, 5]))
    wanted_mm = np.maximum(spacing_mm, wanted)
    if example.image.grid.shape[2] * spacing_mm[2] < 3 * wanted_mm[2]:
        wanted_mm[2] = spacing_mm[2]
    image = regrid(example.image, wanted_mm)
    # The label keeps its fine pixels' outline, which is what the networks should recover.
    label = regrid(example.label, (*spacing_mm[:2], wanted_mm[2]))
    return Example(image, label, example.complete)


def zero_filled(example: Example, rng: np.random.Generator) -> Example:
    """Stored on finer pixels with no more detail, as many scanners store a scan."""
    voxels, grid = example.image.voxels, example.image.grid
    pixels_mm = np.maximum(grid.spacing_mm[:2] * rng.uniform(0.45, 0.9), FINEST_MM[:2])
    for axis, pixel_mm in enumerate(pixels_mm):
        count = round(grid.shape[axis] * grid.spacing_mm[axis] / pixel_mm)
        voxels = signal.resample(voxels, max(count, grid.shape[axis]), axis=axis)
    ijk_to_ras = grid.ijk_to_ras @ np.diag([*np.divide(grid.shape, voxels.shape), 1])
    return Example(Volume(voxels.astype(np.float32), ijk_to_ras), example.label, example.complete)


def scanned(example: Example, rng: np.random.Generator, noise: float) -> Example:
    """With a bias field and noise."""
    image, spacing_mm = example.image.voxels, example.image.grid.spacing_mm
    image = image * np.exp(smooth_noise(image.shape, 45 / spacing_mm, rng) * rng.uniform(0, 0.25))
    grain = rng.standard_normal(image.shape, np.float32)
    if rng.random() < 0.4:
        grain = 2 * ndimage.gaussian_filter(grain, (0.7, 0.7, 0))
    image = abs(image + grain * np.float32(noise * np.exp(rng.uniform(-1.5, 2.1))))
    image *= np.float32(rng.uniform(0.4, 1.2) / (np.quantile(image[::2, ::2], 0.99) + 1e-6))
    return Example(example.image.with_voxels(image.astype(np.float32)), example.label, example.complete)
