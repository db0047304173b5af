"""The console's commands inside Slicer."""

import traceback
from importlib.util import find_spec

from spinalseg.cli import main


def run(argv: list[str]) -> int:
    """Always returns an exit code: Slicer would hang, with no window, after an exception."""
    argv = argv[1:] if argv[:1] == ["--"] else argv
    try:
        return main(argv, install=_install_for)
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception:
        traceback.print_exc()
        return 1


def _install_for(command: str) -> None:
    from spinalseg.scene.install import install

    module, package = ("sklearn", "scikit-learn") if command == "train" else ("pyamg", "pyamg")
    if find_spec(module) is None:
        install(package)
