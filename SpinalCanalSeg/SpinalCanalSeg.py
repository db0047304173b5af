"""Slicer module: the bony spinal canal in a CT, with no clicks."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
)

if (
    Path(__file__).resolve().parents[1] / "spinalseg"
).is_dir():  # A checkout; a build has the package beside this file.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from spinalseg.panel.module import PanelWidget, describe
from spinalseg.progress import ProgressCallback

if TYPE_CHECKING:
    from spinalseg.panel.base import Panel
    from spinalseg.scene.jobs import Placed


class SpinalCanalSeg(ScriptedLoadableModule):
    """The module as Slicer lists it."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        describe(
            parent,
            title=_("Spinal Canal Seg"),
            purpose=_("Finds the bony spinal canal in a CT, and says where it is unsure."),
            command="canal ct.nii.gz -o canal.seg.nrrd",
            paper="Wang et al., IEEE Transactions on Medical Imaging, 2015",
        )


class SpinalCanalSegWidget(PanelWidget):
    """The panel."""

    def build(self) -> "Panel":
        """Imports the panel only now, which keeps Slicer's start-up quick."""
        from spinalseg.panel.canal import CanalPanel

        return CanalPanel(self.layout, self.resourcePath("UI/SpinalCanalSeg.ui"), SpinalCanalSegLogic())


class SpinalCanalSegLogic(ScriptedLoadableModuleLogic):
    """Segments the canal for the panel, or for a script with no panel open."""

    def process(
        self,
        volume: Any,
        points: Any = None,
        segmentation: Any = None,
        *,
        refine: bool = True,
        model: str | None = None,
        progress: ProgressCallback | None = None,
    ) -> "Placed":
        """Fills a segmentation node with the canal, or raises spinalseg.Refusal and changes nothing.

        :param points: optional; those labelled "outside" push the canal away, and all others pull it
        :param segmentation: a new node is made if this is None
        :param refine: False gives the random walker's own mask, as the paper has it
        """
        from spinalseg.scene import jobs

        return jobs.segment_canal(volume, points, segmentation, refine, model, progress)


class SpinalCanalSegTest(ScriptedLoadableModuleTest):
    """The self-test behind Reload and Test."""

    def runTest(self) -> None:
        """Slicer calls this."""
        self.testPhantom()

    def testPhantom(self) -> None:
        """The canal of the example phantom matches its truth."""
        from spinalseg.phantoms import EXAMPLE_CT
        from spinalseg.scene.selftest import dice_on

        slicer.mrmlScene.Clear()
        self.assertGreater(dice_on(EXAMPLE_CT.render(), SpinalCanalSegLogic().process), 0.95)
        self.delayDisplay("The canal matches the phantom's.")
