"""The `spinalseg` program. It owns its process, so it may tune Python in ways that a library must not."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader
from types import ModuleType

from spinalseg.cli import main

YOUNG_OBJECTS = 100_000  # Importing numpy and scipy makes fewer, so no collection interrupts it.
UNUSED_MODULES = ("numpy.testing", "numpy.f2py", "numpy.polynomial")


class _DeferUnusedModules:
    """Importing scipy imports every part of numpy. These parts take a tenth of a second, so they wait until used."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in UNUSED_MODULES else None
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec


def run() -> None:
    """Runs one command, and exits with its code."""
    # The steps share their own work between two cores. OpenBLAS's idle threads would spin on both of them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(YOUNG_OBJECTS)
    sys.meta_path.insert(0, _DeferUnusedModules())
    code = main()
    gc.freeze()  # Spares the last collection, which would search every imported module.
    sys.exit(code)
