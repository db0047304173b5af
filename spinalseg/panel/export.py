"""The Export section: the segment as DICOM, for a planning system."""

from pathlib import Path

from slicer.i18n import tr

from spinalseg import api
from spinalseg.api import read_volume
from spinalseg.errors import Refusal
from spinalseg.panel.runner import Runner
from spinalseg.panel.selection import Selection
from spinalseg.progress import ProgressCallback
from spinalseg.results import AnnotatedMask
from spinalseg.scene.jobs import on_series, source_file


class ExportSection:
    def __init__(self, selection: Selection, runner: Runner) -> None:
        self._selection, self._ui, self._runner = selection, selection.ui, runner
        self._ui.exportButton.connect("clicked()", self._on_export)

    def _on_export(self) -> None:
        if names := self._runner.run(self._export):
            segment = self._selection.segment
            warning = tr(" It has doubts, which the file's description lists.") if segment and segment.doubts else ""
            self._runner.say(f"Wrote {' and '.join(names)} to {self._ui.exportFileChoice.currentPath}.{warning}")

    def _export(self, progress: ProgressCallback) -> list[str]:
        ui, segment, scan = self._ui, self._selection.segment, self._selection.scan
        if segment is None or scan is None:
            raise Refusal(tr("There is no segment to export. Press Apply first."))
        if not ui.exportFileChoice.currentPath:
            raise Refusal(tr("Choose a file to save the structures in."))
        folder, series = ui.dicomFolderChoice.currentPath, None
        if scan.GetAttribute("DICOM.instanceUIDs") and (source := source_file(scan)):
            import pydicom

            folder, series = folder or source.parent, pydicom.dcmread(source, stop_before_pixels=True).SeriesInstanceUID
        if not folder:
            raise Refusal(tr("The scan was not loaded from Slicer's DICOM database. Choose the folder of its series."))
        return api.export(
            AnnotatedMask(on_series(segment, scan, read_volume(folder, series)), doubts=tuple(segment.doubts)),
            Path(folder),
            ui.exportFileChoice.currentPath,
            structure=self._selection.structure.key,
            margin_mm=ui.marginChoice.value,
            file_format="seg" if ui.exportFormatChoice.currentIndex else "rtstruct",
            series=series,
            progress=progress,
        )
