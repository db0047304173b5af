"""Where the cord may be wrong, and why."""

import numpy as np
from scipy import ndimage

from spinalseg.cord.artefacts import Artefacts
from spinalseg.cord.extent import Extent
from spinalseg.cord.outline import Outline
from spinalseg.cord.settings import CORD_SETTINGS
from spinalseg.doubts import Doubt, doubts_where
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.volume import Array, Volume
from spinalseg.spine.ends import End, doubts_at_ends

DOUBTS = CORD_SETTINGS.doubts


def find_doubts(
    outline: Outline, presence: Array, artefacts: Artefacts, extent: Extent, image: Volume, line: CentreLine
) -> list[Doubt]:
    """`presence` and `artefacts` have a value for each section of the outline."""
    tube, grid = outline.tube, image.grid
    slices_down = grid.to_ijk(line.points_ras)[:, 2] - grid.to_ijk(tube.sections.centres[0])[2]
    rows = np.clip(np.rint(slices_down), 0, len(presence) - 1).astype(int)
    is_unspoiled = ~artefacts.is_void & ~artefacts.has_ghost
    widest_mm = max(DOUBTS.blurred_edge_mm, DOUBTS.blurred_edge_px * grid.spacing_mm[:2].mean())
    is_blurred = (outline.edge_width_mm > widest_mm) & is_unspoiled
    is_weak = _is_weak(outline, presence, grid.spacing_mm[2]) & is_unspoiled & ~is_blurred
    areas_mm2 = tube.areas_mm2[rows] * abs(line.tangents @ grid.directions[:, 2])
    is_clipped = np.asarray(~grid.contains(tube.sections.ray_points(tube.radii_mm)).all(1))
    is_open = [kind is End.LOST and not is_cut for kind, is_cut in zip(extent.kinds, extent.stops_before_seed)]
    spoiled = [
        *doubts_where(artefacts.is_void[rows], line, "signal void"),
        *doubts_where(artefacts.has_ghost[rows], line, "ghost"),
        *doubts_where(is_blurred[rows], line, "blur", margin_mm=DOUBTS.vague_length_mm),
    ]
    weak = doubts_where(is_weak[rows], line, "weak contrast", margin_mm=DOUBTS.vague_length_mm)
    return [
        *spoiled,
        *(doubt for doubt in weak if not any(cause.holds(doubt) for cause in spoiled)),
        *doubts_where(_has_odd_area(areas_mm2, line, extent.kinds[1]), line, "shape at the model's limit"),
        *doubts_where(is_clipped[rows], line, "cut by the scan's edge"),
        *doubts_at_ends(line, *extent.stops_before_seed, "seed beyond the cord"),
        *doubts_at_ends(line, is_open[0], is_open[1], "open end"),
    ]


def _is_weak(outline: Outline, presence: Array, gap_mm: float) -> Array:
    """Either network is unsure, or sees the edge elsewhere."""
    vagueness_mm, off_edge_mm = (
        ndimage.gaussian_filter1d(each.mean(1), DOUBTS.vague_length_mm / gap_mm)
        for each in (outline.vagueness_mm, abs(outline.to_edge_mm))
    )
    return (
        (vagueness_mm > DOUBTS.vague_edge_mm) | (off_edge_mm > DOUBTS.off_edge_mm) | (presence < DOUBTS.sure_presence)
    )


def _has_odd_area(areas_mm2: Array, line: CentreLine, bottom: End) -> Array:
    usual_mm2 = ndimage.median_filter(areas_mm2, DOUBTS.usual_length_mm, mode="reflect")
    least_mm2 = np.maximum(DOUBTS.area_in_usual[0] * usual_mm2, DOUBTS.area_mm2[0])
    most_mm2 = np.minimum(DOUBTS.area_in_usual[1] * usual_mm2, DOUBTS.area_mm2[1])
    if bottom is End.CONUS:
        is_conus = line.distances_mm >= line.length_mm - DOUBTS.conus_mm
        least_mm2[is_conus], most_mm2[is_conus] = 0, DOUBTS.area_mm2[1]
    return (areas_mm2 < least_mm2) | (areas_mm2 > most_mm2)
