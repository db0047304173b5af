"""SVG that the report and the review sheet share: level names, profiles and sections with their diameters."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from spinalseg.doubts import runs
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array, Volume
from spinalseg.measure.levels import healthy_range
from spinalseg.measure.profile import Profile
from spinalseg.report.pictures import CurvedView, Outline, Picture, embedded, section_planes

SECTION_PX = 300
TICK_STEPS = (2, 5, 10, 20, 50, 100, 200)
MAX_TICKS = 4


def element(tag: str, content: str = "", /, **attributes: object) -> str:
    """`kind` stands for the class, and an underscore in a name for a hyphen. `content` must already be markup."""
    written = []
    for name, value in attributes.items():
        text = f"{value:.1f}" if isinstance(value, float) else escape(str(value))
        written.append(f' {"class" if name == "kind" else name.replace("_", "-")}="{text}"')
    return f"<{tag}{''.join(written)}>{content}</{tag}>"


@dataclass(frozen=True, eq=False)
class Heights:
    """Places a profile's distances on a view, so that all that is drawn beside the view shares its axis."""

    view: CurvedView
    scale: float = 1.0  # Drawing units for each of the view's pixels.

    def of(self, profile: Profile, distances_mm: Array | Sequence[float]) -> Array:
        """How far down the drawing each distance along the profile lies."""
        return self.places(profile, distances_mm)[..., 1]

    def places(self, profile: Profile, distances_mm: Array | Sequence[float]) -> Array:
        """Where in the drawing each distance along the profile lies, as x and y."""
        return self.view.pixels_of(profile.line.at(distances_mm)) * self.scale

    def band(self, profile: Profile, start_mm: float, end_mm: float, left: float, width: float, kind: str) -> str:
        """An SVG rectangle that spans a stretch of the profile."""
        top, bottom = sorted(self.of(profile, [start_mm, end_mm]).tolist())
        return element("rect", kind=kind, x=left, y=top, width=width, height=bottom - top)


def level_names(profile: Profile, heights: Heights, front_mm: float = 24.0) -> str:
    """Each vertebra's name, on its body in front of the line."""
    names = []
    for level in profile.levels:
        start_mm, end_mm = np.clip([level.start_mm, level.end_mm], 0, profile.line.length_mm)
        if end_mm - start_mm > (level.end_mm - level.start_mm) / 3:
            section = Sections.across(profile.line)[np.array([int((start_mm + end_mm) / 2)])]
            x, y = heights.view.pixels_of(section.centres[0] + front_mm * section.anterior[0]) * heights.scale
            names.append(element("text", level.label, kind="level", x=x, y=y))
    return "".join(names)


def profile_plot(profiles: Sequence[Profile], figure: str, heights: Heights, width: float, height: float) -> str:
    """One figure to the right and height downwards, over the healthy ranges, the discs and the doubts."""
    healthy = [_healthy_bands(profile, figure) for profile in profiles]
    largest = max([*(np.nanmax(each[figure]) for each in profiles), *(band[3] for each in healthy for band in each)])
    across, first = width / (1.05 * largest), profiles[0]
    parts = [element("rect", kind="frame", width=width, height=height)]
    for profile, bands in zip(profiles, healthy):
        parts += [
            heights.band(profile, start_mm, end_mm, low * across, (high - low) * across, f"healthy {_key(profile)}")
            for start_mm, end_mm, low, high in bands
        ]
    on_line = [disc.start_mm for disc in first.discs if 0 <= disc.start_mm <= first.line.length_mm]
    parts += [element("line", kind="grid", x2=width, y1=y, y2=y) for y in heights.of(first, on_line).tolist()]
    step = next((each for each in TICK_STEPS if largest / each < MAX_TICKS + 0.5), TICK_STEPS[-1])
    for value in range(step, int(1.05 * largest) + 1, step):
        parts.append(element("line", kind="grid", x1=value * across, x2=value * across, y2=height))
        parts.append(element("text", str(value), kind="tick", x=value * across, dy="-0.4em"))
    for profile in profiles:
        reliability = profile.reliability.of_area if figure == "area_mm2" else profile.reliability.of_diameter_ap
        points = np.column_stack([profile[figure] * across, heights.of(profile, profile["distance_mm"])])
        for start, stop in runs(profile.whole):
            path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points[start:stop])
            parts.append(element("polyline", kind=f"{_key(profile)} {reliability}", points=path))
    return "".join(parts)


def doubt_bars(profiles: Iterable[Profile], heights: Heights, width: float) -> str:
    """At the left edge, one column for each profile."""
    return "".join(
        heights.band(profile, doubt.start_mm, doubt.end_mm, 1.3 * column * width, width, "doubt")
        for column, profile in enumerate(profiles)
        for doubt in profile.doubts
    )


def _key(profile: Profile) -> str:
    return profile.structure.key if profile.structure else ""


def _healthy_bands(profile: Profile, figure: str) -> list[tuple[float, float, float, float]]:
    """Start, end, low and high, for each level that is surely named and has a healthy range."""
    table: Mapping[str, tuple[float, float]] = {}
    if profile.structure:
        table = profile.structure.healthy_mm2 if figure == "area_mm2" else profile.structure.healthy_ap_mm
    return [
        (level.start_mm, level.end_mm, *healthy_range(table, level.name))
        for level in profile.levels
        if level.name in table and not level.is_guess and level.end_mm > 0 and level.start_mm < profile.line.length_mm
    ]


def measured_section(scan: Volume, outlines: Sequence[Outline], measured: Outline, profile: Profile, row: int) -> str:
    """One true section, with the two diameters of the `measured` outline drawn at the lengths that the profile has."""
    planes, radius_mm = Sections.across(profile.line)[np.array([row])], outlines[0].structure.view_radius_mm
    centre = np.array([[profile[name][row] for name in ("r_mm", "a_mm", "s_mm")]])
    section = Sections(centre, planes.right, planes.anterior)
    picture = Picture.of(scan, outlines, section_planes(section, radius_mm, SECTION_PX)[0], line_px=1.6)
    parts = [element("image", href=embedded(picture.flat()), x=-radius_mm, y=-radius_mm, width=2 * radius_mm)]
    offsets_mm = np.arange(-radius_mm, radius_mm, 0.25)
    for figure, axis, direction in (("diameter_ap_mm", "y", section.anterior), ("diameter_rl_mm", "x", section.right)):
        shares = measured.fractions.sample(centre + offsets_mm[:, None] * direction, 0)
        middle_mm, half_mm = -float(shares @ offsets_mm / (shares.sum() + 1e-9)), float(profile[figure][row]) / 2
        ends = {f"{axis}1": middle_mm - half_mm, f"{axis}2": middle_mm + half_mm}
        parts.append(element("line", kind=f"diameter {axis}", **ends))
    parts.append(element("text", "R", kind="side", x=1 - radius_mm, font_size=radius_mm / 6))
    return element("svg", "".join(parts), viewBox=f"{-radius_mm} {-radius_mm} {2 * radius_mm} {2 * radius_mm}")
