"""Asks where to save a file."""

import qt
import slicer


def ask_for_file(title: str, name: str, kind: str) -> str:
    """A path that ends like the suggested `name`, or "" if the user cancels."""
    suffix = name[name.rindex(".") :]
    path = str(qt.QFileDialog.getSaveFileName(slicer.util.mainWindow(), title, name, f"{kind} (*{suffix})"))
    return path + suffix if path and not path.lower().endswith(suffix) else path
