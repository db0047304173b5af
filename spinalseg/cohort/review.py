"""One HTML sheet that needs no network, with the most doubtful scans first."""

import base64
from html import escape
from pathlib import Path

from spinalseg.cohort.store import Batch, CaseFolder, Outcome
from spinalseg.cohort.work import PICTURES
from spinalseg.doubts import Doubt, runs
from spinalseg.io.files import atomically

_URGENCY = ("doubt", "failed", "refused", "ok")
_PLOT_WIDTH, _PLOT_HEIGHT = 220, 440


def write_review(batch: Batch) -> None:
    ranks = {
        case: (_URGENCY.index(outcome.status), -outcome.measures.get("doubt_mm", 0))
        for case, outcome in batch.outcomes()
    }
    head, tail = Path(__file__).with_name("review.html").read_text("utf-8").split("<!-- scans -->")
    with atomically(batch.root / "review.html") as draft, draft.open("w", encoding="utf-8", errors="replace") as sheet:
        sheet.write(head)
        for case in sorted(ranks, key=ranks.__getitem__):
            folder = CaseFolder(batch.root, case)
            sheet.write(_card(folder, folder.outcome() or Outcome("failed", "Not run yet.")))
        sheet.write(tail)


def _card(folder: CaseFolder, outcome: Outcome) -> str:
    case = folder.case
    views = "".join(
        f'<img alt="{name.removesuffix(".jpg")} view" src="data:image/jpeg;base64,{_encoded(folder / name)}">'
        for name in PICTURES
        if outcome.mask and (folder / name).exists()
    )
    reasons = outcome.reason.split("; ") if outcome.status == "doubt" else [outcome.reason] * bool(outcome.reason)
    area = outcome.measures.get("area_mm2")
    summary = f"<p>Mean area {area:.1f} mm&sup2;, {escape(outcome.measures['stretch'])}</p>" if area else ""
    # A mark belongs to one result: the fingerprint drops it when the case is redone.
    return (
        f'<section data-key="{escape(case.folder + outcome.fingerprint[:12])}" data-case="{escape(case.name)}" '
        f'data-image="{escape(case.image)}">'
        f'<h2>{escape(case.name)} <span class="status {outcome.status}">{outcome.status}</span> <span '
        'class="mark"></span></h2>'
        f'<div class="views">{views}{_plot(outcome)}<div>{summary}<ul>'
        f"{''.join(f'<li>{escape(reason)}</li>' for reason in reasons)}</ul></div></div>"
        "</section>\n"
    )


def _encoded(picture: Path) -> str:
    return base64.b64encode(picture.read_bytes()).decode()


def _plot(outcome: Outcome) -> str:
    """Area to the right and distance downwards, as in the sagittal view."""
    areas = outcome.areas_mm2
    largest = max(filter(None, areas), default=None)
    if not largest:
        return ""
    across, down = _PLOT_WIDTH / (1.1 * largest), _PLOT_HEIGHT / len(areas)
    bands = "".join(
        f'<rect class="band" y="{doubt.start_mm * down:.0f}" width="{_PLOT_WIDTH}" '
        f'height="{(doubt.end_mm - doubt.start_mm) * down:.0f}"/>'
        for doubt in (Doubt(**each) for each in outcome.doubts)
    )
    curves = "".join(
        '<polyline points="'
        + " ".join(f"{(areas[row] or 0) * across:.1f},{row * down:.1f}" for row in range(*run))
        + '"/>'
        for run in runs([area is not None for area in areas])
    )
    return (
        f'<svg role="img" aria-label="area profile" width="{_PLOT_WIDTH}" height="480" viewBox="0 -22 '
        f'{_PLOT_WIDTH} 480">'
        f'<rect class="frame" width="{_PLOT_WIDTH}" height="{_PLOT_HEIGHT}"/>{bands}{curves}<text y="-6">0</text>'
        f'<text x="{_PLOT_WIDTH}" y="-6" text-anchor="end">{1.1 * largest:.0f} mm&sup2;</text>'
        f'<text y="{_PLOT_HEIGHT + 15}">{len(areas)} mm from the top</text></svg>'
    )
