"""Comparisons on labelled slices, and Markdown tables."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from spinalseg import Refusal, Volume
from spinalseg.geometry.resample import onto

STRETCH_MM, FAULT_MM, NEAR_FAULT_MM = 10, 25, 5


def table(title, heading, rows):
    def line(cells):
        return "| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |"

    print(f"\n{title}\n", line(heading), line(["---"] * len(heading)), *map(line, rows), sep="\n", flush=True)


def on_labelled_slices(fractions, reference):
    """Both as upright volumes on the reference's grid, with the slices that it leaves unlabelled emptied."""
    reference = reference.upright()
    box = reference.occupied_box()
    reference = reference.cropped((*(slice(max(side.start - 40, 0), side.stop + 40) for side in box[:2]), box[2]))
    truth = reference.voxels > 0.5
    found = onto(Volume(fractions.voxels.astype(np.float32), fractions.ijk_to_ras), reference.grid)
    return found.with_voxels(found.voxels * truth.any((0, 1))), reference.with_voxels(truth)


def dice(fractions, reference):
    found, truth = on_labelled_slices(fractions, reference)
    return _dice(found.voxels >= 0.5, truth.voxels)


def _dice(a, b):
    return float(2 * (a & b).sum() / (a.sum() + b.sum()))


@dataclass(frozen=True)
class Spoiled:
    """A scan with a fault in some of its axial slices, or with none."""

    scan: Volume
    slices: tuple[float, float] = (np.inf, np.inf)

    def is_near_fault(self, points_ras):
        heights, reach = self.scan.grid.to_ijk(points_ras)[:, 2], NEAR_FAULT_MM / self.scan.grid.spacing_mm[2]
        return bool(((heights > self.slices[0] - reach) & (heights < self.slices[1] + reach)).any())


def spoiled(scan, reference, faults, rng):
    """Each fault in turn, on 25 mm around a labelled slice."""
    scan = scan.upright()
    heights = scan.grid.to_ijk(reference.grid.to_ras(np.argwhere(reference.voxels > 0.5)))[:, 2]
    for fault in faults:
        near = abs(np.arange(scan.grid.shape[2]) - rng.choice(heights)) * scan.grid.spacing_mm[2] < FAULT_MM / 2
        voxels = scan.voxels.astype(np.float32)
        voxels[..., near] = fault(voxels[..., near], scan.grid.spacing_mm, rng)
        yield Spoiled(scan.with_voxels(voxels), tuple(np.flatnonzero(near)[[0, -1]]))


def stretches(result, reference, source):
    """For each 10 mm that has labels: its Dice, whether a doubt touches it, and whether the fault is near."""
    found, truth = on_labelled_slices(result.fractions, reference)
    slices = np.flatnonzero(truth.voxels.any((0, 1)))
    middles = np.array([truth.grid.to_ras((*np.argwhere(truth.voxels[..., k]).mean(0), k)) for k in slices])
    along = np.clip([result.line.locate(point)[0] for point in middles], 0, result.line.length_mm)
    groups = (slices * truth.grid.spacing_mm[2] // STRETCH_MM).astype(int)
    for rows in (groups == group for group in np.unique(groups)):
        flagged = any(
            doubt.start_mm <= along[rows].max() + 0.5 and doubt.end_mm >= along[rows].min() - 0.5
            for doubt in result.doubts
        )
        overlap = _dice(found.voxels[..., slices[rows]] >= 0.5, truth.voxels[..., slices[rows]])
        yield overlap, flagged, source.is_near_fault(middles[rows])


class Trial:
    """The whole method and each variant of it, on scans as they are and spoiled."""

    WHOLE = "The whole method"

    def __init__(self):
        self.scores, self.stretches = defaultdict(lambda: defaultdict(list)), defaultdict(lambda: defaultdict(list))
        self.people, self.refused = set(), 0

    def run(self, case, scan, reference, faults, variants, rng):
        """`variants(scan)` yields each variant's name and result, the whole method's first."""
        self.people.add(case.facts["subject"])
        for index, source in enumerate([Spoiled(scan.upright()), *spoiled(scan, reference, faults, rng)]):
            kind = "Spoiled" if index else "As scanned"
            try:
                for name, result in variants(source.scan):
                    self.scores[name][kind].append(dice(result.fractions, reference))
                    self.stretches[name][kind] += stretches(result, reference, source)
            except Refusal:  # It misleads nobody, but it is counted.
                self.refused += 1

    def report(self, wrong_below):
        counts = {kind: len(each) for kind, each in self.scores[self.WHOLE].items()}
        rows = [
            (
                name,
                *(float(np.mean(scores["As scanned"])), min(scores["As scanned"]), float(np.mean(scores["Spoiled"]))),
                sum(overlap < wrong_below for overlap, *_ in self.stretches[name]["Spoiled"]),
            )
            for name, scores in self.scores.items()
        ]
        title = f"One stage left out: {len(self.people)} people, {counts}, {self.refused} refused"
        table(title, ("Method", "Mean Dice", "Worst", "Spoiled, mean", "Spoiled, wrong stretches"), rows)
        rows = []
        for kind, each in self.stretches[self.WHOLE].items():
            overlaps, flagged, is_near = np.array(each).T
            is_right = overlaps >= wrong_below
            groups = (~is_right, is_right, is_right & (is_near == 0))
            rows.append((kind, *(_share(flagged[group]) for group in groups)))
        heading = ("Scans", "Wrong and flagged", "Right and flagged", "The same, away from the fault")
        table(f"Doubts (wrong: Dice under {wrong_below})", heading, rows)


def _share(flags):
    return f"{int(flags.sum())} of {len(flags)} ({flags.mean():.0%})" if len(flags) else "None"
