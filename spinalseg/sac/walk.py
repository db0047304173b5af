"""The sac's walks. The classifier seeds what it is sure of, and the scan's edges decide the rest."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from spinalseg.geometry.volume import Array
from spinalseg.progress import Progress
from spinalseg.sac.straight import Straightened
from spinalseg.walks.cascade import Search, Stage, cascade
from spinalseg.walks.seeds import near, unbroken
from spinalseg.walks.topology import MedialLine

SURELY_INSIDE, SURELY_OUTSIDE = 0.9, 0.15
EDGE = 0.25  # Of the fluid's brightness.
CORE_PX = 3
GAP_REACH_PX = 5  # Round the line where the classifier sees no sac, the walker decides alone.
CLICK_REACH_PX = 3


def walk_sac(straight: Straightened, inside_ras: Array, outside_ras: Array, progress: Progress) -> Iterator[Stage]:
    """The cascade's stages, at straight places."""
    image = straight.volume(np.nan_to_num(straight.values) / straight.fluid[:, None, None])
    probability, shape = straight.volume(straight.probability).voxels, image.grid.shape
    inside, outside = (image.grid.to_ijk(straight.places_of(points)) for points in (inside_ras, outside_ras))
    pulled, vetoed = near(inside, 1, shape), near(outside, 1, shape)
    guide = _middles(probability)
    is_gap = probability.max((0, 1)) < SURELY_INSIDE
    is_open = near(guide[is_gap], GAP_REACH_PX, shape) & is_gap | near(inside, CLICK_REACH_PX, shape)
    sure = (probability > SURELY_INSIDE) & ~near(outside, CLICK_REACH_PX, shape) | pulled

    def place_seeds(line: MedialLine, previous: Array) -> tuple[Array, Array]:
        foreground = (sure | near(unbroken(line), 0, shape)) & ~vetoed
        return foreground, ((probability < SURELY_OUTSIDE) & ~is_open | vetoed) & ~foreground

    return cascade(Search(image, EDGE, guide, near(guide, CORE_PX, shape), place_seeds), probability > 0.5, progress)


def _middles(probability: Array) -> Array:
    """The centroid in each slice, which its neighbours lend where it has no sac."""
    weights = probability**2 + 1e-9
    sums = [ndimage.gaussian_filter1d(weights.sum(other), 1.0) for other in (1, 0)]
    middles = [np.arange(len(each)) @ each / each.sum(0) for each in sums]
    return np.column_stack([*middles, np.arange(probability.shape[2])])
