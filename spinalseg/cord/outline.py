"""The continuous refinement: a network reads a ribbon of image around the path's outline, and says where the edge is.

The ribbon moves with the outline, so repeating the step settles on the edge. Where the network is unsure, the outline
keeps the path's shape.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spinalseg.cord.edge import edge_offsets_mm
from spinalseg.cord.ribbon import ANSWER_STEP_MM, FEATURE_COUNT, Ribbon
from spinalseg.cord.settings import CORD_SETTINGS
from spinalseg.geometry.centreline import smoothed
from spinalseg.geometry.tube import Tube, fit_radii
from spinalseg.geometry.volume import Array, Volume
from spinalseg.networks import Network, sigmoid
from spinalseg.progress import Progress, on_two_cores

OUTLINE = CORD_SETTINGS.outline
SECTIONS_AT_ONCE = 60


@dataclass(frozen=True, eq=False)
class Outline:
    """A tube, with what the network makes of it. The arrays are [section, ray]."""

    tube: Tube
    to_edge_mm: Array  # From each radius outwards to the edge.
    vagueness_mm: Array  # How unsure the network is of that edge.

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.tube[rows], self.to_edge_mm[rows], self.vagueness_mm[rows])


def read_edges(image: Volume, tube: Tube, network: Network, progress: Progress) -> Outline:
    """What the network makes of a tube that has a section in each of a run of the image's slices."""
    ribbon = Ribbon.around(tube, image)

    def read(rows: Array) -> Array:
        return sigmoid(network.log_odds(ribbon.features(rows).reshape(-1, FEATURE_COUNT)))

    rows = np.arange(len(tube.sections))
    is_cord = np.concatenate(on_two_cores(read, np.array_split(rows, len(rows) // SECTIONS_AT_ONCE + 1), progress))
    is_cord = is_cord.reshape(*tube.radii_mm.shape, -1)
    return Outline(tube, (is_cord - 0.5).sum(-1) * ANSWER_STEP_MM, (is_cord * (1 - is_cord)).sum(-1) * ANSWER_STEP_MM)


def refine_outline(image: Volume, path: Tube, trust: Array, network: Network, progress: Progress) -> Outline:
    """Moves the path's outline onto the cord's edge, in each section by its `trust` from 0 to 1."""

    def fitted(tube: Tube, shifts_mm: Array, weights: Array, stiffness: float) -> Tube:
        along = stiffness / image.grid.spacing_mm[2] ** 2
        radii_mm = tube.radii_mm + shifts_mm
        radii_mm = fit_radii(radii_mm, weights, along, OUTLINE.stiffness_around, path.radii_mm, OUTLINE.path_weight)
        return Tube(tube.sections, radii_mm)

    tube = path
    for _ in range(OUTLINE.max_passes):
        tube = tube.about(smoothed(tube.centroids_ras, CORD_SETTINGS.path.smoothing_mm / image.grid.spacing_mm[2]))
        edges = read_edges(image, tube, network, progress)
        sharpness = OUTLINE.sharp_edge_mm / np.maximum(edges.vagueness_mm, OUTLINE.sharp_edge_mm)
        weights = trust[:, None] * sharpness**OUTLINE.weight_power
        tube = fitted(tube, edges.to_edge_mm, weights, OUTLINE.stiffness_along)
        if abs(tube.radii_mm - edges.tube.radii_mm).mean() < OUTLINE.settled_mm:
            break
    tube = fitted(tube, edge_offsets_mm(image, tube), weights, OUTLINE.last_stiffness_along)
    return Outline(tube, edges.to_edge_mm, edges.vagueness_mm)
