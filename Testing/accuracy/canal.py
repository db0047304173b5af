"""The canal on subjects that each fold's model has not seen."""

from collections import defaultdict

import numpy as np
from scipy import ndimage

import spinalseg
from accuracy.common import dice, doubt_rows, spoiled, stretches, table
from spinalseg import models
from spinalseg.canal.boosting import Pyramid
from spinalseg.canal.method import detect
from spinalseg.canal.walk import walk_canal
from spinalseg.geometry.resample import regrid
from spinalseg.intensities import hounsfield_scale
from spinalseg.phantoms import CtPhantom
from spinalseg.progress import Progress
from spinalseg.report import pictures
from spinalseg.training.cases import list_cases, traced_canal
from support.checks import LABELS

NONE = np.empty((0, 3))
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


def stages(scan, model, result):
    hu = regrid(scan.upright(), [2.0] * 3, hounsfield_scale(scan))
    found = detect(hu, models.ModelFile.read(model[0]).build(Pyramid.from_arrays), NONE, NONE, Progress())
    masks = [stage.mask for stage in walk_canal(found.hu, found.probability, found.track.points, NONE, NONE)]
    return {"Classifier alone": masks[0], "One walk": masks[1], "Cascade": masks[-1], "Wall": result.fractions}


def report(data, model_of, sheets):
    by_stage, scored, contours, tops, refused, rng = (
        defaultdict(list),
        defaultdict(list),
        [],
        [],
        [],
        np.random.default_rng(0),
    )
    for case in list_cases(data, ["ct"], LABELS):
        if "label_kind" not in case.facts:  # It has only landmarks.
            continue
        scan, model = (
            spinalseg.read_volume(case.file("image")),
            [model_of(kind, case.fold) for kind in ("canal", "spine")],
        )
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
        if (traced := traced_canal(case)).top == "foramen-magnum":
            tops.append(result.line.points_ras[0, 2] - traced.line.points_ras[0, 2])
        if case.facts["label_kind"] == "canal":
            contours.append(
                (case.name, case.facts["label_by"], dice(result.fractions, spinalseg.read_volume(case.file("label"))))
            )
        if case.file("ring"):
            ring = spinalseg.read_volume(case.file("ring"))
            for name, mask in stages(scan, model, result).items():
                by_stage[name].append(dice(mask, ring))
            scored["As scanned"] += stretches(result, ring)
            for worse in spoiled(scan, ring, FAULTS, rng):
                scored["Spoiled"] += stretches(spinalseg.segment_canal(worse, model=model), ring)
    table(
        "Ring Dice",
        ("Stage", "Mean", "Worst"),
        [(name, float(np.mean(each)), min(each)) for name, each in by_stage.items()],
    )
    table("Other references", ("Scan", "By", "Dice"), contours)
    print(
        f"\nRefused: {refused}\nUpper end over the foramen magnum, mm: "
        f"n {len(tops)}, mean {np.mean(tops):+.1f}, {min(tops):+.0f} to {max(tops):+.0f}"
    )
    table(
        "Doubts (wrong: Dice under 0.85)", ("Scans", "Wrong and flagged", "Right and flagged"), doubt_rows(scored, 0.85)
    )
    table("Phantoms", ("Phantom", "Surface distance, mm", "Worst slice's area"), map(phantom_row, PHANTOMS))


def phantom_row(name):
    phantom = CtPhantom(**PHANTOMS[name]).render()
    result = spinalseg.segment_canal(phantom.scan)
    errors = result.mask(soft=True).voxels.sum((0, 1)) / phantom.truth.voxels.sum((0, 1)) - 1
    return name, f"{spinalseg.evaluate(result, phantom.truth).mean_surface_mm:.2f}", f"{max(errors, key=abs):+.0%}"
