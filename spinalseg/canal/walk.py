"""The canal's walks, and where they start and stop (Wang 2015, section III-C.2).

Positions are on the upright 2 mm grid.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import ndimage

from spinalseg.canal.track import SEED_PROBABILITY
from spinalseg.geometry.volume import Array, Volume
from spinalseg.progress import Progress
from spinalseg.walks.cascade import Search, Stage, cascade
from spinalseg.walks.seeds import near, unbroken
from spinalseg.walks.topology import MedialLine

BETA = 900.0
INTENSITY_SCALE_HU = 3000.0  # Fixed: metal and padding would change a scale taken from the image.
EDGE_HU = INTENSITY_SCALE_HU / BETA**0.5
BAND_VOXELS = 8  # Bone leaves the canal open at discs and foramina, so the walk also stops 16 mm from the line.
BONE_ABOVE_LINE_HU = 150.0


def walk_canal(
    scan: Volume, probability: Array, guide: Array, inside: Array, outside: Array, progress: Progress | None = None
) -> Iterator[Stage]:
    """The cascade's stages, on the part of the grid round the classifier's track."""
    box = scan.grid.box_round(scan.grid.to_ras(guide), 2.0 * (BAND_VOXELS + 4))
    corner = np.array([part.start for part in box])
    scan, guide, inside, outside = scan.cropped(box), guide - corner, inside - corner, outside - corner
    hu = np.ascontiguousarray(scan.voxels)
    on_track = near(guide, 4, hu.shape)
    mask = (probability[box] > SEED_PROBABILITY) & on_track & ~near(outside, 3, hu.shape) | near(inside, 1, hu.shape)
    seeds = partial(place_seeds, hu=hu, inside=inside, outside=outside)
    return cascade(Search(scan.with_voxels(hu), EDGE_HU, guide, on_track, seeds), mask, progress)


def place_seeds(line: MedialLine, previous: Array, hu: Array, inside: Array, outside: Array) -> tuple[Array, Array]:
    """Foreground and background seeds. `inside` and `outside` are the user's points, which overrule the rest."""
    on_line = near(unbroken(line), 0, hu.shape) | near(inside, 1, hu.shape)
    vetoed = near(outside, 1.5, hu.shape)
    # Inheriting only the core keeps a leak through a foramen from feeding on itself.
    inherited = previous & line.appearance.admits(hu) & near(line.points, 2.5, hu.shape)
    pieces, _ = ndimage.label((on_line | inherited) & ~vetoed)
    foreground = np.isin(pieces, pieces[on_line & ~vetoed])
    bone = hu > line.appearance.mean + BONE_ABOVE_LINE_HU
    return foreground, (bone | vetoed | ~near(line.points, BAND_VOXELS, hu.shape)) & ~foreground
