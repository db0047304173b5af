"""The work on one case. It runs alike in this process, in a worker, or on another machine."""

import hashlib
import shutil
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

from spinalseg import api
from spinalseg.api import read_volume
from spinalseg.api.exporting import ExportOptions, export_on
from spinalseg.api.measuring import with_discs
from spinalseg.cohort import views
from spinalseg.cohort.identity import files_digest, mask_digest, release_1_0_correction_names, scan_digest
from spinalseg.cohort.store import FRACTIONS, CaseFolder, Outcome, Settings, Status
from spinalseg.dicom.choice import choose_stack
from spinalseg.dicom.sources import is_dicom_input
from spinalseg.errors import Refusal
from spinalseg.geometry.affines import is_sheared
from spinalseg.geometry.points import Points
from spinalseg.geometry.volume import Volume, binary
from spinalseg.io import masks
from spinalseg.io.files import DRAFT_PREFIX, PathLike, file_sha256, write_text
from spinalseg.io.ownership import is_our_mask
from spinalseg.io.records import Record, read_record
from spinalseg.io.seeds import write_points
from spinalseg.io.tables import write_table
from spinalseg.measure.levels import chosen_stretch, level_rows, means
from spinalseg.models import SPINE, Models
from spinalseg.report.pictures import Outline
from spinalseg.results import AnnotatedMask, Origin
from spinalseg.spine.discs import Disc
from spinalseg.structures import STRUCTURES
from spinalseg.version import VERSION

RTSTRUCT = "rtstruct.dcm"
CORRECTED = "corrected.txt"  # Names the case's last correction, and outlives a change of its scan.


def run_case(folder: CaseFolder, settings: Settings) -> None:
    """Leaves an outcome in the folder whatever happens, and does nothing if the one there is still right."""
    case, before = folder.case, folder.outcome()
    read_scan = cache(lambda: read_volume(case.image, case.series))
    digests: dict[str, Any] = {}
    try:
        files = files_digest(case.image)
        pixels = before.scan_digest if before and before.files_digest == files else scan_digest(read_scan())
        correction = _correction(folder, settings, pixels)
        discs = folder.corrected_discs(pixels) if folder.corrected_discs(pixels).exists() else case.discs
        chosen = Models(settings.models, (settings.structure, SPINE))
        hashes = [chosen[kind].sha256 for kind in (settings.structure, SPINE)]
        hashes += map(files_digest, (case.seeds, discs, correction))
        facts = (VERSION, replace(settings, model=None, spine_model=None), pixels, hashes)
        digests = {
            "fingerprint": hashlib.sha256(repr(facts).encode()).hexdigest(),
            "files_digest": files,
            "scan_digest": pixels,
        }
        if (
            before
            and before.fingerprint == digests["fingerprint"]
            and before.mask
            and (folder.root / before.mask).exists()
        ):
            outcome = before
        else:
            _clear(folder)
            outcome = _segment_and_measure(folder, settings, read_scan(), pixels, discs)
    except Refusal as refusal:
        outcome = Outcome("refused", refusal.for_storing())
    except MemoryError:
        outcome = Outcome("failed", "There was not enough memory. Run fewer jobs at once, or crop the scan.")
    except Exception as error:  # One scan's surprise must not stop the cohort.
        outcome = Outcome("failed", f"{type(error).__name__}: {getattr(error, 'strerror', None) or error}")
    outcome = replace(outcome, **digests)
    # Read again, because a new try clears the stored outcome. Compared as text, because NaN differs from itself.
    if repr(outcome) != repr(folder.outcome()):
        if not outcome.mask:
            _clear(folder)  # An earlier scan's mask must not pass for this one's.
        folder.finish(outcome)


def save_correction(
    folder: CaseFolder, settings: Settings, fractions: Volume | None, discs: Points | None = None
) -> None:
    """Keeps a reviewer's mask, discs or both, and measures the case again."""
    if fractions or discs:  # Refuses an empty mask, or discs that cannot be read, before they replace anything.
        api.measure_mask(fractions or folder / FRACTIONS, discs=discs)
    pixels = scan_digest(read_volume(folder.case.image, folder.case.series))
    folder.correction(pixels).parent.mkdir(exist_ok=True)
    if fractions:
        _write_correction(fractions, folder.correction(pixels), settings)
    if discs:
        write_points(discs, folder.corrected_discs(pixels))
    elif discs is not None:
        folder.corrected_discs(pixels).unlink(missing_ok=True)
    run_case(folder, settings)


def _write_correction(fractions: Volume, path: Path, settings: Settings) -> None:
    masks.write_mask(
        fractions, path, AnnotatedMask(fractions, STRUCTURES[settings.structure]).record() | {"corrected": True}
    )


