"""The one-page report. It holds nothing of the scan but pictures of the spine, so it cannot name a patient."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from string import Template

from spinalseg.doubts import runs
from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Volume
from spinalseg.measure import levels
from spinalseg.measure.narrowing import Narrowing, find_narrowings, smallest_section
from spinalseg.measure.profile import Profile
from spinalseg.measure.summary import summary, where
from spinalseg.reliability import GOOD
from spinalseg.report import drawings
from spinalseg.report.drawings import Heights, element
from spinalseg.report.pictures import CurvedView, Outline, Picture, embedded
from spinalseg.version import VERSION

GENERATOR = '<meta name="generator" content="SpinalSeg">'
VIEW_PX = 1000
FIGURE_WIDTH, FIGURE_HEIGHT, MAX_VIEW_WIDTH, GAP, HEADING = 1400.0, 1360.0, 720.0, 24.0, 70.0  # In tenths of a mm.
MAX_FIGURE_MM, FIGURE_AND_TABLE_MM, ROW_MM = 145.0, 190.0, 2.7  # A long table takes its room from the figure.
SECTIONS = 3
APART_MM = 10  # Nearer sections would show the same place twice.
LISTED_NARROWINGS = 6
PLOTS = (("diameter_ap_mm", "Front to back, mm"), ("area_mm2", "Area, mm²"))


@dataclass(frozen=True, eq=False)
class Finding:
    """One structure's mask and its profile."""

    outline: Outline
    profile: Profile

    @cached_property
    def narrowings(self) -> list[Narrowing]:
        """Those of its profile."""
        return find_narrowings(self.profile)

    @property
    def name(self) -> str:
        """The structure's name."""
        return self.outline.structure.name


def sentence_of(findings: Sequence[Finding]) -> str:
    """Of the outer structure, and of one inside it only if that narrows."""
    outer, *inner = findings
    return " ".join(
        summary(each.profile, each.narrowings) for each in (outer, *inner) if each is outer or each.narrowings
    )


def report_page(scan: Volume, findings: Sequence[Finding], notices: Sequence[str] = ()) -> str:
    """The whole page. The first finding is the outer structure, which the pictures follow."""
    notes = dict.fromkeys([*notices, *(notice for each in findings for notice in each.profile.notices)])
    return Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        generator=GENERATOR,
        title=" and ".join(each.name.lower() for each in findings).capitalize(),
        modality=findings[0].outline.structure.modality,
        sentence=escape(sentence_of(findings)),
        figure=_figure(scan, findings),
        figure_mm=min(MAX_FIGURE_MM, FIGURE_AND_TABLE_MM - ROW_MM * len(findings[0].profile.levels)),
        legend="".join(element("span", each.name, kind=f"key {each.outline.structure.key}") for each in findings),
        sections=_sections(scan, findings),
        levels=_level_table(findings),
        narrowings=_narrowing_table(findings),
        doubts=_listed(_doubts(findings) or ["None."]),
        notices=_listed(notes),
        version=VERSION,
    )


def is_our_report(path: Path) -> bool:
    """Whether SpinalSeg wrote the page, so that it may be replaced."""
    with path.open("rb") as file:
        return GENERATOR.encode() in file.read(512)


def _figure(scan: Volume, findings: Sequence[Finding]) -> str:
    """The sagittal view, and both profiles beside it at the same heights."""
    profiles = [each.profile for each in findings]
    view = CurvedView.along(profiles[0].line, VIEW_PX)
    rows, columns, _ = view.plane.shape
    heights = Heights(view, min(FIGURE_HEIGHT / rows, MAX_VIEW_WIDTH / columns))
    width, height = columns * heights.scale, rows * heights.scale
    picture = Picture.of(scan, [each.outline for each in findings], view.plane, line_px=1.7).flat()
    parts = [
        element("image", href=embedded(picture), width=width, height=height),
        drawings.level_names(profiles[0], heights),
        drawings.doubt_bars(profiles, heights, 9.0),
    ]
    for number, (finding, row, _) in enumerate(_tightest(findings), 1):
        x, y = heights.places(finding.profile, [row])[0].tolist()
        tip = x + 13 / view.pixel_mm * heights.scale
        parts.append(element("text", f"◄{number}", kind="marker", x=tip, y=y))
    plot_width = (FIGURE_WIDTH - width) / len(PLOTS) - GAP
    for index, (figure, title) in enumerate(PLOTS):
        heading = element("text", title, kind="title", x=plot_width / 2, y=-42.0)
        plot = drawings.profile_plot(profiles, figure, heights, plot_width, height)
        parts.append(
            element("g", heading + plot, transform=f"translate({width + GAP + index * (plot_width + GAP):.0f})")
        )
    box = f"0 {-HEADING} {FIGURE_WIDTH + 15} {height + HEADING:.0f}"
    return element("svg", "".join(parts), viewBox=box, role="img", aria_label="Sagittal view and profiles")


