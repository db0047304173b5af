"""Each target of docs/speed.md, against a baseline from the same run."""

import sys
import time
from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np
from skimage.segmentation import random_walker

import spinalseg
from accuracy.common import table
from benchmark.timing import CONSOLE, click_seconds, cost, host, panel_on, seconds
from spinalseg import models
from spinalseg.canal.boosting import Pyramid
from spinalseg.canal.detection import detect
from spinalseg.canal.walk import EDGE_HU, walk_canal
from spinalseg.cord import path as cord_path
from spinalseg.cord.search import minimal_path
from spinalseg.geometry.points import NO_CLICKS
from spinalseg.geometry.resample import regrid
from spinalseg.geometry.volume import Grid, binary
from spinalseg.intensities import hounsfield_scale
from spinalseg.io.masks import write_volume
from spinalseg.phantoms import CtPhantom, MrPhantom
from spinalseg.progress import Progress
from support.graphs import dijkstra_cost, explicit

READ = "import sys, SimpleITK as s; i = s.ReadImage(sys.argv[1])"
READ_AND_WRITE = READ + "; s.WriteImage(s.Image(i.GetSize(), s.sitkUInt8), 'floor.nii.gz', True)"
GRAPH_SLICES = 24  # About 400 million edges: 5 GB, and several times that while they are built.


def ratio(name, ours, baseline, unit="s"):
    return (
        name,
        f"{ours:.2f} {unit}",
        f"{baseline:.2f} {unit}",
        f"{ours / baseline:.1f} x" if ours > baseline / 5 else f"{baseline / ours:.0f} x faster",
    )


def whole_command(verb, image, seeds=None):
    console = cost([*CONSOLE, verb, image, "-o", f"{verb}.nii.gz", *(["--seeds", seeds] if seeds else [])], 5).seconds
    yield ratio(
        f"`{verb}`, over the floor",
        console,
        cost([sys.executable, "-c", READ_AND_WRITE, image], 5).seconds,
    )
    yield ratio(
        f"`{verb}` panel to a 3-D surface, over the console",
        click_seconds(lambda: panel_on(verb, image, seeds), "applyButton"),
        console,
    )


def cascade_against_scikit_image(image):
    scan = spinalseg.read_volume(image)
    model = models.shipped("canal").build(Pyramid.from_arrays)
    found = detect(regrid(scan.upright(), [2.0] * 3, hounsfield_scale(scan)), model, NO_CLICKS, Progress())
    hu = found.hu.voxels.astype(float)
    labels = np.where(found.probability.placed_on(found.hu.grid).voxels > 0.9, 1, 2 * (hu > 200))
    beta = 1 / EDGE_HU**2 * 10 * hu.std()
    ours = seconds(lambda: list(walk_canal(found.hu, found.probability, found.track_ras, NO_CLICKS)))
    return ratio(
        "The cascade, against one scikit-image walk",
        ours,
        seconds(lambda: random_walker(hu, labels, beta=beta, mode="cg_j"), 1),
    )


def search_against_dijkstra(image, seeds):
    graphs = []
    cord_path.minimal_path = lambda graph, progress: graphs.append(graph) or minimal_path(graph, progress)
    spinalseg.segment_cord(image, seeds)
    cord_path.minimal_path = minimal_path
    rows = slice(40, 40 + GRAPH_SLICES)
    graph = replace(graphs[0], costs=graphs[0].costs[rows], corners=graphs[0].corners[rows])
    written_out, start = explicit(graph), time.perf_counter()
    theirs, took = dijkstra_cost(written_out), time.perf_counter() - start
    assert abs(minimal_path(graph, Progress()).cost - theirs) < 1e-3
    return ratio(
        f"The search, against Dijkstra on {written_out[0].nnz / 1e6:.0f} million edges",
        1e3 * seconds(lambda: minimal_path(graph, Progress())),
        1e3 * took,
        "ms",
    )


