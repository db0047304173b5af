"""What is particular to the cord's panel: seeds, the sac, the live update and the change between visits."""

from typing import Any

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from spinalseg.errors import Refusal
from spinalseg.geometry.points import Points
from spinalseg.panel.base import Panel
from spinalseg.panel.choices import chosen
from spinalseg.panel.placing import PlaceButton, point_list
from spinalseg.phantoms import EXAMPLE_MR
from spinalseg.progress import ProgressCallback
from spinalseg.scene import frames, jobs, tables, views
from spinalseg.scene.frames import Node
from spinalseg.scene.jobs import Placed
from spinalseg.structures import CORD, SAC

LIST_NAME = "Cord points"
LIVE_DELAY_MS = 30


class CordPanel(Panel):
    """The panel of Spinal Cord Path."""

    structures = (CORD, SAC)

    def __init__(self, layout: Any, form_path: str, logic: Any) -> None:
        self._point_watch, self._watched, self._traced = VTKObservationMixin(), None, np.empty((0, 3))
        self._live_timer = qt.QTimer()
        super().__init__(layout, form_path, logic)
        ui = self.ui
        self.place_buttons.append(
            PlaceButton(ui.placeButton, ui.pointsChoice, LIST_NAME, lambda count: ["end"] * (2 - count) or ["via"])
        )
        ui.findButton.connect("clicked()", self._on_find)
        ui.sacButton.connect("clicked()", self._on_sac)
        ui.changeButton.connect("clicked()", self._on_change)
        ui.secondVisitChoice.connect("currentNodeChanged(vtkMRMLNode*)", self._clear_change)
        self._live_timer.setSingleShot(True)
        self._live_timer.connect("timeout()", self._follow_points)

    @property
    def points(self) -> Node | None:
        """The selected list of seeds."""
        return self.ui.pointsChoice.currentNode()

    def segment(self, progress: ProgressCallback) -> Placed:
        """Between the points or, if there are none, between the ends that it finds and then shows for dragging."""
        ui, self._traced = self.ui, frames.read_points(self.points).ras
        options = {"energy": chosen(ui.energyChoice), "refine": ui.refineChoice.checked, "model": self.model}
        seeds = self.points if len(self._traced) else None
        placed = self.logic.process(self.scan, seeds, ui.segmentationChoice.currentNode(), progress=progress, **options)
        if seeds is None:
            ends_world = frames.to_world(self.scan, np.array(placed.result.provenance["seeds"]["ras"]))
            frames.set_points(point_list(ui.pointsChoice, LIST_NAME), Points.of(ends_world, ("end", "end")))
            self._traced = frames.read_points(self.points).ras
        return placed

    def refresh(self) -> None:
        """Also enables the cord's own buttons, and watches the selected seeds."""
        super().refresh()
        ui, can_run = self.ui, self.scan is not None and not self.runner.is_busy
        ui.findButton.enabled = ui.sacButton.enabled = ui.placeButton.enabled = can_run
        ui.changeButton.enabled = can_run and ui.secondVisitChoice.currentNode() is not None
        if self.points is not self._watched:
            self._watch(self.points)

    def on_other_scan(self) -> None:
        """Also forgets the second visit."""
        super().on_other_scan()
        self.ui.secondVisitChoice.setCurrentNode(None)
        self._clear_change()

    def _clear_change(self) -> None:
        self.ui.changeLabel.text = ""

    def _let_go(self) -> None:
        super()._let_go()
        self._clear_change()
        self._watch(None)
        self._live_timer.stop()
        self.logic.jobs.forget()

    def _watch(self, points: Node | None) -> None:
        self._point_watch.removeObservers()
        self._watched = points
        for event in ("PointModifiedEvent", "PointPositionDefinedEvent", "PointRemovedEvent") if points else ():
            self._point_watch.addObserver(points, getattr(points, event), self._on_points_changed)

    def _on_points_changed(self, points: Node, event: str) -> None:
        self.refresh()
        self._live_timer.start(LIVE_DELAY_MS)

    def _follow_points(self) -> None:
        segment = self.selection.segment_of(CORD)
        has_moved = not np.array_equal(frames.read_points(self.points).ras, self._traced)
        if (
            has_moved
            and self.ui.liveChoice.checked
            and segment
            and segment.stored
            and len(frames.read_points(self.points)) > 1
        ):
            self.apply(live=True)

    def on_example(self) -> None:
        """Adds the MR phantom."""
        scan = frames.add_scan(EXAMPLE_MR.render().scan, "Phantom MR")
        self.ui.scanChoice.setCurrentNode(scan)
        views.show_scan(scan)

    def _on_find(self) -> None:
        self.ui.pointsChoice.setCurrentNode(None)  # The user's own points stay in the scene.
        self.on_apply()

    def _add_sac(self, progress: ProgressCallback) -> Placed:
        return self.logic.jobs.add_sac(
            self.scan, self.points, self.ui.segmentationChoice.currentNode(), self.model, progress
        )

    def _on_sac(self) -> None:
        if placed := self.runner.run(self._add_sac):
            self.show(placed)

    def complete_for_report(self, progress: ProgressCallback) -> list[str]:
        """Adds the sac or, where that is refused, the cord alone."""
        try:
            if self.selection.segment_of(SAC) is None:
                self.show(self._add_sac(progress))
        except Refusal as no_sac:
            return [*super().complete_for_report(progress), str(no_sac)]
        return []

    def _on_change(self) -> None:
        second = self.ui.secondVisitChoice.currentNode()
        change = self.runner.run(
            lambda progress: jobs.measure_change(self.scan, second, self.points, self.model, progress)
        )
        self.ui.changeLabel.text = (
            "\n".join([str(change), *(_("Doubt: ") + doubt for doubt in change.doubts)]) if change else ""
        )
        if change and slicer.mrmlScene.IsNodePresent(second):
            tables.put_table(second, "change", [change.row()])
