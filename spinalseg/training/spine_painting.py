"""Makes a CT look like an MR, with a sac, a cord and discs, so that every level is seen in every contrast."""

from dataclasses import dataclass, replace

import numpy as np

from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array
from spinalseg.phantoms.frame import blend, ellipse_depth
from spinalseg.spine.anatomy import HEIGHTS_MM
from spinalseg.spine.strips import Sampler
from spinalseg.training.spine_labels import C2_C3, L5_S1, VAGUE_TIP_MM, SpineLabels

# Half the width and half the depth in mm, by disc number.
SAC_MM = np.array(
    [(2, 11.5, 8), (4, 10.5, 6.4), (8, 9.5, 6.3), (12, 7.5, 6.3), (21, 9.8, 7.5), (25, 8, 6), (26.5, 1, 1)]
)
CORD_MM = np.array([(2, 5.8, 4.1), (5.5, 6.6, 3.7), (9, 4.5, 3.2), (13, 3.9, 3.0), (17, 4.0, 3.2), (19.5, 4.6, 3.8)])
CONUS_LEVELS = (19.6, 22.0)  # From T12 to L2-L3.
CONUS_MM = 32.0


@dataclass(frozen=True)
class Signals:
    """Each tissue's brightness in one contrast."""

    cord: float
    fluid: float
    fat: float
    muscle: float
    marrow: float
    disc: float


CONTRASTS = (
    (0.35, Signals(0.35, 1.0, 0.7, 0.15, 0.3, 0.35)),  # T2
    (0.12, Signals(0.35, 1.0, 0.1, 0.18, 0.12, 0.35)),  # STIR
    (0.33, Signals(0.42, 0.15, 1.0, 0.3, 0.45, 0.3)),  # T1
    (0.15, Signals(0.68, 1.0, 0.3, 0.5, 0.15, 0.7)),  # T2*
    (0.05, Signals(1.0, 0.3, 0.08, 0.12, 0.05, 0.2)),  # Diffusion
)


def random_signals(rng: np.random.Generator) -> Signals:
    """The tissues' values in one of the usual contrasts, each a little off."""
    usual = CONTRASTS[rng.choice(len(CONTRASTS), p=[share for share, _ in CONTRASTS])][1]
    others = {name: getattr(usual, name) * np.exp(rng.normal(0, 0.35)) for name in ("fat", "muscle", "marrow", "disc")}
    return replace(usual, cord=usual.cord * np.exp(rng.normal(0, 0.13)), **others)


def painted_tissues(hu: Sampler, signals: Signals, rng: np.random.Generator) -> Sampler:
    """Air and cortex turn dark, and fat, muscle, organs and marrow take their own signals."""
    organs = signals.muscle * np.exp(rng.normal(0.2, 0.4))
    knots_hu = (-600, -130, -70, 10, 60, 100, rng.uniform(130, 190), rng.uniform(220, 420), rng.uniform(500, 800))
    values = (0.01, signals.fat, signals.fat, signals.muscle, signals.muscle, organs, *[signals.marrow] * 2, 0.04)
    return lambda points: np.interp(hu(points), knots_hu, values).astype(np.float32)


