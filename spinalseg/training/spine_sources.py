"""The scans that teach the spine's networks, and the many ways in which each might have been taken."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage

from spinalseg.errors import Refusal
from spinalseg.geometry.resample import onto, regrid
from spinalseg.geometry.volume import Array, Volume
from spinalseg.intensities import hounsfield_scale, mr_scale
from spinalseg.io.images import read_image
from spinalseg.phantoms import CtPhantom, MrPhantom
from spinalseg.phantoms.frame import blend
from spinalseg.progress import Progress
from spinalseg.spine.reading import CT_VOXEL_MM, mr_image
from spinalseg.spine.strips import Sampler
from spinalseg.training.cases import Case
from spinalseg.training.fitting import sample_quickly
from spinalseg.training.spine_labels import L5_S1, SpineLabels, has_no_spine, labels_of
from spinalseg.training.spine_painting import (
    painted_spine,
    painted_tissues,
    random_signals,
    with_sacral_disc,
    with_slip,
)

THICKER_MR_MM = ((4.2, 1, 2), (1.5, 1.5, 6), (1, 1, 12))  # As a sagittal stack, and as axial ones.
THICKER_CT_MM = ((2, 2, 5), (3.5, 3.5, 3))
TISSUE_HU = -300
MR_PHANTOMS, CT_PHANTOMS = 16, 4
PHANTOM_SHARE, EMPTIED_SHARE = 0.04, 0.04


@dataclass(frozen=True, eq=False)
class Source:
    """One scan, as the product would see it and with thicker slices. It has no labels if it shows no spine."""

    images: list[Volume]
    labels: SpineLabels | None
    is_ct: bool
    weight: float = 1.0
    is_phantom: bool = False  # Its discs have no names.


@dataclass(frozen=True, eq=False)
class View:
    """A source in one contrast and slice thickness."""

    sample: Sampler
    labels: SpineLabels | None
    is_ct: bool


def load_sources(cases: list[Case], effort: float, rng: np.random.Generator, progress: Progress) -> list[Source]:
    """Real scans weigh less the more there are of one subject and of one series of subjects."""
    marked_subjects = {case.facts["subject"] for case in cases if case.landmarks}
    # An unmarked CT of a marked subject is a crop of the marked one.
    cases = [
        case for case in cases if case.kind != "ct" or case.landmarks or case.facts["subject"] not in marked_subjects
    ]
    cases = [case for case in cases if case.file("image") and not case.facts.get("duplicate_of")]
    scans = Counter(case.facts["subject"] for case in cases)
    alike = Counter(_series_of(case) for case in {case.facts["subject"]: case for case in cases}.values())
    sources, emptied = [], []
    for case in cases:
        weight = scans[case.facts["subject"]] ** -0.6 * max(alike[_series_of(case)], 1) ** -0.3
        scan = read_image(str(case.file("image")))
        label = read_image(path) if case.kind != "ct" and (path := case.file("label")) else None
        labels = None if has_no_spine(case) else labels_of(case, label)
        if labels or has_no_spine(case):
            sources.append(_source(scan, labels, case.kind == "ct", weight))
        if labels and label and np.isinf(labels.cord_top_mm) and (image := _emptied(sources[-1].images[0], label, rng)):
            emptied.append(_source(image, replace(labels, conus_tip_mm=(-np.inf, -np.inf)), False, 1.0))
        progress.tick()
    if not any(source.labels for source in sources):
        raise Refusal("No training case has an image with a line, discs or a cord label. See docs/training.md.")
    phantoms = [_mr_phantom(rng) for _ in range(int(np.ceil(MR_PHANTOMS * min(effort, 1))))]
    phantoms += [_ct_phantom(rng) for _ in range(int(np.ceil(CT_PHANTOMS * min(effort, 1))))]
    total = sum(source.weight for source in sources)
    for group, share in ((phantoms, PHANTOM_SHARE), (emptied, EMPTIED_SHARE)):
        sources += [replace(source, weight=share * total / len(group)) for source in group]
    return sources


def random_view(source: Source, as_mr: bool, rng: np.random.Generator) -> View:
    """In either modality: a CT is painted to look like an MR, and an MR is turned over to look like a CT."""
    image = source.images[rng.integers(len(source.images)) if rng.random() < 0.45 else 0]
    labels = source.labels
    sample: Sampler = partial(sample_quickly, image)
    if labels and L5_S1 in labels.discs_mm and rng.random() < 0.35:
        sample = with_sacral_disc(sample, labels, rng)
    if labels and L5_S1 in labels.discs_mm and not source.is_ct and rng.random() < 0.15:
        sample = with_slip(sample, labels, rng)
    if not source.is_ct and not as_mr:
        return View(_like_ct(sample, rng), labels and replace(labels, shows_cord=False), True)
    if not source.is_ct:
        return View(_in_new_contrast(sample, rng), labels, False)
    if not as_mr:
        return View(_with_other_bone(sample, rng), labels, True)
    signals = random_signals(rng)
    painted = painted_tissues(sample, signals, rng)
    if labels:
        painted, labels = painted_spine(painted, labels, signals, rng)
    return View(painted, labels, False)


def can_be_mr(source: Source) -> bool:
    """Painting a spine needs its levels."""
    return not source.is_ct or not source.labels or (bool(source.labels.discs_mm) and not source.is_phantom)


def scanned(view: View, rng: np.random.Generator) -> Sampler:
    """With noise and, in MR, a coil's bias."""
    waves, phases = rng.normal(0, 1 / 55, (3, 2)).astype(np.float32), rng.uniform(0, 7, 2).astype(np.float32)
    bias = rng.uniform(0, 0.5, 2).astype(np.float32)
    noise = np.float32(np.exp(rng.uniform(1, 3.6) if view.is_ct else rng.uniform(-6, -3)))

    def sample(points: Array) -> Array:
        values = view.sample(points)
        grain = noise * rng.standard_normal(values.shape, np.float32)
        if view.is_ct:
            return values + grain
        field = np.sin(points.reshape(-1, 3).astype(np.float32) @ waves + phases) @ bias
        return abs(values * np.exp(field).reshape(values.shape) + grain)

    return sample


