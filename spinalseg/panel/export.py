"""The Export section: the segment as DICOM, for a planning system."""

from pathlib import Path

from slicer.i18n import tr as _

from spinalseg.api.exporting import Exported, ExportOptions, export_on
from spinalseg.dicom.choice import choose_stack, stack_of_files
from spinalseg.errors import Refusal
from spinalseg.panel.choices import chosen
from spinalseg.panel.runner import Runner
from spinalseg.panel.selection import Selection
from spinalseg.progress import ProgressCallback
from spinalseg.scene.jobs import dicom_files, on_series
from spinalseg.wording import listed


class ExportSection:
    """The section that writes the current segment as DICOM."""

    def __init__(self, selection: Selection, runner: Runner) -> None:
        self._selection, self._ui, self._runner = selection, selection.ui, runner
        self._ui.exportButton.connect("clicked()", self._on_export)

    def _on_export(self) -> None:
        if done := self._runner.run(self._export):
            wrote = _("Wrote {names} to {path}.").format(
                names=listed(done.names), path=self._ui.exportFileChoice.currentPath
            )
            warning = _("It has doubts, which the file's description lists.")
            self._runner.say(" ".join([wrote, *[warning] * bool(done.doubts), *done.notices]))

    def _export(self, progress: ProgressCallback) -> Exported:
        ui, segment, scan = self._ui, self._selection.segment, self._selection.scan
        if segment is None or scan is None:
            raise Refusal(_("There is no segment to export. Press Apply first."))
        if not ui.exportFileChoice.currentPath:
            raise Refusal(_("Choose a file to save the structures in."))
        if files := dicom_files(scan):
            choice = stack_of_files(files)
        elif ui.dicomFolderChoice.currentPath:
            choice = choose_stack(Path(ui.dicomFolderChoice.currentPath))
        else:
            raise Refusal(_("The scan was not loaded from Slicer's DICOM database. Choose the folder of its series."))
        mask, discs = on_series(segment, scan, ui.discsChoice.currentNode(), choice.read())
        options = ExportOptions(
            structure=self._selection.structure.key,
            margins_mm=[ui.marginChoice.value],
            name=ui.exportNameChoice.text.strip() or None,
            levels=ui.exportLevelsChoice.text.strip() or None,
            discs=discs or None,
            into=ui.exportIntoChoice.currentPath or None,
            file_format=chosen(ui.exportFormatChoice),
        )
        return export_on(mask, choice, Path(ui.exportFileChoice.currentPath), options, progress)
