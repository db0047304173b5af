"""What the user has chosen in a panel, as its sections need it."""

from dataclasses import dataclass
from typing import Any

from spinalseg.panel.choices import choose, chosen
from spinalseg.scene.frames import Node
from spinalseg.scene.segments import Segment, latest_segment
from spinalseg.structures import Structure


@dataclass(frozen=True)
class Selection:
    """Reads the form each time, so it is never out of date."""

    ui: Any
    structures: tuple[Structure, ...]  # Those of the panel.

    @property
    def structure(self) -> Structure:
        """The one whose doubts, measures and export are on show."""
        return next((each for each in self.structures if each.key == chosen(self.ui.shownChoice)), self.structures[0])

    def show(self, structure: Structure) -> None:
        """Makes this the structure that is measured and exported, in a panel that has several."""
        if len(self.structures) > 1:
            choose(self.ui.shownChoice, structure.key)

    @property
    def scan(self) -> Node | None:
        """The selected scan."""
        return self.ui.scanChoice.currentNode()

    @property
    def segment(self) -> Segment | None:
        """The segment of the structure that is shown."""
        return self.segment_of(self.structure)

    def segment_of(self, structure: Structure) -> Segment | None:
        """The selected segmentation's latest segment of a structure."""
        return latest_segment(self.ui.segmentationChoice.currentNode(), structure)
