"""The discs as a point list, in which renaming, dragging or adding one renumbers the rest."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import qt
import slicer
from slicer.util import VTKObservationMixin

from spinalseg.errors import Refusal
from spinalseg.geometry.points import Points
from spinalseg.panel.placing import PlaceButton
from spinalseg.panel.selection import Selection
from spinalseg.scene import frames
from spinalseg.scene.frames import Node
from spinalseg.scene.segments import Segment, put_beside
from spinalseg.scene.tables import owned_node
from spinalseg.spine.anatomy import NEIGHBOURS, VARIANT_DISCS
from spinalseg.spine.corrections import corrected, name_at
from spinalseg.spine.discs import Disc, as_points, discs_from_points

_AS_FOUND = "SpinalSeg.asFound"  # The list's text when we last filled it.
_COLOUR = (0.42, 0.71, 1.0)


class DiscList(VTKObservationMixin):
    """Follows the list that is selected under Discs. Its points are in the world."""

    def __init__(self, selection: Selection, on_changed: Callable[[], None]) -> None:
        VTKObservationMixin.__init__(self)
        self._selection, self._ui, self._on_changed = selection, selection.ui, on_changed
        self._node: Node | None = None
        self._before = Points.of([])
        self._is_dragging = False
        self._timer = qt.QTimer()  # The list must not be rewritten from within one of its own events.
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._renumber)
        self._ui.discNameBox.addItems(
            ["-".join(pair) for pair in NEIGHBOURS[2:] if pair not in VARIANT_DISCS and pair[0][0] != "S"]
        )
        self.place_button = PlaceButton(
            self._ui.discButton, self._ui.discsChoice, "Discs", lambda count: [self._name_for]
        )

    @property
    def points(self) -> Points:
        """The selected discs, in the world."""
        return frames.read_points(self._ui.discsChoice.currentNode())

    def show_found(self, segment: Segment) -> None:
        """Lists the discs that came with a result, unless the user has a list of their own or has changed ours."""
        lists = self._ui.discsChoice.currentNode(), segment.node.GetNodeReference("SpinalSeg.discs")
        if any(node and _is_users_own(node) for node in lists) or not segment.discs:
            return
        node = owned_node(segment.node, "discs", "vtkMRMLMarkupsFiducialNode")
        if not node.GetAttribute(_AS_FOUND):
            _style(node)
        keep_with(segment.node)
        put_beside(node, segment.node)
        frames.set_points(node, as_points(segment.world_discs()))
        node.SetAttribute(_AS_FOUND, _local_text(node))
        self._ui.discsChoice.setCurrentNode(node)
        self._before = self.points

    def follow(self, node: Node | None) -> None:
        """Watches this point list for edits, instead of the one before."""
        if node is self._node:
            return
        self.removeObservers()
        self._timer.stop()
        self._node, self._before, self._is_dragging = node, frames.read_points(node), False
        if node:
            for event in (node.PointModifiedEvent, node.PointPositionDefinedEvent, node.PointRemovedEvent):
                self.addObserver(node, event, self._on_edited)
            self.addObserver(node, node.PointStartInteractionEvent, self._on_grabbed)
            self.addObserver(node, node.PointEndInteractionEvent, self._on_released)

    def _known(self) -> list[Disc]:
        """The list as it was before the edit or, if that has no discs to count from, those that were found."""
        with suppress(Refusal):
            if len(listed := discs_from_points(self._before)) > 1:
                return listed
        segment = self._selection.segment
        return list(segment.world_discs()) if segment else []

    def _name_for(self, place_world: np.ndarray) -> str:
        box = self._ui.discNameBox
        return str(box.currentText) if box.currentIndex else name_at(place_world, self._known())

    def _on_grabbed(self, node: Node, event: str) -> None:
        self._is_dragging = True

    def _on_released(self, node: Node, event: str) -> None:
        self._is_dragging = False
        self._timer.start(0)

    def _on_edited(self, node: Node, event: str) -> None:
        self._timer.start(0)

    def _renumber(self) -> None:
        if self._is_dragging or self._node is None or not slicer.mrmlScene.IsNodePresent(self._node):
            return
        now = frames.read_points(self._node)
        entries, before = _entries(now), _entries(self._before)
        if entries == before:
            return
        edited = [row for row, entry in enumerate(entries) if entry not in before]
        if len(edited) == 1:
            with suppress(Refusal):  # A label that names no disc is reported when the list is measured.
                (disc,) = discs_from_points(Points.of(now.ras[edited], (now.labels[edited[0]],)))
                if renumbered := corrected(self._known(), disc):
                    frames.set_points(self._node, as_points(renumbered))
        self._before = frames.read_points(self._node)
        self._on_changed()


def _style(node: Node) -> None:
    """Projected, so that one sagittal slice shows every disc. In an axial view they would all pile up."""
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetSelectedColor(*_COLOUR)
    display.SetGlyphScale(1.8)
    display.SetSliceProjection(True)
    for view in slicer.util.getNodesByClass("vtkMRMLAbstractViewNode"):
        if not view.IsA("vtkMRMLSliceNode") or abs(view.GetSliceToRAS().GetElement(2, 2)) < 0.7:
            display.AddViewNodeID(view.GetID())


def keep_with(segmentation: Node) -> None:
    """Puts a segmentation's own disc list under its transform, so that the two cannot drift apart."""
    if node := segmentation.GetNodeReference("SpinalSeg.discs"):
        node.SetAndObserveTransformNodeID(segmentation.GetTransformNodeID())


def _is_users_own(node: Node) -> bool:
    return bool(node.GetNumberOfControlPoints() and node.GetAttribute(_AS_FOUND) != _local_text(node))


def _local_text(node: Node) -> str:
    labels = tuple(map(node.GetNthControlPointLabel, range(node.GetNumberOfControlPoints())))
    return "; ".join(_entries(Points.of(slicer.util.arrayFromMarkupsControlPoints(node), labels)))


def _entries(points: Points) -> list[str]:
    """One for each point, which is the same for as long as nobody has touched it."""
    return [f"{label} {(place.round(2) + 0.0).tolist()}" for label, place in zip(points.labels, points.ras)]