def painted_spine(
    tissues: Sampler, labels: SpineLabels, signals: Signals, rng: np.random.Generator
) -> tuple[Sampler, SpineLabels]:
    """Adds discs, and a sac with a cord that ends at a random level. `labels` must have discs."""
    along_mm = labels.line.distances_mm
    levels = labels.level_at(along_mm)
    heights_mm = np.interp(levels, np.arange(len(HEIGHTS_MM)) + 2.5, list(HEIGHTS_MM.values()))
    tip_level = rng.uniform(*CONUS_LEVELS)
    tip_mm = float(np.interp(tip_level, levels, along_mm, left=-np.inf, right=np.inf))
    above_top_mm = np.clip(labels.cord_top_mm + 5 - along_mm, 0, 50)
    taper = np.sqrt(np.clip((tip_mm + 3 - along_mm) / CONUS_MM, 1e-4, 1))
    sac_mm = [
        np.interp(levels, SAC_MM[:, 0], half) * rng.uniform(0.8, 1.1) + 0.3 * above_top_mm for half in SAC_MM.T[1:]
    ]
    cord_mm = [
        np.interp(levels, CORD_MM[:, 0], half) * rng.uniform(0.85, 1.12) * taper + 0.16 * above_top_mm
        for half in CORD_MM.T[1:]
    ]
    from_disc_mm = abs(levels - np.clip(np.rint(levels), C2_C3, L5_S1)) * heights_mm
    bulges = rng.uniform(0.2, 0.65, L5_S1 + 3) * (rng.random(L5_S1 + 3) < rng.choice([0, 0.1, 0.6]))
    pressed = 1 - bulges[np.rint(levels).astype(int)] * np.exp(-((from_disc_mm / 5) ** 2))
    sac_mm[1] = sac_mm[1] * pressed
    cord_mm[1] = np.minimum(cord_mm[1], sac_mm[1])
    cord_front_mm = (sac_mm[1] - cord_mm[1]) * 0.7 * np.sin(along_mm / rng.uniform(30, 90) + rng.uniform(0, 7))
    cord_front_mm[above_top_mm > 0] *= 0.3
    # Lying on the back, the conus and the roots sink to the back of the sac.
    sunk = rng.uniform(0.3, 1) * np.clip((levels - tip_level + 3) / 2, 0, 1)
    cord_front_mm = blend(cord_front_mm, sunk, 0.6 * (cord_mm[1] - sac_mm[1]))
    is_disc_marked = np.isfinite(labels.disc_targets_at(along_mm))
    disc_shares = np.clip(rng.uniform(0.1, 0.16) * heights_mm - from_disc_mm + 0.5, 0, 1) * is_disc_marked
    disc_shares *= rng.uniform(0.4, 1)
    roots = rng.uniform(0.2, 0.9) * np.clip(levels - tip_level + 1.5, 0, 1) * np.clip((L5_S1 + 1 - levels) / 3, 0, 1)
    roots_front_mm, streaking = rng.uniform(-2, 3), rng.uniform(0.1, 0.5)
    edge_mm, phase, dura = rng.uniform(1, 2.2), rng.uniform(0, 7), rng.uniform(0, 0.8)

    def sample(points: Array) -> Array:
        values = tissues(points)
        is_near, row, right, front = _beside(labels.line, points, 42)
        near = values[is_near]

        def inside(front_mm: Array, half_across_mm: Array, half_deep_mm: Array, grown_mm: float = 0.0) -> Array:
            depth_mm = ellipse_depth(right, front - front_mm[row], half_across_mm[row], half_deep_mm[row])
            return np.clip(0.5 + (depth_mm + grown_mm) / edge_mm, 0, 1)

        disc = inside(8 + 0.5 * heights_mm, 0.66 * heights_mm, 0.5 * heights_mm) * disc_shares[row]
        near = blend(near, disc, signals.disc)
        near = blend(near, dura * inside(0 * along_mm, sac_mm[0], sac_mm[1], 1.2), 0.05)
        streaks = 1 - streaking * (1 + np.sin(2 * front + phase + row / 25) * np.cos(1.7 * right))
        root_shares = roots[row] * streaks * np.clip(0.5 + (roots_front_mm - front) / 2, 0, 1)
        in_sac = signals.fluid + root_shares * (signals.cord - signals.fluid)
        near = blend(near, inside(0 * along_mm, sac_mm[0], sac_mm[1]), in_sac)
        values[is_near] = blend(near, inside(cord_front_mm, cord_mm[0], cord_mm[1]) * (taper[row] > 0.05), signals.cord)
        return values

    return sample, replace(labels, conus_tip_mm=(tip_mm - VAGUE_TIP_MM, tip_mm + VAGUE_TIP_MM), shows_cord=True)


