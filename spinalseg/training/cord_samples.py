"""What the cord's two networks learn from an example, through the same features as at run time."""

import numpy as np
from scipy import ndimage

from spinalseg.cord import ribbon
from spinalseg.cord.region import BLOCK, Patches
from spinalseg.cord.stack import search_spacing_mm
from spinalseg.geometry.resample import regrid
from spinalseg.geometry.sections import Sections, ray_angles
from spinalseg.geometry.tube import Tube
from spinalseg.geometry.volume import Array
from spinalseg.training.mr_examples import Example, smooth_noise, with_surface_lesion, zero_filled

MAX_SLICES = 9

# Each source has its own voxel size, and draws its labels a little tighter or looser than the others. A network that
# could tell the source by its voxels would give one cord areas a tenth apart, depending on how the scan was stored.
# So the outline network sees many scans on finer pixels, and is told voxel sizes that are too noisy to go by.
ZERO_FILLED_SHARE = 0.45
LOG_PIXEL_SCATTER = 0.5  # Both sides of a pixel share it, so a sagittal stack still shows as one.
LOG_GAP_RANGE = (float(np.log(0.7)), float(np.log(20.0)))  # The gaps are in mm.


def _turned(centres: Array, rng: np.random.Generator) -> Sections:
    angle = np.clip(rng.normal(0, rng.choice([0.08, 0.3])), -0.6, 0.6)
    axes = ((np.cos(angle), np.sin(angle), 0), (-np.sin(angle), np.cos(angle), 0))
    return Sections(centres, *(np.tile(axis, (len(centres), 1)) for axis in axes))


def region_samples(example: Example, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Blocks on the cord, beside it and anywhere, with their pixels' labels."""
    image = regrid(example.image, search_spacing_mm(example.image))
    first = int(rng.integers(max(1, image.grid.shape[2] - MAX_SLICES + 1)))
    slices = np.arange(first, min(first + MAX_SLICES, image.grid.shape[2]))
    middle = np.array(image.grid.shape[:2]) / 2 + rng.uniform(-2, 2, 2)
    sections = _turned(image.grid.to_ras([(*middle, k) for k in slices]), rng)
    right, front = (np.arange(n) - n / 2 for n in np.maximum(np.array(image.grid.shape[:2]) // BLOCK, 1) * BLOCK)
    points = sections.points(right[None, :, None], front[None, None, :])
    patches = Patches(image.sample(points), image.grid.spacing_mm[2])
    label = example.label.sample(points, outside=0) > 0.5
    targets = (
        label.reshape(len(slices), -1, BLOCK, len(front) // BLOCK, BLOCK)
        .transpose(0, 1, 3, 2, 4)
        .reshape(*patches.blocks, -1)
    )
    cord = targets.any(-1)
    near = ndimage.maximum_filter(cord, (1, 5, 5))
    known = np.ones_like(cord)
    if not example.complete:
        rows = np.clip(np.rint(example.label.grid.to_ijk(sections.centres)[:, 2]), 0, example.label.grid.shape[2] - 1)
        known &= example.labelled_slices[rows.astype(int), None, None]
    groups = (cord, 0.36), (near & ~cord, 0.24), (~near, 0.4 if cord.any() else 0.8)
    blocks = np.concatenate(
        [rng.permutation(np.argwhere(group & known))[: int(share * count)] for group, share in groups]
    )
    return patches.features(blocks), targets[tuple(blocks.T)]


def outline_samples(example: Example, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Rays of an outline that is wrong as the path's would be, with the labels along them."""
    labelled = np.flatnonzero(example.labelled_slices)
    if len(labelled) < 2:
        return np.empty((0, ribbon.FEATURE_COUNT), np.float32), np.empty((0, len(ribbon.ANSWER_OFFSETS_MM)), bool)
    centres = example.label.grid.to_ras(example.centres_ijk[labelled])
    gap_mm = example.image.grid.spacing_mm[2]
    centres[:, :2] += 0.3 * smooth_noise((len(centres), 2), (max(8 / gap_mm, 1), 0.3), rng)
    truth = Tube.from_mask(example.label, _turned(centres, rng), ribbon.RAYS, 10.5)
    # Only the label's coarse shape may reach the features, or they would give the answer away.
    radii = ndimage.gaussian_filter1d(truth.radii_mm, rng.uniform(1.5, 8) / gap_mm, axis=0, mode="nearest")
    radii = np.fft.irfft(np.fft.rfft(radii)[:, : rng.choice([3, 3, 5])], ribbon.RAYS)
    angles = ray_angles(ribbon.RAYS)
    waves = np.array([angles * 0 + 1, *(wave(k * angles) / k**0.8 for k in range(1, 6) for wave in (np.cos, np.sin))])
    errors = smooth_noise((len(centres), len(waves)), (max(rng.uniform(5, 30) / gap_mm, 1), 0.3), rng) @ waves
    tube = Tube(truth.sections, np.maximum(radii + errors * rng.uniform(0.15, 0.65), 0.8))
    if rng.random() < 0.25:
        example = with_surface_lesion(example, rng)
    if rng.random() < ZERO_FILLED_SHARE:
        example = zero_filled(example, rng)
    # Seeing every edge both ways around keeps the network from placing it differently on T1 and T2.
    image = example.image.with_voxels(example.image.voxels * rng.choice(np.array([-1, 1], np.float32)))
    features = ribbon.Ribbon.around(tube, image).features().reshape(-1, ribbon.FEATURE_COUNT)
    features[:, ribbon.LOG_PIXEL] += rng.normal(0, LOG_PIXEL_SCATTER, (len(features), 1))
    features[:, ribbon.LOG_GAP] = rng.uniform(*LOG_GAP_RANGE, len(features))
    rays = rng.permutation(len(features))[:count]
    points = tube.sections.ray_points(np.maximum(tube.radii_mm[..., None] + ribbon.ANSWER_OFFSETS_MM, 0))
    return features[rays], example.label.sample(points.reshape(len(features), -1, 3)[rays]) > 0.5
