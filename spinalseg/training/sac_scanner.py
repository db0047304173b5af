"""An invented spine as an MR scanner would show it."""

import numpy as np
from scipy import ndimage

from spinalseg.geometry.resample import regrid
from spinalseg.geometry.volume import Array, Volume
from spinalseg.training.mr_examples import smooth_noise
from spinalseg.training.sac_anatomy import SHAPE, VOXEL_MM, Anatomy, Tissue

# The range of each tissue's signal in T2, STIR, T2*, T1 and diffusion, with fluid at 1 where it is bright.
SIGNALS = {
    Tissue.MUSCLE: ((0.05, 0.35), (0.1, 0.4), (0.35, 0.7), (0.2, 0.5), (0.08, 0.4)),
    Tissue.FAT: ((0.3, 1.35), (0.05, 0.45), (0.2, 0.9), (0.1, 1.3), (0.03, 0.3)),
    Tissue.MARROW: ((0.1, 0.7), (0.08, 0.45), (0.1, 0.4), (0.25, 0.7), (0.03, 0.3)),
    Tissue.CORTEX: ((0.01, 0.15), (0.01, 0.15), (0.03, 0.2), (0.03, 0.2), (0.03, 0.2)),
    Tissue.ANNULUS: ((0.02, 0.2), (0.03, 0.25), (0.15, 0.6), (0.15, 0.4), (0.05, 0.3)),
    Tissue.NUCLEUS: ((0.1, 0.75), (0.15, 0.9), (0.5, 0.95), (0.25, 0.5), (0.1, 0.5)),
    Tissue.LIGAMENT: ((0.04, 0.3), (0.05, 0.3), (0.25, 0.7), (0.2, 0.5), (0.05, 0.3)),
    Tissue.VEIN: ((0.15, 0.85), (0.3, 1.05), (0.4, 1.1), (0.2, 0.7), (0.1, 0.6)),
    Tissue.DURA: ((0.02, 0.35), (0.02, 0.35), (0.1, 0.6), (0.1, 0.4), (0.1, 0.3)),
    Tissue.FLUID: ((1, 1), (1, 1), (1, 1), (0.06, 0.34), (0.1, 0.7)),
    Tissue.NERVE: ((0.15, 0.55), (0.25, 0.6), (0.55, 0.9), (0.35, 0.65), (0.9, 1)),
    Tissue.GREY_MATTER: ((1, 1.15), (1, 1.15), (1, 1.2), (0.9, 1), (0.9, 1.1)),  # Times that of nerve.
}
CONTRAST_SHARES, FIRST_DARK = (0.61, 0.13, 0.13, 0.08, 0.05), 3
IJK_TO_RAS = np.diag([*VOXEL_MM, 1.0]) * (1, 1, -1, 1)


def scan_of(anatomy: Anatomy, contrast: int, rng: np.random.Generator) -> Volume:
    """In one of the contrasts of `SIGNALS`, through random slices."""
    return _scanned(Volume(_signal(anatomy, contrast, rng), IJK_TO_RAS), rng)


def truth_of(anatomy: Anatomy) -> Volume:
    """Its sac, in the same place as its scans."""
    return Volume(anatomy.is_in_sac.astype(np.float32), IJK_TO_RAS)


def _signal(anatomy: Anatomy, contrast: int, rng: np.random.Generator) -> Array:
    signals = np.array([rng.uniform(*SIGNALS[tissue][contrast]) for tissue in Tissue], np.float32)
    signals[Tissue.GREY_MATTER] *= signals[Tissue.NERVE]
    image = signals[anatomy.tissues]
    if rng.random() < 0.3:  # Flowing fluid loses signal.
        lost = rng.uniform(0.2, 0.65) * np.clip(smooth_noise(SHAPE, (4, 4, 14) / VOXEL_MM, rng) - 0.3, 0, 1)
        image *= 1 - lost * (anatomy.tissues == Tissue.FLUID)
    image *= 1 + rng.uniform(0.03, 0.25) * smooth_noise(SHAPE, (3, 3, 5) / VOXEL_MM, rng) * ~anatomy.is_in_sac
    if rng.random() < 0.55:  # Chemical shift moves fat against water.
        fat = image * np.isin(anatomy.tissues, (Tissue.FAT, Tissue.MARROW))
        image += np.roll(fat, rng.choice([-1, 1]) * rng.integers(1, 5), rng.choice([1, 1, 2])) - fat
    image *= np.exp(rng.uniform(0, 0.12) * smooth_noise(SHAPE, (35, 25, 40) / VOXEL_MM, rng))
    if rng.random() < 0.06:  # An artefact's void.
        image *= 1 - rng.uniform(0.4, 0.95) * (abs(np.arange(SHAPE[2]) - rng.uniform(0, SHAPE[2])) < rng.uniform(2, 6))
    return image


def _scanned(fine: Volume, rng: np.random.Generator) -> Volume:
    """As a sagittal stack, an axial stack or a 3-D scan, with its blur, ringing and noise."""
    pixel_mm, kind = rng.uniform(0.6, 1.25), rng.random()
    spacing_mm = np.array([pixel_mm, pixel_mm, max(pixel_mm, 1)])
    if kind < 0.55:
        spacing_mm[0] = rng.uniform(1.8, 5.2)
    elif kind < 0.75:
        spacing_mm[2] = rng.uniform(2, 8)
    scan = regrid(fine.cropped((slice(rng.integers(6), None), slice(None), slice(rng.integers(3), None))), spacing_mm)
    blurred = ndimage.gaussian_filter(
        scan.voxels, np.array([1.5, 1, 1]) * rng.uniform(0.6, 1.2) / spacing_mm, truncate=2
    )
    voxels = scan.voxels + rng.uniform(-1, 0.7) * (scan.voxels - blurred)
    noise = rng.standard_normal((2, *voxels.shape), np.float32) * np.exp(rng.uniform(np.log(0.004), np.log(0.09)))
    return scan.with_voxels(np.hypot(voxels + noise[0], noise[1]).astype(np.float32))
