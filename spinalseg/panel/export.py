"""The Export section: the segment as DICOM, for a planning system."""

from pathlib import Path
from typing import TYPE_CHECKING

from slicer.i18n import tr

from spinalseg import api
from spinalseg.errors import Refusal
from spinalseg.io.images import read_volume
from spinalseg.progress import ProgressCallback
from spinalseg.scene.jobs import on_series, source_file

if TYPE_CHECKING:
    from spinalseg.panel.base import Panel


class ExportSection:
    def __init__(self, panel: "Panel") -> None:
        self._panel = panel
        panel.ui.exportButton.connect("clicked()", self._on_export)

    def _on_export(self) -> None:
        if names := self._panel.runner.run(self._export):
            self._panel.runner.say(f"Wrote {' and '.join(names)} to {self._panel.ui.exportFileChoice.currentPath}.")

    def _export(self, progress: ProgressCallback) -> list[str]:
        ui, segment, scan = self._panel.ui, self._panel.current_segment, self._panel.scan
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
            on_series(segment, scan, read_volume(folder, series)),
            Path(folder),
            ui.exportFileChoice.currentPath,
            structure="canal" if self._panel.structure.key == "canal" else "cord",
            margin_mm=ui.marginChoice.value,
            file_format="seg" if ui.exportFormatChoice.currentIndex else "rtstruct",
            series=series,
            progress=progress,
        )
