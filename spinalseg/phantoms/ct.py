"""A CT of a spine: bodies, discs, pedicles, open foramina and laminae around an elliptical canal."""

from dataclasses import dataclass

import numpy as np

from spinalseg.geometry.volume import Array
from spinalseg.phantoms.frame import Frame, Rendered, blend, ellipse_depth

FAT_HU, MUSCLE_HU, CANAL_HU, DISC_HU, METAL_HU = -90.0, 50.0, 25.0, 85.0, 3000.0


@dataclass(frozen=True)
class CtPhantom:
    """Heights are in mm from the middle of the scan. Anatomy is given at full size, and `scale` shrinks all of it."""

    size_mm: tuple[float, float, float] = (110, 130, 150)
    spacing_mm: tuple[float, float, float] = (1.0, 1.0, 1.25)
    canal_mm: tuple[float, float] = (21.0, 16.0)  # Across, and front to back.
    level_mm: float = 27.0
    scale: float = 1.0
    scoliosis_deg: float = 0.0
    bow_mm: float = -12.0
    cortex_hu: float = 800.0
    marrow_hu: float = 220.0
    blur_mm: float = 0.5
    noise_hu: float = 15.0
    sac_hu: float | None = None  # Contrast in the fluid around the cord.
    spur_mm: float = 0.0  # On the front wall, at height 0.
    laminectomy_mm: tuple[float, float] | None = None
    screws_at_mm: float | None = None
    skull_at_mm: float | None = None  # The foramen magnum.
    legs_at_mm: float | None = None  # Below this the spine gives way to two femurs.
    seed: int = 0

    def render(self) -> Rendered:
        """The scan in HU, with its true canal."""
        frame = Frame(self.size_mm, self.spacing_mm, self.scoliosis_deg, self.bow_mm, forward_mm=8)
        top = np.inf if self.skull_at_mm is None else self.skull_at_mm
        bottom = -np.inf if self.legs_at_mm is None else self.legs_at_mm
        spine = (frame.along < top) & (frame.along > bottom)
        canal = self._canal_depth(frame)
        hu = self._vertebrae(frame, canal, self._soft_tissue(frame), spine)
        if self.sac_hu is not None:
            cord = ellipse_depth(frame.right, frame.front, 4.5 * self.scale, 3.5 * self.scale)
            hu = blend(hu, frame.inside(np.minimum(canal - 1.0, -cord)) * spine, self.sac_hu)
        if self.skull_at_mm is not None:
            hu = self._skull(frame, hu, self.skull_at_mm)
        if self.legs_at_mm is not None:
            shaft = 14 - np.hypot(abs(frame.x) - 35, frame.y - 15) + 0 * frame.z
            hu = blend(
                blend(hu, frame.inside(shaft) * (frame.z < bottom - 20), 1200),
                frame.inside(shaft - 6) * (frame.z < bottom - 20),
                -30,
            )
        if self.screws_at_mm is not None:
            hu = self._screws(frame, hu, self.screws_at_mm)
        scan = frame.volume(hu, self.blur_mm)
        noisy = scan.voxels + np.random.default_rng(self.seed).normal(0, self.noise_hu, scan.voxels.shape)
        truth = frame.volume(frame.inside(canal) * spine)
        return Rendered(scan.with_voxels(noisy.round().astype(np.int16)), truth, frame.line(top, bottom))

    def _canal_depth(self, frame: Frame) -> Array:
        half_across, half_deep = (mm * self.scale / 2 for mm in self.canal_mm)
        depth = ellipse_depth(frame.right, frame.front, half_across, half_deep)
        if self.spur_mm:
            spur = np.sqrt(frame.right**2 + (frame.front - half_deep) ** 2 + frame.along**2) - self.spur_mm
            depth = np.minimum(depth, spur)
        return depth

    def _soft_tissue(self, frame: Frame) -> Array:
        right, front = frame.right / self.scale, frame.front / self.scale
        hu = np.full(right.shape, FAT_HU, np.float32)
        hu = blend(hu, frame.inside(ellipse_depth(abs(right) - 22, front + 24, 26, 21)), MUSCLE_HU)
        hu = blend(hu, frame.inside(ellipse_depth(right, front - 14, 32, 40)), MUSCLE_HU - 15)
        hu = blend(hu, frame.inside(11 - np.hypot(right + 14, front - 54)), MUSCLE_HU + 20)  # The aorta.
        return blend(hu, frame.inside(-front - 52 + 0.004 * right**2), -1000.0)

    def _vertebrae(self, frame: Frame, canal: Array, hu: Array, spine: Array) -> Array:
        size = self.scale
        right, front, level = frame.right, frame.front, self.level_mm * size
        half_deep = self.canal_mm[1] * size / 2

        def slab(centre: float, height: float) -> Array:
            """Depth inside one slab per level; both arguments are shares of a level."""
            return level * (height / 2 - abs((frame.along / level - centre + 0.5) % 1 - 0.5))

        column = ellipse_depth(right, front - half_deep - 12 * size, 19 * size, 15.5 * size)
        ring = canal + 6 * size
        pedicles = np.minimum(np.minimum(ring, slab(0.05, 0.45)), front + 0.6 * half_deep)
        laminae = np.minimum(np.minimum(ring, slab(-0.08, 0.65)), -front - 0.4 * half_deep)
        spinous = np.minimum(
            ellipse_depth(right, front + half_deep + 15 * size, 3.5 * size, 15 * size), slab(-0.2, 0.5)
        )
        wings = np.minimum(ellipse_depth(right, front + 0.6 * half_deep, 33 * size, 4 * size), slab(0.05, 0.33))
        bone = np.maximum.reduce([np.minimum(column, slab(0, 0.78)), pedicles, wings, laminae, spinous])
        if self.laminectomy_mm:
            lower, upper = self.laminectomy_mm
            bone = np.where((frame.along > lower) & (frame.along < upper) & (front < -abs(right) / 2), -5, bone)
        bone = np.where(spine, np.minimum(bone, -canal), -5)
        hu = blend(hu, frame.inside(column) * spine, DISC_HU)
        hu = blend(hu, frame.inside(canal) * spine, CANAL_HU)
        return blend(blend(hu, frame.inside(bone), self.cortex_hu), frame.inside(bone - 1.6), self.marrow_hu)

    def _skull(self, frame: Frame, hu: Array, base_mm: float) -> Array:
        vault = 75 - np.sqrt(frame.right**2 + frame.front**2 + (frame.z - base_mm - 72) ** 2)
        foramen = 14 * self.scale - np.hypot(frame.right, frame.front)
        hu = blend(hu, frame.inside(vault + 3), np.float32(self.cortex_hu))
        return blend(hu, frame.inside(np.maximum(vault - 3, np.minimum(foramen, vault + 4))), 35.0)

    def _screws(self, frame: Frame, hu: Array, height_mm: float) -> Array:
        aside = abs(frame.right) - self.canal_mm[0] * self.scale / 2 - 4
        screws = np.minimum(2.5 - np.hypot(aside, frame.along - height_mm), 24 - abs(frame.front - 3))
        streaks = 350 * np.sin(9 * np.arctan2(frame.front, aside)) * np.exp(-(((frame.z - height_mm) / 4) ** 2))
        return blend(hu + streaks, frame.inside(screws), METAL_HU)
