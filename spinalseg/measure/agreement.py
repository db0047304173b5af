"""How well a mask agrees with a reference: Dice, the three measures of Kawahara 2013, and surface distances."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from spinalseg.errors import Refusal
from spinalseg.geometry.resample import onto
from spinalseg.geometry.volume import Array, Volume


@dataclass(frozen=True)
class Agreement:
    """How well a mask matches a reference. docs/measures.md defines each figure."""

    dice: float
    jaccard: float  # The paper's J_MAP.
    jaccard_pve: float  # Its equation 6.
    area_similarity: float
    mean_surface_mm: float
    hausdorff95_mm: float
    hausdorff_mm: float


def compare(mask: Volume, reference: Volume) -> Agreement:
    """Both are fractions. They meet on the reference's voxels, continued as far as the mask reaches."""
    grid = reference.grid.widened_to(mask.grid)
    if np.prod(grid.shape) > 30 * (mask.voxels.size + reference.voxels.size) + 1e7:
        raise Refusal("The mask and the reference lie far apart. Check that both belong to one scan.")
    found, truth = onto(mask, grid), onto(reference, grid)
    a, g = found.voxels >= 0.5, truth.voxels >= 0.5
    if not a.any():
        raise Refusal("The mask is thinner than the reference's voxels. Swap the two, or give a finer reference.")
    surfaces = _surface(found), _surface(truth)
    distances = [KDTree(there).query(here)[0] for here, there in (surfaces, surfaces[::-1])]
    return Agreement(
        dice=float(2 * (a & g).sum() / (a.sum() + g.sum())),
        jaccard=float((a & g).sum() / (a | g).sum()),
        jaccard_pve=float(np.minimum(found.voxels, truth.voxels).sum() / np.maximum(found.voxels, truth.voxels).sum()),
        area_similarity=float(1 - min(abs(found.voxels.sum() / truth.voxels.sum() - 1), 1)),
        mean_surface_mm=float(np.concatenate(distances).mean()),
        hausdorff95_mm=float(max(np.quantile(each, 0.95) for each in distances)),
        hausdorff_mm=float(max(each.max() for each in distances)),
    )


def _surface(fractions: Volume) -> Array:
    """The points at which the fraction passes 0.5 between two neighbouring voxels."""
    points = []
    for axis, step in enumerate(np.eye(3, dtype=int)):
        ijk = np.argwhere(np.diff(fractions.voxels >= 0.5, axis=axis))
        here, there = fractions.voxels[tuple(ijk.T)], fractions.voxels[tuple((ijk + step).T)]
        points.append(ijk + step * ((0.5 - here) / (there - here))[:, None])
    return fractions.grid.to_ras(np.concatenate(points))
