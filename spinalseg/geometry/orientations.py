"""In a strongly oblique scan the anatomy may follow the voxel axes or the world's, so a search tries both."""

from collections.abc import Iterator

from spinalseg.geometry.resample import is_oblique, onto, world_grid
from spinalseg.geometry.volume import Volume


def orientations(upright: Volume, world_voxel_mm: float, outside: float) -> Iterator[Volume]:
    """The scan as it is stored and, if it is oblique, in each other way that could make its anatomy upright."""
    yield upright
    if is_oblique(upright):
        yield from (upright.upright(order) for order in upright.grid.ras_orders() if order != (0, 1, 2))
        yield onto(upright, world_grid(upright.grid.corners_ras(), world_voxel_mm), outside)