def _series_of(case: Case) -> tuple[object, ...]:
    return case.kind, case.facts.get("contrast"), case.facts.get("region")


def _source(scan: Volume, labels: SpineLabels | None, is_ct: bool, weight: float) -> Source:
    if is_ct:
        image = regrid(scan.upright(), [CT_VOXEL_MM] * 3, hounsfield_scale(scan))
        body = image.with_voxels(image.voxels > TISSUE_HU).occupied_box(margin=25)
        image = image.cropped(body) if body else image
    else:
        image = mr_image(scan, mr_scale(scan))
    image = image.with_voxels(np.asfortranarray(image.voxels))
    own_mm, extent_mm = scan.upright().grid.spacing_mm, image.grid.spacing_mm * image.grid.shape
    thicker = [
        regrid(image, np.maximum(spacing_mm, image.grid.spacing_mm))
        for spacing_mm in (THICKER_CT_MM if is_ct else THICKER_MR_MM)
        if (np.divide(spacing_mm, own_mm) > 1.5).any() and (extent_mm > 4 * np.array(spacing_mm)).all()
    ]
    return Source([image, *thicker], labels, is_ct, weight)


def _emptied(image: Volume, label: Volume, rng: np.random.Generator) -> Volume | None:
    """The labelled slices of a scan with bright fluid, with the cord turned to fluid too.

    It teaches the reader to look for the cord, and not to assume one because this is a neck.
    """
    cord = onto(label.with_voxels(label.voxels > 0.5), image.grid).voxels > 0.3
    slices = np.flatnonzero(cord.any((0, 1)))
    wider = ndimage.binary_dilation(cord, np.ones((3, 3, 1)))
    rim = ndimage.binary_dilation(wider, ndimage.generate_binary_structure(2, 1)[..., None], 2) & ~wider
    voxels = image.voxels.copy()
    if len(slices) < 4 or np.quantile(voxels[rim], 0.75) < 1.3 * np.median(voxels[cord]):
        return None
    share = np.clip(1.5 * ndimage.gaussian_filter(wider * 1.0, (0.5, 0.5, 0)), 0, 1)
    for k in slices:
        fluid = np.quantile(voxels[..., k][rim[..., k]], 0.8) * rng.normal(1, 0.02, voxels.shape[:2])
        voxels[..., k] = blend(voxels[..., k], share[..., k], fluid)
    return image.with_voxels(voxels).cropped(np.s_[:, :, slices[0] : slices[-1] + 1])


