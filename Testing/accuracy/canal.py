"""The canal on subjects that each fold's model has not seen."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy import ndimage, spatial

import spinalseg
from accuracy.common import Trial, dice, table
from spinalseg.canal import detection, wall
from spinalseg.phantoms import CtPhantom
from spinalseg.report import pictures
from spinalseg.training.cases import list_cases, traced_canal
from spinalseg.walks import cascade
from spinalseg.walks.seeds import near
from spinalseg.walks.topology import MedialLine
from support.checks import LABELS, pieces

TUBE_VOXELS = 4
END_SLACK_MM = {"image-edge": 3, "other": 15}  # An end in the body is a matter of judgement.
PHANTOMS = {
    "Plain": {},
    "Thin bone": {"cortex_hu": 350, "marrow_hu": 90},
    "Smooth kernel": {"blur_mm": 0.9},
    "Low dose": {"noise_hu": 70},
    "5 mm slices": {"spacing_mm": (0.8, 0.8, 5)},
    "70 degree scoliosis": {"scoliosis_deg": 70, "size_mm": (130, 130, 170)},
    "60 % size": {"scale": 0.6},
    "Laminectomy": {"laminectomy_mm": (-35, 35)},
    "Screws": {"screws_at_mm": 0},
    "Contrast, 350 HU": {"sac_hu": 350},
    "Contrast, 700 HU": {"sac_hu": 700},
}


def streaks(hu, spacing_mm, rng):
    noise = ndimage.gaussian_filter(rng.normal(size=hu.shape), (15, 1.2, 3) / spacing_mm)
    return hu + 250 * noise / noise.std()


FAULTS = (
    streaks,
    lambda hu, _, rng: np.minimum(hu, 60 + 0.15 * hu),
    lambda hu, _, rng: hu + rng.normal(0, 250, hu.shape),
)


def fixed_tube(hu, probability, track_ras, *_):
    """Stands in for the walker and the topology: 8 mm around the classifier's track."""
    track_ijk = probability.grid.to_ijk(track_ras)
    tube = probability.with_voxels(near(track_ijk, TUBE_VOXELS, probability.grid.shape))
    yield cascade.Stage(tube, MedialLine(track_ijk, None, None), tube.with_voxels(tube.voxels.astype(np.float32)))


def variants(model, scan):
    """The method, and the method with each stage left out in turn. The scan is classified once."""
    segment, found = partial(spinalseg.segment_canal, scan, model=model), []

    def detect_once(*arguments):
        found[:] = found or [detection.detect(*arguments)]
        return found[0]

    def patched(name, stand_in):
        with patch(f"spinalseg.{name}", stand_in):
            return segment()

    with patch("spinalseg.canal.method.detect", detect_once):
        yield Trial.WHOLE, segment()
        yield "Without the walker and the topology", patched("canal.method.walk_canal", fixed_tube)
        yield "Without the cascade", patched("walks.cascade.CASCADE", replace(cascade.CASCADE, max_walks=1))
        yield "Without the walk's shape in gaps", patched("canal.wall.WALL", replace(wall.WALL, walk_range_mm=(0, 0)))
        yield "The paper alone", segment(refine=False)


def is_whole(result, traced):
    """In one piece, over 97 % of the reference line."""
    top_mm, bottom_mm = (END_SLACK_MM.get(end, END_SLACK_MM["other"]) for end in (traced.top, traced.bottom))
    points_ras = traced.line.points_ras
    points_ras = points_ras[
        (points_ras[:, 2] < points_ras[0, 2] - top_mm) & (points_ras[:, 2] > points_ras[-1, 2] + bottom_mm)
    ]
    inside_ras = result.fractions.grid.to_ras(np.argwhere(result.fractions.voxels >= 0.5))
    is_covered = spatial.KDTree(inside_ras).query(points_ras)[0] <= np.linalg.norm(result.grid.spacing_mm) / 2
    return is_covered.mean() >= 0.97 and pieces(result) == 1


def report(data, model_of, sheets):
    trial, whole, contours, tops, refused = Trial(), defaultdict(list), [], defaultdict(list), []
    rng = np.random.default_rng(0)
    for case in list_cases(data, ["ct"], LABELS):
        if "label_kind" not in case.facts:  # It has only landmarks.
            continue
        scan, person = spinalseg.read_volume(case.file("image")), case.facts["subject"]
        model = [model_of(kind, case.fold) for kind in ("canal", "spine")]
        try:
            result = spinalseg.segment_canal(scan, model=model)
        except spinalseg.Refusal:
            refused.append(case.name)
            continue
        views = [
            pictures.along_view(scan, result.fractions, result.line, result.structure, result.doubts, coronal)
            for coronal in (False, True)
        ]
        pictures.side_by_side(views).save(sheets / f"{case.name}.png")
        whole[person].append(is_whole(result, traced := traced_canal(case)))
        print(f"{case.name}: not whole\n" * (not whole[person][-1]), end="")
        if traced.top == "foramen-magnum":
            tops[person].append(result.line.points_ras[0, 2] - traced.line.points_ras[0, 2])
        if case.facts["label_kind"] == "canal":
            label = spinalseg.read_volume(case.file("label"))
            walked = spinalseg.segment_canal(scan, refine=False, model=model)
            contours.append(
                (case.name, case.facts["label_by"], *(dice(each.fractions, label) for each in (result, walked)))
            )
        if case.file("ring"):
            trial.run(case, scan, spinalseg.read_volume(case.file("ring")), FAULTS, partial(variants, model), rng)
    print(f"Whole: {sum(map(all, whole.values()))} of {len(whole)} people, {sum(map(len, whole.values()))} scans")
    errors_mm = np.concatenate(list(tops.values()))
    print(
        f"Refused: {refused}\nUpper end over the foramen magnum, {len(tops)} people: "
        f"mean {errors_mm.mean():+.1f} mm, {errors_mm.min():+.0f} to {errors_mm.max():+.0f}"
    )
    trial.report(wrong_below=0.85)
    table("Other references", ("Scan", "By", "Dice", "The paper alone"), contours)
    table("Phantoms", ("Phantom", "Surface distance, mm", "Worst slice's area"), map(phantom_row, PHANTOMS))


def phantom_row(name):
    phantom = CtPhantom(**PHANTOMS[name]).render()
    result = spinalseg.segment_canal(phantom.scan)
    errors = result.mask(soft=True).voxels.sum((0, 1)) / phantom.truth.voxels.sum((0, 1)) - 1
    return name, f"{spinalseg.evaluate(result, phantom.truth).mean_surface_mm:.2f}", f"{max(errors, key=abs):+.0%}"
