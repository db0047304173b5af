"""Invented stretches of spine, drawn tissue by tissue, whose dural sac is known exactly.

No scan of a lumbar or a narrowed sac has a label, so these teach the classifier what lies around one: epidural fat,
veins, root sleeves, bulging discs and thick ligaments. The ranges are wider than any real spine's, on purpose.
"""

from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np

from spinalseg.geometry.volume import Array
from spinalseg.training.mr_examples import smooth_noise

VOXEL_MM = np.array([0.6, 0.5, 1.0])
SHAPE = (88, 116, 72)  # To the right, to the front and downwards.
LEAST_DEPTH_MM = 2.5
ROOTS_MM2 = 55.0  # What the cauda equina fills of any section.


class Tissue(IntEnum):
    """What a voxel of an invented spine holds."""

    MUSCLE = 0
    FAT = auto()
    MARROW = auto()
    CORTEX = auto()
    ANNULUS = auto()
    NUCLEUS = auto()
    LIGAMENT = auto()
    VEIN = auto()
    DURA = auto()
    FLUID = auto()
    NERVE = auto()  # Cord and roots.
    GREY_MATTER = auto()


@dataclass(frozen=True)
class Region:
    """What differs along the spine. Each pair is a range to draw from, in mm."""

    half_width: tuple[float, float]
    half_depth: tuple[float, float]
    level: tuple[float, float]
    back_fat: tuple[float, float]
    front_fat: tuple[float, float]
    pointedness: tuple[float, float]  # How triangular the sac is, from 0 for an ellipse.
    has_cord: bool = False
    has_tip: bool = False


NECK = Region((8.5, 14.5), (4.8, 9.5), (14, 19), (-2, 2.5), (-0.5, 2), (-0.02, 0.08), has_cord=True)
CHEST = Region((6.3, 10.5), (5.5, 9), (20, 32), (0, 6.5), (-1, 2), (-0.02, 0.06), has_cord=True)
LOIN = Region((6, 12.5), (4.5, 9.5), (27, 38), (0, 10), (-1, 6), (0, 0.17))
SACRUM = Region((4.5, 11.5), (3.5, 9), (24, 36), (-1, 6), (0, 11), (0, 0.15), has_tip=True)
REGIONS, REGION_SHARES = (NECK, CHEST, LOIN, SACRUM), (0.22, 0.22, 0.3, 0.26)


@dataclass(frozen=True, eq=False)
class Anatomy:
    """An invented spine, before it is scanned."""

    tissues: Array
    is_in_sac: Array
    middles_mm: Array  # Of the canal in each slice, from the first voxel.


def random_anatomy(rng: np.random.Generator) -> Anatomy:
    """A stretch of any region. Most are narrowed at a disc, some to a slit."""
    drawing = _Drawing(REGIONS[rng.choice(len(REGIONS), p=REGION_SHARES)], rng)
    drawing.draw_muscle()
    drawing.draw_arch()
    drawing.draw_epidural_space()
    drawing.draw_bodies()
    drawing.draw_sleeves()
    drawing.draw_sac()
    drawing.draw_contents()
    return Anatomy(drawing.tissues, drawing.in_sac_mm > 0, drawing.middles_mm)


def _bump(offset: Array, width: float) -> Array:
    return np.exp(-((offset / width) ** 2))


def _rounded_minimum(a: Array, b: Array, rounding_mm: float) -> Array:
    return np.asarray((a + b - np.sqrt((a - b) ** 2 + rounding_mm**2)) / 2 + rounding_mm / 8)


