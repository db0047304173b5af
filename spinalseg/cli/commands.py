"""Each command: check where the output goes, call the API, write and report."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, fields, replace
from importlib import import_module
from pathlib import Path

from spinalseg import api
from spinalseg.api import read_volume
from spinalseg.api.inputs import as_stored, reading_notices
from spinalseg.dicom.sources import is_dicom_input
from spinalseg.geometry.points import Points
from spinalseg.geometry.volume import Volume
from spinalseg.io import masks
from spinalseg.io.files import require_writable
from spinalseg.io.ownership import is_our_table
from spinalseg.io.seeds import read_points, require_points_target, write_points
from spinalseg.io.tables import write_table
from spinalseg.results import Segmentation
from spinalseg.spine.discs import as_points, describe_discs
from spinalseg.structures import STRUCTURES
from spinalseg.wording import listed


def demo(arguments: Namespace) -> None:
    """Runs both methods on phantoms."""
    from spinalseg.cli.demo import run_demo

    run_demo(arguments.output)


def canal(arguments: Namespace) -> None:
    """Segments the canal, and writes its mask and record."""
    seeds, scan = _steering_seeds(arguments), _scan(arguments, "canal.method")
    _save(api.segment_canal(scan, seeds, refine=not arguments.no_refine, model=arguments.model), arguments)


def sac(arguments: Namespace) -> None:
    """Segments the sac, and writes its mask and record."""
    seeds, scan = _steering_seeds(arguments), _scan(arguments, "sac.method")
    _save(api.segment_sac(scan, seeds, model=arguments.model), arguments)


def cord(arguments: Namespace) -> None:
    """Segments the cord, and writes its mask and record."""
    seeds, scan = _seeds(arguments), _scan(arguments, "cord.method")
    result = api.segment_cord(
        scan, seeds, energy=arguments.energy, refine=not arguments.no_refine, model=arguments.model
    )
    _save(result, arguments)


def levels(arguments: Namespace) -> None:
    """Finds the discs, and writes them as a point list."""
    require_points_target(arguments.output, [arguments.image])
    scan = _read_while_importing(read_volume, arguments.image, arguments.series, steps="spine.mr")
    discs = api.find_levels(scan, model=arguments.model)
    write_points(as_points(discs), arguments.output)
    _say(f"{describe_discs(discs)} Wrote {arguments.output}.", reading_notices(scan), [])


def report(arguments: Namespace) -> None:
    """Writes the report, and prints its sentence."""
    sentence = api.write_report(
        arguments.image, arguments.output, discs=arguments.discs, model=arguments.model, series=arguments.series
    )
    print(sentence, f"Wrote {arguments.output}.", sep="\n")


def measure(arguments: Namespace) -> None:
    """Writes the table that was asked for, and prints its headline and doubts."""
    require_writable(arguments.output, is_our_table, [arguments.mask, arguments.discs, arguments.canal])
    mask = _read_while_importing(as_stored, arguments.mask, steps="cli.tables")
    from spinalseg.cli.tables import measured_table

    mask = replace(mask, structure=STRUCTURES.get(arguments.structure, mask.structure))
    profile = api.measure_mask(
        mask, discs=arguments.discs or arguments.c2c3, canal=arguments.canal, label=arguments.label
    )
    table = measured_table(profile, mask.fractions, arguments)
    write_table(arguments.output, table.rows, table.columns)
    _say(table.headline, profile.notices, table.doubts)


def change(arguments: Namespace) -> None:
    """Writes the change between two visits as a table of one row."""
    require_writable(
        arguments.output,
        is_our_table,
        [arguments.image1, arguments.image2, arguments.seeds, *arguments.model, *arguments.masks],
    )
    found = api.measure_change(
        arguments.image1,
        arguments.image2,
        _seeds(arguments),
        masks=arguments.masks,
        series=arguments.series * 2 if len(arguments.series) == 1 else arguments.series,
        dates=arguments.dates,
        model=arguments.model,
    )
    write_table(arguments.output, [found.row()])
    _say(str(found), [], found.doubts)


def evaluate(arguments: Namespace) -> None:
    """Prints each figure of agreement on a line of its own."""
    for name, value in asdict(api.evaluate(arguments.mask, arguments.reference, name=arguments.name)).items():
        print(f"{name} {value:.4f}")


def batch(arguments: Namespace) -> None:
    """Runs a cohort with a progress bar, and prints how its scans ended."""
    from spinalseg.cohort.run import run_batch

    done = run_batch(
        arguments.structure,
        arguments.inputs,
        arguments.output,
        below_c2c3_mm=arguments.below_c2c3,
        levels=arguments.levels,
        rtstruct=arguments.rtstruct,
        margins_mm=arguments.margins_mm,
        contrasts=arguments.contrast,
        model=arguments.model,
        jobs=0 if arguments.in_slicer else arguments.jobs,  # A worker would start another application.
        scheduler=arguments.scheduler,
        progress=_progress_bar,
    )
    counts = Counter(outcome.status for _, outcome in done.outcomes())
    tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    print(f"{tally}. See the tables and review.html in {arguments.output}. passed_over.csv lists what was not run.")


def export(arguments: Namespace) -> None:
    """Writes the DICOM file, and prints its names and doubts."""
    from spinalseg.api.exporting import ExportOptions, export_on
    from spinalseg.dicom.choice import choose_stack

    options = ExportOptions(**{each.name: getattr(arguments, each.name) for each in fields(ExportOptions)})
    done = export_on(arguments.mask, choose_stack(arguments.dicom, arguments.series), arguments.output, options)
    _say(f"Wrote {listed(done.names)} to {arguments.output}.", done.notices, done.doubts)


def train(arguments: Namespace) -> None:
    """Trains a model, and names each step as it starts."""
    steps: set[str] = set()

    def announce(step: str, done: float) -> None:
        if step not in steps:
            steps.add(step)
            print(step, file=sys.stderr)

    options = {"leave_out_fold": arguments.leave_out_fold, "seed": arguments.seed, "effort": arguments.effort}
    api.train(
        arguments.structure,
        arguments.cases,
        arguments.output,
        landmarks=arguments.landmarks,
        progress=announce,
        **options,
    )
    print(f"Wrote {arguments.output}. Use it with --model.")


def _seeds(arguments: Namespace) -> Points | None:
    typed = Points.of(arguments.point)
    return read_points(arguments.seeds) + typed if arguments.seeds else typed or None


def _steering_seeds(arguments: Namespace) -> Points:
    return (_seeds(arguments) or Points.of([])) + Points.of(arguments.outside, ("outside",) * len(arguments.outside))


def _scan(arguments: Namespace, steps: str) -> Volume:
    """Reads the scan, refusing before the work if its mask could not be saved."""
    masks.require_mask_target(arguments.output, arguments.soft, [arguments.image, arguments.seeds, *arguments.model])
    scan = _read_while_importing(read_volume, arguments.image, arguments.series, steps=steps)
    masks.require_mask_target(arguments.output, arguments.soft, grid=scan.grid)
    return scan


def _read_while_importing[Input](read: Callable[..., Input], path: Path, *options: object, steps: str) -> Input:
    """Reads on the second core, while this one imports the module of the steps that come next.

    DICOM is read by Python code, which could not run beside an import.
    """
    if is_dicom_input(path):
        return read(path, *options)
    with ThreadPoolExecutor(1) as second_core:
        reading = second_core.submit(read, path, *options)
        import_module(f"spinalseg.{steps}")
        return reading.result()


def _save(result: Segmentation, arguments: Namespace) -> None:
    masks.save(result, arguments.output, arguments.soft)
    headline = f"{result.structure.name}, {result.line.length_mm:.0f} mm long: {arguments.output}"
    _say(headline, [describe_discs(result.discs), *result.notices], result.doubts)


def _say(headline: str, notices: Iterable[str], doubts: Iterable[object]) -> None:
    print(headline, *notices, *(f"Doubt: {doubt}" for doubt in doubts), sep="\n")


def _progress_bar(step: str, done: float) -> None:
    end = "\r" if sys.stderr.isatty() and done < 1 else "\n"
    print(f"[{'#' * int(30 * done):<30}] {step}", end=end, file=sys.stderr, flush=True)
