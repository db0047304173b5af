"""Runs a cohort to its tables and a review sheet."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from spinalseg.cohort import tables
from spinalseg.cohort.changes import find_series, run_series
from spinalseg.cohort.discover import find_cohort
from spinalseg.cohort.executors import run_all
from spinalseg.cohort.marks import read_marks, reviewed_cases
from spinalseg.cohort.review import SHEET, write_review
from spinalseg.cohort.store import Batch, CaseFolder, Outcome, Settings
from spinalseg.cohort.work import run_case
from spinalseg.dicom.regions import checked_margins
from spinalseg.errors import Refusal, one_of
from spinalseg.io.files import PathLike, require_writable
from spinalseg.io.ownership import PASSED_OVER_COLUMNS, is_our_table
from spinalseg.io.tables import write_table
from spinalseg.measure.levels import parse_levels
from spinalseg.models import SPINE, ModelPaths, Models
from spinalseg.progress import ProgressCallback
from spinalseg.structures import STRUCTURES


def run_batch(
    structure: str,
    inputs: Iterable[PathLike],
    output: PathLike,
    *,
    below_c2c3_mm: float | None = None,
    levels: str | None = None,
    contrasts: Sequence[str] = (),
    rtstruct: bool = False,
    margins_mm: Sequence[float] = (),
    model: ModelPaths = None,
    jobs: int = 0,
    scheduler: str | None = None,
    progress: ProgressCallback | None = None,
) -> Batch:
    """Segment and measure many scans, and write their tables and a review sheet.

    Running it again resumes: a scan whose inputs have not changed is not done twice.

    Parameters
    ----------
    structure : {"canal", "cord", "sac"}
        What to segment.
    inputs : list of paths
        Scans, folders, a BIDS tree, or a table of cases.
    output : path
        The batch folder. docs/studies.md describes what it holds.
    below_c2c3_mm : float, optional
        Average over this stretch below the C2-C3 disc.
    levels : str, optional
        Average over these vertebrae instead, such as "C2:C3".
    contrasts : list of str, optional
        Run only scans of these contrasts, such as "T2w".
    rtstruct : bool
        Also export an RTSTRUCT for each DICOM case.
    margins_mm : list of float, optional
        The margins of that export.
    model : path or list of paths, optional
        Models from `train`. Each takes the place of the shipped model of its own kind.
    jobs : int
        The number of worker processes. With any, call this under ``if __name__ == "__main__":``.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    progress : callable, optional
        Called on your thread with the step's name and the share that is done. Raise `Cancelled` in it to stop.

    Returns
    -------
    Batch
        Its `outcomes()` give each case with its status.

    Raises
    ------
    Refusal
        If there are no scans, the options conflict, or `output` holds other files. A scan that is refused does not
        stop the batch, and gets a row that says why.

    Examples
    --------
    >>> batch = spinalseg.run_batch("cord", ["demo/phantom-mr.nii.gz"], "cohort")
    >>> [outcome.status for _, outcome in batch.outcomes()]
    ['ok']
    """
    inputs, root = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs), Path(output).absolute()
    one_of(STRUCTURES, structure, "structure")
    if levels is not None:
        if below_c2c3_mm is not None:
            raise Refusal("A batch measures one stretch. Give either levels or a length below C2-C3.")
        levels = ":".join(parse_levels(levels))
    if margins_mm and not rtstruct:
        raise Refusal("A margin is only for the export. Add --rtstruct, or leave it out.")
    margins_mm = checked_margins(margins_mm)
    # A missing model is one refusal, not one per scan.
    own = {kind: str(file.path.absolute()) for kind, file in Models(model, (structure, SPINE)).own.items()}
    settings = Settings(structure, own.get(structure), below_c2c3_mm, levels, own.get(SPINE), rtstruct, margins_mm)
    earlier = Batch.open(root) if (root / "batch.json").exists() else None
    contrasts = [contrasts] if isinstance(contrasts, str) else contrasts
    cohort = find_cohort(inputs, root, contrasts, {case.image for case in earlier.cases} if earlier else ())
    batch = Batch(root, settings, cohort.cases, earlier.identity if earlier else os.urandom(8).hex())
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(f"The output folder {root} cannot be made: {error.strerror}. Choose another.") from error
    _require_own_folder(batch, earlier, inputs)
    batch.save()
    passed_over = (dict(zip(PASSED_OVER_COLUMNS, row)) for row in cohort.passed_over)
    write_table(root / "passed_over.csv", passed_over, PASSED_OVER_COLUMNS)
    for name in _table_names(batch):
        (root / name).unlink(missing_ok=True)  # After a kill, an old table must not pass for this run's.
    folders = [CaseFolder(root, case) for case in batch.cases]
    for folder, reason in _run(partial(run_case, settings=settings), folders, "scans", jobs, scheduler, progress):
        folder.finish(Outcome("failed", reason))
    publish(batch, jobs, scheduler, progress)
    return batch


def publish(
    batch: Batch, jobs: int = 0, scheduler: str | None = None, progress: ProgressCallback | None = None
) -> None:
    """Measures the changes that are out of date, and writes the tables and the sheet."""
    _require_own_tables(batch)
    series = find_series(batch.root, reviewed_cases(batch)) if batch.settings.has_changes else []
    stale = [each for each in series if each.needs_measuring()]
    for each, reason in _run(run_series, stale, "subjects and contrasts", jobs, scheduler, progress):
        each.finish({"status": "failed", "reason": reason})
    tables.write_tables(batch, series)
    write_review(batch)


def _run[Task](
    work: Callable[[Task], None],
    tasks: Sequence[Task],
    kind: str,
    jobs: int,
    scheduler: str | None,
    progress: ProgressCallback | None,
) -> Iterator[tuple[Task, str]]:
    """Yields each task whose worker died, with the reason to store."""
    if not tasks:
        return
    report = progress or (lambda step, done: None)
    report(f"0 of {len(tasks)} {kind}", 0.0)
    for done, (task, death) in enumerate(run_all(work, tasks, jobs, scheduler), 1):
        if isinstance(death, Refusal):  # The outcome itself could not be written.
            raise death
        if death:
            yield task, f"Its worker died ({type(death).__name__}), perhaps out of memory. Run the batch again."
        report(f"{done} of {len(tasks)} {kind}", done / len(tasks))


def _table_names(batch: Batch) -> list[str]:
    return [tables.RESULTS, tables.LEVELS, *[tables.CHANGES] * batch.settings.has_changes]


def _require_own_folder(batch: Batch, earlier: Batch | None, inputs: Sequence[PathLike]) -> None:
    if earlier and earlier.settings.structure != batch.settings.structure:
        raise Refusal(
            f"{batch.root} holds a batch of the {earlier.settings.structure}. "
            f"Choose another folder for the {batch.settings.structure}."
        )
    for name in (*_table_names(batch), "passed_over.csv", tables.METHODS, SHEET):
        require_writable(batch.root / name, lambda path: earlier is not None, inputs)
    require_writable(batch.root / "passed_over.csv", is_our_table)
    _require_own_tables(batch)
    read_marks(batch.root)  # A fault in them is better found before the work than after it.


def _require_own_tables(batch: Batch) -> None:
    for name in _table_names(batch):
        require_writable(batch.root / name, is_our_table)
    require_writable(
        batch.root / tables.METHODS, lambda path: path.read_bytes().startswith(tables.METHODS_START.encode())
    )
