"""The canal's walks, and where they start and stop (Wang 2015, section III-C.2).

Positions are (i, j, k) on the upright 2 mm grid.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import ndimage

from spinalseg.canal.features import VOXEL_MM
from spinalseg.canal.settings import CANAL_SETTINGS
from spinalseg.geometry.points import Clicks
from spinalseg.geometry.volume import Array, Volume
from spinalseg.progress import Progress
from spinalseg.walks.cascade import Search, Stage, cascade
from spinalseg.walks.seeds import near, unbroken
from spinalseg.walks.topology import MedialLine

WALK = CANAL_SETTINGS.walk
EDGE_HU = WALK.intensity_scale_hu / WALK.beta**0.5


def walk_canal(
    hu: Volume, probability: Volume, track_ras: Array, clicks: Clicks, progress: Progress | None = None
) -> Iterator[Stage]:
    """The cascade's stages, on the part of the grid around the classifier's track."""
    part = hu.cropped(hu.grid.box_around(track_ras, VOXEL_MM * (WALK.band_voxels + WALK.line_slack_voxels)))
    part = part.with_voxels(np.ascontiguousarray(part.voxels))
    track_ijk, (inside_ijk, outside_ijk), shape = part.grid.to_ijk(track_ras), clicks.on(part.grid), part.grid.shape
    track_ijk[:, 2] = np.rint(track_ijk[:, 2])

    on_track = near(track_ijk, WALK.line_slack_voxels, shape)
    mask = (probability.placed_on(part.grid).voxels > WALK.seed_probability) & on_track
    mask &= ~near(outside_ijk, WALK.outside_clearance_voxels, shape)
    mask |= near(inside_ijk, WALK.inside_click_voxels, shape)
    seeds = partial(place_seeds, hu=part.voxels, inside_ijk=inside_ijk, outside_ijk=outside_ijk)
    return cascade(Search(part, EDGE_HU, track_ijk, on_track, seeds), mask, progress)


def place_seeds(
    line: MedialLine, previous: Array, hu: Array, inside_ijk: Array, outside_ijk: Array
) -> tuple[Array, Array]:
    """The foreground and the background seeds. The user's points overrule the rest.

    The foreground is the medial line, with the voxels of the previous mask that touch it and have its HU. The
    background is bone, and everything far from the line.
    """
    is_vetoed = near(outside_ijk, WALK.outside_click_voxels, hu.shape)
    on_line = (near(unbroken(line), 0, hu.shape) | near(inside_ijk, WALK.inside_click_voxels, hu.shape)) & ~is_vetoed
    inherited = previous & line.appearance.admits(hu) & near(line.points, WALK.inherited_voxels, hu.shape)
    foreground = ndimage.binary_propagation(on_line, mask=inherited & ~is_vetoed)
    is_bone = hu > line.appearance.mean + WALK.bone_above_line_hu
    is_far = ~near(line.points, WALK.band_voxels, hu.shape)
    return foreground, (is_bone | is_vetoed | is_far) & ~foreground
