"""The dural sac and the narrowings, on subjects that each fold's models have not seen."""

import json
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import islice
from unittest.mock import patch

import numpy as np
from scipy import spatial

import spinalseg
from accuracy.common import dice, table
from spinalseg import find_narrowings, measure_mask, models
from spinalseg.geometry.resample import regrid
from spinalseg.geometry.tube import Tube
from spinalseg.phantoms import MrPhantom
from spinalseg.report import pictures
from spinalseg.sac.classifier import SacModel
from spinalseg.sac.walk import walk_sac
from spinalseg.training.cases import list_cases
from spinalseg.training.sac_examples import BRIGHT_FLUID
from support.checks import LABELS, pieces
from support.invented import invented, stages
from support.squeezing import squeezed

TIP_WITHIN_MM, DISC_WITHIN_MM = 15, 4
SITE_WITHIN_MM, DEPTH_WITHIN_POINTS = 3, 5
INVENTED = 150


def is_whole(sac, marks):
    """In one piece, through every disc's level, and down to the tip."""
    inside = sac.fractions.grid.to_ras(np.argwhere(sac.fractions.voxels >= 0.5))
    tip = marks["sac_end_ras_mm"]
    discs = [place for place in marks["discs_ras_mm"].values() if place[2] > tip[2] + 10]
    is_near = spatial.KDTree(inside).query(discs)[0].max() <= DISC_WITHIN_MM
    return is_near and pieces(sac) == 1 and abs(inside[:, 2].min() - tip[2]) <= TIP_WITHIN_MM


def wall_errors_mm(sac, walls_ras):
    """Of the front-to-back extent along each marked pair of points."""
    front, back = np.array(walls_ras).swapaxes(0, 1)
    steps = np.linspace(-0.5, 1.5, 201)[:, None, None]
    return (sac.fractions.sample(back + steps * (front - back), 0).mean(0) * 2 - 1) * np.linalg.norm(
        front - back, axis=1
    )


def compressions(scan, sac, model):
    """For each site, depth and structure: whether it is listed, and how far its depth is off."""
    line = measure_mask(sac.cord).line
    for at_mm in (60, 120) if line.length_mm > 150 else (round(line.length_mm / 2),):
        for percent in (15, 30, 50):
            pressed = spinalseg.segment_sac(squeezed(scan, line, at_mm, percent), model=model)
            for name, mask in (("Cord", pressed.cord), ("Cord, whole voxels", pressed.cord.mask()), ("Sac", pressed)):
                profile = measure_mask(mask)
                site_mm = profile.line.locate(line.at(at_mm))[0]
                near = [each for each in find_narrowings(profile) if abs(each.distance_mm - site_mm) <= SITE_WITHIN_MM]
                yield (name, percent), near[0].compression_percent - percent if near else np.nan


def as_sagittal_stack(scan, sac, model):
    """The errors of the diameter in mm and of the area in %, section by section, when slices are made 4 mm thick."""
    upright = scan.upright()
    thick = measure_mask(spinalseg.segment_sac(regrid(upright, (4, *upright.grid.spacing_mm[1:])), model=model))
    fine = measure_mask(sac)
    rows = [fine.line.locate(point)[0] for point in thick.line.points_ras]
    diameter_mm, area_mm2 = (
        np.interp(rows, fine["distance_mm"], fine[name]) for name in ("diameter_ap_mm", "area_mm2")
    )
    return np.column_stack([thick["diameter_ap_mm"] - diameter_mm, 100 * (thick["area_mm2"] / area_mm2 - 1)])


def invented_rows():
    """Each stage's mean error of the radius, with the shipped model."""
    model, errors = models.shipped("sac").build(SacModel.from_arrays), []
    for _, scan, truth, line in map(invented, range(INVENTED)):
        if truth.voxels.any((0, 1)).all():
            tube = stages(scan, line, model)[2].tube[6:-6]
            errors.append(abs(tube.radii_mm - Tube.from_mask(truth, tube.sections, 40, 17).radii_mm).mean())
    yield f"{len(errors)} invented spines", f"{np.mean(errors):.2f} mm mean error of the wall"
    for name, changes in (
        ("Waist of 6 mm", {"squeezes": ((0, 6),)}),
        ("Waist of 4 mm", {"squeezes": ((0, 4),)}),
        ("Waist of 3 mm", {"squeezes": ((0, 3),)}),
        ("Waist of 4 mm with no fluid left", {"squeezes": ((0, 4),), "pinches": ((0, 12),)}),
        ("Waist of 4 mm in 4 mm sagittal slices", {"squeezes": ((0, 4),), "spacing_mm": (4, 0.7, 0.7)}),
        ("Waist of 4 mm in 4 mm axial slices", {"squeezes": ((0, 4),), "spacing_mm": (0.7, 0.7, 4)}),
    ):
        profile = measure_mask(spinalseg.segment_sac(MrPhantom(**changes).render().scan))
        yield name, f"{np.nanmin(profile['diameter_ap_mm']):.1f} mm"


