"""What the user has chosen in a panel, as its sections need it."""

from dataclasses import dataclass
from typing import Any

from spinalseg.scene.frames import Node
from spinalseg.scene.segments import Segment, latest_segment
from spinalseg.structures import Structure


@dataclass(frozen=True)
class Selection:
    """Reads the form each time, so it is never out of date."""

    ui: Any
    structure: Structure

    @property
    def scan(self) -> Node | None:
        return self.ui.scanChoice.currentNode()

    @property
    def segment(self) -> Segment | None:
        return latest_segment(self.ui.segmentationChoice.currentNode(), self.structure)
