"""The Measures section: a table and a plot that follow the segment and are linked to the views."""

from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from spinalseg.api.inputs import load_mask
from spinalseg.api.measuring import profile_without_levels, with_discs
from spinalseg.api.sac import cord_inside
from spinalseg.errors import Refusal
from spinalseg.io.files import require_writable
from spinalseg.io.ownership import is_our_table
from spinalseg.io.tables import write_table
from spinalseg.measure import levels
from spinalseg.measure.narrowing import Narrowing, find_narrowings
from spinalseg.measure.profile import Profile
from spinalseg.measure.summary import summary
from spinalseg.panel.choices import chosen
from spinalseg.panel.discs import DiscList, keep_with
from spinalseg.panel.files import ask_for_file
from spinalseg.panel.headings import readable
from spinalseg.panel.runner import Runner
from spinalseg.panel.selection import Selection
from spinalseg.scene import tables, views
from spinalseg.scene.frames import Node
from spinalseg.scene.segments import Segment, latest_segment
from spinalseg.spine.discs import Disc
from spinalseg.structures import CANAL, CORD, SAC

EDIT_DELAY_MS = 400


@dataclass(frozen=True, eq=False)
class _Shown:
    segment: Segment
    profile: Profile
    rows: list[dict[str, object]]


class MeasureSection(VTKObservationMixin):
    """The section with the table and the plot, which follow edits of the segment and the discs."""

    def __init__(self, selection: Selection, runner: Runner) -> None:
        VTKObservationMixin.__init__(self)
        self._selection, self._ui, self._runner = selection, selection.ui, runner
        self._shown: _Shown | None = None
        self._followed: tuple[Segment, tuple[object, ...]] | None = None  # Even while it cannot be measured.
        self._measured: tuple[Profile, tuple[Disc, ...]] | None = None  # With no levels yet, and the found discs.
        self._is_filling = False
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._measure_again)
        self.discs = DiscList(selection, self._on_discs_changed)
        self._ui.measureButton.connect("clicked()", self.measure)
        self._ui.saveTableButton.connect("clicked()", self._on_save)
        self._ui.measureTable.connect("selectionChanged()", self._on_row_selected)
        self.forget()

    def forget(self) -> None:
        """Lets go of the segment and empties the table."""
        self.removeObservers()
        self.discs.follow(None)
        self._timer.stop()
        self._followed = None
        self._show_nothing("")

    def follow(self, segment: Segment | None) -> None:
        """Numbers on show always belong to the current segment and the current choices."""
        self._ui.stretchChoice.visible = chosen(self._ui.tableChoice) == "stretch"
        if self._followed and self._followed[0] != segment:
            was_its_neighbour = segment is not None and segment.node is self._followed[0].node
            self.forget()
            if was_its_neighbour:
                self.measure()
        elif self._followed and self._followed[1] != self._request():
            self._measure_again()
        self.discs.follow(self._ui.discsChoice.currentNode())

    def measure(self) -> None:
        """Shows the table and the plot, and from now on keeps them up to date."""
        if segment := self._selection.segment:
            self._followed = segment, self._request()
            self._watch(segment.node)
            self._measure_again()
            if self._shown and slicer.app.layoutManager():
                slicer.modules.plots.logic().ShowChartInLayout(tables.chart_of(segment.node))

    def _request(self) -> tuple[object, ...]:
        ui = self._ui
        return (
            chosen(ui.tableChoice),
            ui.stretchChoice.value,
            ui.discsChoice.currentNodeID,
            ui.canalChoice.currentNodeID,
        )

    def _on_discs_changed(self) -> None:
        self._measure_again(is_mask_unchanged=not self._timer.active)  # The timer runs while an edit is unmeasured.

    def _measure_again(self, is_mask_unchanged: bool = False) -> None:
        self._timer.stop()
        if not is_mask_unchanged:
            self._measured = None
        if self._followed is None:
            return
        segment = self._followed[0]
        if not slicer.mrmlScene.IsNodePresent(segment.node):
            self.forget()
            return
        self._followed = segment, self._request()
        keep_with(segment.node)
        try:
            profile, found = self._measured = self._measured or self._measure_mask(segment)
            self._show(segment, levels.with_every_level(with_discs(profile, self.discs.points or None, found)))
        except Refusal as refusal:
            self._show_nothing(str(refusal))

    def _measure_mask(self, segment: Segment) -> tuple[Profile, tuple[Disc, ...]]:
        """With the occupation ratio, if a canal is chosen or the segmentation holds both the cord and the sac."""
        selection = self._selection
        mask = replace(segment.annotated(), structure=selection.structure)
        cord, sac = selection.segment_of(CORD), selection.segment_of(SAC)
        outer = (latest_segment(self._ui.canalChoice.currentNode(), CANAL) or sac) if segment == cord else None
        if segment == sac and cord and cord.mask():
            mask = replace(mask, cord_inside=cord_inside(cord.annotated()))
        return profile_without_levels(load_mask(mask), outer.annotated() if outer else None), mask.discs

    def _show(self, segment: Segment, profile: Profile) -> None:
        ui, kind = self._ui, chosen(self._ui.tableChoice)
        stretch = levels.chosen_stretch(profile, ui.stretchChoice.value if kind == "stretch" else None, None)
        means, narrowings = levels.means(profile, stretch), find_narrowings(profile)
        if kind == "levels" and "level" in profile.columns:
            rows = levels.level_rows(profile, profile.structure)
        elif kind == "narrowings":
            rows = list(map(asdict, narrowings))
        else:
            rows = profile.rows() if kind == "profile" else [means]
        lines = [_("Mean area {area_mm2:.1f} mm² over {length_mm:.0f} mm.").format(**means)]
        if kind != "stretch":
            lines.append(summary(profile, narrowings))
        doubts = dict.fromkeys([*profile.disc_doubts, *stretch.doubts])
        ui.measureLabel.text = "\n".join(
            [" ".join(lines + profile.reliability.notices), *(_("Doubt: ") + doubt for doubt in doubts)]
        )
        tables.put_chart(segment.node, tables.put_table(segment.node, "profile", profile.rows()))
        self._shown, self._is_filling = _Shown(segment, profile, rows), True
        ui.measureTable.setMRMLTableNode(tables.put_table(segment.node, "measures", *readable(rows)))
        self._is_filling = False  # Slicer announces a new table as a new selection.
        ui.measureTable.resizeColumnsToContents()
        ui.measureTable.visible, ui.saveTableButton.enabled = bool(rows), True

    def _show_nothing(self, reason: str) -> None:
        self._shown, ui = None, self._ui
        ui.measureTable.visible, ui.saveTableButton.enabled, ui.measureLabel.text = False, False, reason

    def _on_save(self) -> None:
        path = ask_for_file(_("Save the table"), f"{chosen(self._ui.tableChoice)}.csv", _("Table"))
        if path:
            self._runner.run(lambda progress: self._save(Path(path)))

    def _save(self, path: Path) -> None:
        """With every column, under the names that the console gives them."""
        self._measure_again()  # An edit may still be waiting for its delay.
        if self._shown is None:
            raise Refusal(self._ui.measureLabel.text)
        require_writable(path, is_our_table)
        write_table(path, self._shown.rows, None if self._shown.rows else [each.name for each in fields(Narrowing)])
        self._runner.say(_("Wrote {path}.").format(path=path))

    def _watch(self, segmentation: Node) -> None:
        self.removeObservers()
        for event in (slicer.vtkSegmentation.SourceRepresentationModified, segmentation.TransformModifiedEvent):
            self.addObserver(segmentation, event, self._on_edited)
        if axial := slicer.mrmlScene.GetNodeByID("vtkMRMLSliceNodeRed"):
            self.addObserver(axial, "ModifiedEvent", self._on_slice_moved)

    def _on_edited(self, node: Node, event: str) -> None:
        keep_with(node)
        self._timer.start(EDIT_DELAY_MS)

    def _on_slice_moved(self, view: Node, event: str) -> None:
        if self._shown and slicer.mrmlScene.IsNodePresent(self._shown.segment.node):
            profile, plane = self._shown.profile, slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())
            row = abs((profile.line.points_ras - plane[:3, 3]) @ plane[:3, 2]).argmin()
            tables.mark_position(self._shown.segment.node, float(row), float(profile["area_mm2"][row]))

    def _on_row_selected(self) -> None:
        index = self._ui.measureTable.currentIndex().row()
        if self._shown and not self._is_filling and 0 <= index < len(self._shown.rows):
            profile, row = self._shown.profile, self._shown.rows[index]
            if "distance_mm" in row:
                views.jump_to(profile.line.at(np.array(row["distance_mm"])))
            elif "level" in row:
                views.jump_to(profile.line.points_ras[profile["level"] == row["level"]].mean(0))
