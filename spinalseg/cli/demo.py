"""Both methods on generated phantoms, leaving files to try the other commands on."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from spinalseg import api
from spinalseg.errors import Refusal
from spinalseg.geometry.points import Points
from spinalseg.io import masks
from spinalseg.io.files import atomically
from spinalseg.io.seeds import write_points
from spinalseg.phantoms import EXAMPLE_CT, EXAMPLE_MR
from spinalseg.report import pictures


def run_demo(folder: Path) -> None:
    """Writes the phantoms, their points, both results and a picture of each into the folder."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(f"The folder {folder} cannot be made: {error.strerror}. Choose another.") from error
    ct, mr = EXAMPLE_CT.render(), EXAMPLE_MR.render()
    seeds = Points.of(mr.line.points_ras[[2, -3]], ("upper", "lower"))
    disc_row = abs(mr.line.points_ras[:, 2] - 2 * EXAMPLE_MR.LEVEL_MM).argmin()
    write_points(seeds, folder / "phantom-mr_seeds.mrk.json")
    write_points(
        Points.of(np.add(mr.line.points_ras[disc_row], (0, 9, 0)), ("C2-C3",)), folder / "phantom-mr_discs.mrk.json"
    )
    later = replace(EXAMPLE_MR, cord_mm=(0.99 * EXAMPLE_MR.cord_mm[0], 0.99 * EXAMPLE_MR.cord_mm[1]), seed=1)
    masks.write_volume(later.render().scan, folder / "phantom-mr-later.nii.gz")
    for name, phantom, segment in (
        ("ct", ct, api.segment_canal),
        ("mr", mr, lambda scan: api.segment_cord(scan, seeds)),
    ):
        masks.write_volume(phantom.scan, folder / f"phantom-{name}.nii.gz")
        start = time.perf_counter()
        result = segment(phantom.scan)
        seconds, key = time.perf_counter() - start, result.structure.key
        masks.save(result, folder / f"phantom-{key}.seg.nrrd")
        shown = (phantom.scan, result.fractions, result.line, result.structure)
        views = [
            *(pictures.along_view(*shown, result.doubts, coronal) for coronal in (False, True)),
            pictures.axial_tiles(*shown),
        ]
        with atomically(picture := folder / f"phantom-{key}.png") as draft:
            pictures.side_by_side(views).save(draft)
        print(
            f"{result.structure.name}: {seconds:.1f} s, Dice {api.evaluate(result, phantom.truth).dice:.3f} with "
            f"the phantom's truth. See {picture}"
        )
