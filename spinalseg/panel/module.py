"""The little that Slicer loads at start-up. scipy and ITK wait until a panel is first opened."""

from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

if TYPE_CHECKING:
    from spinalseg.panel.base import Panel

BATCH_SCRIPT = Path(__file__).resolve().parents[2] / "Resources" / "Scripts" / "batch.py"


def describe(module: Any, title: str, purpose: str, command: str, paper: str) -> None:
    """Fills in what Slicer shows of a module: its title, category, help and credits."""
    module.title = title
    module.categories = ["Segmentation"]
    module.dependencies = ["Markups", "Segmentations", "Plots", "Tables"]
    module.contributors = ["The SpinalSeg maintainers"]
    module.helpText = (
        f"<p>{purpose} Research software, not a medical device.</p><p>Without a window:</p>"
        f'<p><code>Slicer --no-main-window --python-script "{escape(str(BATCH_SCRIPT))}" -- {command}</code></p>'
    )
    module.acknowledgementText = f"The method follows {paper}. The model card credits the public scans that trained it."


class PanelWidget(ScriptedLoadableModuleWidget):
    """Passes Slicer's life cycle on to a panel."""

    def build(self) -> "Panel":
        """Makes the module's own panel."""
        raise NotImplementedError

    def setup(self) -> None:
        """Slicer calls this once, when the module is first opened."""
        super().setup()
        self.panel = self.build()
        if self.parent.isEntered:  # After Reload, which does not enter the module again.
            self.enter()

    def enter(self) -> None:
        """Slicer calls this each time the module is opened."""
        self.panel.enter()

    def exit(self) -> None:
        """Slicer calls this when another module is opened."""
        self.panel.exit()

    def cleanup(self) -> None:
        """Slicer calls this before it closes or reloads the module."""
        self.panel.cleanup()
