"""The continuous refinement: a network reads a ribbon of image around the path's outline, and says where the edge is.

The ribbon moves with the outline, so repeating the step settles on the edge. Where the network is unsure, the outline
keeps the path's shape.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spinalseg.cord.edge import find_edge
from spinalseg.cord.ribbon import ANSWER_STEP_MM, FAR_SLICES_MM, FEATURE_COUNT, Ribbon
from spinalseg.cord.settings import CORD_SETTINGS
from spinalseg.geometry.centreline import smoothed
from spinalseg.geometry.tube import Tube, fit_radii
from spinalseg.geometry.volume import Array, Volume
from spinalseg.networks import Network, sigmoid
from spinalseg.progress import Progress, on_two_cores

OUTLINE = CORD_SETTINGS.outline
SECTIONS_AT_ONCE = 60
REACH_MM = max(FAR_SLICES_MM) + 6  # How far along the cord the network looks, with the ribbon's blur.


@dataclass(frozen=True, eq=False)
class Outline:
    """A tube, with what the network and the image make of it."""

    tube: Tube
    to_edge_mm: Array  # [section, ray]: from each radius outwards to the edge.
    vagueness_mm: Array  # [section, ray]: how unsure the network is of that edge.
    edge_width_mm: Array  # [section]: how blurred the image is there.

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.tube[rows], self.to_edge_mm[rows], self.vagueness_mm[rows], self.edge_width_mm[rows])


def read_edges(image: Volume, tube: Tube, network: Network, progress: Progress) -> Outline:
    """What the network makes of a tube that has a section in each of a run of the image's slices."""
    to_edge_mm, vagueness_mm = _read_sections(image, tube, np.arange(len(tube.sections)), network, progress)
    return Outline(tube, to_edge_mm, vagueness_mm, find_edge(image, tube).width_mm)


def _read_sections(image: Volume, tube: Tube, rows: Array, network: Network, progress: Progress) -> tuple[Array, Array]:
    """The distance to the edge and its vagueness [row, ray], for some of the tube's sections."""
    reach = int(np.ceil(REACH_MM / image.grid.spacing_mm[2]))
    first = max(rows[0] - reach, 0)
    ribbon = Ribbon.around(tube[first : rows[-1] + reach + 1], image)

    def read(some: Array) -> Array:
        return sigmoid(network.log_odds(ribbon.features(some - first).reshape(-1, FEATURE_COUNT)))

    is_cord = np.concatenate(on_two_cores(read, np.array_split(rows, len(rows) // SECTIONS_AT_ONCE + 1), progress))
    is_cord = is_cord.reshape(len(rows), tube.radii_mm.shape[1], -1)
    return (is_cord - 0.5).sum(-1) * ANSWER_STEP_MM, (is_cord * (1 - is_cord)).sum(-1) * ANSWER_STEP_MM


def refine_outline(image: Volume, path: Tube, trust: Array, network: Network, progress: Progress) -> Outline:
    """Moves the path's outline onto the cord's edge, in each section by its `trust` from 0 to 1."""

    def fitted(tube: Tube, shifts_mm: Array, weights: Array, stiffness: float) -> Tube:
        along = stiffness / image.grid.spacing_mm[2] ** 2
        radii_mm = tube.radii_mm + shifts_mm
        radii_mm = fit_radii(radii_mm, weights, along, OUTLINE.stiffness_around, path.radii_mm, OUTLINE.path_weight)
        return Tube(tube.sections, radii_mm)

    # Each section settles by itself: a lesion takes more passes than the plain cord around it.
    tube, is_moving = path, np.ones(len(trust), bool)
    to_edge_mm, vagueness_mm = np.zeros((2, *path.radii_mm.shape))
    for _ in range(OUTLINE.max_passes):
        tube = tube.about(smoothed(tube.centroids_ras, CORD_SETTINGS.path.smoothing_mm / image.grid.spacing_mm[2]))
        rows = np.flatnonzero(is_moving)
        to_edge_mm[rows], vagueness_mm[rows] = _read_sections(image, tube, rows, network, progress)
        sharpness = OUTLINE.sharp_edge_mm / np.maximum(vagueness_mm, OUTLINE.sharp_edge_mm)
        weights = trust[:, None] * sharpness**OUTLINE.weight_power
        moved = fitted(tube, to_edge_mm * is_moving[:, None], weights, OUTLINE.stiffness_along)
        steps_mm = (moved.radii_mm - tube.radii_mm) * is_moving[:, None]
        tube, is_moving = Tube(tube.sections, tube.radii_mm + steps_mm), abs(steps_mm).mean(1) > OUTLINE.settled_mm
        if not is_moving.any():
            break
    edge = find_edge(image, tube)
    tube = fitted(tube, edge.offsets_mm, weights, OUTLINE.last_stiffness_along)
    return Outline(tube, to_edge_mm, vagueness_mm, edge.width_mm)