class _Drawing:
    """Positions are in mm from the canal's middle: x to the right, y to the front, and z downwards."""

    def __init__(self, region: Region, rng: np.random.Generator) -> None:
        self.region, self.rng, self.tissues = region, rng, np.zeros(SHAPE, np.uint8)
        axes = ((np.arange(count, dtype=np.float32) - count / 2) * float(mm) for count, mm in zip(SHAPE, VOXEL_MM))
        x, y, self.z = np.meshgrid(*axes, indexing="ij", sparse=True)
        drifts = [self.z * rng.normal(0, slope) + self.z**2 * rng.normal(0, slope / 80) for slope in (0.04, 0.09)]
        self.x, self.y = x - drifts[0], y - drifts[1]
        self.middles_mm = np.column_stack([each.ravel() for each in (*drifts, self.z)]) + np.array(SHAPE) / 2 * VOXEL_MM
        self.level_mm = rng.uniform(*region.level)
        self.scale = self.level_mm / 33  # Bones and ligaments grow with the level's height.
        levels = self.z / self.level_mm + rng.uniform(4, 5)
        self.disc_number = np.rint(levels).astype(int)
        self.below_disc_mm = (levels - np.rint(levels)) * self.level_mm
        self.past_tip_mm = self.z - (rng.uniform(-30, 50) if region.has_tip else 1e3)
        self.is_sacral = self.past_tip_mm > -rng.uniform(10, 55)
        self._shape_the_sac()

    def _noise(self, *period_mm: float) -> Array:
        return smooth_noise(SHAPE, period_mm / VOXEL_MM, self.rng)

    def _varying(self, low: float, high: float, change: float = 0.07) -> Array:
        """A size that drifts along the spine."""
        wave = np.sin(self.z / self.rng.uniform(12, 40) + self.rng.uniform(0, 7))
        return np.asarray(self.rng.uniform(low, high) * (1 + self.rng.normal(0, change) * wave))

    def _at_each_disc(self, values: Array) -> Array:
        return values.astype(np.float32)[self.disc_number]

    def _paint(self, where: Array, tissue: Tissue) -> None:
        np.copyto(self.tissues, np.uint8(tissue), where=where)

    def _shape_the_sac(self) -> None:
        rng, region, x, y = self.rng, self.region, self.x, self.y
        self.half_width, self.half_depth = self._varying(*region.half_width), self._varying(*region.half_depth)
        self.half_width = np.clip(self.half_width, 0.9 * self.half_depth, 2.1 * self.half_depth)
        if region is NECK and rng.random() < 0.2:  # The sac flares towards the skull.
            flare_mm = np.clip((rng.uniform(-25, 10) - self.z) * rng.uniform(0.1, 0.35), 0, 5.5)
            self.half_width, self.half_depth = np.minimum(self.half_width + flare_mm, 16), self.half_depth + flare_mm
        is_diseased = rng.random(10) < rng.choice([0, 0.5, 1], p=[0.35, 0.4, 0.25])
        is_narrowed = self._at_each_disc(is_diseased) * ~self.is_sacral
        at_disc = _bump(self.below_disc_mm + rng.normal(0, 1), rng.uniform(3, 6.5) * self.scale**0.5)
        at_facets = _bump(self.below_disc_mm - rng.uniform(-1, 3), rng.uniform(4, 8) * self.scale**0.5)
        pressing = self._at_each_disc(rng.uniform(0.1, 1, 10)) * is_narrowed + rng.uniform(0, 0.15)
        focus = _bump(x - rng.normal(0, 3), rng.choice([rng.uniform(3, 7), 30]))
        from_behind = at_facets * (is_narrowed * rng.uniform(0, 0.7) + rng.uniform(0, 0.12))
        room = np.maximum(2 - from_behind - LEAST_DEPTH_MM / self.half_depth, 0)
        self.bulge_mm = self.half_depth * np.minimum(pressing * at_disc, room) * focus
        from_sides = at_facets * (is_narrowed * max(rng.uniform(-0.25, 0.6), 0) + rng.uniform(0, 0.1))
        self.canal_depth = self.half_depth * np.interp(self.past_tip_mm, (-30, 30), (1, rng.uniform(0.3, 0.8)))
        self.canal_depth = self.canal_depth.astype(np.float32)
        self.canal_width = self.half_width * (1 - from_sides)
        self.back_mm = self.canal_depth * (1 - from_behind)
        taper = np.clip(-self.past_tip_mm / rng.uniform(8, 35), 1e-4, 1) ** rng.uniform(0.4, 0.9)
        sunk_y = y + (1 - taper) * self.canal_depth * rng.uniform(0, 0.6)
        across = x / (self.canal_width * taper)
        deep = sunk_y / (np.where(sunk_y > 0, self.canal_depth, self.back_mm) * taper)
        reach = np.sqrt(across**2 + deep**2) + 1e-6
        sine = deep / reach
        reach *= 1 + self._varying(*region.pointedness, 0.4) * sine * (3 - 4 * sine**2)
        rounded = (1 - reach) * self.canal_depth * taper + self._noise(7, 7, 14) * rng.uniform(0, 0.3)
        self.wall_mm = self.canal_depth * rng.uniform(0.75, 1.1) - y + x**2 * rng.normal(0, 0.008)
        self.in_sac_mm = _rounded_minimum(rounded, self.wall_mm - self.bulge_mm, 1.0) - 20 * (self.past_tip_mm > 0)
        self.in_sac_mm = self.in_sac_mm.astype(np.float32)

    def draw_muscle(self) -> None:
        streaks = self._noise(*self.rng.uniform(2, 7, 2), self.rng.uniform(6, 20))
        self._paint(streaks > self.rng.uniform(-0.3, 1.8), Tissue.FAT)
        if self.region.has_tip:  # The sacrum lies just under the skin.
            self._paint(-self.y > self.rng.uniform(15, 35) - 0.25 * self.past_tip_mm, Tissue.FAT)

    def draw_arch(self) -> None:
        """Laminae and pedicles, with ligaments and foramina between them."""
        rng, x, y, scale = self.rng, abs(self.x), self.y, self.scale
        phase = (self.below_disc_mm / self.level_mm + rng.uniform(0.25, 0.55)) % 1
        pad = np.interp(phase, (0, rng.uniform(0.15, 0.45), 0.75, 1), (0, 1, 0, 0)).astype(np.float32)
        pad_mm = np.maximum(rng.uniform(*self.region.back_fat) * np.maximum(pad, rng.uniform(-0.5, 0.6)), 0)
        self.side_mm = self.canal_width + rng.uniform(0.3, 4.5) * scale + 4 * self.is_sacral.astype(np.float32)
        roof = (self.back_mm + 0.5 + pad_mm + y - x * rng.uniform(0.7, 1.8)) * 0.7
        oval = (1 - np.sqrt((x / self.side_mm) ** 2 + (y / (self.back_mm + 0.3)) ** 2)) * self.back_mm
        self.in_canal_mm = np.maximum(np.minimum(roof, self.side_mm - x), np.maximum(oval, self.in_sac_mm + 0.3))
        thickness_mm = rng.uniform(4, 9) * scale**0.7
        arch_mm = np.minimum(self.in_canal_mm + thickness_mm, -self.in_canal_mm)
        is_bone = (phase + 0.012 * y > rng.uniform(0.35, 0.6)) | self.is_sacral
        self._paint(arch_mm > -1, Tissue.LIGAMENT)
        arch_mm = np.maximum(arch_mm, np.minimum(rng.uniform(1.5, 4) - x, -self.in_canal_mm))
        self.at_foramen = abs((self.below_disc_mm / self.level_mm + 0.65) % 1 - 0.5) < rng.uniform(0.22, 0.33)
        self.foramen_back_mm = rng.uniform(-4, 3)
        is_bone = is_bone & (y < self.foramen_back_mm) | ~self.at_foramen & (y >= self.foramen_back_mm)
        self._paint(is_bone & (arch_mm > -0.3), Tissue.CORTEX)
        self._paint(is_bone & (arch_mm > rng.uniform(0.5, 1.6)), Tissue.MARROW)
        joint_mm = abs(x - self.side_mm - rng.uniform(2, 6) - 0.7 * (y + self.half_depth))
        is_joint = (abs(self.below_disc_mm - 2) < 7 * scale) & (y < self.foramen_back_mm - 2) & (y > -18)
        self._paint(is_joint & (joint_mm < 5 * scale) & (self.in_canal_mm < -2), Tissue.MARROW)
        self._paint(is_joint & (joint_mm < 1.4) & (self.in_canal_mm < -2), Tissue.CORTEX)
        self._paint(is_joint & (joint_mm < rng.uniform(-0.7, 0.7)) & (self.in_canal_mm < -2), Tissue.FLUID)

    def draw_epidural_space(self) -> None:
        rng = self.rng
        is_foramen = self.at_foramen & (self.y > self.foramen_back_mm + rng.uniform(0, 0.5) * (abs(self.x) - 10))
        is_space = (self.in_canal_mm > 0) | is_foramen
        self._paint(is_space, Tissue.FAT)
        veins = self._noise(3, 3, 8) + np.clip(self.y / 5, -2, 0.5) > rng.uniform(-0.5, 3)
        self._paint(is_space & veins, Tissue.VEIN)

    def draw_bodies(self) -> None:
        rng, from_disc_mm = self.rng, abs(self.below_disc_mm)
        waist = np.maximum(
            np.sin(np.pi * from_disc_mm / self.level_mm), rng.uniform(-0.5, 0.6) + 0.4 * self.region.has_tip
        )
        gap_mm = np.maximum(self._varying(*self.region.front_fat, 0.4) * waist, 0) + 0.2
        half_width_mm = 23 * self.scale**0.8
        behind_mm = self.wall_mm + gap_mm + 6 * (abs(self.x) / half_width_mm) ** 4
        self._paint(behind_mm < 0, Tissue.CORTEX)
        half_disc_mm = self.level_mm * rng.uniform(0.06, 0.16) * np.where(self.is_sacral, rng.uniform(0, 0.5), 1)
        self._paint((behind_mm < -rng.uniform(0.4, 1.3)) & (from_disc_mm > half_disc_mm + 0.8), Tissue.MARROW)
        is_bulge = (behind_mm < self.bulge_mm + gap_mm) & (behind_mm > 0) & (self.bulge_mm > 0.7)
        self._paint(is_bulge | (behind_mm < 0) & (from_disc_mm < half_disc_mm), Tissue.ANNULUS)
        is_nucleus = behind_mm < self.bulge_mm * rng.uniform(0, 1) - rng.uniform(1.5, 7)
        self._paint(is_nucleus & (from_disc_mm < half_disc_mm - 0.5), Tissue.NUCLEUS)
        is_vein = (from_disc_mm > self.level_mm / 2 - rng.uniform(-1, 2.5)) & (abs(self.x) < 3)
        self._paint(is_vein & (behind_mm < gap_mm) & (behind_mm > -6), Tissue.VEIN)

    def draw_sleeves(self) -> None:
        """Each root leaves the sac in a sleeve of fluid, which may swell to a cyst, and runs out to its foramen."""
        rng = self.rng
        slope = rng.uniform(0.8, 2) if self.region is NECK else rng.uniform(0.2, 0.6)
        run_mm = (self.below_disc_mm + rng.uniform(0.2, 0.5) * self.level_mm) % self.level_mm
        if self.region is not NECK:
            run_mm = (self.below_disc_mm + rng.uniform(-3, 6)) % self.level_mm
        for side in (-1, 1):
            out_mm = side * self.x - 0.7 * self.half_width - slope * run_mm
            away_mm = np.sqrt(out_mm**2 / (1 + slope**2) + (self.y - self.canal_depth * rng.uniform(0.2, 0.6)) ** 2)
            radius_mm = rng.uniform(1.2, 2.8) + (rng.random() < 0.08) * 3 * _bump(run_mm - 15, 5)
            self._paint(away_mm < radius_mm + 0.3, Tissue.DURA)
            self._paint(away_mm < radius_mm, Tissue.FLUID)
            self._paint(away_mm < radius_mm * np.clip(run_mm * slope / rng.uniform(4, 14), 0.3, 1), Tissue.NERVE)
        if self.region.has_tip:  # The filum and the lowest roots run on through the fat.
            strands = self._noise(1.6, 1.6, 40) > rng.uniform(0.6, 2)
            self._paint(strands & (self.in_canal_mm > 0) & (self.past_tip_mm > -15), Tissue.NERVE)

    def draw_sac(self) -> None:
        self._paint(self.in_sac_mm > -self.rng.uniform(0.15, 0.9), Tissue.DURA)
        self._paint(self.in_sac_mm > 0, Tissue.FLUID)

    def draw_contents(self) -> None:
        """The cord, which a narrowing squeezes, and the roots, which sink to the back and crowd out the fluid."""
        rng, is_inside = self.rng, self.in_sac_mm > 0
        roots_share: Array = rng.uniform(0, 0.06) + 0 * self.z
        if self.region.has_cord:
            size = 1 + 0 * self.z
            if self.region is CHEST and rng.random() < 0.45:
                size = np.sqrt(np.clip((rng.uniform(-10, 60) - self.z) / 30, 1e-4, 1))
                roots_share = rng.uniform(0.1, 0.35) * (1.3 - size)
            half_across = rng.uniform(5, 7.3) if self.region is NECK else rng.uniform(3.5, 5.2)
            half_deep = rng.uniform(2.9, 4.4)
            front_mm = self._varying(-1, 1, 0.5) * np.maximum(self.half_depth - half_deep, 0) * 0.9
            front_mm = np.minimum(front_mm, self.half_depth - half_deep - self.bulge_mm.max(0, keepdims=True))
            front_mm = np.maximum(front_mm, np.minimum(half_deep - self.back_mm, 0))
            reach = ((self.x - rng.normal(0, 0.7)) / half_across) ** 2 + ((self.y - front_mm) / half_deep) ** 2
            self._paint(is_inside & (reach < size**2), Tissue.NERVE)
            self._paint(is_inside & (reach < 0.35 * size**2), Tissue.GREY_MATTER)
        else:
            areas_mm2 = is_inside.sum((0, 1), keepdims=True) * VOXEL_MM[:2].prod() + 1
            left = np.clip(-self.past_tip_mm / 110, 0.02, 1)
            roots_share = np.minimum(ROOTS_MM2 * rng.uniform(0.5, 1.6) * left / areas_mm2, 0.99)
        sinking = rng.choice([rng.uniform(0, 2.2), rng.uniform(2, 9)]) * (self.region is not NECK)
        crowding = self._noise(1.3, 1.3, rng.uniform(10, 40)) - sinking * self.y / self.half_depth
        least = np.log((1 - roots_share) / (roots_share + 1e-4)) / 1.7 * np.hypot(1, sinking / 2)
        self._paint(is_inside & (crowding > least.astype(np.float32)), Tissue.NERVE)
