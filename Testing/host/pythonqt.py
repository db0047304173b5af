"""PythonQt's rules over PySide6 objects. Any name that Slicer 5.10 or 5.12 lacks is refused.

slicer_names.json lists each class's properties, signals and slots, from Slicer's, CTK's and Qt 5.15's headers.
"""

import inspect
import json
import sys
from functools import cache
from pathlib import Path

from PySide6.QtCore import QObject

NAMES = json.loads(Path(__file__).with_name("slicer_names.json").read_text())
PLAIN_METHODS = {  # Public methods of stock Qt 5.15 classes, which PythonQt wraps too.
    "QObject": {"children"},
    "QWidget": {"layout"},
    "QLayout": {"addWidget"},
    "QAbstractItemView": {"currentIndex"},
    "QTableWidget": {"setItem"},
    "QComboBox": {"addItems"},
    "QTimer": {"setSingleShot"},
}


def class_name(native):
    return next(kind.__name__ for kind in type(native).__mro__ if kind.__name__ in NAMES)


@cache
def members(name, kind):
    own = PLAIN_METHODS.get(name, ()) if kind == "methods" else NAMES[name][kind]
    return {*own, *(members(NAMES[name]["base"], kind) if NAMES[name]["base"] else ())}


def wrap(value):
    if isinstance(value, list):
        return [wrap(each) for each in value if not getattr(each, "is_private", False)]
    return Wrapped(value) if isinstance(value, QObject) or type(value).__name__ in NAMES else value


def unwrap(value):
    return value.__dict__["native"] if isinstance(value, Wrapped) else value


class Wrapped:
    """Stand-in classes keep their Qt properties in a `values` dict, and hear of changes through `changed`."""

    def __init__(self, native):
        self.__dict__["native"] = native

    def className(self):
        return class_name(self.native)

    def __getattr__(self, name):
        native, kind = self.native, self.className()
        name = "objectName" if name == "name" and isinstance(native, QObject) else name
        if name in members(kind, "properties"):  # A property hides the getter of its name.
            values = getattr(native, "values", {})
            return values[name] if name in values else native.property(name)
        if name in members(kind, "slots") | members(kind, "methods"):
            return lambda *arguments: wrap(getattr(native, name)(*map(unwrap, arguments)))  # No keywords.
        raise AttributeError(f"{kind} has no attribute named '{name}' in Slicer")

    def __setattr__(self, name, value):
        native = self.native
        if name not in members(self.className(), "properties"):
            raise AttributeError(f"'{name}' does not exist on {self.className()} in Slicer")
        if name in getattr(native, "values", {}):
            native.values[name] = value
            native.changed(name)
        elif not native.setProperty(name, value):
            raise AttributeError(f"{name} does not take {value!r}")

    def connect(self, signature, slot):
        if signature not in members(self.className(), "signals"):
            raise AttributeError(f"{self.className()} has no signal {signature}; Slicer would only print a line")
        sent = 0 if signature.endswith("()") else signature.count(",") + 1
        taken = min(sent, len(inspect.signature(slot).parameters))

        def deliver(*arguments):
            try:
                slot(*arguments[:taken])
            except Exception:  # Slicer prints it, and the emitter never knows.
                sys.excepthook(*sys.exc_info())

        signal = getattr(self.native, signature.partition("(")[0])
        signal.connect((lambda checked: deliver(checked)) if signature.startswith("clicked") else deliver)
        return True
