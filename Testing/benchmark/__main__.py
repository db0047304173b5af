"""The figures of docs/speed.md: python Testing/benchmark DATA [interfaces] [ratios] [memory] [cohort] [study]"""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Compiling at every start would swell the baselines most.
    data = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for part in sys.argv[2:] or ("interfaces", "ratios", "memory", "cohort", "study"):
            import_module(f"benchmark.{part}").report(data)