def _tightest(findings: Sequence[Finding]) -> list[tuple[Finding, int, str]]:
    """The deepest narrowings, and then the smallest sections, each with the reason for showing it."""
    outer = findings[0]
    wanted = [
        (finding, round(each.distance_mm), "narrowing")
        for finding in findings
        for each in sorted(finding.narrowings, key=lambda each: each.rank)
    ]
    wanted += [(outer, smallest_section(outer.profile, "diameter_ap_mm"), "least diameter")]
    wanted += [(outer, smallest_section(outer.profile, "area_mm2"), "least area")]
    chosen: list[tuple[Finding, int, str]] = []
    for finding, row, reason in wanted:
        place = finding.profile.line.points_ras[row]
        if all(math.dist(place, other.profile.line.points_ras[its_row]) > APART_MM for other, its_row, _ in chosen):
            chosen.append((finding, row, reason))
    return chosen[:SECTIONS]


def _sections(scan: Volume, findings: Sequence[Finding]) -> str:
    figures = []
    for number, (finding, row, reason) in enumerate(_tightest(findings), 1):
        profile = finding.profile
        drawing = drawings.measured_section(scan, [each.outline for each in findings], finding.outline, profile, row)
        rough = _rough(profile.reliability.of_area)
        sizes = (
            f"{_rough(profile.reliability.of_diameter_ap)}{profile['diameter_ap_mm'][row]:.1f} &times; "
            f"{rough}{profile['diameter_rl_mm'][row]:.1f} mm, {rough}{profile['area_mm2'][row]:.0f} mm²"
        )
        place = levels.place_name(profile, row) or where(profile, row)
        caption = f"<b>{number}. {place}</b> {finding.outline.structure.key}, {reason}<br>{sizes}"
        figures.append(element("figure", drawing + element("figcaption", caption)))
    return "".join(figures)


def _rough(reliability: str) -> str:
    return "" if reliability == GOOD else "~"


def _number(value: object, decimals: int = 0, reliability: str = GOOD) -> str:
    return f"{_rough(reliability)}{value:.{decimals}f}" if isinstance(value, float) and math.isfinite(value) else ""


def _range(row: dict[str, object], unit: str, decimals: int) -> str:
    ends = [_number(row.get(f"healthy_{end}_{unit}"), decimals) for end in ("low", "high")]
    return "&ndash;".join(ends) if all(ends) and not str(row["level"]).endswith("?") else ""


def _table(columns: dict[str, list[str]]) -> str:
    """Without the columns that are empty."""
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    rows = [[element("th", heading) for heading in columns]]
    rows += [[element("td", cell) for cell in cells] for cells in zip(*columns.values())]
    return element("table", "".join(element("tr", "".join(cells)) for cells in rows))


