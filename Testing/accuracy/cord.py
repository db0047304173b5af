"""The cord on subjects that each fold's model has not seen."""

from collections import defaultdict
from functools import partial
from itertools import combinations
from unittest.mock import patch

import numpy as np
from scipy import ndimage

import spinalseg
from accuracy.common import Trial, dice, on_labelled_slices, table
from spinalseg.cord.edge import find_edge
from spinalseg.cord.path import CordPath, Span, find_path
from spinalseg.cord.shapes import LATTICE
from spinalseg.progress import Progress
from spinalseg.report import pictures
from spinalseg.training.cases import list_cases
from support.checks import LABELS
from support.shapes import as_axial_slab, later_visit

STRANGERS = [
    pair
    for alike in (
        ("errsm11_t2", "errsm18_t2", "errsm21_t2", "errsm30_t2"),
        ("gmc9584_t2s", "gmc9669_t2s", "gmc9709_ses1_t2s", "gmc10062_ses1_t2s", "sgsingle_glen_t2s"),
        ("errsm11_t1", "errsm21_t1"),
        ("pain8_spgr20", "pain9_spgr20"),
        ("pain7_mt", "sgsingle_glen_mt"),
        ("hcsc002_dwi", "hcsc004_dwi"),
    )
    for pair in combinations(alike, 2)
]
FAULTS = (
    lambda image, _, rng: abs(image + rng.normal(0, 2 * image.std(), image.shape)),
    lambda image, spacing_mm, rng: ndimage.gaussian_filter(image, (3, 3, 0) / spacing_mm),
    lambda image, spacing_mm, rng: (image + np.roll(image, round(5 / spacing_mm[1]), 1)) / 2,
    lambda image, _, rng: 0.1 * image[::-1, ::-1],
)


