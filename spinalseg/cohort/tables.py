"""A batch's three tables, which join on subject and session, and its paragraph of methods."""

from collections import Counter
from collections.abc import Sequence
from textwrap import fill

from spinalseg.cohort.cases import Case
from spinalseg.cohort.changes import Series
from spinalseg.cohort.marks import FAIL, PASS, reviewed_cases
from spinalseg.cohort.store import Batch
from spinalseg.io.files import write_text
from spinalseg.io.records import read_record
from spinalseg.io.tables import write_table
from spinalseg.measure.profile import FIGURES
from spinalseg.structures import STRUCTURES
from spinalseg.version import VERSION

RESULTS, LEVELS, CHANGES, METHODS = "results.csv", "levels.csv", "changes.csv", "methods.txt"
METHODS_START = "The scans were segmented with SpinalSeg"
_VISIT = ("subject", "session", "contrast", "date")
_RELIABILITIES = ("area_reliability", "diameter_ap_reliability")
# Release 1.0's columns keep their places.
RESULT_COLUMNS = (
    "case", "status", "reason", "stretch", "length_mm", *FIGURES, "area_sd_mm2", "doubt_mm", "corrected", "image",
    "mask", "notices", *_RELIABILITIES, *_VISIT, "mark", "rtstruct",
)  # fmt: skip
LEVEL_COLUMNS = (
    "case", *_VISIT, "level", "length_mm", *FIGURES, "area_sd_mm2", "level_coverage", "healthy_low_mm2",
    "healthy_high_mm2", *_RELIABILITIES, "mark", "doubts",
)  # fmt: skip
CHANGE_COLUMNS = (
    "subject", "contrast", "status", "reason", "visits", "sessions", "stretch", "length_mm", "area1_mm2", "area2_mm2",
    "change_percent", "years", "change_percent_per_year", "rescan_error_percent", "rescan_error_basis",
)  # fmt: skip


def write_tables(batch: Batch, series: Sequence[Series]) -> None:
    """Each is written row by row, so that memory does not grow with the cohort."""
    results = (
        {"status": each.outcome.status, "reason": each.outcome.reason, **each.outcome.measures}
        | {"image": each.case.image, "mask": each.outcome.mask, "mark": each.mark, **_visit_cells(each.case)}
        for each in reviewed_cases(batch)
    )
    write_table(batch.root / RESULTS, results, RESULT_COLUMNS)
    levels = (
        row | _visit_cells(each.case) | {"mark": each.mark}
        for each in reviewed_cases(batch)
        for row in each.outcome.levels
    )
    write_table(batch.root / LEVELS, levels, LEVEL_COLUMNS)
    if batch.settings.has_changes:
        not_run = {"status": "failed", "reason": "Not run yet. Run the batch again."}
        changes = (
            {"subject": each.subject, "contrast": each.contrast} | (each.stored_row() or not_run) for each in series
        )
        write_table(batch.root / CHANGES, changes, CHANGE_COLUMNS)
    write_text(batch.root / METHODS, fill(_methods(batch, series), 100) + "\n")


def _visit_cells(case: Case) -> dict[str, object]:
    return {
        "case": case.name,
        "subject": case.subject,
        "session": case.session,
        "contrast": case.contrast,
        "date": case.date or "missing",
    }


def _methods(batch: Batch, series: Sequence[Series]) -> str:
    settings, counts, record = batch.settings, Counter[str](), None
    for each in reviewed_cases(batch):
        is_corrected = each.outcome.measures.get("corrected") == "yes"
        counts.update([each.outcome.status, each.mark, "corrected" * is_corrected, "own discs" * bool(each.case.discs)])
        if record is None and each.outcome.mask and not is_corrected:
            record = read_record(batch.root / each.outcome.mask)
    used = [file for key, file in (record or {}).items() if key.endswith("model")]
    models = ", ".join(f"{file['file']} (SHA-256 {file['sha256'][:12]})" for file in used) or "none"
    structure, stretch = STRUCTURES[settings.structure], "the whole mask"
    if settings.levels:
        stretch = "the vertebrae " + " to ".join(dict.fromkeys(settings.levels.split(":")))
    elif settings.below_c2c3_mm is not None:
        stretch = (
            f"{abs(settings.below_c2c3_mm):g} mm {'below' if settings.below_c2c3_mm > 0 else 'above'} the C2-C3 disc"
        )
    sentences = [
        f"{METHODS_START} {(record or {}).get('version', VERSION)}, with the models {models}.",
        f"The {structure.name.lower()} was found by a method that builds on {structure.paper}.",
        f"Its area and diameters were measured from partial volumes, in planes across its centre line, and averaged "
        f"over {stretch}.",
        f"Vertebral levels were named automatically, or from given disc labels (n = {counts['own discs']}).",
        f"Of {len(batch.cases)} scans, {counts['ok'] + counts['doubt']} were measured, {counts['doubt']} of them with "
        "automatic doubts.",
        f"In visual review {counts[PASS]} were passed and {counts[FAIL]} failed, "
        f"and {counts['corrected']} were corrected.",
    ]
    if any((each.stored_row() or {}).get("visits") for each in series):
        sentences.append(
            "Each person's later scans of one contrast, without those that failed review, were rigidly registered to "
            "the first. The shift of the cord's edge was measured between the images, allowing for differences in "
            "contrast and blur, over the stretch that all visits share; slices that were corrected by hand were "
            "measured as drawn. The yearly change is the slope of a straight line through all visits, as a share of "
            "that line's area at the first."
        )
    return " ".join(sentences)
