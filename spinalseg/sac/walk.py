"""The sac's walks. The classifier seeds what it is sure of, and the scan's edges decide the rest."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from spinalseg.geometry.points import Clicks
from spinalseg.geometry.volume import Array
from spinalseg.progress import Progress
from spinalseg.sac.settings import SAC_SETTINGS
from spinalseg.sac.straight import Straightened
from spinalseg.walks.cascade import Search, Stage, cascade
from spinalseg.walks.seeds import near, unbroken
from spinalseg.walks.topology import MedialLine

WALK = SAC_SETTINGS.walk


def walk_sac(straight: Straightened, clicks: Clicks, progress: Progress) -> Iterator[Stage]:
    """The cascade's stages, at straight places."""
    image = straight.volume(np.nan_to_num(straight.values) / straight.fluid[:, None, None])
    probability, shape = straight.volume(straight.probability).voxels, image.grid.shape
    inside, outside = (
        image.grid.to_ijk(straight.places_of(points)) for points in (clicks.inside_ras, clicks.outside_ras)
    )
    pulled, vetoed = near(inside, 1, shape), near(outside, 1, shape)
    guide = _middles(probability)
    is_gap = probability.max((0, 1)) < WALK.surely_inside
    is_open = near(guide[is_gap], WALK.gap_reach_px, shape) & is_gap | near(inside, WALK.click_reach_px, shape)
    sure = (probability > WALK.surely_inside) & ~near(outside, WALK.click_reach_px, shape) | pulled

    def place_seeds(line: MedialLine, previous: Array) -> tuple[Array, Array]:
        foreground = (sure | near(unbroken(line), 0, shape)) & ~vetoed
        return foreground, ((probability < WALK.surely_outside) & ~is_open | vetoed) & ~foreground

    return cascade(
        Search(image, WALK.edge, guide, near(guide, WALK.core_px, shape), place_seeds), probability > 0.5, progress
    )


def _middles(probability: Array) -> Array:
    """The centroid in each slice, which its neighbours lend where it has no sac."""
    weights = probability**2 + 1e-9
    sums = [ndimage.gaussian_filter1d(weights.sum(other), 1.0) for other in (1, 0)]
    middles = [np.arange(len(each)) @ each / each.sum(0) for each in sums]
    return np.column_stack([*middles, np.arange(probability.shape[2])])
