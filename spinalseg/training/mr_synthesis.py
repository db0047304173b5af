"""Invented cords with exactly known edges: the contrasts and diseases for which there are no labels."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from spinalseg.geometry.volume import Array
from spinalseg.phantoms.frame import blend, ellipse_depth
from spinalseg.training.mr_examples import Example, coarsened, on_axes, scanned, smooth_noise, tilted

PIXEL_MM = 0.55


def synthesise(reach_mm: float, rng: np.random.Generator, cordless: bool = False) -> Example:
    """With `cordless`, the sac holds only roots, or a brainstem too large to be cord."""
    gap_mm = rng.choice([1.0, 1.5, 3.0, 5.0, 9.0], p=[0.2, 0.25, 0.25, 0.2, 0.1])
    spacing_mm = np.array([PIXEL_MM, PIXEL_MM, gap_mm])
    shape = (*[int(2 * reach_mm / PIXEL_MM)] * 2, max(5, int(32 / gap_mm)))
    x, y, z = np.meshgrid(
        *(((np.arange(n) - n / 2) * mm).astype(np.float32) for n, mm in zip(shape, spacing_mm)),
        indexing="ij",
        sparse=True,
    )
    # The drift through the slices is kept small, to stay inside the grid; the stretch stands in for a steeper tilt.
    x, y = x - z * np.float32(rng.normal(0, 0.04)), y - z * np.float32(np.clip(rng.normal(0, 0.12), -0.2, 0.2))

    def field(*period_mm: float) -> Array:
        return smooth_noise(shape, period_mm / spacing_mm, rng)

    def inside(depth_mm: Array) -> Array:
        return np.clip(0.5 + depth_mm / PIXEL_MM, 0, 1)

    cord, sac = _geometry(x, y, z, field(7, 7, 25), rng)
    if cordless and rng.random() < 0.45:
        half_deep = rng.uniform(6.8, 13)
        cord = ellipse_depth(x, y, half_deep * rng.uniform(1, 1.4), half_deep) + 0.5 * field(7, 7, 25)
        sac = cord + rng.uniform(1, 9) + 2 * field(12, 12, 25)
    elif cordless:
        cord = np.full(shape, -5, np.float32)
    cord_signal, fluid_signal, tissue_signal = _signals(rng, cordless)
    image = tissue_signal * _surroundings(x, y, field, inside, rng)
    image = blend(image, inside(sac + rng.uniform(0, 1.8)), np.float32(tissue_signal * rng.uniform(0.1, 0.7)))
    fluid = fluid_signal * (1 + rng.uniform(0, 0.12) * field(5, 5, 10))
    roots = np.clip(2 * (field(1.6, 1.6, 12) - rng.uniform(0.6, 2.8)), 0, 1)
    image = blend(image, inside(sac), blend(fluid, roots, cord_signal))
    # Grey matter, and lesions up to as bright as fluid that may reach the surface.
    matter = inside(np.minimum(cord - 1.2, 1 + 1.5 * field(2, 2, 60) - abs(abs(x) - abs(y))))
    tissue = cord_signal * (1 + rng.uniform(-0.08, 0.25) * matter + rng.uniform(0, 0.04) * field(3, 3, 8))
    if rng.random() < 0.45:
        angle = rng.uniform(0, 2 * np.pi)
        side = np.float32(np.cos(angle)) * x + np.float32(np.sin(angle)) * y + field(5, 5, 10) * rng.uniform(0, 1)
        lesion = inside(np.minimum(side - rng.uniform(-0.8, 2), rng.uniform(3, 10) - abs(z - rng.uniform(-8, 8))))
        tissue = blend(tissue, lesion * min(1.0, rng.uniform(0.4, 1.7)), fluid_signal)
    image = blend(image, inside(cord), tissue).astype(np.float32)
    blur = rng.uniform(0.1, 0.7) / PIXEL_MM
    image = ndimage.gaussian_filter(image, (blur, blur, 0))
    if rng.random() < 0.3:  # Ringing.
        image += rng.uniform(0, 0.7) * (image - ndimage.gaussian_filter(image, (2, 2, 0)))
    example = Example(on_axes(image, spacing_mm), on_axes(inside(cord) * (not cordless), spacing_mm), complete=True)
    if rng.random() < 0.15:
        example = tilted(example, rng)
    return scanned(
        coarsened(example, rng) if rng.random() < 0.75 else example, rng, 0.06 * abs(cord_signal - fluid_signal) + 0.004
    )


def _geometry(x: Array, y: Array, z: Array, wobble: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Depths inside the cord and inside its sac."""
    half_across = rng.uniform(3.0, 7.6)
    half_deep = np.clip(half_across * rng.uniform(0.52, 0.95), 2.3, 5.2) * rng.choice([1, 1, rng.uniform(1, 1.3)])
    gaps = np.maximum(rng.normal((3.6, 2.4), (1.8, 1.5)), 0.05)
    shift = gaps * np.clip(rng.normal(0, (0.3, 0.6)), -1, 1)
    size, press = 1 + z * np.float32(rng.normal(0, 0.003)), 0 * z
    draw = rng.random()
    if draw < 0.25:  # Compression, which leaves no fluid in front or behind.
        press = np.exp(-(((z - rng.uniform(-10, 10)) / rng.uniform(3, 9)) ** 2))
    elif draw < 0.37:  # The conus, and the empty sac below it.
        size = np.sqrt(np.clip((rng.uniform(-25, 20) - z) / 25, 1e-4, 1))
    across = half_across * size * (1 + press * rng.uniform(0, 0.2))
    deep = half_deep * size * (1 - press * rng.uniform(0.2, 0.6))
    dent = press * rng.uniform(0, 0.4) * deep * np.exp(-(((x - rng.uniform(-3, 3)) / 3) ** 2)) * (y > 0)
    bent = y + np.float32(rng.normal(0, 0.012)) * x**2
    cord = (
        ellipse_depth(x, bent, across.astype(np.float32), deep.astype(np.float32))
        - dent
        + wobble * rng.uniform(0, 0.22)
    )
    sac_deep = blend(half_deep + gaps[1] + 0 * z, press, deep).astype(np.float32)
    sac = ellipse_depth(
        x - np.float32(shift[0]),
        y - np.float32(rng.uniform(0, 0.03)) * (x**2 - 20) - np.float32(shift[1]) * (1 - press),
        float(half_across + gaps[0]),
        sac_deep,
    )
    cord = np.where(size > 0.05, cord, -5)
    return cord.astype(np.float32), np.maximum(sac - dent, cord).astype(np.float32)


