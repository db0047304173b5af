import sys
import time
from functools import cache
from statistics import median

from support.measuring import Cost, run_measured

CONSOLE = [sys.executable, "-m", "spinalseg"]


def seconds(action, repeats=3):
    def once():
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return median(once() for _ in range(repeats))


def cost(command, repeats=3):
    runs = [run_measured(command) for _ in range(repeats)]
    return Cost(median(run.seconds for run in runs), max(run.peak_mb for run in runs))


@cache
def host():
    from host.application import Host

    return Host()


def panel_on(verb, image, seeds=None):
    """A panel in an empty scene, with the scan loaded and its points selected."""
    import slicer

    for _, widget in host().windows.values():
        widget.exit()
    slicer.mrmlScene.Clear()
    scan = slicer.util.loadVolume(str(image))
    panel = host().open("SpinalCanalSeg" if verb == "canal" else "SpinalCordPath").panel
    panel.ui.scanChoice.setCurrentNode(scan)
    if seeds:
        panel.ui.pointsChoice.setCurrentNode(slicer.util.loadMarkups(str(seeds)))
    return panel


def click_seconds(prepare, button):
    """From a click in a freshly prepared panel until the 3-D view has been drawn."""

    def once():
        ui = prepare().ui
        took = seconds(lambda: (host().click(getattr(ui, button)), host().layout.three_d.window.Render()), 1)
        assert not host().dialogs, host().dialogs
        return took

    return median(once() for _ in range(3))
