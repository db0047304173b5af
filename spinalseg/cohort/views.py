"""A case's pictures for the review sheet. Outlines and labels are layers over the scan, which the sheet can hide."""

import numpy as np

from spinalseg.cohort.store import CaseFolder
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array, Volume
from spinalseg.io.files import atomically, write_text
from spinalseg.measure.levels import Stretch
from spinalseg.measure.profile import Profile
from spinalseg.report import drawings
from spinalseg.report.drawings import Heights, element
from spinalseg.report.pictures import CurvedView, Outline, Picture, section_planes

LAYOUT = "views.html"  # In it, "@name" stands for the address of one of the pictures.
PICTURES = ("sagittal.jpg", "sagittal.png", "axial.jpg", "axial.png")
VIEW_PX, TILE_PX = 640, 160
TILE_ROWS, LEAST_TILES = 4, 12
PLOT_WIDTH, PLOT_GAP, HEADING = 230.0, 12.0, 22.0


def draw_case(folder: CaseFolder, scan: Volume, outline: Outline, profile: Profile, stretch: Stretch | None) -> None:
    """`stretch` is the one that was measured, unless that is the whole mask."""
    view, rows = CurvedView.along(profile.line, VIEW_PX), tile_rows(profile, stretch)
    planes = section_planes(Sections.across(profile.line)[rows], outline.structure.view_radius_mm, TILE_PX)
    sheet = (
        planes.reshape(-1, TILE_ROWS, TILE_PX, TILE_PX, 3).transpose(1, 2, 0, 3, 4).reshape(TILE_ROWS * TILE_PX, -1, 3)
    )
    layout = []
    for name, plane, labels in (
        ("sagittal", view.plane, _sagittal_labels(view, profile, stretch, rows)),
        ("axial", sheet, _tile_labels(profile, rows)),
    ):
        picture, (height, width, _) = Picture.of(scan, [outline], plane, line_px=1.5), plane.shape
        for suffix, layer in ((".jpg", picture.grey), (".png", picture.outlines)):
            with atomically(folder / (name + suffix)) as draft:
                layer.save(draft, quality=80)
        layers = (
            f'<img loading="lazy" width="{width}" height="{height}" src="@{name}.jpg" alt="{name} view">'
            f'<img loading="lazy" class="outline" src="@{name}.png" alt="">'
        )
        layout.append(element("figure", layers + element("svg", labels, viewBox=f"0 0 {width} {height}")))
    write_text(folder / LAYOUT, "".join([*layout, _plot(view, profile, stretch)]))


def tile_rows(profile: Profile, stretch: Stretch | None) -> Array:
    """One in every doubt and in the measured stretch, and others wherever those leave the widest gaps."""
    count = len(profile.whole)
    rows = {min(round((doubt.start_mm + doubt.end_mm) / 2), count - 1) for doubt in profile.doubts}
    if stretch:
        rows.add(int(np.median(np.flatnonzero(stretch.within))))
    chosen = sorted(rows)
    while len(chosen) < LEAST_TILES or len(chosen) % TILE_ROWS:
        gaps = abs(
            np.arange(count)[:, None] - np.array([-count / LEAST_TILES / 2, *chosen, count * (1 + 0.5 / LEAST_TILES)])
        )
        chosen.append(int(gaps.min(1).argmax()))
    return np.sort(chosen)


def _stretch_band(heights: Heights, profile: Profile, stretch: Stretch | None, left: float, width: float) -> str:
    if stretch is None:
        return ""
    start_mm, end_mm = np.flatnonzero(stretch.within)[[0, -1]]
    return heights.band(profile, start_mm - 0.5, end_mm + 0.5, left, width, "stretch")


def _sagittal_labels(view: CurvedView, profile: Profile, stretch: Stretch | None, rows: Array) -> str:
    heights, width = Heights(view), float(view.plane.shape[1])
    parts = [
        drawings.level_names(profile, heights),
        drawings.doubt_bars([profile], heights, 7.0),
        _stretch_band(heights, profile, stretch, width - 34, 7.0),
    ]
    if (anchor := profile.c2c3) and 0 <= anchor.start_mm <= profile.line.length_mm:
        x, y = heights.places(profile, [anchor.start_mm])[0].tolist()
        reach = 16 / view.pixel_mm
        parts.append(element("line", kind="anchor", x1=x - reach, x2=x + reach, y1=y, y2=y))
        parts.append(element("text", "C2-C3" + "?" * anchor.is_guess, kind="anchor", x=x + reach + 3, y=y))
    for number, y in enumerate(heights.of(profile, rows).tolist(), 1):
        parts.append(element("text", str(number), kind="number", x=width - 3, y=y))
    return "".join(parts)


def _tile_labels(profile: Profile, rows: Array) -> str:
    parts = []
    for index, row in enumerate(rows.tolist()):
        x, y = (TILE_PX * each for each in divmod(index, TILE_ROWS))
        level = profile["level"][row] if "level" in profile.columns else ""
        if profile.doubts_within(profile["distance_mm"] == row):
            parts.append(element("rect", kind="doubted", x=x + 1, y=y + 1, width=TILE_PX - 2, height=TILE_PX - 2))
        parts.append(element("text", f"{index + 1}: {level} {row} mm", kind="tile", x=x + 5, y=y + 12))
    return "".join(parts)


def _plot(view: CurvedView, profile: Profile, stretch: Stretch | None) -> str:
    heights, height = Heights(view), float(view.plane.shape[0])
    plot = drawings.profile_plot([profile], "area_mm2", heights, PLOT_WIDTH, height)
    bands = drawings.doubt_bars([profile], heights, PLOT_WIDTH) + _stretch_band(
        heights, profile, stretch, 0.0, PLOT_WIDTH
    )
    title = element("text", "Area, mm²", kind="tick", x=PLOT_WIDTH / 2, y=height - 8)
    box = f"0 {-HEADING} {PLOT_WIDTH + PLOT_GAP} {height + HEADING}"
    return element("svg", plot + bands + title, kind="plot", viewBox=box, role="img", aria_label="Area along the mask")
