"""The same stretch in everyone: distances from the C2-C3 disc, and vertebral levels.

Levels count as in Spinal Cord Toolbox: C1 is 1 and T1 is 8, and disc k lies above vertebra k.
"""

import re

import numpy as np

from spinalseg.errors import Refusal
from spinalseg.geometry.points import Points
from spinalseg.geometry.volume import Array, Volume
from spinalseg.measure.profile import FIGURES, Profile
from spinalseg.structures import Structure

VERTEBRAE = [
    "",
    *(f"{part}{n}" for part, count in (("C", 7), ("T", 12), ("L", 5), ("S", 5)) for n in range(1, count + 1)),
]
C2_C3 = 3
MAX_DISC_DISTANCE_MM = 45.0
MIN_COVERAGE = 0.9


def disc_number(label: str) -> int | None:
    """Reads "C2-C3", "c2/3" or "3"."""
    text = label.strip().upper()
    if text.isdigit():
        return int(text) if 0 < int(text) < len(VERTEBRAE) else None
    match = re.fullmatch(r"([CTL]\d+)\W*([CTLS]?)(\d+)", text)
    if (
        match
        and match[1] in VERTEBRAE
        and VERTEBRAE[number := VERTEBRAE.index(match[1]) + 1].endswith(match[2] + match[3])
    ):
        return number
    return None


def discs_from_points(points: Points) -> dict[int, Array]:
    """A lone point that names no disc is taken as C2-C3."""
    numbers = [disc_number(label) for label in points.labels]
    if numbers == [None]:
        return {C2_C3: points.ras[0]}
    if not numbers or None in numbers or len(set(numbers)) < len(numbers):
        found = ", ".join(f'"{label}"' for label in points.labels) or "none"
        raise Refusal(
            f"Each disc point needs its own disc as its label, such as C2-C3; the labels are {found}. Rename them."
        )
    return {number: point for number, point in zip(numbers, points.ras) if number}


def discs_from_image(labels: Volume, profile: Profile) -> dict[int, Array]:
    """From one of the toolbox's files: a voxel or so at each disc, or a mask whose values are levels."""
    from scipy.spatial import KDTree  # Slow to import, and only needed here.

    ijk = np.argwhere(labels.voxels > 0)
    values, ras = np.rint(labels.voxels[tuple(ijk.T)]).astype(int), labels.grid.to_ras(ijk)
    numbers = [int(number) for number in np.unique(values) if 0 < number < len(VERTEBRAE)]
    if not numbers or len(np.unique(values)) > 40:
        raise Refusal(
            "The levels file holds no vertebral levels. Give the toolbox's labelled cord, or its disc labels."
        )
    if np.median([np.ptp(ras[values == number, 2]) for number in numbers]) < 6:
        return {number: ras[values == number].mean(0) for number in numbers}
    # A disc is known only where one level gives way to the next; the outer two may be cut short.
    line = profile.line.extended(400, 400)
    along_mm = line.distances_mm[KDTree(line.points_ras).query(ras)[1]]
    distances = {number: along_mm[values == number] for number in numbers}
    return {
        number: line.at((_outer_edge(distances[number - 1], 1) + _outer_edge(distances[number], -1)) / 2)
        for number in numbers
        if number - 1 in numbers
    }


def _outer_edge(distances_mm: Array, side: int) -> float:
    """The end of an evenly filled stretch, from its mean and spread, which a slanted boundary hardly moves."""
    return float(distances_mm.mean() + side * np.sqrt(3) * distances_mm.std())


def with_levels(profile: Profile, discs: dict[int, Array]) -> Profile:
    """Adds "level" between neighbouring discs, and "from_c2c3_mm" (positive below it) if that disc is given."""
    places = {}
    for number, point in sorted(discs.items()):
        places[number], aside_mm = profile.line.locate(point)
        if aside_mm > MAX_DISC_DISTANCE_MM and 0 <= places[number] <= profile.line.length_mm:
            raise Refusal(
                f"The disc above {VERTEBRAE[number]} is {aside_mm:.0f} mm from the mask. "
                "Check that the discs belong to this scan."
            )
    on_line = [mm for mm in places.values() if 0 <= mm <= profile.line.length_mm]
    if (np.diff(on_line) <= 0).any():
        raise Refusal("The discs are out of order along the spine. Check their labels.")
    distances = profile["distance_mm"]
    level, coverage = np.full(len(distances), "", object), np.full(len(distances), np.nan)
    for number in places.keys() & {number - 1 for number in places}:
        within = (distances >= places[number]) & (distances < places[number + 1])
        level[within] = VERTEBRAE[number]
        coverage[within] = min((within & profile.whole).sum() / max(places[number + 1] - places[number] - 1, 1), 1)
    if (level != "").any():
        profile = profile.with_columns(level=level, level_coverage=coverage)
    return profile.with_columns(from_c2c3_mm=distances - places[C2_C3]) if C2_C3 in places else profile


def summary(profile: Profile, where: Array | bool = True) -> dict[str, object]:
    """Means over whole sections."""
    used = profile.whole & where
    names = [*FIGURES, *(["occupation_ratio"] if "occupation_ratio" in profile.columns else [])]
    spread = float(profile["area_mm2"][used].std()) if used.any() else np.nan
    return {"length_mm": float(used.sum()), **{name: profile.mean(name, used) for name in names}, "area_sd_mm2": spread}


def below_c2c3(profile: Profile, length_mm: float) -> dict[str, object]:
    """The mean over a stretch that starts at the disc. A negative length runs upwards from it."""
    if "from_c2c3_mm" not in profile.columns:
        raise Refusal(
            "This stretch needs the C2-C3 disc as its anchor, and it is not among the discs given. Place a point on it."
        )
    start_mm, end_mm = sorted((0.0, length_mm))
    within = (profile["from_c2c3_mm"] >= start_mm) & (profile["from_c2c3_mm"] < end_mm)
    covered = (within & profile.whole).sum()
    if covered < MIN_COVERAGE * abs(length_mm) or not covered:
        raise Refusal(
            f"The mask covers only {covered} of the {abs(length_mm):g} mm from C2-C3. "
            "Segment further, or ask for a shorter stretch."
        )
    return {
        "stretch": f"{abs(length_mm):g} mm {'below' if length_mm > 0 else 'above'} C2-C3",
        **summary(profile, within),
    }


def level_rows(profile: Profile, structure: Structure) -> list[dict[str, object]]:
    if "level" not in profile.columns:
        raise Refusal(
            "A level needs the discs above and below it, and no two neighbouring discs along the mask were "
            "given. Add them."
        )
    rows = []
    for name in filter(None, dict.fromkeys(profile["level"])):
        within = profile["level"] == name
        row = {"level": name, **summary(profile, within), "level_coverage": float(profile["level_coverage"][within][0])}
        if structure.healthy_mm2:
            mean, sd = structure.healthy_mm2.get(name, (np.nan, np.nan))
            row |= {"healthy_low_mm2": mean - 2 * sd, "healthy_high_mm2": mean + 2 * sd}
        rows.append(row)
    return rows