def report(data, model_of, sheets):
    own = json.loads((data / "landmarks.json").read_text())
    scores, whole, walls, thickened, pressed, outcomes = [], defaultdict(list), [], [], defaultdict(list), Counter()
    healthy, unwalked, people, walled = defaultdict(list), [], set(), set()
    for case in list_cases(data, ("mr", "spine"), LABELS):
        if case.file("label") and case.facts.get("label_kind") in ("manual", "corrected"):
            healthy["Drawn labels"].append((case, len(find_narrowings(measure_mask(case.file("label"))))))
        if not case.file("image") or case.name.startswith("neg_"):
            continue
        scan, sac = spinalseg.read_volume(case.file("image")), None
        model = [model_of(kind, case.fold) for kind in ("sac", "cord", "spine")]
        with suppress(spinalseg.Refusal):
            sac = spinalseg.segment_sac(scan, model=model)
        is_bright = case.facts["contrast"].startswith(BRIGHT_FLUID)
        outcomes["bright" if is_bright else "other", "segmented" if sac else "refused"] += 1
        print(
            f"{case.name}: {case.facts['contrast']}: {'segmented' if sac else 'refused'}\n" * (is_bright != bool(sac)),
            end="",
        )
        if "sac_end_ras_mm" in (marks := own.get(f"{case.kind}/{case.name}", {})):
            whole[case.facts["subject"]].append(bool(sac) and is_whole(sac, marks))
        if case.file("sac_label"):
            label = spinalseg.read_volume(case.file("sac_label"))
            scores.append(dice(sac.fractions, label) if sac else 0.0)
            with patch("spinalseg.sac.method.walk_sac", lambda *given: islice(walk_sac(*given), 1)):
                unwalked.append(dice(spinalseg.segment_sac(scan, model=model).fractions, label))
            people.add(case.facts["subject"])
        if not sac:
            continue
        shown = (scan, sac.fractions, sac.line, sac.structure)
        views = [pictures.along_view(*shown, sac.doubts), pictures.axial_tiles(*shown)]
        pictures.side_by_side(views).save(sheets / f"{case.name}-sac.png")
        if case.kind == "spine":
            print(
                case.name,
                *(f"{each.level} {each.compression_percent:.0f} %" for each in find_narrowings(measure_mask(sac))),
            )
        if "sac_walls_ras_mm" in case.landmarks:
            walls.append(wall_errors_mm(sac, case.landmarks["sac_walls_ras_mm"]))
            walled.add(case.facts["subject"])
        if case.file("sac_label") and sac.line.length_mm > 40:
            healthy["Our cords"].append((case, len(find_narrowings(measure_mask(sac.cord)))))
            healthy["Our sacs"].append((case, len(find_narrowings(measure_mask(sac)))))
            for kind, points in compressions(scan, sac, model):
                pressed[kind].append(points)
            if scan.grid.spacing_mm.max() < 1.1:
                thickened.append(as_sagittal_stack(scan, sac, model))
    print(f"\nDice, {len(people)} people, {len(scores)} scans: mean {np.mean(scores):.3f}, worst {min(scores):.3f}")
    print(f"Without the walker: mean {np.mean(unwalked):.3f}, worst {min(unwalked):.3f}")
    print(f"Lumbar, whole to the tip: {sum(map(all, whole.values()))} of {len(whole)} people; {dict(outcomes)}")
    errors_mm = np.concatenate(walls)
    print(f"Lumbar diameter, {len(walled)} people, {len(walls)} scans:", end=" ")
    print(f"{errors_mm.mean():+.2f} mm, mean absolute {abs(errors_mm).mean():.2f}")
    errors = np.concatenate(thickened)
    mean, sd = np.nanmean(errors, 0).round(1), np.nanstd(errors, 0).round(1)
    print(f"In 4 mm sagittal slices (mm, %), {len(thickened)} scans: mean {mean}, SD {sd}")
    for name, counts in healthy.items():
        listing = [(case.name, count) for case, count in counts if count]
        print(f"{name}, {len({case.facts['subject'] for case, _ in counts})} people, {len(counts)} masks: {listing}")
    rows = [
        (
            *kind,
            len(off),
            np.isfinite(off).sum(),
            (np.abs(off) <= DEPTH_WITHIN_POINTS).sum(),
            f"{np.nanmin(off):+.0f} to {np.nanmax(off):+.0f}",
        )
        for kind, off in sorted(pressed.items())
    ]
    table("Compressions", ("Mask", "Depth, %", "Sites", "Listed within 3 mm", "And within 5 points", "Off by"), rows)
    table("Synthetic", ("Scan", "Result"), list(invented_rows()))
