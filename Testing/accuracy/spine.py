"""The reading of the spine on subjects that each fold's model has not seen."""

import json
from collections import defaultdict

import numpy as np

import spinalseg
from accuracy.common import table
from spinalseg.report import pictures
from spinalseg.training.cases import list_cases
from support.checks import LABELS

RIGHT_WITHIN_MM, WRONG_BEYOND_MM = 5, 10
TIP_WITHIN_MM, TOP_WITHIN_MM, BELOW_CONUS_MM = 15, 8, 25
CROP_DISCS = 3


def errors_mm(found, truth):
    """Along the canal, for each true disc that was found under its own name."""
    places = np.array(list(truth.values()))
    axes = dict(zip(truth, np.gradient(places, axis=0) if len(truth) > 1 else [(0, 0, 1)]))
    return {
        disc: abs(np.subtract(disc.ras, truth[disc.name]) @ axes[disc.name]) / np.linalg.norm(axes[disc.name])
        for disc in found
        if disc.name in truth
    }


def verdict(found, truth):
    """Right if all but one disc in eight, or one in all, are near their places and not guesses."""
    sure = {disc: mm for disc, mm in errors_mm(found, truth).items() if not disc.is_guess}
    places = np.array(list(truth.values()))
    strangers = [
        disc
        for disc in found
        if not disc.is_guess and disc.name not in truth and np.linalg.norm(places - disc.ras, axis=1).min() < 6
    ]
    if sum(mm > WRONG_BEYOND_MM for mm in sure.values()) + len(strangers) >= 2:
        return "wrong"
    hits = sum(mm <= RIGHT_WITHIN_MM for mm in sure.values())
    return "right" if hits >= max(len(truth) - max(1, len(truth) // 8), 2) else "unsure"


def levels_or_none(scan, model):
    try:
        return spinalseg.find_levels(scan, model=model)
    except spinalseg.Refusal:
        return ()


def slabs(scan, truth):
    """Every other run of three discs, without the rest of the spine. Most show nothing to count from."""
    scan, names = scan.upright(), list(truth)
    for first in range(0, len(names) - CROP_DISCS + 1, 2):
        part = {name: truth[name] for name in names[first : first + CROP_DISCS]}
        yield scan.cropped((slice(None), slice(None), scan.grid.box_around(np.array(list(part.values())), 10)[2])), part


def by_person(verdicts):
    """A person counts by the worst of their scans."""
    worst = [min(each, key=["wrong", "unsure", "right"].index) for each in verdicts.values()]
    return len(worst), sum(map(len, verdicts.values())), *map(worst.count, ("right", "unsure", "wrong"))


def cord_ends(name, scan, marks, model, sheets):
    """The errors in height of the top and the tip, and whether cord was drawn where there is none."""
    try:
        cord = spinalseg.segment_cord(scan, model=model)
    except spinalseg.Refusal:
        top_mm, tip_mm = np.nan, np.nan
        print(f"{name}: refused")
    else:
        top_mm, tip_mm = cord.line.points_ras[[0, -1], 2]
        shown = (scan, cord.fractions, cord.line, cord.structure)
        pictures.side_by_side([pictures.along_view(*shown, cord.doubts), pictures.axial_tiles(*shown)]).save(
            sheets / f"{name}.png"
        )
    if marks.get("no_cord"):
        yield "No cord: refused", np.isnan(tip_mm)
    if top := marks.get("cord_top_ras_mm"):
        yield f"Top within {TOP_WITHIN_MM} mm", abs(top_mm - top[2]) <= TOP_WITHIN_MM
    if tip := marks.get("conus_tip_ras_mm"):
        yield f"Tip within {TIP_WITHIN_MM} mm", abs(tip_mm - tip[2]) <= TIP_WITHIN_MM
    if lowest := tip or marks.get("discs_ras_mm", {}).get("L2-L3"):
        yield "No cord below the conus", not tip_mm < lowest[2] - (BELOW_CONUS_MM if tip else 10)


def report(data, model_of, sheets):
    """The references are the cases' own landmarks. Scans that may not be trained on take the first fold's model."""
    cases = {f"{case.kind}/{case.name}": case for case in list_cases(data, ("ct", "mr", "spine"), LABELS)}
    whole, cropped, ends = (defaultdict(lambda: defaultdict(list)) for _ in range(3))
    c2c3_mm, disc_mm = [], []
    for place, marks in json.loads((data / "landmarks.json").read_text()).items():
        person, fold = (cases[place].facts["subject"], cases[place].fold) if place in cases else (place, 0)
        scan, truth = spinalseg.read_volume(data / place / "image.nii.gz"), marks.get("discs_ras_mm", {})
        model = model_of("spine", fold)
        if marks["modality"] == "MR":
            for check, is_met in cord_ends(place.partition("/")[2], scan, marks, model, sheets):
                ends[check][person].append(is_met)
                print(f"{place}: not met: {check}\n" * (not is_met), end="")
        if len(truth) < 2 or not marks["names_sure"]:
            continue
        found = levels_or_none(scan, model)
        whole[marks["modality"]][person].append(outcome := verdict(found, truth))
        print(f"{place}: {outcome}: {' '.join(disc.label for disc in found)}\n" * (outcome != "right"), end="")
        errors = errors_mm(found, truth)
        disc_mm += list(errors.values()) * (outcome == "right")
        if "C2-C3" in truth and marks["modality"] == "MR":
            c2c3_mm.append(next((mm for disc, mm in errors.items() if disc.name == "C2-C3"), np.inf))
        for number, (slab, part) in enumerate(slabs(scan, truth)):
            cropped[marks["modality"]][place, number].append(verdict(levels_or_none(slab, model), part))
    heading = ("Right", "Guessed or missed", "Wrong with no doubt")
    table(
        "Levels", ("Modality", "People", "Scans", *heading), [(kind, *by_person(each)) for kind, each in whole.items()]
    )
    table(
        "Slabs of three discs",
        ("Modality", "Slabs", *heading),
        [(kind, *by_person(each)[1:]) for kind, each in cropped.items()],
    )
    print(f"\nDiscs along the canal: median {np.median(disc_mm):.1f} mm; C2-C3 in MR: {np.round(sorted(c2c3_mm), 1)}")
    table(
        "The cord's ends",
        ("Check", "People", "Scans"),
        [
            (
                check,
                f"{sum(map(all, met.values()))} of {len(met)}",
                f"{sum(map(sum, met.values()))} of {sum(map(len, met.values()))}",
            )
            for check, met in ends.items()
        ],
    )
