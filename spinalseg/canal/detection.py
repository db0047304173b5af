"""Classifies the scan and finds the canal's track, in whichever orientation the patient really lies."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from spinalseg.canal.boosting import STRIDES, Pyramid
from spinalseg.canal.features import VOXEL_MM
from spinalseg.canal.settings import CANAL_SETTINGS
from spinalseg.canal.track import Track, find_track
from spinalseg.errors import Refusal
from spinalseg.geometry.orientations import orientations
from spinalseg.geometry.points import Clicks
from spinalseg.geometry.volume import Array, Volume
from spinalseg.intensities import AIR_HU
from spinalseg.progress import Progress

DETECTION = CANAL_SETTINGS.detection


@dataclass(frozen=True, eq=False)
class Detection:
    """The classifier's answer for one orientation of the scan."""

    hu: Volume  # At 2 mm, stored so that the anatomy is upright.
    probability: Volume  # Of lying on the canal's centre line, on the part of that grid that holds the body.
    track: Track  # On the grid of `probability`.

    @property
    def is_clear(self) -> bool:
        """Whether no other orientation needs to be tried."""
        long_slices = min(DETECTION.long_share * self.hu.grid.shape[2], DETECTION.long_slices)
        return len(self.track.points_ijk) > long_slices and self.track.support.mean() > DETECTION.clear_support

    @property
    def track_ras(self) -> Array:
        """The track's points in the world, from the lowest."""
        return self.probability.grid.to_ras(self.track.points_ijk)

    def support_at(self, points_ras: Array, slack_slices: float) -> Array:
        """The track's support at the height of each point. It is 0 further than the slack past the track's ends."""
        slices, tracked = self.probability.grid.to_ijk(points_ras)[:, 2], self.track.points_ijk[:, 2]
        is_tracked = (slices > tracked[0] - slack_slices) & (slices < tracked[-1] + slack_slices)
        return np.interp(slices, tracked, self.track.support) * is_tracked


def detect(coarse: Volume, model: Pyramid, clicks: Clicks, progress: Progress) -> Detection:
    """Classifies the 2 mm scan as it is stored and, unless that is clear, in the other ways that it might lie."""
    best = None
    prone = coarse.flipped(1)  # A prone patient may lie under a supine header.
    for hu in chain(orientations(coarse, VOXEL_MM, AIR_HU), [prone]):
        body = hu.cropped(_body_box(hu))
        probability = body.with_voxels(model.classify(body.voxels, progress))
        track = find_track(probability.voxels, *clicks.on(body.grid))
        if track and (best is None or track.evidence > DETECTION.other_orientation_gain * best.track.evidence):
            best = Detection(hu, probability, track)
        if best and best.is_clear:
            break
    if best is None or best.track.evidence < DETECTION.min_evidence:
        raise Refusal(
            "No spinal canal was found. Check that this CT shows at least 30 mm of spine and that its orientation "
            "is right; if so, place two inside points in the canal."
        )
    return best


def _body_box(hu: Volume) -> tuple[slice, ...]:
    """All the slices, without most of the air around the body.

    The cuts are whole strides of the coarsest tree, so that it meets the same voxels as in the whole scan.
    """
    stride, is_body = STRIDES[0], hu.voxels.max(2) > DETECTION.body_hu
    sides = []
    for axis in (0, 1):
        used, count = np.flatnonzero(is_body.any(1 - axis)), is_body.shape[axis]
        air = (used[0] - 1, count - used[-1] - 2) if len(used) else (0, 0)
        before, after = (max(int(voxels), 0) // stride * stride for voxels in air)
        sides.append(slice(before, count - after))
    return (*sides, slice(0, hu.grid.shape[2]))
