"""A known compression in a real scan."""

import numpy as np

HALF_LENGTH_MM = 9.0
PRESSED_MM, EASED_MM = 10.0, 30.0  # All within the first is squeezed alike, and nothing past the second moves.


def squeezed(scan, line, at_mm, percent, across=False):
    """Shrinks every front-to-back distance, or with `across` every right-left one, most at one place on the line."""
    centre, along = line.at(at_mm), line.tangents[round(at_mm)]
    front = np.cross(-along, (1, 0, 0))
    front /= np.linalg.norm(front)
    axis = np.cross(front, along) if across else front
    box = scan.grid.box_around(centre[None], EASED_MM + 5)
    points = scan.grid.to_ras(np.moveaxis(np.mgrid[box], 0, -1))
    heights_mm, offsets_mm = (points - centre) @ along, (points - centre) @ axis
    kept = 1 - percent / 100 * np.cos(np.clip(heights_mm / HALF_LENGTH_MM, -1, 1) * np.pi / 2) ** 2
    edge_mm = PRESSED_MM * kept
    eased = np.clip((EASED_MM - abs(offsets_mm)) / (EASED_MM - edge_mm), 0, 1)
    shifts_mm = np.sign(offsets_mm) * np.minimum(abs(offsets_mm), edge_mm) * (1 / kept - 1) * eased
    voxels = scan.voxels.astype(np.float32)
    voxels[box] = scan.sample(points + shifts_mm[..., None] * axis)
    return scan.with_voxels(voxels)