def _signals(rng: np.random.Generator, cordless: bool) -> tuple[float, float, float]:
    """Of cord, fluid and the tissue around the spine."""
    kind = rng.choice(["T2", "T2*", "T1", "diffusion"], p=[0.5, 0.1, 0.4, 0] if cordless else [0.29, 0.23, 0.38, 0.1])
    if kind == "T2":
        return rng.uniform(0.15, 0.55), 1.0, rng.uniform(0.08, 0.5)
    if kind == "T2*":
        return rng.uniform(0.55, 0.88), 1.0, rng.uniform(0.3, 0.9)
    if kind == "T1":
        return 0.6, rng.uniform(0.08, 0.45), rng.uniform(0.3, 0.8)
    return 1.0, rng.uniform(0.1, 0.6), rng.uniform(0.1, 0.4)


def _surroundings(
    x: Array, y: Array, field: Callable[..., Array], inside: Callable[[Array], Array], rng: np.random.Generator
) -> Array:
    """Muscle, streaks of fat, round vessels and a vertebral body, with a mean of about 1."""
    image = 1 + rng.uniform(0, 0.3) * field(*rng.uniform(2, 6, 2), 12)
    for _ in range(2):
        patches = np.clip(3 * (field(*rng.uniform(4, 14, 2), 14) - rng.uniform(0.3, 1.5)), 0, 1)
        image = blend(image, patches, np.float32(rng.uniform(0, 2.2)))
    vessel = rng.uniform(1.5, 4) - np.hypot(abs(x) - rng.uniform(13, 22), y - rng.uniform(3, 16))
    image = blend(image, inside(vessel), np.float32(rng.uniform(0, 2.5)))
    body = ellipse_depth(x, y - rng.uniform(15, 20), rng.uniform(9, 16), rng.uniform(7, 11))
    return blend(
        blend(image, inside(body + 1), np.float32(0.3)),
        inside(body),
        rng.uniform(0.2, 1.6) * (1 + 0.2 * field(30, 30, 6)),
    )
