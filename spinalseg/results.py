"""What a method returns."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import Enum
from typing import Any, Self

import numpy as np

from spinalseg.doubts import Doubt
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array, Grid, Volume, binary
from spinalseg.spine.discs import Disc
from spinalseg.structures import Structure
from spinalseg.version import VERSION

RECORD_FORMAT = 1


class Origin(Enum):
    """Who drew a mask. The values are DICOM's."""

    AUTOMATIC = "AUTOMATIC"
    EDITED = "SEMIAUTOMATIC"
    ELSEWHERE = ""


@dataclass(frozen=True, eq=False)
class CordInside:
    """What a sac keeps of the cord in it, so that the occupation ratio needs no second file."""

    sections: Array  # Rows of R, A, S and area, from the top down.
    doubts: tuple[Doubt, ...]

    def record(self) -> dict[str, Any]:
        """Its entry in the sac's record."""
        return {"sections": _as_lines(self.sections), "doubts": [asdict(doubt) for doubt in self.doubts]}


def _as_lines(rows: Array | None) -> list[str]:
    return [" ".join(f"{n:.6g}" for n in row) for row in ([] if rows is None else rows)]


@dataclass(frozen=True, eq=False)
class AnnotatedMask:
    """A mask from anywhere, with whatever is known of it: from its result, its record or its place in a scene."""

    fractions: Volume
    structure: Structure | None = None
    discs: tuple[Disc, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    notices: tuple[str, ...] = ()
    scan_samples: Array | None = None
    cord_inside: CordInside | None = None
    origin: Origin = Origin.ELSEWHERE

    def with_places(self, move: Callable[[Array], Array]) -> Self:
        """With its discs and doubts moved to another space. Its fractions are left to the caller."""

        def moved(point: Sequence[float]) -> tuple[float, ...]:
            return tuple(move(np.array(point)).tolist())

        discs = tuple(replace(disc, ras=moved(disc.ras)) for disc in self.discs)
        doubts = tuple(replace(doubt, centre_ras=moved(doubt.centre_ras)) for doubt in self.doubts)
        return replace(self, discs=discs, doubts=doubts, scan_samples=None, cord_inside=None)

    def record(self) -> dict[str, Any]:
        """The part of a record that any mask has."""
        return {
            "program": "spinalseg",
            "format": RECORD_FORMAT,
            "version": VERSION,
            "structure": self.structure and self.structure.key,
            "discs": [disc.record() for disc in self.discs],
            "doubts": [asdict(doubt) for doubt in self.doubts],
            "notices": list(self.notices),
            "probes": _as_lines(self.scan_samples),
            **({"cord": self.cord_inside.record()} if self.cord_inside else {}),
        }


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The result of `segment_canal`, `segment_cord` or `segment_sac`.

    Attributes
    ----------
    line : CentreLine
        Its `points_ras` lie 1 mm apart from the top down, and its `length_mm` is the structure's length.
    discs : tuple of Disc
        All that the scan shows, from the top down.
    doubts : list of Doubt
        Stretches that may be wrong. Each has a `reason`, and `start_mm` and `end_mm` along the line.
    notices : list of str
        What holds for the whole result, such as that thick slices make its area unreliable.
    cord : Segmentation or None
        In a sac, the cord inside it.

    Examples
    --------
    >>> cord = spinalseg.segment_cord("demo/phantom-mr.nii.gz")
    >>> cord.mask().voxels.dtype.name, cord.mask(soft=True).voxels.dtype.name
    ('uint8', 'float32')
    >>> cord.record()["structure"]
    'cord'
    """

    structure: Structure
    grid: Grid  # The scan's.
    fractions: Volume  # Each voxel's share inside, on the part of the grid around the structure.
    line: CentreLine
    discs: tuple[Disc, ...]  # All that the scan shows, from the top down.
    doubts: list[Doubt]
    notices: list[str]
    seconds: dict[str, float]
    scan_samples: Array
    provenance: dict[str, Any] = field(default_factory=dict)  # Model, settings and seeds.
    cord: "Segmentation | None" = None  # In a sac that holds one.
    cord_inside: CordInside | None = None

    def __post_init__(self) -> None:
        self.doubts[:] = sorted(dict.fromkeys(self.doubts), key=lambda doubt: doubt.start_mm)

    def mask(self, soft: bool = False) -> Volume:
        """On the scan's whole grid: uint8 0 and 1, or with `soft` each voxel's fraction as float32."""
        return (self.fractions if soft else binary(self.fractions)).placed_on(self.grid)

    @property
    def annotated(self) -> AnnotatedMask:
        """The mask with what is known of it, as the measures and the export take it."""
        return AnnotatedMask(
            self.fractions,
            self.structure,
            self.discs,
            tuple(self.doubts),
            tuple(self.notices),
            self.scan_samples,
            self.cord_inside,
            Origin.AUTOMATIC,
        )

    def record(self) -> dict[str, Any]:
        """What is saved beside the mask."""
        return self.annotated.record() | {
            **self.provenance,
            "length_mm": round(self.line.length_mm, 1),
            "timings_s": {step: round(seconds, 3) for step, seconds in self.seconds.items()},
        }
