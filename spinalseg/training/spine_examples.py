"""Examples for the locator and the reader, cut from random views with the same code as at run time."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from spinalseg.geometry.centreline import CentreLine, interpolate_rows, unit
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array
from spinalseg.spine import locator
from spinalseg.spine.anatomy import NAMED, Contents
from spinalseg.spine.strips import ROW_MM, STIFFNESS_MM, Sampler, rows_at, straighten
from spinalseg.training.mr_examples import smooth_noise
from spinalseg.training.spine_labels import C2_C3, C7_T1, L5_S1, T12_L1, VAGUE_LINE_END_MM, SpineLabels
from spinalseg.training.spine_painting import with_long_bone
from spinalseg.training.spine_sources import TISSUE_HU, Source, View, random_view, scanned

ON_LINE_MM, OFF_LINE_MM = 6.0, 10.0  # Between these, a place is neither taught as canal nor as anything else.
MAX_OFFSET_MM = 16.0
RIB_COLUMN = 15  # Of a coronal strip: further out than a transverse process reaches.
ANCHOR_LEVELS = 0.4  # So much of the vertebrae above and below an anchor must be in view.
COUNTING_REACH_MM = (50.0, 100.0)  # Between these distances from an anchor, the reader can no longer count from it.
UNANCHORED_LEVELS = 1.1  # The standard deviation of a name with nothing to count from.


class LocatorExample(NamedTuple):
    """The locator's input, with what it should answer."""

    image: Array
    is_canal: Array  # For each cell: 1, 0 or NaN for unknown.
    offsets: Array  # NaN far from the canal.


class ReaderExample(NamedTuple):
    """The reader's strips, with what it should answer."""

    sagittal: Array
    fine: Array
    right: Array
    left: Array
    disc: Array  # For each row: from 0 to 1, or NaN for unknown.
    offsets_mm: Array  # NaN far from the canal.
    contents: Array  # For each row: which answers are allowed.
    vertebra: Array


def locator_example(source: Source, cells: tuple[int, int, int], rng: np.random.Generator) -> LocatorExample:
    """A block of `cells` (slices, across, deep), turned and scaled, that mostly holds a stretch of the canal."""
    view = random_view(source, True, rng)
    pixels = (cells[0], cells[1] * locator.CELL_PX, cells[2] * locator.CELL_PX)
    tilts_deg = np.clip(rng.normal(0, np.array([12, 6, 6]) * rng.choice([1, 1, 2.5])), (-48, -42, -25), (48, 42, 25))
    sizes = _random_size(rng) * np.exp(rng.normal(0, 0.06, 3)) * (int(rng.choice([-1, 1])), 1, 1)
    axes_mm = Rotation.from_euler("xyz", tilts_deg, degrees=True).as_matrix() * locator.SPACING_MM / sizes
    axes_mm = axes_mm[:, [2, 0, 1]]
    grid = source.images[0].grid
    if view.labels and (rng.random() < 0.7 or min(cells) < 6):
        aside = rng.uniform(-1, 1, 3) * np.maximum(np.array(pixels) / 2 - (0, 5, 5), 0) * (0.2, 1, 1)
        middle = view.labels.line.at(rng.uniform(0, view.labels.line.length_mm)) + axes_mm @ aside
    else:
        middle = _point_in_body(source, rng)
    if min(cells) >= 6 and rng.random() < (0.05 if view.labels else 0.4):
        view = _with_bone_if_clear(view, _random_line(middle + rng.normal(0, 12, 3), rng), rng)
    first = middle - axes_mm @ (np.array(pixels) - 1) / 2
    points = first + np.moveaxis(np.indices(pixels), 0, -1) @ axes_mm.T
    image = locator.standardised(_with_void(scanned(view, rng), middle, rng)(points))
    is_canal, offsets = np.zeros(cells, np.float32), np.full((*cells, 2), np.nan, np.float32)
    if view.labels:
        line = view.labels.line.extended(VAGUE_LINE_END_MM, VAGUE_LINE_END_MM)
        centres = points.reshape(cells[0], cells[1], locator.CELL_PX, cells[2], locator.CELL_PX, 3).mean((2, 4))
        distances_mm = _distances_mm(line, centres)
        is_canal[distances_mm < OFF_LINE_MM] = np.nan
        track = (view.labels.line.points_ras - first) @ np.linalg.inv(axes_mm).T
        track = track[track[:, 0] <= np.minimum.accumulate(track[:, 0])][::-1]
        slices = np.arange(cells[0])
        middles = (interpolate_rows(slices, track[:, 0], track[:, 1:]) - (locator.CELL_PX - 1) / 2) / locator.CELL_PX
        to_middle = middles[:, None, None] - np.moveaxis(np.indices(cells[1:]), 0, -1)
        is_crossed = ((slices >= track[0, 0]) & (slices <= track[-1, 0]))[:, None, None]
        is_crossed = is_crossed & grid.contains(centres, 2.0)
        apart_mm = np.linalg.norm(to_middle, axis=-1) * locator.CELL_PX * locator.SPACING_MM[0]
        is_canal[is_crossed & (apart_mm < ON_LINE_MM)] = 1
        is_near = is_crossed & (apart_mm < OFF_LINE_MM)
        offsets[is_near] = to_middle[is_near]
    return LocatorExample(image[..., None], is_canal, offsets)


