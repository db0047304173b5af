"""One HTML sheet that needs no network, with the most doubtful scans first."""

import base64
import re
from html import escape
from pathlib import Path
from urllib.parse import quote

from spinalseg.cohort.marks import Reviewed, reviewed_cases
from spinalseg.cohort.store import Batch, CaseFolder
from spinalseg.cohort.views import LAYOUT
from spinalseg.io.files import atomically, write_text
from spinalseg.report.drawings import element

SHEET = "review.html"
MAX_EMBEDDED_CASES = 150  # A sheet with more links to its pictures, since it would otherwise open slowly.
_URGENCY = ("doubt", "failed", "refused", "ok")
_RELEASE_1_0_LAYOUT = '<figure><img src="@sagittal.jpg" alt=""></figure><figure><img src="@axial.jpg" alt=""></figure>'


def write_review(batch: Batch) -> None:
    """Also leaves a tiny picture, by which the sheet can tell a batch that was moved from one that was copied."""
    beacon = f"cases/{batch.identity}.svg"
    (batch.root / "cases").mkdir(exist_ok=True)
    write_text(batch.root / beacon, '<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>')
    ranked = sorted(
        (_URGENCY.index(each.outcome.status), -each.outcome.measures.get("doubt_mm", 0), index, each.key, each.mark)
        for index, each in enumerate(reviewed_cases(batch))
    )
    page, script = (Path(__file__).with_name(name).read_text("utf-8") for name in ("review.html", "review.js"))
    head, tail = page.replace("<!-- script -->", element("script", script, data_beacon=beacon)).split("<!-- scans -->")
    with atomically(batch.root / SHEET) as draft, draft.open("w", encoding="utf-8", errors="replace") as sheet:
        sheet.write(head)
        for *_, index, key, mark in ranked:
            folder = CaseFolder(batch.root, batch.cases[index])
            reviewed = Reviewed(folder.case, folder.outcome_so_far(), key, mark)
            sheet.write(
                _card(reviewed, _views(folder, len(ranked) <= MAX_EMBEDDED_CASES) if reviewed.outcome.mask else "")
            )
        sheet.write(tail)


def _card(reviewed: Reviewed, views: str) -> str:
    case, outcome = reviewed.case, reviewed.outcome
    visit = " ".join(filter(None, (case.subject, case.session, case.contrast, case.date)))
    facts = [element("p", escape(visit), kind="visit")]
    if area := outcome.measures.get("area_mm2"):
        facts.append(element("p", f"Mean area {area:.1f} mm², {escape(outcome.measures['stretch'])}"))
    reasons = outcome.reason.split("; ") if outcome.status == "doubt" else [outcome.reason] * bool(outcome.reason)
    facts.append(element("ul", "".join(element("li", escape(reason)) for reason in reasons)))
    facts.append(element("p", escape(outcome.measures.get("notices", "")), kind="visit"))
    status = element("span", f"automatic: {outcome.status}", kind=f"status {outcome.status}")
    buttons = "".join(element("button", action.title(), data_action=action) for action in ("pass", "fail", "clear"))
    return element(
        "section",
        element("h2", f"{element('span', escape(case.name))} {status} {element('span', kind='mark')} {buttons}")
        + element("div", views + element("div", "".join(facts)), kind="views"),
        data_key=reviewed.key,
        data_case=case.name,
        data_image=case.image,
        data_status=outcome.status,
        data_saved=reviewed.mark,
    )


def _views(folder: CaseFolder, is_embedded: bool) -> str:
    def address(found: re.Match[str]) -> str:
        path = folder / found[1]
        if not is_embedded or not path.exists():
            return quote(path.relative_to(folder.root).as_posix())
        kind = "png" if path.suffix == ".png" else "jpeg"
        return f"data:image/{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"

    layout = (folder / LAYOUT).read_text("utf-8") if (folder / LAYOUT).exists() else _RELEASE_1_0_LAYOUT
    return re.sub(r"@(\w+\.(?:jpg|png))", address, layout)
