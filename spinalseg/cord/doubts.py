"""Where the cord may be wrong, and why."""

import numpy as np
from scipy import ndimage

from spinalseg.cord.extent import Extent
from spinalseg.cord.outline import Outline
from spinalseg.doubts import Doubt, doubts_where
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.sections import Sections, ray_steps
from spinalseg.geometry.volume import Array, Volume
from spinalseg.spine.ends import End, doubts_at_ends

UNSURE_EDGE_MM = 0.3
SURE_PRESENCE = 0.9
AREA_MM2 = (18.0, 135.0)
VOID_SHARE, DIMMED_CORD_SHARE = 0.4, 0.6  # Of the signal above and below.
CONUS_MM = 30.0  # Over this length the cord is meant to shrink.


def signal_voids(image: Volume, sections: Sections) -> Array:
    """Sections in which the cord and its fluid are far darker than both above and below.

    The cord itself must be dimmed too, or a narrowing that leaves no fluid would be taken for one and rounded off.
    """
    signal = image.sample(sections.ray_points(ray_steps(8, 8, 1.5)))
    length = 2 * int(25 / image.grid.spacing_mm[2]) + 3
    whole, core = (
        each / (ndimage.grey_closing(each, length) + 1e-9) for each in (signal.mean((1, 2)), signal[..., 0].mean(1))
    )
    return (whole < VOID_SHARE) & (core < DIMMED_CORD_SHARE)


def find_doubts(
    outline: Outline, presence: Array, voids: Array, extent: Extent, image: Volume, line: CentreLine
) -> list[Doubt]:
    """`presence` and `voids` have a value per section of the outline."""
    tube, gap_mm = outline.tube, image.grid.spacing_mm[2]
    rows = np.rint(image.grid.to_ijk(line.points_ras)[:, 2] - image.grid.to_ijk(tube.sections.centres[0])[2])
    rows = np.clip(rows, 0, len(voids) - 1).astype(int)
    blur_mm = ndimage.gaussian_filter1d(outline.blur_mm.mean(1), 2 / gap_mm)
    areas = tube.areas_mm2[rows] * abs(line.tangents @ image.grid.directions[:, 2])
    change = areas / ndimage.median_filter(areas, 41, mode="reflect")
    odd = (areas < AREA_MM2[0]) | (areas > AREA_MM2[1]) | (change < 0.75) | (change > 1.25)
    if extent.kinds[1] is End.CONUS:
        odd &= (line.distances_mm < line.length_mm - CONUS_MM) | (areas > AREA_MM2[1])
    is_lost = [kind is End.LOST and not is_cut for kind, is_cut in zip(extent.kinds, extent.stops_before_seed)]
    clipped = (~image.grid.contains(tube.sections.ray_points(tube.radii_mm))).sum(1) > 0
    return [
        *doubts_where(voids[rows], line, "signal void"),
        *doubts_where(
            (((presence < SURE_PRESENCE) | (blur_mm > UNSURE_EDGE_MM)) & ~voids)[rows],
            line,
            "weak contrast",
            margin_mm=2,
        ),
        *doubts_where(odd, line, "shape at the model's limit"),
        *doubts_where(clipped[rows], line, "cut by the scan's edge"),
        *doubts_at_ends(line, *extent.stops_before_seed, "seed beyond the cord"),
        *doubts_at_ends(line, is_lost[0], is_lost[1], "open end"),
    ]
