"""The most memory that a command takes on any of the real scans. Only the largest can be the worst."""

from math import prod

import spinalseg
from accuracy.common import table
from benchmark.timing import CONSOLE, cost

LARGEST = 3


def largest(images):
    """Those with the most voxels, and those with the largest field of view."""
    grids = {image: spinalseg.read_volume(image).grid for image in images}
    sizes = (lambda image: prod(grids[image].shape), lambda image: prod(grids[image].shape) * grids[image].voxel_mm3)
    return {image for size in sizes for image in sorted(grids, key=size)[-LARGEST:]}


def report(data):
    rows = []
    for modality, folders, verb in (("CT", ("ct",), "canal"), ("MR", ("mr", "spine"), "cord")):
        images = [each for folder in folders for each in data.glob(f"{folder}/*/image.nii.gz")]
        images = largest(each for each in images if not each.parent.name.startswith(("neg", "myoseg")))
        for command, output in ((verb, "mask.nii.gz"), ("report", "report.html")):
            peaks = {image.parent.name: cost([*CONSOLE, command, image, "-o", output], 1).peak_mb for image in images}
            worst = max(peaks, key=peaks.get)
            rows.append((f"`{command}` on {modality}", f"`{worst}`", f"{peaks[worst]:.0f}"))
    table("Memory", ("Command", "Worst scan", "Peak, MB"), rows)
