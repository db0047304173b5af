"""SpinalSeg: the spinal canal in CT and the cord and the dural sac in MR. The public names are in docs/python.md.

They load on first use, so that Slicer's start-up and `spinalseg --help` do not pay for scipy and ITK.
"""

from importlib import import_module
from typing import Any

from spinalseg.errors import Cancelled, Refusal
from spinalseg.version import VERSION

__version__ = VERSION

_HOMES = {
    "api": (
        "CordSession",
        "segment_canal",
        "segment_cord",
        "segment_sac",
        "find_levels",
        "measure_mask",
        "measure_change",
        "write_report",
        "evaluate",
        "export",
        "train",
        "read_volume",
        "per_level",
    ),
    "cohort.run": ("run_batch",),
    "io.masks": ("save",),
    "io.seeds": ("read_points",),
    "measure.levels": ("below_c2c3", "over_levels"),
    "measure.narrowing": ("find_narrowings",),
    "geometry.points": ("Points",),
    "spine.discs": ("Disc",),
    "results": ("Segmentation",),
    "geometry.volume": ("Volume",),
}
__all__ = ["Cancelled", "Refusal"]
__all__ += [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"spinalseg.{home}"), name)
    raise AttributeError(f"module 'spinalseg' has no attribute '{name}'")
