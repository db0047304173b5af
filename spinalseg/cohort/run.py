"""Runs a cohort to a table and a review sheet."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from spinalseg.cohort.discover import find_cohort
from spinalseg.cohort.executors import run_all
from spinalseg.cohort.review import write_review
from spinalseg.cohort.store import Batch, CaseFolder, Outcome, Settings
from spinalseg.cohort.work import run_case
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
    model: ModelPaths = None,
    jobs: int = 0,
    scheduler: str | None = None,
    progress: ProgressCallback | None = None,
) -> Batch:
    """Cases whose inputs have not changed since an earlier run into `output` are not done again."""
    inputs, root = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs), Path(output).absolute()
    one_of(STRUCTURES, structure, "structure")
    if levels is not None:
        if below_c2c3_mm is not None:
            raise Refusal("A batch measures one stretch. Give either levels or a length below C2-C3.")
        levels = ":".join(parse_levels(levels))
    # A missing model is one refusal, not one per scan.
    own = {kind: str(file.path.absolute()) for kind, file in Models(model, (structure, SPINE)).own.items()}
    settings = Settings(structure, own.get(structure), below_c2c3_mm, levels, own.get(SPINE))
    cohort = find_cohort(inputs, root)
    batch = Batch(root, settings, cohort.cases)
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(f"The output folder {root} cannot be made: {error.strerror}. Choose another.") from error
    _require_own_folder(root, structure, inputs)
    batch.save()
    write_table(
        root / "passed_over.csv",
        (dict(zip(PASSED_OVER_COLUMNS, row)) for row in cohort.passed_over),
        PASSED_OVER_COLUMNS,
    )
    (root / "results.csv").unlink(missing_ok=True)  # After a kill, an old table must not pass for this run's.
    report = progress or (lambda step, done: None)
    report(f"0 of {len(batch.cases)} scans", 0.0)
    folders = [CaseFolder(root, case) for case in batch.cases]
    for done, (folder, death) in enumerate(
        run_all(partial(run_case, settings=batch.settings), folders, jobs, scheduler), 1
    ):
        if isinstance(death, Refusal):  # The outcome itself could not be written.
            raise death
        if death:
            folder.finish(
                Outcome(
                    "failed", f"Its worker died ({type(death).__name__}), perhaps out of memory. Run the batch again."
                )
            )
        report(f"{done} of {len(folders)} scans", done / len(folders))
    publish(batch)
    return batch


def _require_own_folder(root: Path, structure: str, inputs: Sequence[PathLike]) -> None:
    is_batch = (root / "batch.json").exists()
    if is_batch and (earlier := Batch.open(root).settings.structure) != structure:
        raise Refusal(f"{root} holds a batch of the {earlier}. Choose another folder for the {structure}.")
    for name in ("results.csv", "passed_over.csv"):
        require_writable(root / name, lambda path: is_batch and is_our_table(path), inputs)
    require_writable(root / "review.html", lambda path: is_batch, inputs)


def publish(batch: Batch) -> None:
    require_writable(batch.root / "results.csv", is_our_table)
    batch.write_results()
    write_review(batch)