def mean_shape_on_guide(energy, span, guide_kij, trust, *_):
    """Stands in for the 6-D search."""
    return CordPath(guide_kij, np.full(len(guide_kij), np.prod(LATTICE) // 2), trust, 0.0)


def trusting_all(energy, span, guide_kij, trust, *others):
    """Stands in for the search that bridges voids, ghosts and unsure slices."""
    return find_path(energy, span, guide_kij, np.ones_like(trust), *others)


def unmoved_edge(image, tube):
    """Stands in for the step to the steepest slope."""
    return find_edge(image, tube)._replace(offsets_mm=0)


def variants(seeds, model, scan):
    """The method, and the method with each stage left out in turn."""
    session = spinalseg.CordSession(scan, model=model)

    def patched(name, stand_in):
        with patch(f"spinalseg.cord.{name}", stand_in):
            return spinalseg.segment_cord(scan, seeds, model=session.models)

    yield Trial.WHOLE, session.segment(seeds)
    yield "Without the 6-D search", patched("method.find_path", mean_shape_on_guide)
    yield "Without the path's bridges", patched("method.find_path", trusting_all)
    yield "Without the learned term", session.segment(seeds, energy="paper")
    yield "Without the step to the steepest slope", patched("outline.find_edge", unmoved_edge)
    yield "Without any refinement", session.segment(seeds, refine=False)
    yield "The paper alone", session.segment(seeds, energy="paper", refine=False)


def corridor_loss(session, seeds):
    """How much cheaper the path gets in a corridor of 12 mm."""
    tracer = session.tracers.holding(seeds, Progress())
    reading, extent, held_ras = tracer.delimit(seeds, Progress())
    span = Span.along(reading.line, extent.ends_ras, held_ras, tracer.stack)
    narrow, wide = (tracer.learned_path(span, Progress(), *mm)[0].cost for mm in ((), (12,)))
    return (narrow - wide) / abs(wide)


def off_centre(scan, label):
    """Cropped to end 8 mm from the cord on its left and behind."""
    scan = scan.upright()
    box = scan.grid.box_around(label.grid.to_ras(np.argwhere(label.voxels > 0.5)), 8)
    return scan.cropped((slice(box[0].start, None), slice(box[1].start, None), slice(None)))


def lesion_errors(scan, label, seeds, clean, model):
    """For the right half of the cord painted as bright as fluid over 15 mm: the error in area, and whether
    it is doubted.
    """
    scan, cord = scan.upright(), label.upright().voxels > 0.5
    ras, before = scan.grid.to_ras(np.moveaxis(np.indices(cord.shape), 0, -1)), spinalseg.measure_mask(clean)
    for along_mm in np.linspace(0.2, 0.8, 4) * clean.line.length_mm:
        centre = clean.line.at(along_mm)
        near = abs(ras[..., 2] - centre[2]) < 7.5
        fluid = np.quantile(scan.voxels[ndimage.binary_dilation(cord, iterations=3) & ~cord & near], 0.9)
        result = spinalseg.segment_cord(
            scan.with_voxels(np.where(cord & near & (ras[..., 0] > centre[0]), fluid, scan.voxels)), seeds, model=model
        )
        after, clear = (
            each.mean(where=abs(each["s_mm"] - centre[2]) < 7.5) for each in (spinalseg.measure_mask(result), before)
        )
        yield (
            after / clear - 1,
            any(doubt.start_mm < along_mm + 7.5 and doubt.end_mm > along_mm - 7.5 for doubt in result.doubts),
        )


def shrunk_copy_change(scan, line, model):
    return f"{spinalseg.measure_change(scan, later_visit(scan, line), model=model).change_percent:+.2f}"


def t1_over_t2(cases, model_of):
    """For each visit with both contrasts, over the heights in the scanner that both cover."""
    for name in (name for name in cases if name.endswith("_t1") and f"{name[:-1]}2" in cases):
        t1, t2 = (
            spinalseg.measure_mask(spinalseg.segment_cord(case.file("image"), model=models_of(case, model_of)))
            for case in (cases[name], cases[f"{name[:-1]}2"])
        )
        low_mm, high_mm = max(t1["s_mm"].min(), t2["s_mm"].min()), min(t1["s_mm"].max(), t2["s_mm"].max())
        areas_mm2 = [each.mean(where=(each["s_mm"] >= low_mm) & (each["s_mm"] <= high_mm)) for each in (t1, t2)]
        yield name, f"{areas_mm2[0] / areas_mm2[1] - 1:+.1%}"


def models_of(case, model_of):
    return [model_of(kind, case.fold) for kind in ("cord", "spine")]


def report(data, model_of, sheets):
    by_contrast, people, unseeded, trial = defaultdict(list), defaultdict(set), defaultdict(list), Trial()
    cases, rng = [case for case in list_cases(data, ["mr"], LABELS) if case.file("image")], np.random.default_rng(0)
    ends, losses, lesions, shrunk, paper, isotropic = [], [], [], [], [], []
    for case in cases:
        scan, model = spinalseg.read_volume(case.file("image")), models_of(case, model_of)
        session = spinalseg.CordSession(scan, model=model)
        try:
            automatic = session.segment()
        except spinalseg.Refusal:
            print(f"{case.name}: refused without seeds")
            automatic = session.segment(case.folder / "seeds.mrk.json")
        shown = (scan, automatic.fractions, automatic.line, automatic.structure)
        pictures.side_by_side([pictures.along_view(*shown, automatic.doubts), pictures.axial_tiles(*shown)]).save(
            sheets / f"{case.name}.png"
        )
        found = np.array(automatic.provenance["seeds"]["ras"])[[0, -1]]
        if "cord_top_ras_mm" not in case.landmarks and automatic.provenance["seeds"]["found_automatically"]:
            # The cord runs through the whole of every such scan.
            grid = scan.upright().grid
            ends += list(abs(grid.to_ijk(found)[:, 2] - (grid.shape[2] - 1, 0)) * grid.spacing_mm[2])
        if (
            case.facts.get("label_kind") in ("manual", "corrected", "tool")
            and automatic.line.length_mm > 40
            and scan.grid.spacing_mm.max() <= 3
        ):
            shrunk.append((case.name, shrunk_copy_change(scan, automatic.line, model)))
        if case.name.startswith("errsm") and case.facts["contrast"] in ("T1w", "T2w"):
            gain = as_axial_slab(scan, automatic, model=model)[1]
            isotropic.append((case.name, f"{gain:+.1%}"))
        if case.facts.get("label_kind") not in ("manual", "corrected"):
            continue
        label, seeds = (
            spinalseg.read_volume(case.file("label")),
            spinalseg.read_points(case.folder / "seeds.mrk.json").ras,
        )
        result, is_good = session.segment(seeds), case.facts["quality"] == "good"
        agreement = spinalseg.evaluate(*on_labelled_slices(result.fractions, label))
        kind = case.facts["contrast"] + ", fair labels" * (not is_good)
        by_contrast[kind].append(agreement)
        people[kind].add(case.facts["subject"])
        losses.append(corridor_loss(session, seeds))
        if case.facts["contrast"] == "T2w" and result.line.length_mm > 50:
            lesions += lesion_errors(scan, label, seeds, result, model)
        if is_good:
            trial.run(case, scan, label, FAULTS, partial(variants, seeds, model), rng)
            unseeded["No seeds"].append(dice(automatic.fractions, label))
            cropped = spinalseg.segment_cord(off_centre(scan, label), model=model)
            unseeded["No seeds, off-centre crop"].append(dice(cropped.fractions, label))
        if case.facts["contrast"] in ("T1w", "T2w"):
            paper.append(dice(session.segment(seeds, energy="paper", refine=False).fractions, label))
        if case.file("peer_propseg"):
            peer = dice(spinalseg.read_volume(case.file("peer_propseg")), label)
            print(f"{case.name}: Dice {dice(result.fractions, label):.3f}, PropSeg's {peer:.3f}")
    measures = ("dice", "jaccard", "jaccard_pve", "area_similarity")
    rows = [
        (name, len(people[name]), len(each), *(float(np.mean([getattr(one, m) for one in each])) for m in measures))
        for name, each in sorted(by_contrast.items())
    ]
    table("By contrast", ("Contrast", "People", "Scans", *measures), rows)
    trial.report(wrong_below=0.8)
    table(
        "Without seeds", ("Scans", "Mean", "Worst"), [(name, float(np.mean(d)), min(d)) for name, d in unseeded.items()]
    )
    print(f"\nThe paper alone on {len(paper)} T1 and T2 scans: mean {np.mean(paper):.3f}, worst {min(paper):.3f}")
    print(
        f"\nEnds at the scan's edge: {sum(mm < 1 for mm in ends)} of {len(ends)} within 1 mm, worst {max(ends):.0f} mm"
    )
    print(
        f"A wider corridor finds a cheaper path on {sum(loss > 1e-5 for loss in losses)} of {len(losses)} scans, "
        f"by {max(losses):.2%} at most"
    )
    print(
        "Painted lesions, error in area (! if doubted):",
        *(f"{error:+.0%}{'!' * doubted}" for error, doubted in lesions),
    )
    table("Against a moved copy, 2 % smaller across (-3.96 %)", ("Scan", "Change, %"), shrunk)
    table("Stored again as an axial slab", ("Scan", "Change in area"), isotropic)
    by_name = {case.name: case for case in cases}
    table("T1 against T2", ("Scan", "Difference in area"), list(t1_over_t2(by_name, model_of)))
    repeatability(by_name, model_of)


def repeatability(cases, model_of):
    def change(first, second):
        try:
            found = spinalseg.measure_change(
                cases[first].file("image"), cases[second].file("image"), model=models_of(cases[first], model_of)
            )
        except spinalseg.Refusal:
            return first, second, "refused", ""
        return first, second, f"{found.change_percent:+.2f}", "; ".join(found.doubts)

    rescans = [change(name.removesuffix("_run2"), name) for name in cases if name.endswith("_run2")]
    table("Rescans", ("First", "Second", "Change, %", "Doubts"), rescans)
    print(f"Root mean square {np.sqrt(np.mean([float(row[2]) ** 2 for row in rescans])):.2f} %")
    pairs = [(name, name.replace("ses1", "ses2")) for name in cases if name.endswith("ses1_t2s")]
    pairs += [
        (f"sgsingle_glen_{kind}", name)
        for kind in ("t2s", "mt", "t1ax")
        for name in cases
        if name.startswith("sgsingle") and name.endswith(kind) and "glen" not in name
    ]
    table("Other sessions and scanners", ("First", "Second", "Change, %", "Doubts"), [change(*pair) for pair in pairs])
    strangers = [change(*pair) for pair in STRANGERS]
    print(f"\nPairs of two people: {sum(row[2] == 'refused' for row in strangers)} of {len(strangers)} refused")
