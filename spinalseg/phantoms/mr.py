"""An MR of a cord in its fluid, between vertebral bodies and muscle."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from spinalseg.geometry.volume import Array
from spinalseg.phantoms.frame import Frame, Rendered, blend, ellipse_depth

SIGNALS = {
    "T1": {"cord": 520, "fluid": 170, "dura": 230, "marrow": 560, "disc": 360, "muscle": 380, "fat": 900},
    "T2": {"cord": 330, "fluid": 950, "dura": 90, "marrow": 200, "disc": 420, "muscle": 150, "fat": 480},
}


@dataclass(frozen=True)
class MrPhantom:
    """Heights are in mm from the middle of the scan."""

    LEVEL_MM: ClassVar[float] = 18.0  # A disc lies at each multiple of this height.

    contrast: Literal["T1", "T2"] = "T2"
    size_mm: tuple[float, float, float] = (56, 80, 100)
    spacing_mm: tuple[float, float, float] = (0.8, 0.8, 1.0)
    cord_mm: tuple[float, float] = (12.0, 8.0)  # Across, and front to back.
    scoliosis_deg: float = 0.0
    bow_mm: float = 10.0
    noise: float = 20.0
    squeezes: tuple[tuple[float, float], ...] = ()  # Height, and the depth left there, with no fluid around it.
    pinches: tuple[tuple[float, float], ...] = ()  # Height, and the width left there, with no fluid beside it.
    lesion_mm: tuple[float, float] | None = None  # As bright as fluid on T2, in the right half.
    void_mm: tuple[float, float] | None = None
    conus_at_mm: float | None = None
    medulla_at_mm: float | None = None
    seed: int = 0

    def render(self) -> Rendered:
        """The scan with Rician noise, and its true cord and sac."""
        frame = Frame(self.size_mm, self.spacing_mm, self.scoliosis_deg, self.bow_mm)
        signal = SIGNALS[self.contrast]
        cord, sac = self._cord_and_sac(frame)
        right, front, along = frame.right, frame.front, frame.along
        image = signal["muscle"] * (
            1 + 0.25 * np.sin(right / 2.3 + np.sin(front / 3.1)) * np.sin(front / 4.3 + along / 17)
        )
        image = blend(image, frame.inside(ellipse_depth(right, front + 12, 6, 3)), signal["fat"])
        from_disc_mm = self.LEVEL_MM / 2 - abs(along % self.LEVEL_MM - self.LEVEL_MM / 2)
        body = ellipse_depth(right, front - 18, 12, 9)
        image = blend(image, frame.inside(np.maximum(body, sac) + 1.2), signal["dura"])
        image = blend(image, frame.inside(body), np.where(from_disc_mm > 2.5, signal["marrow"], signal["disc"]))
        image = blend(image, frame.inside(sac), signal["fluid"])
        image = blend(image, frame.inside(cord), signal["cord"])
        if self.lesion_mm:
            lesion = frame.inside(np.minimum(cord, right)) * (along > self.lesion_mm[0]) * (along < self.lesion_mm[1])
            image = blend(image, lesion, signal["fluid"])
        if self.void_mm:
            image = image * ((frame.z < self.void_mm[0]) | (frame.z > self.void_mm[1]))
        scan = frame.volume(image.astype(np.float32), 0.35)
        real, imaginary = np.random.default_rng(self.seed).normal(0, self.noise, (2, *scan.voxels.shape))
        top = np.inf if self.medulla_at_mm is None else self.medulla_at_mm
        line = frame.line(top, -np.inf if self.conus_at_mm is None else self.conus_at_mm)
        truth = frame.volume(frame.inside(cord) * (along < top))
        noisy = scan.with_voxels(np.hypot(scan.voxels + real, imaginary).round().astype(np.int16))
        return Rendered(noisy, truth, line, frame.volume(frame.inside(sac) * (along < top)))

    def _cord_and_sac(self, frame: Frame) -> tuple[Array, Array]:
        along = frame.along
        size = np.ones_like(along)
        if self.conus_at_mm is not None:
            size *= np.sqrt(np.clip((along - self.conus_at_mm) / 25, 1e-4, 1))
        swell = 0 * along if self.medulla_at_mm is None else np.clip(along - self.medulla_at_mm, 0, 40) * 0.2
        half_across, half_deep = (mm / 2 * size + swell for mm in self.cord_mm)
        sac_deep = self.cord_mm[1] / 2 + 3 + 2 * swell
        for height_mm, depth_mm in self.squeezes:
            half_deep, sac_deep = (
                blend(half, _press(along, height_mm), depth_mm / 2) for half in (half_deep, sac_deep)
            )
        sac_across = self.cord_mm[0] / 2 + 4.5 + 2 * swell
        for height_mm, width_mm in self.pinches:
            half_across, sac_across = (
                blend(half, _press(along, height_mm), width_mm / 2) for half in (half_across, sac_across)
            )
        cord = ellipse_depth(frame.right, frame.front, half_across, half_deep)
        cord = np.where(size > 0.02, cord, -5)
        return cord, ellipse_depth(frame.right, frame.front, sac_across, sac_deep)


def _press(along: Array, height_mm: float) -> Array:
    """From 1 at that height to 0 at 7 mm above and below it."""
    return np.asarray(np.cos(np.clip((along - height_mm) / 7, -1, 1) * np.pi / 2) ** 2)