def _in_new_contrast(image: Sampler, rng: np.random.Generator) -> Sampler:
    draw, knots = rng.random(), np.linspace(0, 1.25, 21) ** 2
    if draw < 0.1:  # Bright fluid turns dark, as it is in T1.
        values = np.maximum(1.05 - knots, 0) ** rng.uniform(1, 3)
    elif draw < 0.2:  # Only the brightest turns dark.
        values = np.interp(knots, (0, rng.uniform(0.3, 0.5), 0.9), (0, 0.6, rng.uniform(0.05, 0.3)))
    elif draw < 0.45:
        values = np.interp(knots, (0, 0.08, 0.2, 0.4, 0.7, 1.6), np.cumsum(rng.exponential(0.2, 6) + 0.03) - 0.03)
        values -= values[0] * (rng.random() < 0.7)
    else:
        values = knots ** np.exp(rng.normal(0, 0.25))
    return lambda points: np.interp(image(points), knots, values).astype(np.float32)


def _like_ct(image: Sampler, rng: np.random.Generator) -> Sampler:
    """Dark bone turns bright, and bright discs and fluid turn to soft tissue. MR has far more sacra than CT has."""
    knots = (0, rng.uniform(0.1, 0.35), rng.uniform(0.45, 0.8))
    hu = (rng.uniform(350, 900), rng.uniform(150, 350), rng.uniform(0, 50))
    return lambda points: np.interp(image(points), knots, hu).astype(np.float32)


def _with_other_bone(image: Sampler, rng: np.random.Generator) -> Sampler:
    gain, shift_hu = np.exp(rng.normal(-0.05, 0.28)), rng.normal(0, 15)

    def sample(points: Array) -> Array:
        hu = image(points)
        return hu + np.float32(gain - 1) * np.maximum(hu - 50, 0) + np.float32(shift_hu)

    return sample


def _phantom_source(phantom: MrPhantom | CtPhantom, labels: SpineLabels, discs_mm: Array) -> Source:
    """`discs_mm` are heights."""
    line = labels.line
    places_mm = np.interp(-discs_mm, -line.points_ras[:, 2], line.distances_mm, left=np.nan, right=np.nan)
    places_mm = np.sort(places_mm[places_mm > labels.cord_top_mm + 25])
    labels = replace(labels, discs_mm=dict(enumerate(places_mm.tolist(), 5)))
    return replace(_source(phantom.render().scan, labels, isinstance(phantom, CtPhantom), 1.0), is_phantom=True)


def _mr_phantom(rng: np.random.Generator) -> Source:
    across_mm, place_mm = rng.uniform(7.5, 14), rng.uniform(-25, 25)
    phantom = MrPhantom(
        contrast=("T1", "T2")[rng.integers(2)],
        size_mm=(64, 90, 170),
        spacing_mm=(1, 1, 2),
        cord_mm=(across_mm, across_mm * rng.uniform(0.58, 0.75)),
        scoliosis_deg=rng.uniform(-25, 25),
        bow_mm=rng.uniform(-10, 20),
        squeezes=((place_mm, rng.uniform(3, 6)),) if rng.random() < 0.3 else (),
        lesion_mm=(place_mm - 9, place_mm + 9) if rng.random() < 0.3 else None,
        seed=int(rng.integers(1000, 1 << 30)),
    )
    line = phantom.render().line
    tip_s_mm, top_s_mm = (rng.uniform(*mm) if rng.random() < 0.5 else None for mm in ((-60, -10), (35, 65)))

    def along_mm(s_mm: float | None, otherwise: float) -> float:
        return otherwise if s_mm is None else float(np.interp(-s_mm, -line.points_ras[:, 2], line.distances_mm))

    tip_mm = along_mm(tip_s_mm, np.inf)
    labels = SpineLabels(line, cord_top_mm=along_mm(top_s_mm, -np.inf), conus_tip_mm=(tip_mm - 3, tip_mm))
    phantom = replace(phantom, conus_at_mm=tip_s_mm, medulla_at_mm=top_s_mm)
    return _phantom_source(phantom, labels, MrPhantom.LEVEL_MM * np.arange(-9, 10))


def _ct_phantom(rng: np.random.Generator) -> Source:
    phantom = CtPhantom(
        spacing_mm=(1.3, 1.3, 1.3),
        level_mm=rng.uniform(22, 32),
        scoliosis_deg=rng.uniform(-30, 30),
        seed=int(rng.integers(1000, 1 << 30)),
    )
    labels = SpineLabels(phantom.render().line, shows_cord=False)
    return _phantom_source(phantom, labels, phantom.level_mm * (np.arange(-9, 10) + 0.5))