def _correction(folder: CaseFolder, settings: Settings, pixels: str) -> Path:
    """Where the scan's correction is, if it has one. One that release 1.0 stored is first copied there."""
    path = folder.correction(pixels)
    if path.exists() or not path.parent.exists():
        return path
    note = folder / CORRECTED
    last = path.with_name(Path(note.read_text("utf-8")).name) if note.exists() else path
    for name in release_1_0_correction_names(folder.case, last.stat().st_mtime if last.exists() else None):
        if (old := folder.correction(name)).exists():
            _write_correction(read_volume(old), path, settings)
            break
    return path


def _clear(folder: CaseFolder) -> None:
    """Removes what an earlier run made, its outcome first."""
    (folder / "").mkdir(parents=True, exist_ok=True)
    for path in (folder / "mask.nii.gz", folder / "mask.nrrd", folder / FRACTIONS):
        if path.exists() and read_record(path) and not is_our_mask(path):  # Someone's own work is never deleted.
            path.rename(path.with_name(f"edited-{file_sha256(path)[:8]}-{path.name}"))
    written = (
        "mask.nii.gz",
        "mask.nrrd",
        "mask.json",
        FRACTIONS,
        "fractions.json",
        "profile.csv",
        RTSTRUCT,
        views.LAYOUT,
        *views.PICTURES,
    )
    for name in ("outcome.json", *written):
        (folder / name).unlink(missing_ok=True)
    for draft in (folder / "").glob(f"{DRAFT_PREFIX}*"):
        shutil.rmtree(draft, ignore_errors=True)


def _segment_and_measure(
    folder: CaseFolder, settings: Settings, scan: Volume, pixels: str, discs: PathLike | None
) -> Outcome:
    correction = folder.correction(pixels)
    case, structure, is_corrected = folder.case, STRUCTURES[settings.structure], correction.exists()
    mask_path = folder / ("mask.nrrd" if is_sheared(scan.ijk_to_ras) else "mask.nii.gz")
    record: Record
    if is_corrected:
        known = AnnotatedMask(read_volume(correction), structure, _found_discs(scan, settings), origin=Origin.EDITED)
        record = known.record() | {"corrected": True, "settings": {}}
        write_text(folder / CORRECTED, correction.name)
    else:
        result = getattr(api, structure.segmenter)(scan, case.seeds, model=settings.models)
        known, record = result.annotated, result.record()
    for path, mask, is_soft in (
        (mask_path, binary(known.fractions).placed_on(scan.grid), False),
        (folder / FRACTIONS, known.fractions, True),
    ):
        masks.write_mask(mask, path, record | {"settings": record["settings"] | {"soft": is_soft}})
    profile = api.measure_mask(replace(known, discs=(), cord_inside=None))
    doubts = list(map(str, profile.doubts))
    if not is_corrected and any((folder / "").glob("edited-*")):
        doubts.insert(0, "a mask that was edited in the case's folder is kept there, but is not measured")
    if (folder / CORRECTED).exists() and not is_corrected:
        doubts.insert(0, "the scan has changed since it was corrected")
    measures: dict[str, object] = {
        "doubt_mm": sum(doubt.end_mm - doubt.start_mm for doubt in profile.doubts),
        "corrected": "yes" if is_corrected else "no",
        "notices": " ".join(profile.notices),
    }
    if settings.rtstruct and is_dicom_input(Path(case.image)):
        try:
            options = ExportOptions(margins_mm=settings.margins_mm)
            export_on(
                replace(known, scan_samples=None),
                choose_stack(Path(case.image), case.series),
                folder / RTSTRUCT,
                options,
            )
            measures["rtstruct"] = (folder / RTSTRUCT).relative_to(folder.root).as_posix()
        except Refusal as refusal:
            doubts.insert(0, f"no RTSTRUCT was written: {refusal.for_storing()}")
    status: Status
    part = None  # The stretch, if it is not the whole mask.
    try:
        profile = with_discs(profile, discs, known.discs)
        stretch = chosen_stretch(profile, settings.below_c2c3_mm, settings.levels)
        measures |= means(profile, stretch)
        doubts, part = [*stretch.doubts, *doubts], None if stretch.within.all() else stretch
        status, reason = "doubt" if doubts else "ok", "; ".join(doubts)
    except Refusal as refusal:  # The mask stands, but is not measured somewhere else instead.
        status, reason = "refused", refusal.for_storing()
    write_table(folder / "profile.csv", profile.rows())
    views.draw_case(folder, scan, Outline(known.fractions, structure), profile, part)
    return Outcome(
        status,
        reason,
        measures,
        [asdict(doubt) for doubt in profile.doubts],
        level_rows(profile, structure) if "level" in profile.columns else [],
        profile["distance_mm"][part.within][[0, -1]].tolist() if part else [],
        list(part.doubts) if part else [],
        mask_digest(pixels, known.fractions),
        mask_path.relative_to(folder.root).as_posix(),
    )


def _found_discs(scan: Volume, settings: Settings) -> tuple[Disc, ...]:
    """A reviewer may have drawn a mask on a scan in which no spine is found."""
    try:
        return api.find_levels(scan, model=settings.models)
    except Refusal:
        return ()
