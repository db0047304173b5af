"""What is particular to the canal's panel: inside and outside points."""

from typing import Any

from spinalseg.panel.base import Panel
from spinalseg.panel.placing import PlaceButton
from spinalseg.phantoms import EXAMPLE_CT
from spinalseg.progress import ProgressCallback
from spinalseg.scene import frames, views
from spinalseg.scene.jobs import Placed
from spinalseg.structures import CANAL


class CanalPanel(Panel):
    """The panel of Spinal Canal Seg."""

    structures = (CANAL,)

    def __init__(self, layout: Any, form_path: str, logic: Any) -> None:
        super().__init__(layout, form_path, logic)
        ui = self.ui
        self.place_buttons += [
            PlaceButton(ui.insideButton, ui.pointsChoice, "Canal points", lambda count: ["inside"]),
            PlaceButton(ui.outsideButton, ui.pointsChoice, "Canal points", lambda count: ["outside"]),
        ]
        ui.cordOptions.visible = ui.occupationRow.visible = False

    def segment(self, progress: ProgressCallback) -> Placed:
        """The canal, steered by any inside and outside points."""
        ui = self.ui
        return self.logic.process(
            self.scan,
            ui.pointsChoice.currentNode(),
            ui.segmentationChoice.currentNode(),
            refine=ui.refineChoice.checked,
            model=self.model,
            progress=progress,
        )

    def on_example(self) -> None:
        """Adds the CT phantom, shown in a bone window."""
        scan = frames.add_scan(EXAMPLE_CT.render().scan, "Phantom CT")
        scan.GetDisplayNode().SetAutoWindowLevel(False)
        scan.GetDisplayNode().SetWindowLevel(1100, 300)
        self.ui.scanChoice.setCurrentNode(scan)
        views.show_scan(scan)
