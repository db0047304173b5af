"""Everything that the cord's method learned."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from spinalseg.cord import region, ribbon
from spinalseg.cord.shapes import MODES, SIZE, ShapeModel
from spinalseg.geometry.volume import Array
from spinalseg.networks import Network


@dataclass(frozen=True, eq=False)
class CordModel:
    """The paper's shape model and limits, and the two networks."""

    shape: ShapeModel
    spread_limits: Array  # The lower and upper sigma of equation 5.
    region: Network
    outline: Network

    def to_arrays(self) -> dict[str, Array]:
        """As a model file holds them."""
        arrays = {"shape.mean": self.shape.mean, "shape.modes": self.shape.modes, "spread_limits": self.spread_limits}
        return arrays | self.region.to_arrays("region") | self.outline.to_arrays("outline")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """From a model file's arrays. Raises KeyError or ValueError if they are damaged."""
        return cls(
            ShapeModel(arrays["shape.mean"].reshape(SIZE), arrays["shape.modes"].reshape(MODES, *SIZE)),
            arrays["spread_limits"].reshape(2),
            Network.from_arrays(arrays, "region", region.FEATURE_COUNT, region.BLOCK**2),
            Network.from_arrays(arrays, "outline", ribbon.FEATURE_COUNT, len(ribbon.ANSWER_OFFSETS_MM)),
        )
