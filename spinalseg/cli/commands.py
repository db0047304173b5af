"""Each command: check where the output goes, call the API, write and report."""

import sys
from argparse import Namespace
from collections import Counter
from dataclasses import asdict, fields
from typing import TYPE_CHECKING

from spinalseg import api
from spinalseg.api import read_volume
from spinalseg.errors import Refusal
from spinalseg.geometry.points import Points
from spinalseg.geometry.volume import Volume
from spinalseg.io import masks
from spinalseg.io.files import require_writable
from spinalseg.io.seeds import read_points
from spinalseg.io.tables import write_table
from spinalseg.results import Segmentation
from spinalseg.structures import CORD, STRUCTURES

if TYPE_CHECKING:
    from spinalseg.measure.profile import Profile


def demo(arguments: Namespace) -> None:
    from spinalseg.cli.demo import run_demo

    run_demo(arguments.output)


def canal(arguments: Namespace) -> None:
    seeds = (_seeds(arguments) or Points.of([])) + Points.of(arguments.outside, ("outside",) * len(arguments.outside))
    _save(api.segment_canal(_scan(arguments), seeds, model=arguments.model), arguments)


def cord(arguments: Namespace) -> None:
    seeds = _seeds(arguments)
    _save(
        api.segment_cord(
            _scan(arguments), seeds, energy=arguments.energy, refine=not arguments.no_refine, model=arguments.model
        ),
        arguments,
    )


def measure(arguments: Namespace) -> None:
    require_writable(arguments.output, [arguments.mask, arguments.discs, arguments.canal])
    mask = read_volume(arguments.mask)
    profile = api.measure_mask(
        mask, discs=arguments.discs or arguments.c2c3, canal=arguments.canal, label=arguments.label
    )
    if arguments.narrowings:
        _write_narrowings(profile, arguments)
        return
    rows = _measured_rows(profile, arguments)
    if arguments.sct_columns:
        from spinalseg.measure.toolbox import toolbox_row

        rows = [toolbox_row(row, profile, mask.upright().grid, str(arguments.mask)) for row in rows]
    write_table(arguments.output, rows)


def change(arguments: Namespace) -> None:
    require_writable(arguments.output, [arguments.image1, arguments.image2, arguments.seeds, arguments.model])
    found = api.measure_change(
        arguments.image1, arguments.image2, _seeds(arguments), dates=arguments.dates, model=arguments.model
    )
    write_table(arguments.output, [asdict(found) | {"doubts": "; ".join(found.doubts)}])
    print(found, *(f"Doubt: {doubt}" for doubt in found.doubts), sep="\n")


def evaluate(arguments: Namespace) -> None:
    for name, value in asdict(api.evaluate(arguments.mask, arguments.reference)).items():
        print(f"{name} {value:.4f}")


def batch(arguments: Namespace) -> None:
    from spinalseg.cohort.run import run_batch

    done = run_batch(
        arguments.structure,
        arguments.inputs,
        arguments.output,
        below_c2c3_mm=arguments.below_c2c3,
        model=arguments.model,
        jobs=0 if arguments.in_slicer else arguments.jobs,  # A worker would start another application.
        scheduler=arguments.scheduler,
        progress=_progress_bar,
    )
    counts = Counter(outcome.status for _, outcome in done.outcomes())
    print(
        ", ".join(f"{count} {status}" for status, count in counts.most_common())
        + f". See results.csv and review.html in {arguments.output}."
    )


def export(arguments: Namespace) -> None:
    names = api.export(
        arguments.mask,
        arguments.dicom,
        arguments.output,
        structure=arguments.structure,
        margin_mm=arguments.margin,
        file_format=arguments.format,
        series=arguments.series,
    )
    print(f"Wrote {' and '.join(names)} to {arguments.output}.")


def train(arguments: Namespace) -> None:
    steps: set[str] = set()

    def announce(step: str, done: float) -> None:
        if step not in steps:
            steps.add(step)
            print(step, file=sys.stderr)

    options = {"leave_out_fold": arguments.leave_out_fold, "seed": arguments.seed, "effort": arguments.effort}
    api.train(arguments.structure, arguments.cases, arguments.output, progress=announce, **options)
    print(f"Wrote {arguments.output}. Use it with --model.")


def _seeds(arguments: Namespace) -> Points | None:
    typed = Points.of(arguments.point)
    return read_points(arguments.seeds) + typed if arguments.seeds else typed or None


def _scan(arguments: Namespace) -> Volume:
    """Reads the scan, refusing before the work if its mask could not be saved."""
    masks.require_mask_target(arguments.output, arguments.soft, [arguments.image, arguments.seeds, arguments.model])
    scan = read_volume(arguments.image, arguments.series)
    masks.require_mask_target(arguments.output, arguments.soft, grid=scan.grid)
    return scan


def _save(result: Segmentation, arguments: Namespace) -> None:
    masks.save(result, arguments.output, arguments.soft)
    print(f"{result.structure.name}, {result.line.length_mm:.0f} mm long: {arguments.output}")
    for line in [*result.notices, *(f"Doubt: {doubt}" for doubt in result.doubts)]:
        print(line)


def _measured_rows(profile: "Profile", arguments: Namespace) -> list[dict[str, object]]:
    from spinalseg.measure import levels

    if arguments.per_level:
        structure = STRUCTURES.get(arguments.structure) or masks.named_structure(arguments.mask) or CORD
        rows = levels.level_rows(profile, structure)
        print(f"Measured {', '.join(str(row['level']) for row in rows)}.")
        return rows
    means = (
        levels.summary(profile) if arguments.below_c2c3 is None else levels.below_c2c3(profile, arguments.below_c2c3)
    )
    print(f"Mean area {means['area_mm2']:.1f} mm2 over {means['length_mm']:.0f} mm of whole sections.")
    return profile.rows() if arguments.below_c2c3 is None else [means]


def _write_narrowings(profile: "Profile", arguments: Namespace) -> None:
    from spinalseg.measure.narrowing import Narrowing, find_narrowings, narrowest_place

    if arguments.sct_columns:
        raise Refusal("Spinal Cord Toolbox's columns have no place for narrowings. Leave out --sct-columns.")
    found = find_narrowings(profile)
    write_table(arguments.output, map(asdict, found), [field.name for field in fields(Narrowing)])
    print(f"{narrowest_place(profile)} Local narrowings: {len(found)}.")


def _progress_bar(step: str, done: float) -> None:
    end = "\r" if sys.stderr.isatty() and done < 1 else "\n"
    print(f"[{'#' * int(30 * done):<30}] {step}", end=end, file=sys.stderr, flush=True)
