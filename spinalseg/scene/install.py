"""Installs an optional package into Slicer without moving any that Slicer came with."""

import importlib
import subprocess
import tempfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import slicer

from spinalseg.errors import Refusal

BUNDLED = ("numpy", "scipy", "SimpleITK", "vtk", "pydicom", "pillow")


def install(package: str) -> None:
    """The caller has the user's consent.

    Left to itself, pip may replace Slicer's own scipy or numpy to get the package's newest release.
    """
    pins = []
    for name in BUNDLED:
        with suppress(metadata.PackageNotFoundError):
            pins.append(f"{name}=={metadata.version(name)}")
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("\n".join(pins), "utf-8")
        try:
            slicer.util.pip_install([package, "--only-binary=:all:", "-c", str(constraints)])
        except subprocess.CalledProcessError as error:
            raise Refusal(
                f"{package} could not be installed. Check the network; segmenting works without it."
            ) from error
    importlib.invalidate_caches()
