"""What lies along one line through a scan, millimetre by millimetre."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import softmax

from spinalseg.convolutions import ConvolutionalNetwork
from spinalseg.geometry.centreline import CentreLine, interpolate_rows
from spinalseg.geometry.resample import regrid
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array, Grid, Volume
from spinalseg.intensities import Scale
from spinalseg.progress import Progress
from spinalseg.spine.anatomy import VARIANT_DISCS, VERTEBRAE, Contents, usual_vertebra
from spinalseg.spine.chain import Link, best_chain
from spinalseg.spine.discs import Disc
from spinalseg.spine.reader import RowScores, score_rows
from spinalseg.spine.strips import ROW_MM, Strips, rows_at, straighten
from spinalseg.wording import listed

CT_VOXEL_MM = 2.0
MR_VOXEL_MM = (1.0, 1.0, 2.0)
LOOK_BEYOND_MM = 36  # Past each end of the line that a search found.
OUTSIDE_ROWS = 4  # The reader is told of the scan's edge by a few rows beyond it.
PADDING_BELOW, PADDING_SPREAD = 0.2, 2e-4  # Padding is dark, and flatter than any noise.
DIMMED_SHARE, BLENDED_MM = 0.8, 5
PLAIN_CORD_PROBABILITY, PLAIN_CORD_MM = 0.9, 12
LEAST_PROBABILITY = 1e-3
USUAL_CONUS_LEVEL = VERTEBRAE.index("L1") + 0.5
CONUS_SPREAD_LEVELS, LEAST_CORD_PRIOR = 0.3, 0.02
CHANGE_COST = 3.0  # Of any change in contents, so that a few odd rows do not make one.
ORDER = (Contents.NO_SPINE, Contents.BRAIN_STEM, Contents.CORD, Contents.SAC, Contents.CANAL, Contents.NO_SPINE)


@dataclass(frozen=True, eq=False)
class Reading:
    """The spine along a line. The arrays have a row for each point of the line, 1 mm apart."""

    line: CentreLine  # As far as it lies in the scan.
    reaches_edge: tuple[bool, bool]  # Whether its upper and its lower end lie at the scan's edge.
    middles_ras: Array  # Where the reader sees the middle of the canal, beside each point.
    probabilities: Array  # Of each of `Contents`.
    contents: Array  # The best legal sequence of `Contents`.
    links: list[Link]  # The best chain of discs, with rows that count from the line's upper end.
    size: float  # Of the spine, where an average adult's is 1.

    @property
    def belief_mm(self) -> float:
        """The length of canal along the line, each millimetre counted by its probability."""
        return float((1 - self.probabilities[self.contents != Contents.NO_SPINE, Contents.NO_SPINE]).sum())

    @property
    def discs(self) -> tuple[Disc, ...]:
        """The chain's discs, placed in the middle of the canal."""
        return tuple(
            Disc(
                link.above,
                link.below,
                tuple(interpolate_rows(link.row * ROW_MM, self.line.distances_mm, self.middles_ras).round(2).tolist()),
                is_guess=bool(link.could_be) or link.is_faint,
                could_be=link.could_be,
                is_faint=link.is_faint,
            )
            for link in self.links
        )

    @property
    def notices(self) -> list[str]:
        """Of an extra or a missing vertebra."""
        odd = [disc.name for disc in self.discs if (disc.above, disc.below) in VARIANT_DISCS]
        return [f"This spine seems to have an extra or a missing vertebra, and so {listed(odd)}."] if odd else []

    def rows_of(self, contents: Contents) -> Array:
        """The line's points that hold these contents. They follow each other."""
        return np.flatnonzero(self.contents == contents)


def mr_image(scan: Volume, scale: Scale, progress: Progress | None = None) -> Volume:
    """An MR as the spine's networks take it: upright, with values of about 0 to 1, and no finer than they can use."""
    upright = scan.upright()
    return regrid(upright, np.maximum(upright.grid.spacing_mm, MR_VOXEL_MM), scale, progress)


def read_along(
    found: CentreLine, image: Volume, scan: Grid, right_ras: Array, is_ct: bool, reader: ConvolutionalNetwork
) -> Reading:
    """Reads `image` along a line that was found in it, and somewhat beyond. `scan` is the grid that it came from."""
    longer = found.extended(LOOK_BEYOND_MM, LOOK_BEYOND_MM)
    is_in_scan = scan.contains(longer.points_ras)
    inside = np.flatnonzero(is_in_scan if is_ct else is_in_scan & ~_is_padding(longer, image, right_ras))
    if len(inside) < 2:
        nothing = np.zeros(len(found.points_ras), int)
        return Reading(found, (False, False), found.points_ras, np.eye(len(Contents))[nothing], nothing, [], 1.0)
    line = CentreLine(longer.points_ras[inside[0] : inside[-1] + 1])
    is_in_scan = is_in_scan[inside[0] : inside[-1] + 1 : ROW_MM]
    rows = rows_at(line.extended(OUTSIDE_ROWS * ROW_MM, OUTSIDE_ROWS * ROW_MM).points_ras[::ROW_MM], right_ras)
    strips = straighten(lambda ras: image.sample(ras, np.nan), rows, is_ct)
    within = slice(OUTSIDE_ROWS, -OUTSIDE_ROWS)
    scores = RowScores(
        *(each[0, within] for each in score_rows(Strips(*(strip[None] for strip in strips)), reader.run))
    )

    def per_mm(per_row: Array) -> Array:
        return interpolate_rows(np.arange(len(line.points_ras)), ROW_MM * np.arange(len(per_row)), per_row)

    probabilities = np.where(is_in_scan[:, None], softmax(scores.contents, -1), 1 / len(Contents))
    weights = (1 - probabilities[:, Contents.NO_SPINE]) * is_in_scan
    probabilities = _bridging_voids(probabilities)
    contents = legal_sequence(per_mm(probabilities))
    middles_ras = line.points_ras + per_mm(rows[within].points(*scores.offset_mm.T) - rows[within].centres)
    reaches_edge = bool(inside[0] > 0), bool(inside[-1] < len(longer.points_ras) - 1)
    links, size = _chain(scores, contents[::ROW_MM], weights)
    probabilities = per_mm(_knowing_levels(probabilities, links))
    return Reading(line, reaches_edge, middles_ras, probabilities, legal_sequence(probabilities), links, size)


