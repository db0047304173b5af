"""The `spinalseg` program. It owns its process, so it may tune Python in ways that a library must not."""

import gc
import os
import sys

from spinalseg.cli import main

YOUNG_OBJECTS = 100_000  # Importing numpy and scipy makes fewer, so no collection interrupts it.


def run() -> None:
    """Runs one command, and exits with its code."""
    # The steps share their own work between two cores. OpenBLAS's idle threads would spin on both of them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(YOUNG_OBJECTS)
    code = main()
    gc.freeze()  # Spares the last collection, which would search every imported module.
    sys.exit(code)