def with_sacral_disc(image: Sampler, labels: SpineLabels, rng: np.random.Generator) -> Sampler:
    """Copies a shrunken L5-S1 to S1-S2, so that the lowest disc in view is not always the lowest that counts."""
    line = labels.line.extended(0, 60)
    from_mm = labels.discs_mm[L5_S1]
    to_mm = from_mm + HEIGHTS_MM["S1"] * rng.uniform(0.85, 1.15)
    model, copy = (
        Sections.across(line)[np.array([int(np.clip(mm, 0, line.length_mm - 1))])] for mm in (from_mm, to_mm)
    )
    model_axes, copy_axes = (
        np.concatenate([each.right, each.anterior, np.cross(each.right, each.anterior)]) for each in (model, copy)
    )
    sizes, strength = np.array([0.8, rng.uniform(0.55, 0.95), rng.uniform(0.35, 0.85)]), rng.uniform(0.6, 1)
    middle_mm, half_mm = np.array([0, 26, 0]), np.array([26, 20, 9])  # Of a disc, from the canal's middle.

    def sample(points: Array) -> Array:
        values = image(points)
        offsets_mm = (points - copy.centres[0]) @ (copy_axes.T / sizes)
        depths = 1 - np.einsum("...c,...c", *[(offsets_mm - middle_mm) / half_mm] * 2)
        is_in = depths > 0
        copied = image(model.centres + offsets_mm[is_in] @ model_axes)
        shares = strength * np.minimum(2.5 * depths[is_in], 1) * np.isfinite(copied)
        values[is_in] = blend(values[is_in], shares, np.nan_to_num(copied))
        return values

    return sample


def with_slip(image: Sampler, labels: SpineLabels, rng: np.random.Generator) -> Sampler:
    """Slides the bodies above L4-L5 or L5-S1 forwards, as in a spondylolisthesis."""
    disc_mm = labels.discs_mm.get(L5_S1 - int(rng.integers(2)), labels.discs_mm[L5_S1])
    disc = Sections.across(labels.line)[np.array([int(np.clip(disc_mm, 0, labels.line.length_mm - 1))])]
    forwards, upwards = disc.anterior[0], np.cross(disc.right, disc.anterior)[0]
    slip_mm = rng.uniform(3, 13)

    def sample(points: Array) -> Array:
        offsets = points - disc.centres[0]
        shares = np.interp(offsets @ upwards, (-3, 3, 70), (0, 1, 0)) * np.clip(
            offsets @ forwards / (slip_mm + 6), 0, 1
        )
        return image(points - shares[..., None] * slip_mm * forwards)

    return sample


def with_long_bone(image: Sampler, line: CentreLine, rng: np.random.Generator) -> Sampler:
    """Marrow inside a dark cortex, which from close up looks like a cord in T1."""
    marrow_mm, cortex_mm = rng.uniform(4, 11), rng.uniform(2.5, 7)
    flattening, marrow, cortex = rng.uniform(0.8, 1.25), rng.uniform(0.15, 1), rng.uniform(0, 0.08)

    def sample(points: Array) -> Array:
        values = image(points)
        is_near, _, right, front = _beside(line, points, 24)
        depth_mm = marrow_mm - np.hypot(right * flattening, front / flattening)
        near = blend(values[is_near], np.clip(0.5 + (depth_mm + cortex_mm) / 1.5, 0, 1), cortex)
        values[is_near] = blend(near, np.clip(0.5 + depth_mm / 1.5, 0, 1), marrow)
        return values

    return sample


def _beside(line: CentreLine, points: Array, reach_mm: float) -> tuple[Array, Array, Array, Array]:
    """Which points are near the line and, for those, their row of it and how far they lie to its right and front."""
    centres, tangents = line.points_ras, line.tangents
    heights = np.arange(np.floor(centres[:, 2].min()), centres[:, 2].max() + 1)
    row_at_height = np.searchsorted(np.maximum.accumulate(-centres[:, 2]), -heights).clip(0, len(centres) - 1)
    rows = row_at_height.take((points[..., 2] - heights[0]).astype(int), mode="clip")
    is_near = (abs(points[..., 0] - centres[rows, 0]) < 24) & (abs(points[..., 1] - centres[rows, 1]) < 1.5 * reach_mm)
    near, rows = points[is_near], rows[is_near]
    for _ in range(2):
        steps = np.einsum("nc,nc->n", near - centres[rows], tangents[rows])
        rows = np.rint(rows + steps).astype(int)
        is_alongside = (rows >= 0) & (rows < len(centres))
        rows = rows.clip(0, len(centres) - 1)
    offsets = near - centres[rows]
    front = offsets[:, 2] * tangents[rows, 1] - offsets[:, 1] * tangents[rows, 2]
    is_kept = is_alongside & (abs(front) < reach_mm)
    is_near[is_near] = is_kept
    return is_near, rows[is_kept], offsets[is_kept, 0], front[is_kept]
