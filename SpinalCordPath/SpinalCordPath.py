"""Slicer module: the spinal cord in an MR, between two points."""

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
    from spinalseg.cord.method import EnergyName
    from spinalseg.panel.base import Panel
    from spinalseg.scene.jobs import Placed


class SpinalCordPath(ScriptedLoadableModule):
    """The module as Slicer lists it."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        describe(
            parent,
            title=_("Spinal Cord Path"),
            purpose=_("Finds the spinal cord in an MR of any contrast, and measures its area and change."),
            command="cord mr.nii.gz --seeds points.mrk.json -o cord.seg.nrrd",
            paper="Kawahara et al., IEEE International Symposium on Biomedical Imaging, 2013",
        )


class SpinalCordPathWidget(PanelWidget):
    """The panel."""

    def build(self) -> "Panel":
        """Imports the panel only now, which keeps Slicer's start-up quick."""
        from spinalseg.panel.cord import CordPanel

        return CordPanel(self.layout, self.resourcePath("UI/SpinalCordPath.ui"), SpinalCordPathLogic())


class SpinalCordPathLogic(ScriptedLoadableModuleLogic):
    """Segments the cord for the panel, or for a script with no panel open."""

    def __init__(self) -> None:
        from spinalseg.scene.jobs import CordJobs

        super().__init__()
        self.jobs = CordJobs()

    def process(
        self,
        volume: Any,
        points: Any = None,
        segmentation: Any = None,
        *,
        energy: "EnergyName" = "learned",
        refine: bool = True,
        model: str | None = None,
        progress: ProgressCallback | None = None,
    ) -> "Placed":
        """Fills a segmentation node with the cord, or raises spinalseg.Refusal and changes nothing.

        :param points: two ends and any waypoints, in any order; they are found if this is None
        :param segmentation: a new node is made if this is None
        """
        return self.jobs.segment(volume, points, segmentation, energy, refine, model, progress)


class SpinalCordPathTest(ScriptedLoadableModuleTest):
    """The self-test behind Reload and Test."""

    def runTest(self) -> None:
        """Slicer calls this."""
        self.testPhantom()

    def testPhantom(self) -> None:
        """The cord of the example phantom matches its truth."""
        from spinalseg.phantoms import EXAMPLE_MR
        from spinalseg.scene.selftest import dice_on

        slicer.mrmlScene.Clear()
        self.assertGreater(dice_on(EXAMPLE_MR.render(), SpinalCordPathLogic().process), 0.93)
        self.delayDisplay("The cord matches the phantom's.")
