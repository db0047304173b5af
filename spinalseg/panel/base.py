"""A panel's life cycle, its Apply button and its list of doubts."""

from pathlib import Path
from typing import Any

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from spinalseg.api.reporting import require_report_target
from spinalseg.geometry.affines import transformed
from spinalseg.panel.choices import Choices
from spinalseg.panel.export import ExportSection
from spinalseg.panel.files import ask_for_file
from spinalseg.panel.measures import MeasureSection
from spinalseg.panel.placing import PlaceButton
from spinalseg.panel.review import ReviewSection
from spinalseg.panel.runner import Runner
from spinalseg.panel.selection import Selection
from spinalseg.progress import ProgressCallback
from spinalseg.scene import frames, jobs, views
from spinalseg.scene.frames import Node
from spinalseg.scene.jobs import Placed
from spinalseg.scene.segments import Segment, latest_segment, scan_of
from spinalseg.spine.discs import describe_discs
from spinalseg.structures import Structure


class Panel(VTKObservationMixin):
    """The module's own form holds the inputs, and `shared.ui` is loaded into it for all that follows them."""

    structures: tuple[Structure, ...]  # From the inside out. Apply makes the first.

    def __init__(self, layout: Any, form_path: str, logic: Any) -> None:
        VTKObservationMixin.__init__(self)
        self.logic, self._is_entered, self._scan = logic, False, None
        form = slicer.util.loadUI(form_path)
        slicer.util.findChild(form, "sharedArea").layout().addWidget(
            slicer.util.loadUI(str(Path(__file__).with_name("shared.ui")))
        )
        layout.addWidget(form)
        self.ui = ui = slicer.util.childWidgetVariables(form)
        for widget in vars(ui).values():
            if widget.className() == "qMRMLNodeComboBox":
                widget.setMRMLScene(slicer.mrmlScene)
        self.selection = Selection(ui, self.structures)
        self.runner = Runner(ui, self.refresh)
        self.choices = Choices(list(vars(ui).values()), self.refresh)
        self.measures = MeasureSection(self.selection, self.runner)
        self.export = ExportSection(self.selection, self.runner)
        self.review = ReviewSection(self.selection, self.runner, self.measures, self.on_other_scan)
        self.place_buttons: list[PlaceButton] = [self.measures.discs.place_button]
        ui.applyButton.connect("clicked()", self.on_apply)
        ui.reportButton.connect("clicked()", self._on_report)
        ui.exampleButton.connect("clicked()", self.on_example)
        ui.doubtTable.connect("cellClicked(int,int)", self._on_doubt_clicked)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartSaveEvent, self._on_scene_saving)
        for event in (scene.StartCloseEvent, scene.StartImportEvent):
            self.addObserver(scene, event, self._on_scene_leaving)
        for event in (scene.EndCloseEvent, scene.EndImportEvent):
            self.addObserver(scene, event, self._on_scene_ready)

    def segment(self, progress: ProgressCallback) -> Placed:
        """Runs the panel's method on its current choices, and puts the result into the scene."""
        raise NotImplementedError

    def on_example(self) -> None:
        """Adds a phantom to the scene, and selects it."""
        raise NotImplementedError

    def missing(self) -> str:
        """What keeps Apply from running."""
        return "" if self.scan else _("Load a scan, or press Example.")

    @property
    def scan(self) -> Node | None:
        """The selected scan."""
        return self.selection.scan

    @property
    def model(self) -> str | None:
        """The path of the user's own model, if one is chosen."""
        return self.ui.modelChoice.currentPath or None

    @property
    def current_segment(self) -> Segment | None:
        """The selected segmentation's segment of the structure that is shown."""
        return self.selection.segment

    def enter(self) -> None:
        """Restores the choices from the scene when the module is opened."""
        self._is_entered = True
        parameters = self.logic.getParameterNode()
        has_lost_scan = parameters.GetNodeReference("scanChoice") is None and parameters.GetParameter("hadScan")
        if parameters.GetNodeReference("scanChoice") is None:
            parameters.SetNodeReferenceID(
                "scanChoice", slicer.app.applicationLogic().GetSelectionNode().GetActiveVolumeID()
            )
        self._scan = parameters.GetNodeReference("scanChoice")
        if not self.choices.restore(parameters):
            self.runner.say(
                _("This scene was saved by a newer release, so its choices are not used. Upgrade SpinalSeg.")
            )
        if has_lost_scan:  # It was deleted while another module was open.
            self.on_other_scan()

    def exit(self) -> None:
        """The measures go on following the segment: editing it means leaving for Segment Editor."""
        self._is_entered = False
        self.choices.store()
        self.logic.getParameterNode().SetParameter("hadScan", "yes" if self.scan else "")
        self._let_go()

    def cleanup(self) -> None:
        """Stops any run, and lets go of every node."""
        self.runner.cancel()
        self._let_go()
        self.measures.forget()
        self.removeObservers()

    def _let_go(self) -> None:
        self.choices.release()
        for button in self.place_buttons:
            button.stop()

    def _on_scene_saving(self, scene: Any, event: str) -> None:
        self.choices.store()  # Clearing a path that was not valid sends no signal at all.

    def _on_scene_leaving(self, scene: Any, event: str) -> None:
        self.runner.cancel()
        self._let_go()
        self.measures.forget()

    def _on_scene_ready(self, scene: Any, event: str) -> None:
        self.runner.say("")
        if self._is_entered:
            self.enter()

    def refresh(self) -> None:
        """Enables and fills the widgets to suit the current choices."""
        ui, is_idle = self.ui, not self.runner.is_busy
        if self.scan is not self._scan:
            earlier, self._scan = self._scan, self.scan
            if earlier is not None:
                self.on_other_scan()
        present = [each for each in self.structures if self.selection.segment_of(each)]
        if present and self.selection.structure not in present:
            self.selection.show(present[0])
        missing, segment = self.missing(), self.current_segment
        ui.applyButton.enabled = is_idle and not missing
        ui.applyButton.toolTip = ui.missingLabel.text = missing
        ui.reportButton.enabled = is_idle and self.scan is not None
        ui.shownRow.visible = len(present) > 1
        ui.missingLabel.visible = bool(missing)
        for section in (ui.inputSection, ui.advancedSection, ui.reviewSection):
            section.enabled = is_idle
        for section in (ui.measureSection, ui.exportSection):
            section.enabled = is_idle and segment is not None
            section.toolTip = (
                ""
                if segment
                else _("Press Apply, or select a segmentation with a segment named: ") + self.selection.structure.name
            )
        self.measures.follow(segment)
        self._list_doubts(segment)

    def on_other_scan(self) -> None:
        """One patient's points, segments and files must not be used on the next."""
        for selector in (self.ui.pointsChoice, self.ui.discsChoice, self.ui.canalChoice):
            selector.setCurrentNode(None)
        self.selection.show(self.structures[0])
        for path in (self.ui.dicomFolderChoice, self.ui.exportFileChoice, self.ui.exportIntoChoice):
            path.currentPath = ""
        own = [
            node
            for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
            if self.scan and scan_of(node) is self.scan
        ]
        self.ui.segmentationChoice.setCurrentNode(
            next((node for node in own if any(self._holds_our(node, each) for each in self.structures)), None)
        )
        if node := self.ui.segmentationChoice.currentNode():
            self.ui.discsChoice.setCurrentNode(node.GetNodeReference("SpinalSeg.discs"))
        self.runner.say("")

    @staticmethod
    def _holds_our(node: Node, structure: Structure) -> bool:
        segment = latest_segment(node, structure)
        return bool(segment and segment.stored)

    def on_apply(self) -> None:
        """The Apply button."""
        self.apply(live=False)

    def apply(self, live: bool) -> None:
        """Segments and shows the result. A live run follows a dragged point, and leaves the views where they are."""
        if placed := self.runner.run(self.segment, live):
            self.show(placed, live)

    def show(self, placed: Placed, live: bool = False) -> None:
        """Selects a new result, moves the views to it and says what was found."""
        scan, result, node = self.scan, placed.result, placed.segment.node
        self.ui.segmentationChoice.setCurrentNode(node)
        self.selection.show(result.structure)
        if self.ui.centreLineChoice.checked:
            views.put_centre_line(node, scan, result.line)
        if not live:
            views.show_result(node, scan, result.line)
        verdict = _("Check the stretches below.") if result.doubts else _("No doubts.")
        self.runner.say(
            " ".join(
                [
                    f"{result.structure.name}, {result.line.length_mm:.0f} mm.",
                    describe_discs(result.discs),
                    verdict,
                    *result.notices,
                ]
            )
        )
        self.refresh()
        if not live:
            self.measures.discs.show_found(placed.segment)
            self.measures.measure()

    def complete_for_report(self, progress: ProgressCallback) -> list[str]:
        """Segments what the report needs and the scene lacks. Returns a notice for whatever cannot be had."""
        if self.current_segment is None:
            self.show(self.segment(progress))
        return []

    def _on_report(self) -> None:
        path = ask_for_file(_("Save the report"), "report.html", _("Web page"))
        if path and (sentence := self.runner.run(lambda progress: self._write_report(path, progress))):
            self.runner.say(f"{sentence} Wrote {path}.")
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(Path(path).absolute())))

    def _write_report(self, path: str, progress: ProgressCallback) -> str:
        require_report_target(Path(path))
        notices = self.complete_for_report(progress)
        segments = {each: found for each in self.structures[::-1] if (found := self.selection.segment_of(each))}
        return jobs.write_report(self.scan, segments, self.ui.discsChoice.currentNode(), path, notices)

    def _list_doubts(self, segment: Segment | None) -> None:
        doubts, table = segment.doubts if segment and segment.is_readable else [], self.ui.doubtTable
        table.visible, table.rowCount = bool(doubts), len(doubts)
        for row, doubt in enumerate(doubts):
            for column, text in enumerate((f"{doubt.start_mm:.0f} - {doubt.end_mm:.0f}", doubt.reason)):
                table.setItem(row, column, qt.QTableWidgetItem(text))

    def _on_doubt_clicked(self, row: int) -> None:
        if segment := self.current_segment:
            in_frame = transformed(frames.frame_from_local(segment.node), np.array(segment.doubts[row].centre_ras))
            views.jump_to(frames.to_world(segment.node, in_frame))
