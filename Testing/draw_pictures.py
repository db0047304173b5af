"""Redraws the manual's pictures: Testing/slicer-host --python-script Testing/draw_pictures.py -- DATA"""

import sys
import tempfile
from pathlib import Path

import slicer

import spinalseg
from support import figures
from support.browser import browser
from support.checks import CHECKOUT

SCREENSHOTS, IMAGES = CHECKOUT / "Resources/Screenshots", CHECKOUT / "docs/images"


def panels(host, data):
    scan = slicer.util.loadVolume(str(data / "ct/4dlung-113/image.nii.gz"), {"name": "Chest CT"})
    scan.GetDisplayNode().SetAutoWindowLevel(False)
    scan.GetDisplayNode().SetWindowLevel(1300, 300)
    widget = host.open("SpinalCanalSeg")
    host.click(widget.panel.ui.applyButton)
    host.click_row(widget.panel.ui.doubtTable, 0)
    host.screenshot("SpinalCanalSeg").save(SCREENSHOTS / "canal-result.png", optimize=True)
    widget.exit()
    slicer.mrmlScene.Clear()

    folder = data / "mr/errsm18_t2"
    slicer.util.loadVolume(str(folder / "image.nii.gz"), {"name": "T2"})
    ui = host.open("SpinalCordPath").panel.ui
    host.click(ui.applyButton)
    host.screenshot("SpinalCordPath").save(SCREENSHOTS / "cord-result.png", optimize=True)
    slicer.mrmlScene.Clear()

    slicer.util.loadVolume(str(data / "mr/errsm22_t2/image.nii.gz"), {"name": "T2"})
    host.click(ui.sacButton)
    host.screenshot("SpinalCordPath").save(SCREENSHOTS / "sac-result.png", optimize=True)


def pages(data):
    with tempfile.TemporaryDirectory() as folder, browser(viewport={"width": 1400, "height": 700}) as context:
        scans = [data / f"mr/{name}/image.nii.gz" for name in ("errsm20_t2", "errsm22_t2")]
        spinalseg.run_batch("cord", scans, folder, levels="C2:C3")
        spinalseg.write_report(scans[1], Path(folder, "report.html"))
        page = context.new_page()
        page.goto(Path(folder, "review.html").as_uri())
        page.screenshot(path=IMAGES / "review.png")
        page.goto(Path(folder, "report.html").as_uri())
        page.locator("body").screenshot(path=IMAGES / "report.png")


if __name__ == "__main__":
    for each in (SCREENSHOTS, IMAGES):
        each.mkdir(exist_ok=True)
    for draw in (figures.results, figures.spine_steps, figures.canal_steps, figures.cord_steps, figures.sac_steps):
        draw(Path(sys.argv[1])).save(IMAGES / f"{draw.__name__.replace('_', '-')}.png", optimize=True)
    panels(globals()["host"], Path(sys.argv[1]))
    pages(Path(sys.argv[1]))
    sys.exit(0)
