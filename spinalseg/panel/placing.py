"""A button that places a set number of points with the mouse."""

from collections.abc import Callable
from typing import Any

import numpy as np
import slicer
from slicer.util import VTKObservationMixin

from spinalseg.scene.frames import Node

Label = str | Callable[[np.ndarray], str]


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
    """`labels` is given the number of points that the list has, and returns a label for each click to take.

    A label may be a function of where the click lands in the world.
    """

    def __init__(self, button: Any, selector: Any, list_name: str, labels: Callable[[int], list[Label]]) -> None:
        VTKObservationMixin.__init__(self)
        self._button, self._selector, self._list_name, self._labels = button, selector, list_name, labels
        self._waiting: list[Label] = []
        self._persistence = 0
        button.connect("clicked(bool)", self._on_clicked)

    def stop(self) -> None:
        """Ends any placing that this button began."""
        if self._waiting:
            self.removeObservers()
            slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
            self._release()

    def _release(self) -> None:
        self.removeObservers()
        self._waiting, self._button.checked = [], False
        slicer.app.applicationLogic().GetInteractionNode().SetPlaceModePersistence(self._persistence)

    def _on_clicked(self, checked: bool) -> None:
        if not checked:
            self.stop()
            return
        interaction = slicer.app.applicationLogic().GetInteractionNode()
        interaction.SwitchToViewTransformMode()  # Releases any other button.
        self._persistence = interaction.GetPlaceModePersistence()
        points = point_list(self._selector, self._list_name)
        self._waiting = self._labels(points.GetNumberOfDefinedControlPoints())
        slicer.modules.markups.logic().SetActiveList(points)
        interaction.SwitchToPersistentPlaceMode()
        self.addObserver(points, points.PointPositionDefinedEvent, self._on_placed)
        self.addObserver(interaction, interaction.InteractionModeChangedEvent, self._on_mode_changed)

    def _on_placed(self, points: Node, event: str) -> None:
        rows = range(points.GetNumberOfControlPoints())
        newest = max(row for row in rows if points.GetNthControlPointPositionStatus(row) == points.PositionDefined)
        label, place = self._waiting[0], np.array(points.GetNthControlPointPositionWorld(newest))
        points.SetNthControlPointLabel(newest, label if isinstance(label, str) else label(place))
        if len(self._waiting) == 1:
            self.stop()  # A limit on the list would not do: the next click would start another list.
        else:
            self._waiting.pop(0)

    def _on_mode_changed(self, interaction: Node, event: str) -> None:
        if interaction.GetCurrentInteractionMode() != interaction.Place:
            self._release()
