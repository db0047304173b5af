"""How far the cord's edge has moved between two registered scans, whatever their sharpness.

Two outlines that were placed separately differ by more than the cord does: a blurrier scan draws a smaller cord. So
the two scans are compared directly, ray by ray across the edge. Their difference is explained as a shift of the edge,
a change of contrast and a change of blur, and only the shift counts.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from spinalseg.geometry.sections import Sections
from spinalseg.geometry.tube import Tube, fit_radii
from spinalseg.geometry.volume import Array, Volume

RAYS, REACH_MM = 32, 10.0
SMOOTHING_PX = 0.9  # Leaves little of what depends on where the voxels happen to fall.
WINDOW_PX, LEAST_PIXEL_MM = 0.5, 0.7  # Narrow, to keep out the far side of a thin rim of fluid.
STEPS = np.linspace(-2.5, 2.5, 9)  # Along a ray, in windows.
WEIGHTS = np.exp(-0.5 * STEPS**2) / np.exp(-0.5 * STEPS**2).sum()
MAX_SHIFT_MM, PASSES = 0.6, 2
STIFFNESS_ALONG, STIFFNESS_AROUND = 0.5, 0.05


@dataclass(frozen=True, eq=False)
class _Edge:
    """One scan around its own outline."""

    tube: Tube
    spline: Volume  # Cubic coefficients of the smoothed scan.
    laplacian: Array  # Those of how blur within the slices would change it.

    @classmethod
    def of(cls, image: Volume, fractions: Volume, sections: Sections, pixel_mm: float) -> Self:
        rough = Tube.from_mask(fractions, sections, RAYS, REACH_MM)
        tube = Tube.from_mask(
            fractions, Sections(rough.centroids_ras, sections.right, sections.anterior), RAYS, REACH_MM
        )
        near = image.cropped(image.grid.box_around(sections.centres, REACH_MM + 8))
        smooth = ndimage.gaussian_filter(near.voxels, SMOOTHING_PX * pixel_mm / near.grid.spacing_mm, mode="nearest")
        spline = ndimage.spline_filter(smooth, mode="nearest")
        laplacian = np.add(*(ndimage.convolve1d(spline, [1, -2, 1], axis, mode="nearest") for axis in (0, 1)))
        return cls(tube, near.with_voxels(spline), laplacian)

    def ribbons(self, radii_mm: Array) -> tuple[Array, Array]:
        """The scan and its Laplacian at (sections, rays, steps), freed of each ray's mean and the contrast."""
        points = self.tube.sections.ray_points(radii_mm)
        ijk = np.moveaxis(self.spline.grid.to_ijk(points), -1, 0)
        # Both are cubic: a Laplacian that linear sampling had smoothed would leave some blur to pass for a shift.
        values, laplacian = (
            _centred(ndimage.map_coordinates(each, ijk, prefilter=False, mode="nearest"))
            for each in (self.spline.voxels, self.laplacian)
        )
        contrast = np.sqrt((values**2 @ WEIGHTS).mean(1))[:, None, None] + 1e-6
        return values / contrast, laplacian / contrast


def area_corrections(images: tuple[Volume, Volume], masks: tuple[Volume, Volume], sections: Sections) -> Array:
    """For each section, the factor by which the second mask's area over the first's must be multiplied.

    Everything lies in one space. The images' first two axes run within their axial slices.
    """
    pixel_mm = max(image.grid.spacing_mm[:2].max() for image in images)
    first, second = (_Edge.of(image, mask, sections, pixel_mm) for image, mask in zip(images, masks))
    offsets_mm = STEPS * WINDOW_PX * max(pixel_mm, LEAST_PIXEL_MM)
    middle_mm = (first.tube.radii_mm + second.tube.radii_mm) / 2
    gap_mm = second.tube.radii_mm - first.tube.radii_mm
    for _ in range(PASSES):
        before, after = (
            edge.ribbons((middle_mm + side * gap_mm)[..., None] + offsets_mm)
            for edge, side in ((first, -0.5), (second, 0.5))
        )
        shifts_mm, clarity = _shifts(before, after, offsets_mm)
        # Where a ray shows no edge, its neighbours say how far that has moved. The fit needs positive values.
        growth = fit_radii(REACH_MM + (gap_mm + shifts_mm) / middle_mm, clarity, STIFFNESS_ALONG, STIFFNESS_AROUND)
        gap_mm = (growth - REACH_MM) * middle_mm
    matched = ((middle_mm + gap_mm / 2) ** 2).sum(1) / ((middle_mm - gap_mm / 2) ** 2).sum(1)
    return np.asarray(matched * first.tube.areas_mm2 / second.tube.areas_mm2)


def _centred(ribbon: Array) -> Array:
    return np.asarray(ribbon - (ribbon @ WEIGHTS)[..., None])


def _shifts(before: tuple[Array, Array], after: tuple[Array, Array], offsets_mm: Array) -> tuple[Array, Array]:
    """Least squares for a shift on each ray, a contrast in each section and one blur. Also gives each ray's weight."""
    values, laplacian = ((first + second) / 2 for first, second in zip(before, after))
    slopes = _centred(np.gradient(values, offsets_mm, axis=2, edge_order=2))
    terms = np.stack([-slopes, values, laplacian, after[0] - before[0]], -1)
    products = (terms * WEIGHTS[:, None]).swapaxes(2, 3) @ terms  # [section, ray, term, term]
    sums = products.sum(1)
    # What a section's own shift and contrast would make of the blur's term and of the difference.
    absorbed = np.linalg.solve(sums[:, :2, :2] + 1e-9 * np.eye(2), sums[:, :2, 2:])
    left = (sums[:, 2:, 2:] - sums[:, 2:, :2] @ absorbed).sum(0)
    blur = left[0, 1] / (left[0, 0] + 1e-9)
    contrasts = absorbed[:, 1, 1] - blur * absorbed[:, 1, 0]
    of_slope = products[:, :, 0]
    clarity = of_slope[..., 0] + 1e-9
    shifts_mm = (of_slope[..., 3] - contrasts[:, None] * of_slope[..., 1] - blur * of_slope[..., 2]) / clarity
    return np.clip(shifts_mm, -MAX_SHIFT_MM, MAX_SHIFT_MM), clarity / np.median(clarity)