def _level_table(findings: Sequence[Finding]) -> str:
    outer, *inner = findings
    rows, reliability = _level_rows(outer), outer.profile.reliability
    if not rows:
        return "<p>No level could be named.</p>"
    columns = {
        "Level": [str(row["level"]) for row in rows],
        "Front to<br>back, mm": [_number(row["diameter_ap_mm"], 1, reliability.of_diameter_ap) for row in rows],
        "Healthy,<br>mm": [_range(row, "ap_mm", 1) for row in rows],
        "Area,<br>mm²": [_number(row["area_mm2"], 0, reliability.of_area) for row in rows],
        "Healthy,<br>mm²": [_range(row, "mm2", 0) for row in rows],
    }
    for finding in inner:
        by_level = {row["level"]: row for row in _level_rows(finding)}
        own, key = [by_level.get(row["level"], {"level": ""}) for row in rows], finding.outline.structure.key
        columns[f"{key.title()},<br>mm²"] = [_number(row.get("area_mm2"), 0, reliability.of_area) for row in own]
        columns[f"Healthy<br>{key}"] = [_range(row, "mm2", 0) for row in own]
        shares = [100 * float(row.get("occupation_ratio", math.nan)) for row in own]  # type: ignore[arg-type]
        columns[f"{key.title()}'s<br>share, %"] = [_number(share, 0, reliability.of_area) for share in shares]
    return _table(columns | {"Doubt": ["●" * bool(row["doubts"]) for row in rows]})


def _level_rows(finding: Finding) -> list[dict[str, object]]:
    try:
        return [row for row in levels.level_rows(finding.profile, finding.outline.structure) if row["length_mm"]]
    except Refusal:  # No two neighbouring discs.
        return []


def _narrowing_table(findings: Sequence[Finding]) -> str:
    found = [(finding, each) for finding in findings for each in sorted(finding.narrowings, key=lambda each: each.rank)]
    if not found:
        return "<p>None stands out from the normal course.</p>"
    listed = [each for _, each in found[:LISTED_NARROWINGS]]
    columns = {
        "Level": [each.level or f"{each.distance_mm:.0f} mm" for each in listed],
        "Of": [finding.outline.structure.key for finding, _ in found[:LISTED_NARROWINGS]],
        "Front to<br>back, mm": [_number(each.diameter_ap_mm, 1, each.diameter_ap_reliability) for each in listed],
        "Less<br>by, %": [_number(each.compression_percent, 0, each.diameter_ap_reliability) for each in listed],
        "Area,<br>mm²": [_number(each.area_mm2, 0, each.area_reliability) for each in listed],
        "Less <br>by, %": [_number(each.area_reduction_percent, 0, each.area_reliability) for each in listed],
        "Doubt": ["●" * bool(each.doubts) for each in listed],
    }
    return _table(columns) + f"<p>Lesser ones left out: {len(found) - len(listed)}.</p>" * (len(found) > len(listed))


def _doubts(findings: Sequence[Finding]) -> list[str]:
    """A line for each kind, with the levels at which it occurs."""
    lines = []
    for finding in findings:
        for reason in dict.fromkeys(doubt.reason for doubt in finding.profile.doubts):
            lines.append(f"{finding.name}, {reason}: {_doubted_levels(finding.profile, reason)}.")
    outer = findings[0].profile
    if any(disc.is_guess for disc in outer.discs):
        lines.append("Levels marked ? are guesses, and may be a level off.")
    return [*lines, *(f"{clash[0].upper()}{clash[1:]}." for clash in outer.disc_doubts)]


def _doubted_levels(profile: Profile, reason: str) -> str:
    """As "T9, L1 to L4", or by distance where the doubts lie in no level."""
    doubts = [doubt for doubt in profile.doubts if doubt.reason == reason]
    column = list(profile.columns.get("level", []))
    names = list(filter(None, dict.fromkeys(column)))
    touched = [set(column[int(doubt.start_mm) : int(doubt.end_mm) + 1]) - {""} for doubt in doubts]
    is_doubted = [any(name in each for each in touched) for name in names]
    places = [" to ".join(dict.fromkeys((names[start], names[stop - 1]))) for start, stop in runs(is_doubted)]
    unnamed = [f"{doubt.start_mm:.0f}-{doubt.end_mm:.0f}" for doubt, each in zip(doubts, touched) if not each]
    by_distance = f"{', '.join(unnamed)} mm from the top" if unnamed else ""
    return "; also ".join(filter(None, (", ".join(places), by_distance)))


def _listed(lines: Iterable[str]) -> str:
    return "".join(element("li", escape(line)) for line in lines)
