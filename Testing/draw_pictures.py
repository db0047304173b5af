"""Redraws the manual's pictures: Testing/slicer-host --python-script Testing/draw_pictures.py -- DATA"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import slicer
from playwright.sync_api import sync_playwright

import spinalseg
from spinalseg.report import pictures
from support.checks import CHECKOUT

SCREENSHOTS, IMAGES = CHECKOUT / "Resources/Screenshots", CHECKOUT / "docs/images"
C2_C3_MM = 28  # Along errsm18's label, read from the sagittal view.


def results(data):
    views = []
    for name in ("ct/4dlung-113-detail", "ct/lidc-0001-detail", "mr/errsm18_t2"):
        scan = spinalseg.read_volume(data / name / "image.nii.gz")
        result = (spinalseg.segment_canal if name.startswith("ct") else spinalseg.segment_cord)(scan)
        shown = (scan, result.fractions, result.line, result.structure)
        views += [pictures.along_view(*shown, result.doubts), pictures.axial_tiles(*shown, columns=1)]
    pictures.side_by_side(views).save(IMAGES / "results.png", optimize=True)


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
    ui, sagittal = host.open("SpinalCordPath").panel.ui, host.layout.slices["Yellow"]
    profile = spinalseg.measure_mask(folder / "label.nii.gz")
    host.click(ui.placeButton)
    for point in profile.line.at([8, 150]):
        sagittal.click(point)
    slicer.modules.markups.logic().JumpSlicesToLocation(*profile.line.at(80), True)
    host.screenshot("SpinalCordPath").save(SCREENSHOTS / "cord-points.png", optimize=True)
    host.click(ui.applyButton)
    host.click(ui.discButton)
    sagittal.click(profile.line.at(C2_C3_MM) + np.array([0, 7, 0]))
    ui.tableChoice.currentIndex = 1
    host.click(ui.measureButton)
    slicer.modules.markups.logic().JumpSlicesToLocation(*profile.line.at(80), True)
    host.screenshot("SpinalCordPath").save(SCREENSHOTS / "cord-result.png", optimize=True)


def review_sheet(data):
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        spinalseg.run_batch("cord", [data / "mr/errsm18_t2", data / "mr/pain7_mt"], folder)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_context(offline=True, viewport={"width": 1250, "height": 700}).new_page()
        page.goto(Path(folder, "review.html").as_uri())
        page.screenshot(path=IMAGES / "review.png")


if __name__ == "__main__":
    for each in (SCREENSHOTS, IMAGES):
        each.mkdir(exist_ok=True)
    results(Path(sys.argv[1]))
    panels(globals()["host"], Path(sys.argv[1]))
    review_sheet(Path(sys.argv[1]))
    sys.exit(0)