def live_updates(image, seeds):
    import slicer

    panel = panel_on("cord", image, seeds)
    host().click(panel.ui.applyButton)

    def move(node, index, shift_mm):
        node.SetNthControlPointPosition(index, *np.add(node.GetNthControlPointPosition(index), shift_mm))

    def drag_seed(shift_mm):
        move(panel.points, 1, shift_mm)
        panel.apply(live=True)

    def drag_disc():
        move(panel.ui.discsChoice.currentNode(), 2, (0, 0, 0.5))
        slicer.app.processEvents()

    yield "Update after dragging a disc, with the table", f"{seconds(drag_disc, 5):.2f} s", "", ""
    yield (
        "Update after dragging a point, with the surface",
        f"{seconds(lambda: drag_seed((0, 0.3, 1)), 5):.2f} s",
        "",
        "",
    )
    line = spinalseg.segment_cord(image).line

    def drag_to(places_mm):
        drag_seed(line.at(next(places_mm)) - panel.points.GetNthControlPointPosition(1))

    yield "The same by 100 mm along the cord", f"{seconds(partial(drag_to, cycle([115, 215])), 5):.2f} s", "", ""


def over_floor(verb, image):
    console, floor = (
        cost(each, 5).seconds
        for each in (
            [*CONSOLE, verb, image, "-o", "d.mrk.json" if verb == "levels" else "m.nii.gz"],
            [sys.executable, "-c", READ_AND_WRITE, image],
        )
    )
    return ratio(f"`{verb}` with no seeds on `{image.parent.name}`, over the floor", console, floor)


def ten_times_the_slices(verb, phantom):
    part, costs = phantom.render().scan, []
    for copies in (1, 10):
        write_volume(part.with_voxels(np.tile(part.voxels, copies)), "tall.nii")
        costs.append(cost([*CONSOLE, verb, "tall.nii", "-o", "tall-mask.nii"]))
    yield ratio(f"`{verb}`, ten times the slices: time", costs[1].seconds, costs[0].seconds)
    yield ratio(f"`{verb}`, ten times the slices: memory", costs[1].peak_mb / 1000, costs[0].peak_mb / 1000, "GB")


def whole_spine_mask():
    canal = binary(CtPhantom(size_mm=(60, 110, 700), spacing_mm=(0.9, 0.9, 1.0), bow_mm=-30).render().truth)
    return canal.placed_on(Grid((512, 512, 700), canal.grid.shifted((-220, -200, 0))))


def report(data):
    ct, mr = (
        data / "ct/lung1-002/image.nii.gz",
        (data / "mr/errsm18_t2/image.nii.gz", data / "mr/errsm18_t2/seeds.mrk.json"),
    )
    rows = [*whole_command("canal", ct), *whole_command("cord", *mr)]
    rows += [
        over_floor(verb, data / scan / "image.nii.gz")
        for verb, scans in (
            ("cord", ("spine/chu10", "mr/studyforrest_t1")),
            ("sac", ("spine/chu10", "mr/errsm18_t2")),
            ("levels", ("spine/chu10", "ct/lung1-002")),
        )
        for scan in scans
    ]
    rows += live_updates(*mr)
    write_volume(whole_spine_mask(), "spine.nii.gz")
    for name, mask in (("a 700 mm spine in 512 x 512 x 700", "spine.nii.gz"), ("the chest CT's canal", "canal.nii.gz")):
        measuring, reading = (
            cost(each, 5).seconds
            for each in ([*CONSOLE, "measure", mask, "-o", "t.csv"], [sys.executable, "-c", READ, mask])
        )
        rows.append(ratio(f"`measure` on {name}, over reading that mask", measuring, reading))
    rows += ten_times_the_slices("canal", CtPhantom(size_mm=(250, 250, 81), bow_mm=0))
    rows += ten_times_the_slices("cord", MrPhantom(size_mm=(120, 160, 54), bow_mm=0))
    rows += [cascade_against_scikit_image(ct), search_against_dijkstra(*mr)]
    table("Ratios", ("Work", "Ours", "Baseline", "Ratio"), rows)
