"""A button that places a set number of points with the mouse."""

from collections.abc import Callable
from typing import Any

import slicer
from slicer.util import VTKObservationMixin

from spinalseg.scene.frames import Node


def point_list(selector: Any, name: str) -> Node:
    """The selector's list, made and selected if it has none."""
    if selector.currentNode() is None:
        node = slicer.mrmlScene.AddNewNodeByClass(
            "vtkMRMLMarkupsFiducialNode", slicer.mrmlScene.GenerateUniqueName(name)
        )
        node.CreateDefaultDisplayNodes()
        selector.setCurrentNode(node)
    return selector.currentNode()


class PlaceButton(VTKObservationMixin):
    """`labels` is given the number of points that the list has, and returns a label for each click to take."""

    def __init__(self, button: Any, selector: Any, list_name: str, labels: Callable[[int], list[str]]) -> None:
        VTKObservationMixin.__init__(self)
        self._button, self._selector, self._list_name, self._labels = button, selector, list_name, labels
        self._waiting: list[str] = []
        button.connect("clicked(bool)", self._on_clicked)

    def stop(self) -> None:
        if self._waiting:
            self._release()
            slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()

    def _release(self) -> None:
        self.removeObservers()
        self._waiting, self._button.checked = [], False

    def _on_clicked(self, checked: bool) -> None:
        if not checked:
            self.stop()
            return
        interaction = slicer.app.applicationLogic().GetInteractionNode()
        interaction.SwitchToViewTransformMode()  # Releases any other button.
        points = point_list(self._selector, self._list_name)
        self._waiting = self._labels(points.GetNumberOfDefinedControlPoints())
        slicer.modules.markups.logic().SetActiveList(points)
        interaction.SwitchToPersistentPlaceMode()
        self.addObserver(points, points.PointPositionDefinedEvent, self._on_placed)
        self.addObserver(interaction, interaction.InteractionModeChangedEvent, self._on_mode_changed)

    def _on_placed(self, points: Node, event: str) -> None:
        rows = range(points.GetNumberOfControlPoints())
        newest = max(row for row in rows if points.GetNthControlPointPositionStatus(row) == points.PositionDefined)
        points.SetNthControlPointLabel(newest, self._waiting[0])
        if len(self._waiting) == 1:
            self.stop()  # A limit on the list would not do: the next click would start another list.
        else:
            self._waiting.pop(0)

    def _on_mode_changed(self, interaction: Node, event: str) -> None:
        if interaction.GetCurrentInteractionMode() != interaction.Place:
            self._release()
