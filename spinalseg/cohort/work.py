"""The work on one case. It runs alike in this process, in a worker, or on another machine."""

import hashlib
import math
import shutil
from dataclasses import asdict, replace
from pathlib import Path

from spinalseg import api, models
from spinalseg.api import read_volume
from spinalseg.cohort.store import CaseFolder, Outcome, Settings, digest
from spinalseg.doubts import Doubt
from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Volume, binary
from spinalseg.io import masks
from spinalseg.io.files import atomically, write_text
from spinalseg.io.images import is_sheared
from spinalseg.io.tables import write_table
from spinalseg.measure.levels import below_c2c3, summary
from spinalseg.report import pictures
from spinalseg.structures import STRUCTURES
from spinalseg.version import VERSION

FRACTIONS = "fractions.nrrd"
CORRECTED = "corrected.txt"  # Names the case's last correction, and outlives a change of its scan.
PICTURES = ("sagittal.jpg", "axial.jpg")


def run_case(folder: CaseFolder, settings: Settings) -> None:
    """Leaves an outcome in the folder whatever happens, and does nothing if the one there is still right."""
    fingerprint = ""
    try:
        scan_digest = digest(folder.case.image)
        files = (
            folder.case.seeds,
            folder.case.discs,
            models.model_path(settings.structure, settings.model),
            folder.correction(scan_digest),
        )
        facts = (VERSION, replace(settings, model=None), scan_digest, *map(digest, files))
        fingerprint = hashlib.sha256(repr(facts).encode()).hexdigest()
        before = folder.outcome()
        if before and before.fingerprint == fingerprint and before.mask and (folder.root / before.mask).exists():
            return
        _clear(folder)
        outcome = _segment_and_measure(folder, settings, folder.correction(scan_digest))
    except Refusal as refusal:
        outcome = Outcome("refused", str(refusal))
    except Exception as error:  # One scan's surprise must not stop the cohort.
        outcome = Outcome("failed", f"{type(error).__name__}: {error}")
    folder.finish(replace(outcome, fingerprint=fingerprint))


def save_correction(folder: CaseFolder, settings: Settings, fractions: Volume) -> None:
    api.measure_mask(fractions)  # Refuses an empty mask before it replaces anything.
    path = folder.correction(digest(folder.case.image))
    path.parent.mkdir(exist_ok=True)
    masks.write_volume(fractions, path)
    run_case(folder, settings)


def _clear(folder: CaseFolder) -> None:
    """Removes what an earlier run made, its outcome first."""
    (folder / "").mkdir(parents=True, exist_ok=True)
    for name in ("outcome.json", "mask.nii.gz", "mask.nrrd", "mask.json", "profile.csv", FRACTIONS, *PICTURES):
        (folder / name).unlink(missing_ok=True)
    for draft in (folder / "").glob(".spinalseg-*"):
        shutil.rmtree(draft, ignore_errors=True)


def _segment_and_measure(folder: CaseFolder, settings: Settings, correction: Path) -> Outcome:
    case, structure = folder.case, STRUCTURES[settings.structure]
    scan = read_volume(case.image, case.series)
    mask_path = folder / ("mask.nrrd" if is_sheared(scan.grid) else "mask.nii.gz")
    doubts: list[Doubt] = []
    notes = []
    if correction.exists():
        fractions = read_volume(correction)
        write_text(folder / CORRECTED, correction.name)
        masks.write_volume(binary(fractions).placed_on(scan.grid), mask_path)
    else:
        result = getattr(api, structure.segmenter)(scan, case.seeds, model=settings.model)
        masks.save(result, mask_path)
        fractions, doubts = result.fractions, result.doubts
        if (folder / CORRECTED).exists():
            notes.append("the scan has changed since it was corrected")
    masks.write_volume(fractions, folder / FRACTIONS)
    profile = api.measure_mask(fractions)
    views = (
        pictures.along_view(scan, fractions, profile.line, structure, doubts),
        pictures.axial_tiles(scan, fractions, profile.line, structure),
    )
    for name, view in zip(PICTURES, views):
        with atomically(folder / name) as draft:
            view.save(draft, quality=80, subsampling=0)
    notes += map(str, doubts)
    outcome = Outcome(
        "doubt" if notes else "ok",
        "; ".join(notes),
        {
            "doubt_mm": sum(doubt.end_mm - doubt.start_mm for doubt in doubts),
            "corrected": "yes" if correction.exists() else "no",
        },
        [asdict(doubt) for doubt in doubts],
        [round(area, 1) if math.isfinite(area) else None for area in profile["area_mm2"].tolist()],
        mask_path.relative_to(folder.root).as_posix(),
    )
    try:
        profile = api.measure_mask(fractions, discs=case.discs) if case.discs else profile
        measures = (
            {"stretch": "whole mask", **summary(profile)}
            if settings.below_c2c3_mm is None
            else below_c2c3(profile, settings.below_c2c3_mm)
        )
    except Refusal as refusal:  # The mask stands, but is not measured somewhere else instead.
        outcome, measures = replace(outcome, status="refused", reason=str(refusal)), {}
    write_table(folder / "profile.csv", profile.rows())
    return replace(outcome, measures=outcome.measures | measures)