def reader_example(
    source: Source, as_mr: bool, false_line: CentreLine | None, rows: int, rng: np.random.Generator
) -> ReaderExample:
    """Strips along the canal, as roughly as a search would follow it, or else along `false_line`."""
    view, size = random_view(source, as_mr, rng), _random_size(rng)
    labels = view.labels
    followed = false_line or (labels and labels.line)
    assert followed
    steps_mm = ROW_MM / size * np.exp(rng.normal(0, 0.06) + 0.06 * smooth_noise((rows,), (16,), rng))
    spare_mm = followed.length_mm - steps_mm.sum()
    start_mm = (
        rng.uniform(min(spare_mm, 0) - 20, max(spare_mm, 0) + 20) if rows > 12 else rng.uniform(0, max(spare_mm, 0))
    )
    if labels and not false_line and rows > 12 and spare_mm > 0 and rng.random() < 0.5:
        places_mm = np.array([labels.cord_top_mm, labels.conus_tip_mm[1], labels.discs_mm.get(L5_S1, np.inf)])
        if np.isfinite(places_mm).any():  # These are short stretches, and the hardest to place.
            start_mm = rng.choice(places_mm[np.isfinite(places_mm)]) - rng.uniform(0.2, 0.8) * steps_mm.sum()
            start_mm = np.clip(start_mm, -20, spare_mm + 30)
    along_mm = start_mm + np.cumsum(steps_mm) - steps_mm[0]
    reach_mm = int(steps_mm.sum()) + 80
    centres = followed.extended(reach_mm, reach_mm).at(along_mm + reach_mm) + _straying_mm(rows, rng)
    sections = _sections(centres, size, rng)
    if false_line and not view.is_ct and rows > 12 and rng.random() < 0.3:
        view = _with_bone_if_clear(view, false_line, rng)
    sample = scanned(view, rng)
    if not view.is_ct and rows > 30:
        sample = _with_void(sample, centres[round(rows * rng.uniform(0.35, 0.65))], rng)
    is_blank = np.zeros(rows, bool)
    if rng.random() < 0.14:
        sample, is_blank = _with_blank_end(sample, centres, view.is_ct, rng)
    sample = _cropped(sample, sections, rng)
    strips = straighten(sample, sections, view.is_ct)
    for strip in (strips.sagittal, strips.right, strips.left):
        _spoil_patches(strip, rng)

    disc, contents = np.zeros(rows), np.zeros((rows, len(Contents)), bool)
    vertebra = np.ones((rows, len(NAMED)), bool)
    aside_mm, is_outside = np.full(rows, np.inf), strips.fine[:, len(strips.fine[0]) // 2, -1] == 0
    to_middle_mm = np.full((rows, 2), np.nan, np.float32)
    if labels:
        whole = labels.line.extended(2 * VAGUE_LINE_END_MM, 2 * VAGUE_LINE_END_MM)
        aside_mm, nearest = KDTree(whole.points_ras).query(centres)
        offsets_mm = np.einsum("nc,nc->n", centres - whole.points_ras[nearest], whole.tangents[nearest])
        along_mm = whole.distances_mm[nearest] + offsets_mm - 2 * VAGUE_LINE_END_MM
        is_near = aside_mm < OFF_LINE_MM
        is_beside = (aside_mm < MAX_OFFSET_MM) & (along_mm > 0) & (along_mm < labels.line.length_mm) & ~is_outside
        for column, axis in enumerate((sections.right, sections.anterior)):
            along_axis_mm = np.einsum("nc,nc->n", whole.points_ras[nearest] - centres, axis) / (axis**2).sum(1)
            to_middle_mm[is_beside, column] = along_axis_mm[is_beside]
        contents[is_near] = labels.contents_at(along_mm)[is_near]
        disc = np.where(is_near, labels.disc_targets_at(along_mm), np.nan if not false_line else 0)
        named = np.eye(len(NAMED), dtype=bool)[rng.integers(len(NAMED), size=rows)]
        if not source.is_phantom:
            shows_ribs = source.is_ct & (np.maximum(abs(strips.right), abs(strips.left))[:, RIB_COLUMN, -1] > 0)
            miscounts = _miscounts(labels, along_mm, is_near & ~is_outside & ~is_blank, shows_ribs, rng)
            named = labels.vertebrae_at(along_mm, miscounts, keeps_region=shows_ribs.mean() > 0.5)
        vertebra[is_near] = named[is_near]
    contents[aside_mm > ON_LINE_MM, Contents.NO_SPINE] = True
    contents[is_blank] = np.arange(len(Contents)) == Contents.NO_SPINE
    disc[is_blank], to_middle_mm[is_blank], vertebra[is_blank] = 0, np.nan, True
    disc[is_outside], contents[is_outside], vertebra[is_outside] = np.nan, True, True
    return ReaderExample(*strips, disc.astype(np.float32), to_middle_mm, contents, vertebra)


def _miscounts(
    labels: SpineLabels, along_mm: Array, is_in_scan: Array, shows_ribs: Array, rng: np.random.Generator
) -> Array:
    """Random errors in each row's name, which grow with its distance from anything in view to count from.

    Away from the dens, the outer ribs and the sacrum, only a reader that had learned this person by heart could know
    the name. Rewarding that makes it ignore those anchors in other people, and be sure of wrong names.
    """
    spread = np.full(len(along_mm), UNANCHORED_LEVELS)
    if labels.discs_mm and is_in_scan.any():
        levels = labels.level_at(along_mm)
        for anchor in (C2_C3, C7_T1, T12_L1, L5_S1):
            row = int(abs(levels - anchor).argmin())
            if levels[is_in_scan].min() < anchor - ANCHOR_LEVELS and levels[is_in_scan].max() > anchor + ANCHOR_LEVELS:
                is_plain = anchor in (C2_C3, L5_S1) or shows_ribs[row]
                nearest = 0.0 if is_plain else 0.35 if anchor == C7_T1 else 0.7
                apart_mm = ROW_MM * abs(np.arange(len(levels)) - row)
                spread = np.minimum(spread, np.interp(apart_mm, COUNTING_REACH_MM, (nearest, UNANCHORED_LEVELS)))
    return np.rint(rng.normal(0, spread))


def random_false_line(source: Source, rng: np.random.Generator) -> CentreLine:
    """Anywhere in the body, or beside the canal, where the aorta, the vertebral bodies and the fat behind it run."""
    if source.labels and rng.random() < 0.5:
        angle = rng.uniform(0, 2 * np.pi)
        return CentreLine(
            source.labels.line.points_ras + rng.uniform(12, 45) * np.array([np.cos(angle), np.sin(angle), 0])
        )
    return _random_line(_point_in_body(source, rng), rng)


def _random_size(rng: np.random.Generator) -> float:
    """Of the anatomy: mostly an adult's, and sometimes down to a small child's."""
    return rng.uniform(0.55, 0.85) if rng.random() < 0.12 else float(np.exp(rng.normal(0, 0.08)))


def _point_in_body(source: Source, rng: np.random.Generator) -> Array:
    image = source.images[0]
    ijk = rng.integers(image.grid.shape, size=(30, 3))
    is_tissue = image.voxels[tuple(ijk.T)] > (TISSUE_HU if source.is_ct else 0.1)
    return image.grid.to_ras(ijk[is_tissue.argmax()])


def _random_line(middle: Array, rng: np.random.Generator) -> CentreLine:
    along_mm = np.arange(-130.0, 131, 10)[:, None]
    direction = unit(np.array([*rng.normal(0, 0.2, 2), -1]))
    return CentreLine.through(middle + along_mm * direction + along_mm**2 * (*rng.normal(0, 6e-4, 2), 0))


def _with_bone_if_clear(view: View, line: CentreLine, rng: np.random.Generator) -> View:
    """With a long bone along the line, unless that would touch the spine."""
    if view.labels and _distances_mm(view.labels.line, line.points_ras).min() < 35:
        return view
    return View(with_long_bone(view.sample, line, rng), view.labels, False)


def _distances_mm(line: CentreLine, points: Array) -> Array:
    return np.asarray(KDTree(line.points_ras[::2]).query(points, distance_upper_bound=40)[0])


def _straying_mm(rows: int, rng: np.random.Generator) -> Array:
    """How far a found line is from the true one. Now and then it leaves the canal towards one end."""
    straying = smooth_noise((rows, 3), (rng.uniform(12, 40), 0.3), rng) * rng.uniform(0.3, 1.8) * (0.8, 1, 0)
    if rows > 30 and rng.random() < 0.22:
        past_mm = ROW_MM * np.maximum(np.arange(rows) - rng.uniform(0.55, 0.95) * rows, 0)[:: rng.choice([1, 1, -1])]
        angle = rng.uniform(0, 2 * np.pi)
        away = rng.uniform(0.3, 0.8) * np.array([np.cos(angle), np.sin(angle), 0])
        straying = straying + (past_mm**2 / (past_mm + 12))[:, None] * away
    return straying


def _sections(centres: Array, size: float, rng: np.random.Generator) -> Sections:
    """Rolled, mirrored and tilted a little, with axes whose lengths make the anatomy `size` times as large."""
    roll = np.clip(rng.normal(0, rng.choice([0.06, 0.2])), -0.45, 0.45)
    across = rows_at(centres, np.array([np.cos(roll), np.sin(roll), 0]), STIFFNESS_MM * rng.uniform(0.35, 1.8))
    upwards = np.cross(across.right, across.anterior)

    def wavering(spread: float) -> Array:
        return rng.normal(0, spread) + 0.8 * spread * smooth_noise((len(centres), 1), (25, 1), rng)

    right, anterior = (
        (axis + wavering(tilt) * upwards) / size * np.exp(wavering(0.07))
        for axis, tilt in ((across.right, 0.06), (across.anterior, 0.12))
    )
    return Sections(centres, right * rng.choice([-1, 1]), anterior)


def _spoil_patches(strip: Array, rng: np.random.Generator) -> None:
    """In place, as metal, surgery or a saturation band would. It keeps the reader from leaning on a single sign."""
    rows, width, _ = strip.shape
    for _ in range(rng.poisson(rows / 90)):
        top, left = rng.integers(-10, rows), rng.integers(-6, width)
        patch = strip[max(top, 0) : max(top + rng.integers(8, 50), 0), max(left, 0) : left + rng.integers(7, 16)]
        noise = rng.normal(rng.uniform(-1.5, 2), rng.uniform(0, 0.6), (len(patch), patch.shape[1], 1))
        patch[..., :-1] = (rng.uniform(0, 0.4) * patch[..., :-1] + noise) * abs(patch[..., -1:])


def _with_void(image: Sampler, middle: Array, rng: np.random.Generator) -> Sampler:
    """Sometimes with a band of slices that have lost their signal."""
    if rng.random() > 0.06:
        return image
    half_mm, left = rng.uniform(1.5, 16), rng.choice([0, 0.05, 0.3])
    return lambda points: (
        image(points) * np.where(abs(points[..., 2] - middle[2]) < half_mm, left, 1).astype(np.float32)
    )


def _with_blank_end(image: Sampler, centres: Array, is_ct: bool, rng: np.random.Generator) -> tuple[Sampler, Array]:
    """With only padding or noise past some row, as where a coil's reach ends, and which rows that leaves blank.

    A void is bridged because the spine goes on beyond it. Here it does not, so nothing may be claimed.
    """
    upwards = rng.choice([-1, 1])
    outwards = np.array([*rng.normal(0, 0.15, 2), upwards])
    edge = centres[::upwards][round((len(centres) - 1) * rng.uniform(0.05, 0.55))]
    blank = rng.choice([-1000, -1000, 0]) if is_ct else 0
    noise = 0 if is_ct or rng.random() < 0.3 else np.exp(rng.uniform(-5, -2.3))

    def sample(points: Array) -> Array:
        values = image(points)
        is_past = ((points - edge) @ outwards > 0) & np.isfinite(values)
        values[is_past] = blank + rng.rayleigh(noise, is_past.sum()) * 0.5 + noise * 0.6
        return values

    return sample, (centres - edge) @ outwards > 0


def _cropped(image: Sampler, sections: Sections, rng: np.random.Generator) -> Sampler:
    """Limited to a field of view: a slanted slab that may end before the line does, and may be narrow."""
    centres = sections.centres
    tilt = (
        rng.normal(0, 0.15) + np.arctan2(centres[0, 1] - centres[-1, 1], centres[0, 2] - centres[-1, 2]) * rng.random()
    )
    axes = Rotation.from_euler("x", tilt).as_matrix()
    along = centres @ axes.T
    low, high = np.full(3, -np.inf), np.full(3, np.inf)
    draw = rng.random()
    if draw < 0.4:  # A sagittal stack, or a crop around the spine.
        margins_mm = rng.uniform(22, 60) + rng.normal(0, 4, 2)
        low[0], high[0] = along[:, 0].min() - margins_mm[0], along[:, 0].max() + margins_mm[1]
    if draw < (0.25 if len(centres) < 40 else 0.08):
        margins_mm = rng.uniform(8, 35, (2, 2))
        low[:2], high[:2] = along[:, :2].min(0) - margins_mm[0], along[:, :2].max(0) + margins_mm[1]
    spare_mm = rng.uniform(-0.02, 0.18, 2) * np.ptp(along[:, 2]) * (len(centres) > 12)
    low[2], high[2] = along[:, 2].min() + spare_mm[0] - 1, along[:, 2].max() - spare_mm[1] + 1

    def sample(points: Array) -> Array:
        turned = axes @ points.reshape(-1, 3).T
        is_inside = np.logical_and.reduce([(each > a) & (each < b) for each, a, b in zip(turned, low, high)])
        values = np.full(len(is_inside), np.nan, np.float32)
        values[is_inside] = image(points.reshape(-1, 3)[is_inside])
        return values.reshape(points.shape[:-1])

    return sample
