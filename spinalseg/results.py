"""What a method returns."""

from dataclasses import asdict, dataclass, field
from typing import Any

from spinalseg.doubts import Doubt
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array, Grid, Volume, binary
from spinalseg.structures import Structure
from spinalseg.version import VERSION

RECORD_FORMAT = 1


@dataclass(frozen=True, eq=False)
class Segmentation:
    structure: Structure
    grid: Grid  # The scan's.
    fractions: Volume  # Each voxel's share inside, on the part of the grid round the structure.
    line: CentreLine
    doubts: list[Doubt]
    notices: list[str]
    seconds: dict[str, float]
    probes: Array
    provenance: dict[str, Any] = field(default_factory=dict)  # Model, settings and seeds.

    def __post_init__(self) -> None:
        self.doubts[:] = sorted(dict.fromkeys(self.doubts), key=lambda doubt: doubt.start_mm)

    def mask(self, soft: bool = False) -> Volume:
        """On the scan's whole grid: uint8 0 and 1, or with `soft` each voxel's fraction as float32."""
        return (self.fractions if soft else binary(self.fractions)).placed_on(self.grid)

    def record(self) -> dict[str, Any]:
        return {
            "program": "spinalseg",
            "format": RECORD_FORMAT,
            "version": VERSION,
            "structure": self.structure.key,
            **self.provenance,
            "length_mm": round(self.line.length_mm, 1),
            "doubts": [asdict(doubt) for doubt in self.doubts],
            "notices": self.notices,
            "timings_s": {step: round(seconds, 3) for step, seconds in self.seconds.items()},
            "probes": [" ".join(f"{number:.6g}" for number in probe) for probe in self.probes],
        }
