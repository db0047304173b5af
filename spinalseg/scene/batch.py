"""The console's commands inside Slicer."""

import traceback
from argparse import Namespace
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


def _install_for(arguments: Namespace) -> None:
    """Only training needs anything that Slicer lacks."""
    from spinalseg.api.training import RECIPES
    from spinalseg.scene.install import install

    if arguments.command == "train":
        recipe = RECIPES[arguments.structure]
        if recipe.module and find_spec(recipe.module) is None:
            install(recipe.package)