def _is_padding(line: CentreLine, image: Volume, right_ras: Array) -> Array:
    """Where an MR is filled out with zeros, as a resampled one is. That is as much its edge as the grid's end is."""
    around_line = Sections.across(line, right_ras).ray_points(np.tile([1.5, 4.0], (1, 6, 1)))
    values = image.sample(around_line)
    usual = np.median(values, (1, 2), keepdims=True)
    is_zero = ((abs(values - usual) < PADDING_SPREAD) & (usual < PADDING_BELOW)).mean((1, 2)) > 0.7
    # Interpolation blends the padding into the rows beside it, whose outline would be wrong.
    brightness = usual.ravel()
    is_dimmed = brightness < DIMMED_SHARE * ndimage.maximum_filter1d(brightness, 2 * BLENDED_MM + 1)
    is_blended = ndimage.binary_dilation(is_zero, iterations=BLENDED_MM, mask=is_dimmed)
    return ndimage.maximum_filter1d(is_blended, 2 * ROW_MM + 1)


def _bridging_voids(probabilities: Array) -> Array:
    """A cord has no gaps, so where nothing shows between two plain stretches of cord, an artefact hides it."""
    is_plain = probabilities[:, Contents.CORD] > PLAIN_CORD_PROBABILITY
    plain = np.flatnonzero(ndimage.binary_opening(is_plain, np.ones(PLAIN_CORD_MM // ROW_MM)))
    if not len(plain):
        return probabilities
    between = np.arange(plain[0], plain[-1])
    bridged = probabilities.copy()
    bridged[between[probabilities[between].argmax(1) == Contents.NO_SPINE]] = np.eye(len(Contents))[Contents.CORD]
    return bridged


def _chain(scores: RowScores, contents: Array, weights: Array) -> tuple[list[Link], float]:
    """Of the rows in the canal."""
    in_canal = np.flatnonzero(contents > Contents.BRAIN_STEM)
    if not len(in_canal):
        return [], 1.0
    part = slice(in_canal[0], in_canal[-1] + 1)
    return best_chain(scores.disc[part], softmax(scores.vertebra[part], -1), weights[part], first_row=int(in_canal[0]))


def _knowing_levels(probabilities: Array, links: list[Link]) -> Array:
    """With a cord made less likely the further a row lies below L1, where most cords end.

    This decides where roots and cord look alike, as in T1. A cord that plainly shows lower down is still followed.
    """
    sure = [link for link in links if len(link.could_be) <= 2]  # Or a level off either way.
    if len(sure) < 2 or not any(link.below in ("L2", "L3") for link in sure):
        return probabilities
    numbers = [VERTEBRAE.index(usual_vertebra(link.below)) for link in sure]
    levels = np.interp(np.arange(len(probabilities)), [link.row for link in sure], numbers, left=0)
    weighted = probabilities.copy()
    weighted[:, Contents.CORD] *= np.clip(
        np.exp((USUAL_CONUS_LEVEL - levels) / CONUS_SPREAD_LEVELS), LEAST_CORD_PRIOR, 1
    )
    return np.asarray(weighted / weighted.sum(1, keepdims=True))


def legal_sequence(probabilities: Array) -> Array:
    """The likeliest contents for each millimetre, of all that follow `ORDER` with any of its stages left out."""
    totals = np.log(probabilities[:, ORDER] + LEAST_PROBABILITY) / ROW_MM
    totals = np.vstack([np.zeros(len(ORDER)), totals.cumsum(0)]).T
    # starts[stage, mm] is the best score of all before that millimetre, less what the stage would have made of them.
    starts, best_so_far = np.empty_like(totals), np.full(totals.shape[1], -np.inf)
    ends = np.empty_like(totals)
    for stage, total in enumerate(totals):
        starts[stage] = best_so_far - CHANGE_COST - total
        starts[stage, 0] = 0
        ends[stage] = np.maximum.accumulate(starts[stage]) + total
        best_so_far = np.maximum(best_so_far, ends[stage])
    sequence, stop, stage = np.empty(len(probabilities), int), len(probabilities), len(ORDER)
    while stop:
        stage = int(ends[:stage, stop].argmax())
        start = int(starts[stage, : stop + 1].argmax())
        sequence[start:stop], stop = ORDER[stage], start
    return sequence
