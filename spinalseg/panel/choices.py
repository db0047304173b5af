"""Binds widgets to the module's parameter node, so that choices are saved with the scene."""

from collections.abc import Callable
from typing import Any

from spinalseg.scene.frames import Node

# For each kind of widget: its signal, its property, and how that reads back from text.
_VALUES: dict[str, tuple[str, str, Callable[[str], object]]] = {
    "QCheckBox": ("toggled(bool)", "checked", lambda text: text == "True"),
    "QComboBox": ("currentIndexChanged(int)", "currentIndex", int),
    "QDoubleSpinBox": ("valueChanged(double)", "value", float),
    "ctkPathLineEdit": ("currentPathChanged(QString)", "currentPath", str),
}
_SELECTOR = "qMRMLNodeComboBox"


class Choices:
    """Each widget's object name is its parameter's name."""

    def __init__(self, widgets: list[Any], on_change: Callable[[], None]) -> None:
        self._widgets = [
            widget
            for widget in widgets
            if widget.className() in (*_VALUES, _SELECTOR) and widget.name.endswith("Choice")
        ]
        self._node: Node | None = None
        self._on_change = on_change
        self._defaults = {}
        for widget in self._widgets:
            if widget.className() == _SELECTOR:
                widget.connect("currentNodeChanged(vtkMRMLNode*)", self._store)
            else:
                signal, name, _ = _VALUES[widget.className()]
                self._defaults[widget.name] = str(getattr(widget, name))
                widget.connect(signal, self._store)

    def release(self) -> None:
        self._node = None

    def restore(self, node: Node) -> None:
        self.release()  # Setting one widget must not store the others' stale values.
        for widget in self._widgets:
            if widget.className() == _SELECTOR:
                if (chosen := node.GetNodeReference(widget.name)) or widget.noneEnabled:
                    widget.setCurrentNode(chosen)
            else:
                _, name, parse = _VALUES[widget.className()]
                setattr(widget, name, parse(node.GetParameter(widget.name) or self._defaults[widget.name]))
        self._node = node
        self._store()

    def _store(self) -> None:
        if self._node is None:
            return
        for widget in self._widgets:
            if widget.className() == _SELECTOR:
                self._node.SetNodeReferenceID(widget.name, widget.currentNodeID or None)
            else:
                self._node.SetParameter(widget.name, str(getattr(widget, _VALUES[widget.className()][1])))
        self._on_change()
