"""Comparisons on labelled slices, and Markdown tables."""

import numpy as np

from spinalseg import Volume
from spinalseg.geometry.resample import onto

STRETCH_MM = 10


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


def stretches(result, reference):
    """For each 10 mm that has labels: its Dice, and whether a doubt touches it."""
    found, truth = on_labelled_slices(result.fractions, reference)
    slices = np.flatnonzero(truth.voxels.any((0, 1)))
    middles = [truth.grid.to_ras((*np.argwhere(truth.voxels[..., k]).mean(0), k)) for k in slices]
    along = np.clip([result.line.locate(point)[0] for point in middles], 0, result.line.length_mm)
    groups = (slices * truth.grid.spacing_mm[2] // STRETCH_MM).astype(int)
    for rows in (groups == group for group in np.unique(groups)):
        flagged = any(
            doubt.start_mm <= along[rows].max() + 0.5 and doubt.end_mm >= along[rows].min() - 0.5
            for doubt in result.doubts
        )
        yield _dice(found.voxels[..., slices[rows]] >= 0.5, truth.voxels[..., slices[rows]]), flagged


def doubt_rows(scored, wrong_below):
    for name, pairs in scored.items():
        scores, flagged = np.array(pairs).T
        yield (
            name,
            *(
                f"{int(flagged[rows].sum())} of {rows.sum()}"
                + f" ({flagged[rows].sum() / max(rows.sum(), 1):.0%})" * bool(rows.any())
                for rows in (scores < wrong_below, scores >= wrong_below)
            ),
        )


def spoiled(scan, reference, faults, rng):
    """Each fault in turn, on 25 mm around a labelled slice."""
    scan = scan.upright()
    heights = scan.grid.to_ijk(reference.grid.to_ras(np.argwhere(reference.voxels > 0.5)))[:, 2]
    for fault in faults:
        near = abs(np.arange(scan.grid.shape[2]) - rng.choice(heights)) * scan.grid.spacing_mm[2] < 12.5
        voxels = scan.voxels.astype(np.float32)
        voxels[..., near] = fault(voxels[..., near], scan.grid.spacing_mm, rng)
        yield scan.with_voxels(voxels)
