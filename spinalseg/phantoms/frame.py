"""What the phantoms share: a curved spine, coordinates that follow it, and a scanner's blur."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array, Volume


@dataclass(frozen=True, eq=False)
class Rendered:
    """A phantom's scan, with what is known exactly of it."""

    scan: Volume
    truth: Volume  # Each voxel's share inside the structure.
    line: CentreLine  # Of the structure, as far as the scan shows it.
    sac: Volume | None = None  # The same for the dural sac around a cord.


class Frame:
    """Fine voxels, with their positions right of, in front of and along a spine that bends from side to
    side and bows.
    """

    def __init__(
        self,
        size_mm: tuple[float, float, float],
        spacing_mm: tuple[float, float, float],
        bend_deg: float,
        bow_mm: float,
        forward_mm: float = 0.0,
    ) -> None:
        self.spacing_mm = np.array(spacing_mm)
        self.shape = np.maximum(np.round(np.array(size_mm) / spacing_mm).astype(int), 1)
        self.splits = np.ceil(self.spacing_mm / 1.3).astype(int)
        self.fine_mm = self.spacing_mm / self.splits
        centre = (0, forward_mm, 0)
        axes = [
            (np.arange(n) - (n - 1) / 2) * mm + c for n, mm, c in zip(self.shape * self.splits, self.fine_mm, centre)
        ]
        self.x, self.y, self.z = (axis.astype(np.float32) for axis in np.meshgrid(*axes, indexing="ij", sparse=True))
        self.ijk_to_ras = np.diag([*spacing_mm, 1.0])
        self.ijk_to_ras[:3, 3] = centre - (self.shape - 1) / 2 * spacing_mm
        self._wave = float(np.pi / max(size_mm[2], 120))
        # A Cobb angle lies between the two most tilted vertebrae, so each leans by half of it.
        self._swing_mm = (float(np.tan(np.radians(bend_deg / 2)) / self._wave), bow_mm)
        self.right, self.front, self.along = self._spine_coordinates()

    def _curve(self, z: Array) -> tuple[Array, ...]:
        """The line's x and y at a height, and their slopes."""
        offset, slope = np.cos(self._wave * z) - 0.5, -self._wave * np.sin(self._wave * z)
        return (*(swing * offset for swing in self._swing_mm), *(swing * slope for swing in self._swing_mm))

    def _spine_coordinates(self) -> tuple[Array, Array, Array]:
        z = self.z
        for _ in range(4 if any(self._swing_mm) else 1):
            x, y, dx, dy = self._curve(z)
            z = z + ((self.x - x) * dx + (self.y - y) * dy + self.z - z) / (1 + dx**2 + dy**2)
        x, y, dx, dy = self._curve(z)
        front = (self.y - y - dy * (self.z - z)) / np.sqrt(1 + dy**2)
        right = ((self.x - x) * (1 + dy**2) - dx * (dy * (self.y - y) + self.z - z)) / np.sqrt(
            (1 + dy**2) * (1 + dx**2 + dy**2)
        )
        return right, front, z

    def inside(self, depth_mm: Array) -> Array:
        """Partial volumes from a depth inside a surface."""
        return np.clip(0.5 + depth_mm / float(self.fine_mm[:2].mean()), 0, 1)

    def volume(self, fine: Array, blur_mm: float = 0.0) -> Volume:
        """Values on the fine grid, blurred and then averaged into the scan's voxels."""
        fine = np.broadcast_to(fine, tuple(self.shape * self.splits))
        if blur_mm:
            fine = ndimage.gaussian_filter(fine, blur_mm / self.fine_mm)
        blocks = fine.reshape([n for pair in zip(self.shape, self.splits) for n in pair])
        return Volume(blocks.mean((1, 3, 5), np.float32), self.ijk_to_ras)

    def line(self, top_mm: float = np.inf, bottom_mm: float = -np.inf) -> CentreLine:
        """The true centre line between two heights, as far as the scan reaches."""
        half = (self.shape[2] - 1) / 2 * self.spacing_mm[2]
        z = np.linspace(min(top_mm, half), max(bottom_mm, -half), 200)
        return CentreLine.through(np.stack([*self._curve(z)[:2], z], 1))


def ellipse_depth(u: Array, v: Array, half_u: Array | float, half_v: Array | float) -> Array:
    """Depth inside an ellipse, exact on its outline and near enough elsewhere."""
    level = np.hypot(u / half_u, v / half_v) + 1e-6
    return (1 - level) * level / (np.hypot(u / half_u**2, v / half_v**2) + 1e-6 / half_v)


def blend(image: Array, share: Array, value: Array | float | np.floating) -> Array:
    """The image with a share of each voxel replaced by a value."""
    return image + share * (value - image)
