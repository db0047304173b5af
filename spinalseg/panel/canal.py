"""What is particular to the canal's panel: inside and outside points, and the offer of pyamg."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from spinalseg.panel.base import Panel
from spinalseg.panel.placing import PlaceButton
from spinalseg.phantoms import EXAMPLE_CT
from spinalseg.progress import ProgressCallback
from spinalseg.scene import frames, views
from spinalseg.scene.install import install
from spinalseg.scene.jobs import Placed
from spinalseg.structures import CANAL
from spinalseg.walks.walker import has_multigrid


class CanalPanel(Panel):
    structures = (CANAL,)

    def __init__(self, layout: Any, form_path: str, logic: Any) -> None:
        super().__init__(layout, form_path, logic)
        ui = self.ui
        self.place_buttons += [
            PlaceButton(ui.insideButton, ui.pointsChoice, "Canal points", lambda count: ["inside"]),
            PlaceButton(ui.outsideButton, ui.pointsChoice, "Canal points", lambda count: ["outside"]),
        ]
        ui.installRow.visible = not has_multigrid()
        ui.installButton.connect("clicked()", self._on_install)
        ui.cordOptions.visible = ui.occupationRow.visible = False

    def segment(self, progress: ProgressCallback) -> Placed:
        ui = self.ui
        return self.logic.process(
            self.scan,
            ui.pointsChoice.currentNode(),
            ui.segmentationChoice.currentNode(),
            model=self.model,
            progress=progress,
        )

    def on_example(self) -> None:
        scan = frames.add_scan(EXAMPLE_CT.render().scan, "Phantom CT")
        scan.GetDisplayNode().SetAutoWindowLevel(False)
        scan.GetDisplayNode().SetWindowLevel(1100, 300)
        self.ui.scanChoice.setCurrentNode(scan)
        views.show_scan(scan)

    def _on_install(self) -> None:
        if slicer.util.confirmOkCancelDisplay(
            _("Download pyamg from the Python Package Index and install it into Slicer?")
        ):
            self.runner.run(lambda progress: install("pyamg"))
            self.ui.installRow.visible = not has_multigrid()
