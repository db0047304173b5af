"""What the modules' self-tests share."""

from collections.abc import Callable

from spinalseg import api
from spinalseg.phantoms import Rendered
from spinalseg.scene.frames import Node, add_scan
from spinalseg.scene.jobs import Placed


def dice_on(phantom: Rendered, process: Callable[[Node], Placed]) -> float:
    """Takes a phantom into the scene and through a Logic class, and compares the segment with the truth."""
    segment = process(add_scan(phantom.scan, "Phantom")).segment
    return api.evaluate(segment.world_fractions(), phantom.truth).dice
