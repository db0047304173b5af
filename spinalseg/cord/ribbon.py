"""What the outline network reads: a ribbon of image around an outline. These numbers belong to the trained model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from spinalseg.geometry.sections import ALONG_AROUND_OUT, ray_angles
from spinalseg.geometry.tube import Tube
from spinalseg.geometry.volume import Array, Volume

RAYS = 32
OFFSETS_MM = np.array([-5.5, -4.2, -3.3, -2.6, *np.arange(-2, 2.01, 0.4), 2.6, 3.3, 4.2, 5.5, 7, 9])
IN_CORD, NEAR_EDGE = slice(1, 4), slice(1, -3)  # Of those offsets. They give the ribbon's zero and its unit.
MIN_SPREAD, MAX_SPREADS = 0.003, 5
FINE_BLUR_MM = 0.7  # Along the cord.
COARSE_BLUR_MM, COARSE_BLUR_RAYS, COARSE_BLUR_OFFSETS = 1.5, 0.6, 0.5
NEAR_RAYS, FAR_RAYS, FAR_SLICES_MM = (-1, 0, 1), (-8, -4, -2, 2, 4, 8, 16), (-14, -8, -3, 3, 8, 14)
USUAL_RADIUS_MM, RADIUS_UNIT_MM = 4.0, 2.0
_FINE, _COARSE, _FACTS = len(OFFSETS_MM), len(OFFSETS_MM[::2]), 6
FEATURE_COUNT = _FINE + len(NEAR_RAYS) * (_FINE + 1) + (len(FAR_RAYS) + len(FAR_SLICES_MM)) * (_COARSE + 1) + _FACTS
LOG_PIXEL, LOG_GAP = slice(-3, -1), -1  # The last features give the size of the voxels.

ANSWER_STEP_MM = 0.4
ANSWER_OFFSETS_MM = np.arange(-6, 7) * ANSWER_STEP_MM
"""For each ray, the network says whether the point this far outside the outline is cord."""


@dataclass(frozen=True, eq=False)
class Ribbon:
    """Profiles [section, ray, offset] across an outline, sharp and blurred."""

    fine: Array
    coarse: Array
    radii_mm: Array
    spacing_mm: Array  # The image's.

    @classmethod
    def around(cls, tube: Tube, image: Volume) -> Self:
        """For a tube that has a section in each of a run of the image's slices."""
        fine, spacing_mm = _scaled_profiles(image, tube), image.grid.spacing_mm
        blur = (COARSE_BLUR_MM / spacing_mm[2], COARSE_BLUR_RAYS, COARSE_BLUR_OFFSETS)
        coarse = ndimage.gaussian_filter(fine, blur, mode=ALONG_AROUND_OUT)[..., ::2]
        return cls(fine, np.ascontiguousarray(coarse), tube.radii_mm.astype(np.float32), spacing_mm)

    def features(self, rows: Array | slice = slice(None)) -> Array:
        """[section, ray, feature]: the section's mean profile, each ray's own and its neighbours', and their radii."""
        fine, own_mm = self.fine[rows], self.radii_mm[rows]
        parts = [np.broadcast_to(fine.mean(1, keepdims=True), fine.shape)]
        for shifts, profiles in ((NEAR_RAYS, fine), (FAR_RAYS, self.coarse[rows])):
            for shift in shifts:
                parts += [np.roll(profiles, shift, 1), (np.roll(own_mm, shift, 1) - own_mm)[..., None]]
        for offset_mm in FAR_SLICES_MM:
            steps = np.sign(offset_mm) * max(1, round(abs(offset_mm) / self.spacing_mm[2]))
            others = np.clip(np.arange(len(self.fine))[rows] + steps, 0, len(self.fine) - 1)
            parts += [self.coarse[others], (self.radii_mm[others] - own_mm)[..., None]]
        angles, sizes = ray_angles(RAYS), (own_mm - USUAL_RADIUS_MM) / RADIUS_UNIT_MM
        facts = np.broadcast_arrays(sizes, np.cos(angles), np.sin(angles), *np.log(self.spacing_mm))
        return np.concatenate([*parts, np.stack(facts, -1)], -1, dtype=np.float32)


def _scaled_profiles(image: Volume, tube: Tube) -> Array:
    """Values [section, ray, offset], with the cord at 0 and the spread near its edge as the unit."""
    ribbon = image.sample(tube.sections.ray_points(tube.radii_mm[..., None] + OFFSETS_MM))
    ribbon = ndimage.gaussian_filter1d(ribbon, FINE_BLUR_MM / image.grid.spacing_mm[2], axis=0, mode="nearest")
    cord = np.median(ribbon[..., IN_CORD], (1, 2), keepdims=True)
    spread = ribbon[..., NEAR_EDGE].std((1, 2), keepdims=True) + np.float32(MIN_SPREAD)
    return np.clip((ribbon - cord) / spread, -MAX_SPREADS, MAX_SPREADS)
