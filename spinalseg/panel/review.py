"""The Review section: steps through a batch folder, and saves corrections into it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import slicer
from slicer.i18n import tr as _

from spinalseg.api import read_volume
from spinalseg.api.inputs import as_stored
from spinalseg.api.measuring import load_discs
from spinalseg.cohort.cases import Case
from spinalseg.cohort.marks import FAIL, reviewed_cases
from spinalseg.cohort.run import publish
from spinalseg.cohort.store import FRACTIONS, Batch, CaseFolder, Outcome
from spinalseg.cohort.work import save_correction
from spinalseg.doubts import Doubt
from spinalseg.errors import Refusal
from spinalseg.geometry.points import Points
from spinalseg.geometry.volume import Volume, binary
from spinalseg.measure.masks import with_edits
from spinalseg.measure.profile import measure_profile
from spinalseg.panel.measures import MeasureSection
from spinalseg.panel.runner import Runner
from spinalseg.panel.selection import Selection
from spinalseg.scene import frames, views
from spinalseg.scene.frames import Node
from spinalseg.scene.segments import Segment, latest_segment, put_segment, remove_segmentation, scan_of
from spinalseg.scene.tables import owned_node
from spinalseg.spine.discs import as_points, combined
from spinalseg.structures import STRUCTURES, Structure


class ReviewSection:
    """The section that steps through a batch's cases, and saves corrections."""

    def __init__(
        self, selection: Selection, runner: Runner, measures: MeasureSection, on_other_scan: Callable[[], None]
    ) -> None:
        self._selection, self._ui, self._runner = selection, selection.ui, runner
        self._measures, self._on_other_scan = measures, on_other_scan
        self._batch: Batch | None = None
        self._index = 0
        self._cases: list[Case] = []
        self._marks: dict[Case, str] = {}
        self._loaded_discs = Points.of([])
        self._scan: Node | None = None
        self._loaded: Volume | None = None  # The case's mask as it was opened.
        for button, action in (
            ("openBatch", self._open),
            ("previous", self._previous),
            ("next", self._next),
            ("saveNext", self._save_and_next),
        ):
            getattr(self._ui, f"{button}Button").connect("clicked()", self._slot(action))
        self._ui.reviewSteps.enabled = False

    @property
    def _structure(self) -> Structure:
        return STRUCTURES[self._batch.settings.structure] if self._batch else self._selection.structure

    def _slot(self, action: Callable[[], object]) -> Callable[[], object]:
        return lambda: self._runner.run(lambda progress: action())

    def _open(self) -> None:
        batch = Batch.open(Path(self._ui.batchFolderChoice.currentPath))
        if STRUCTURES[batch.settings.structure] not in self._selection.structures:
            raise Refusal(f"This is a batch of the {batch.settings.structure}. Open it in the other module.")
        if self._may_leave():
            self._marks = {each.case: each.mark for each in reviewed_cases(batch)}
            self._batch, self._ui.reviewSteps.enabled = batch, True
            self._cases = sorted(batch.cases, key=lambda case: self._marks[case] != FAIL)  # Failed ones first.
            self._show(0)

    def _previous(self) -> None:
        if self._may_leave():
            self._show(self._index - 1)

    def _next(self) -> None:
        if self._may_leave():
            self._show(self._index + 1)

    def _save_and_next(self) -> None:
        assert self._batch
        if self._has_other_work():
            raise Refusal(
                f'Only the segment "{self._structure.name}" is saved, and it cannot be empty. '
                "Put your correction into it and delete the others."
            )
        correction, discs, case = self._correction(), self._changed_discs(), self._cases[self._index]
        if correction is not None or discs is not None:
            save_correction(CaseFolder(self._batch.root, case), self._batch.settings, correction, discs)
            publish(self._batch)
            self._marks = {each.case: each.mark for each in reviewed_cases(self._batch)}
        self._show(self._index + 1)

    def _may_leave(self) -> bool:
        is_untouched = self._correction() is None and self._changed_discs() is None and not self._has_other_work()
        return is_untouched or slicer.util.confirmOkCancelDisplay(_("Discard the changes to this case?"))

    def _segmentations(self) -> list[Node]:
        return [
            node
            for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
            if self._scan and scan_of(node) is self._scan
        ]

    def _has_other_work(self) -> bool:
        """Whether the user has erased the case's segment, or drawn one that would not be saved."""
        segments = [
            Segment(node, name) for node in self._segmentations() for name in node.GetSegmentation().GetSegmentIDs()
        ]
        current = self._selection.segment_of(self._structure)
        is_erased = self._loaded is not None and bool(self._segmentations()) and not (current and current.mask())
        return is_erased or any(each != current and not each.stored and each.mask() for each in segments)

    def _correction(self) -> Volume | None:
        """The case's segment, if it differs from what was opened: painted on, or segmented again."""
        nodes = self._segmentations()
        chosen = self._ui.segmentationChoice.currentNode()
        segment = latest_segment(chosen if chosen in nodes else next(iter(nodes), None), self._structure)
        fractions = segment and segment.local_fractions()[0]
        if not fractions or self._loaded is None:
            return fractions or None
        return fractions if with_edits(self._loaded, binary(fractions))[1] else None

    def _changed_discs(self) -> Points | None:
        """The discs that are selected now, if they differ from those that were opened with the case."""
        if self._scan is None or self._selection.scan is not self._scan:
            return None
        discs, loaded = frames.read_points(self._ui.discsChoice.currentNode(), self._scan), self._loaded_discs
        return None if discs.labels == loaded.labels and np.allclose(discs.ras, loaded.ras, atol=0.01) else discs

    def _show(self, index: int) -> None:
        assert self._batch
        self._unload()
        self._index = min(max(index, 0), len(self._cases) - 1)
        folder = CaseFolder(self._batch.root, self._cases[self._index])
        outcome = folder.outcome()
        status = f"{outcome.status}. {outcome.reason}" if outcome else _("not run yet.")
        self._ui.reviewLabel.text = f"{self._index + 1} of {len(self._cases)}: {folder.case.name}, {status}"
        if mark := self._marks[folder.case]:
            self._ui.reviewLabel.text += _(" Marked: ") + mark
        self._scan = frames.add_scan(read_volume(folder.case.image, folder.case.series), folder.case.name)
        self._ui.scanChoice.setCurrentNode(self._scan)
        self._on_other_scan()
        views.show_scan(self._scan)
        if outcome and outcome.mask:
            known = as_stored(folder / FRACTIONS)
            self._loaded, doubts = known.fractions, tuple(Doubt(**each) for each in outcome.doubts)
            segment = put_segment(replace(known, doubts=doubts), self._structure, self._scan, None)
            self._ui.segmentationChoice.setCurrentNode(segment.node)
            views.show_result(segment.node, self._scan, measure_profile(self._loaded).line)
            self._show_discs(folder, outcome, segment)
            self._measures.measure()

    def _show_discs(self, folder: CaseFolder, outcome: Outcome, segment: Segment) -> None:
        """Those that the batch measured with: the reviewer's or the case's own, among those that were found."""
        self._measures.discs.show_found(segment)
        placed = folder.corrected_discs(outcome.scan_digest)
        if own := placed if placed.exists() else folder.case.discs:
            with suppress(Refusal):  # The case's row says what is wrong with them.
                discs = combined(load_discs(own, measure_profile(segment.world_fractions())), segment.world_discs())
                self._ui.discsChoice.setCurrentNode(None)
                frames.set_points(
                    node := owned_node(segment.node, "discs", "vtkMRMLMarkupsFiducialNode"), as_points(discs)
                )
                self._ui.discsChoice.setCurrentNode(node)
        self._loaded_discs = self._measures.discs.points

    def _unload(self) -> None:
        for node in self._segmentations():
            remove_segmentation(node)
        if self._scan and slicer.mrmlScene.IsNodePresent(self._scan):
            slicer.mrmlScene.RemoveNode(self._scan)
        self._scan = self._loaded = None
        self._loaded_discs = Points.of([])
