"""The time and peak memory of a command."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

from support.checks import CHECKOUT

# Linux counts a parent's memory into its child's peak, so a small process stands between.
_GO_BETWEEN = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(json.dumps([time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6]))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float


def run_measured(command):
    env = os.environ | {"PYTHONPATH": str(CHECKOUT)}
    done = subprocess.run(
        [sys.executable, "-c", _GO_BETWEEN, *map(str, command)], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return Cost(*json.loads(done.stdout))
