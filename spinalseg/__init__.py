"""SpinalSeg finds the spinal canal in CT, and the cord and the dural sac in MR.

The names in `__all__` are the public API, and docs/python.md is its guide. Their examples use the files that
`spinalseg demo` writes. Each name loads on first use, so that Slicer's start-up and `spinalseg --help` do not pay for
scipy and ITK.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from spinalseg.errors import Cancelled, Refusal
from spinalseg.version import VERSION

__version__ = VERSION
__all__ = [
    "Cancelled",
    "CordSession",
    "Disc",
    "Points",
    "Refusal",
    "Segmentation",
    "Volume",
    "below_c2c3",
    "evaluate",
    "export",
    "find_levels",
    "find_narrowings",
    "measure_change",
    "measure_mask",
    "over_levels",
    "per_level",
    "read_points",
    "read_volume",
    "run_batch",
    "save",
    "segment_canal",
    "segment_cord",
    "segment_sac",
    "train",
    "write_report",
]

if TYPE_CHECKING:
    from spinalseg.api import (
        CordSession,
        evaluate,
        export,
        find_levels,
        measure_change,
        measure_mask,
        per_level,
        read_volume,
        segment_canal,
        segment_cord,
        segment_sac,
        train,
        write_report,
    )
    from spinalseg.cohort.run import run_batch
    from spinalseg.geometry.points import Points
    from spinalseg.geometry.volume import Volume
    from spinalseg.io.masks import save
    from spinalseg.io.seeds import read_points
    from spinalseg.measure.levels import below_c2c3, over_levels
    from spinalseg.measure.narrowing import find_narrowings
    from spinalseg.results import Segmentation
    from spinalseg.spine.discs import Disc
else:
    _MODULES_OUTSIDE_API = {
        "Disc": "spine.discs",
        "Points": "geometry.points",
        "Segmentation": "results",
        "Volume": "geometry.volume",
        "below_c2c3": "measure.levels",
        "find_narrowings": "measure.narrowing",
        "over_levels": "measure.levels",
        "read_points": "io.seeds",
        "run_batch": "cohort.run",
        "save": "io.masks",
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'spinalseg' has no attribute '{name}'")
        return getattr(import_module(f"spinalseg.{_MODULES_OUTSIDE_API.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
