"""Everything that the reading of the spine learned."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from spinalseg.convolutions import ConvolutionalNetwork
from spinalseg.geometry.volume import Array
from spinalseg.spine import locator, reader


@dataclass(frozen=True, eq=False)
class SpineModel:
    """The network that finds the canal in MR, and the one that reads along it in CT and MR."""

    locator: ConvolutionalNetwork
    reader: ConvolutionalNetwork

    def to_arrays(self) -> dict[str, Array]:
        """As a model file holds them."""
        return self.locator.to_arrays() | self.reader.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """From a model file's arrays. Raises KeyError or ValueError if they are damaged."""
        return cls(*(ConvolutionalNetwork.from_arrays(arrays, each.BRANCHES) for each in (locator, reader)))
