"""Binds widgets to the module's parameter node, so that choices are saved with the scene."""

from collections.abc import Callable
from functools import partial
from typing import Any

from spinalseg.scene.frames import Node
from spinalseg.scene.segments import FORMAT

# What each list's rows stand for, in the form's order. A scene stores these words, so the rows may be reordered.
LISTS = {
    "shownChoice": ("cord", "sac"),
    "tableChoice": ("levels", "narrowings", "stretch", "profile"),
    "energyChoice": ("learned", "paper"),
    "exportFormatChoice": ("rtstruct", "seg"),
}
_LISTS_IN_VERSION_1 = LISTS | {"tableChoice": ("profile", "stretch", "levels", "narrowings")}  # It stored the row.

# For each kind of widget: its signals, its property, and how that reads back from text.
_VALUES: dict[str, tuple[tuple[str, ...], str, Callable[[str], object]]] = {
    "QCheckBox": (("toggled(bool)",), "checked", lambda text: text == "True"),
    "QComboBox": (("currentIndexChanged(int)",), "currentIndex", int),
    "QDoubleSpinBox": (("valueChanged(double)",), "value", float),
    "QLineEdit": (("textChanged(QString)",), "text", str),
    # A path that is cleared is announced only as a change of validity.
    "ctkPathLineEdit": (("currentPathChanged(QString)", "validInputChanged(bool)"), "currentPath", str),
}
_SELECTOR = "qMRMLNodeComboBox"


def chosen(combo_box: Any) -> str:
    """The word for a list's current row."""
    return LISTS[combo_box.name][combo_box.currentIndex]


def choose(combo_box: Any, word: str) -> None:
    """Selects the row of a list that a word stands for."""
    combo_box.currentIndex = LISTS[combo_box.name].index(word)


class Choices:
    """Each widget's object name is its parameter's name."""

    def __init__(self, widgets: list[Any], on_change: Callable[[], None]) -> None:
        bound = [widget for widget in widgets if widget.name.endswith("Choice")]
        self._selectors = [widget for widget in bound if widget.className() == _SELECTOR]
        self._others = [widget for widget in bound if widget.className() in _VALUES]
        self._defaults = {widget.name: _text_of(widget) for widget in self._others}
        self._node: Node | None = None
        self._on_change, self._is_bound = on_change, False
        for selector in self._selectors:
            selector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_edited)
            selector.connect("nodeAboutToBeRemoved(vtkMRMLNode*)", partial(_let_go_of, selector))
        for widget in self._others:
            for signal in _VALUES[widget.className()][0]:
                widget.connect(signal, self._on_edited)

    def release(self) -> None:
        """Stops storing changes, as when the scene closes."""
        self._node, self._is_bound = None, False

    def restore(self, node: Node) -> bool:
        """False if a newer release wrote the node, which is then neither read nor changed."""
        self.release()  # Setting one widget must not store the others' stale values.
        version = int(node.GetParameter("format") or 1)
        for selector in self._selectors:
            if (selected := node.GetNodeReference(selector.name)) or selector.noneEnabled:
                selector.setCurrentNode(selected)
        for widget in self._others:
            text = node.GetParameter(widget.name) if version <= FORMAT else ""
            if text and version == 1 and widget.name in LISTS:
                text = _LISTS_IN_VERSION_1[widget.name][int(text)]
            _set_text(widget, text or self._defaults[widget.name])
        self._node, self._is_bound = node if version <= FORMAT else None, True
        self._on_edited()
        return version <= FORMAT

    def store(self) -> None:
        """Writes every widget's value into the parameter node."""
        if self._node is None:
            return
        self._node.SetParameter("format", str(FORMAT))
        for selector in self._selectors:
            self._node.SetNodeReferenceID(selector.name, selector.currentNodeID or None)
        for widget in self._others:
            self._node.SetParameter(widget.name, _text_of(widget))

    def _on_edited(self) -> None:
        if self._is_bound:
            self.store()
            self._on_change()


def _text_of(widget: Any) -> str:
    return chosen(widget) if widget.name in LISTS else str(getattr(widget, _VALUES[widget.className()][1]))


def _set_text(widget: Any, text: str) -> None:
    if widget.name in LISTS:
        choose(widget, text)
    else:
        _signals, name, parse = _VALUES[widget.className()]
        setattr(widget, name, parse(text))


def _let_go_of(selector: Any, node: Node) -> None:
    """A selector would otherwise move to the next node, and make another list the seeds."""
    if selector.noneEnabled and selector.currentNode() is node:
        selector.setCurrentNode(None)
