"""The Measure section: a table and a plot that follow the segment and are linked to the views."""

from dataclasses import asdict, replace

import numpy as np
import qt
import slicer
from slicer.i18n import tr
from slicer.util import VTKObservationMixin

from spinalseg import api
from spinalseg.api.sac import cord_inside
from spinalseg.errors import Refusal
from spinalseg.measure import levels
from spinalseg.measure.narrowing import find_narrowings
from spinalseg.measure.profile import Profile
from spinalseg.measure.summary import summary
from spinalseg.panel.placing import PlaceButton
from spinalseg.panel.runner import Runner
from spinalseg.panel.selection import Selection
from spinalseg.scene import frames, tables, views
from spinalseg.scene.frames import Node
from spinalseg.scene.segments import Segment, latest_segment
from spinalseg.spine.anatomy import VERTEBRAE
from spinalseg.structures import CANAL, CORD, SAC

PROFILE, STRETCH, LEVELS, NARROWINGS = range(4)  # In the order of the form's list.
EDIT_DELAY_MS = 400


class MeasureSection(VTKObservationMixin):
    def __init__(self, selection: Selection, runner: Runner) -> None:
        VTKObservationMixin.__init__(self)
        self._selection, self._ui, self._runner = selection, selection.ui, runner
        self._shown: tuple[Segment, Profile, list[dict[str, object]]] | None = None
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._measure_again)
        # Each further click takes the next disc down.
        self.place_button = PlaceButton(
            self._ui.discButton,
            self._ui.discsChoice,
            "Discs",
            lambda count: ["-".join(VERTEBRAE[2 + count : 4 + count])],
        )
        self._ui.measureButton.connect("clicked()", self._on_measure)
        self._ui.measureTable.connect("selectionChanged()", self._on_row_selected)
        self.forget()

    def forget(self) -> None:
        self.removeObservers()
        self._timer.stop()
        self._shown = None
        self._ui.measureTable.visible, self._ui.measureLabel.text = False, ""

    def follow(self, segment: Segment | None) -> None:
        """Numbers on show always belong to the current segment."""
        self._ui.stretchChoice.visible = self._ui.tableChoice.currentIndex == STRETCH
        if self._shown and self._shown[0] != segment:
            self.forget()

    def _on_measure(self) -> None:
        chart = self._runner.run(lambda progress: self._measure())
        if chart and slicer.app.layoutManager():
            slicer.modules.plots.logic().ShowChartInLayout(chart)

    def _measure_again(self) -> None:
        if self._shown and self._runner.run(lambda progress: self._measure(), live=True) is None:
            self._ui.measureTable.visible, self._ui.measureLabel.text = (
                False,
                tr("The segment has changed. Press Measure again."),
            )

    def _measure(self) -> Node:
        ui, segment = self._ui, self._selection.segment
        if segment is None:
            raise Refusal(tr("There is no segment to measure. Press Apply first."))
        profile = self._profile(segment)
        kind = ui.tableChoice.currentIndex
        rows = self._rows(profile, kind)
        profile_table = tables.put_table(segment.node, "profile", profile.rows())
        ui.measureTable.setMRMLTableNode(
            profile_table if kind == PROFILE else tables.put_table(segment.node, "measures", rows)
        )
        ui.measureTable.visible = bool(rows)
        stretch = levels.chosen_stretch(profile, ui.stretchChoice.value if kind == STRETCH else None, None)
        means = levels.means(profile, stretch)
        headline = f"Mean area {means['area_mm2']:.1f} mm2 over {means['length_mm']:.0f} mm."
        if kind == NARROWINGS:
            headline = summary(profile, find_narrowings(profile))
        doubts = dict.fromkeys([*profile.disc_doubts, *levels.doubts_of(profile, stretch)])
        ui.measureLabel.text = "\n".join([headline, *(tr("Doubt: ") + doubt for doubt in doubts)])
        self._shown = segment, profile, rows
        self._watch(segment.node, ui.discsChoice.currentNode())
        return tables.put_chart(segment.node, profile_table)

    def _profile(self, segment: Segment) -> Profile:
        """With the occupation ratio, if a canal is chosen or the segmentation holds both the cord and the sac."""
        selection, discs = self._selection, frames.read_points(self._ui.discsChoice.currentNode()) or None
        mask = replace(segment.annotated(), structure=selection.structure)
        cord, sac = selection.segment_of(CORD), selection.segment_of(SAC)
        if segment == sac and cord and cord.mask():
            return api.measure_mask(replace(mask, cord_inside=cord_inside(cord.annotated())), discs=discs)
        outer = (latest_segment(self._ui.canalChoice.currentNode(), CANAL) or sac) if segment == cord else None
        return api.measure_mask(mask, discs=discs, canal=outer.annotated() if outer else None)

    def _rows(self, profile: Profile, kind: int) -> list[dict[str, object]]:
        if kind == STRETCH:
            return [levels.below_c2c3(profile, self._ui.stretchChoice.value)]
        if kind == LEVELS:
            return levels.level_rows(profile, self._selection.structure)
        return [asdict(each) for each in find_narrowings(profile)] if kind == NARROWINGS else profile.rows()

    def _watch(self, segmentation: Node, discs: Node | None) -> None:
        self.removeObservers()
        for event in (slicer.vtkSegmentation.SourceRepresentationModified, segmentation.TransformModifiedEvent):
            self.addObserver(segmentation, event, self._on_edited)
        if discs:
            self.addObserver(discs, discs.PointEndInteractionEvent, self._on_edited)
        if axial := slicer.mrmlScene.GetNodeByID("vtkMRMLSliceNodeRed"):
            self.addObserver(axial, "ModifiedEvent", self._on_slice_moved)

    def _on_edited(self, node: Node, event: str) -> None:
        self._timer.start(EDIT_DELAY_MS)

    def _on_slice_moved(self, view: Node, event: str) -> None:
        if self._shown:
            segment, profile, _ = self._shown
            plane = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())
            row = abs((profile.line.points_ras - plane[:3, 3]) @ plane[:3, 2]).argmin()
            tables.mark_position(segment.node, float(profile["distance_mm"][row]), float(profile["area_mm2"][row]))

    def _on_row_selected(self) -> None:
        index = self._ui.measureTable.currentIndex().row()
        if self._shown and 0 <= index < len(self._shown[2]):
            _, profile, rows = self._shown
            if "distance_mm" in rows[index]:
                views.jump_to(profile.line.at(np.array(rows[index]["distance_mm"])))
            elif "level" in rows[index]:
                views.jump_to(profile.line.points_ras[profile["level"] == rows[index]["level"]].mean(0))
