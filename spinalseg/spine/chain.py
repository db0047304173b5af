"""Names the discs: the best legal chain under the reader's scores, by dynamic programming.

A chain is a size for the whole spine and a run of neighbouring discs, each on a row. It gains by discs where the reader
sees them, by vertebrae that look like their names, and by heights that suit their names at that size.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spinalseg.geometry.volume import Array
from spinalseg.networks import sigmoid
from spinalseg.spine.anatomy import HEIGHTS_MM, NAMED, NEIGHBOURS, VARIANT_DISCS, usual_vertebra
from spinalseg.spine.reader import REGION_OF_NAMED
from spinalseg.spine.strips import ROW_MM

DISCS = NEIGHBOURS[NEIGHBOURS.index(("C2", "C3")) : NEIGHBOURS.index(("S1", "S2"))]
SIZES = np.exp(np.arange(-8, 4) * 0.07)  # From a small child's to a tall adult's.
ADULT_SIZE_SD, CHILD_COST = 0.07, 4.0
HEIGHT_SD, LAST_HEIGHT_SD = 0.075, 0.11  # Shares of the usual height. The last lumbar vertebra varies most.
MAX_ROWS_APART = 26
VARIANT_COST = 5.0  # For each disc that most people do not have.
DISC_LOG_ODDS = (-3.0, 3.0)
VERTEBRA_WEIGHT, REGION_WEIGHT = 0.08, 0.15  # For each row. Neighbouring rows repeat each other's evidence.
LEAST_PROBABILITY = 0.003  # No single row can rule a name out.
SURE_NAME_MARGIN, SURE_PLACE_MARGIN = 4.0, 1.0
RULED_OUT_MARGIN = 10.0
SAME_PLACE_ROWS = 3
FULL_DISC_ROWS = 2.25  # Of summed probability: three quarters of a plain L5-S1. The sacrum's own reached 2.0.
VISIBLE_PROBABILITY = 0.25


@dataclass(frozen=True)
class Link:
    """One disc of the best chain."""

    above: str
    below: str
    row: float
    probability: float  # The reader's, that there is a disc on this row.
    name_margins: dict[str, float]  # How much worse the best chain is that gives it each other name.
    place_margin: float  # How much worse the best chain is that puts this name somewhere else.

    @property
    def could_be(self) -> tuple[str, ...]:
        """The other names that are not ruled out, unless this one is sure."""
        is_sure = min(self.name_margins.values()) >= SURE_NAME_MARGIN
        return tuple(name for name, margin in self.name_margins.items() if margin < RULED_OUT_MARGIN and not is_sure)

    @property
    def is_faint(self) -> bool:
        """Whether the disc hardly shows, and its neighbours do not fix its place either."""
        return self.probability < VISIBLE_PROBABILITY and self.place_margin < SURE_PLACE_MARGIN


def best_chain(
    disc_log_odds: Array, vertebra_probabilities: Array, weights: Array, first_row: int = 0
) -> tuple[list[Link], float]:
    """The discs from the top down, and the spine's size. There are none if the reader sees none.

    `weights` say how much each row counts: 1 where it is surely in the canal, and 0 outside the scan.
    """
    probabilities = sigmoid(disc_log_odds) * (weights > 0)
    if probabilities.max() < VISIBLE_PROBABILITY:
        return [], 1.0
    gains = np.clip(disc_log_odds.astype(float) + 1, *DISC_LOG_ODDS) * (weights > 0)
    evidence = _name_evidence(vertebra_probabilities.astype(float)) * weights[:, None]
    from_above = _best_up_to(DISCS, gains, evidence)
    from_below = _best_up_to([pair[::-1] for pair in DISCS[::-1]], gains[::-1], evidence[::-1])[::-1, :, ::-1]
    costs = np.array([VARIANT_COST * (pair in VARIANT_DISCS) for pair in DISCS])[:, None, None]
    size_costs = np.minimum(0.5 * (np.log(SIZES) / ADULT_SIZE_SD) ** 2, np.where(SIZES < 1, CHILD_COST, np.inf))
    through = from_above + from_below - (gains - costs) - size_costs[:, None]  # [disc, size, row]
    size = int(through.max((0, 2)).argmax())
    margins = through.max() - through.max(1)
    links: list[Link] = []
    for index, row in enumerate(through[:, size].argmax(1)):
        follows = not links or (links[-1].below == DISCS[index][0] and row > links[-1].row + 1)
        if follows and through[index, size, row] > through.max() - 1e-6:
            links.append(_link(index, int(row), margins, probabilities))
    links = _doubted_if_on_a_remnant(links, probabilities)
    return [replace(link, row=link.row + first_row) for link in links], float(SIZES[size])


def _doubted_if_on_a_remnant(links: list[Link], probabilities: Array) -> list[Link]:
    """If the lowest disc is only half a disc, it may be the one inside the sacrum, and every name one too high.

    The margins cannot show this, since the reader names all the rows above from that same disc.
    """
    if links[-1].below != "S1":
        return links
    is_near = abs(np.arange(len(probabilities)) - links[-1].row) < 2 * SAME_PLACE_ROWS - 0.5
    if probabilities[is_near].sum() >= FULL_DISC_ROWS or is_near[-1]:
        return links
    lower_names = [*(f"{link.above}-{link.below}" for link in links[1:]), "S1-S2"]
    return [replace(link, name_margins=link.name_margins | {name: 0.0}) for link, name in zip(links, lower_names)]


def _name_evidence(probabilities: Array) -> Array:
    """[row, name]. The region counts apart, so that an extra vertebra costs little if the ribs call for it."""
    of_region = probabilities @ np.equal.outer(REGION_OF_NAMED, REGION_OF_NAMED)
    probabilities = np.where([name.startswith("S") for name in NAMED], of_region, probabilities)
    return VERTEBRA_WEIGHT * np.log(probabilities + LEAST_PROBABILITY) + REGION_WEIGHT * np.log(
        of_region + LEAST_PROBABILITY
    )


def _best_up_to(discs: list[tuple[str, str]], gains: Array, evidence: Array) -> Array:
    """[disc, size, row]: the best score of all rows up to one that holds this disc. It runs either way up."""
    rows, totals = np.arange(len(gains)), evidence.cumsum(0) - evidence / 2
    best = np.empty((len(discs), len(SIZES), len(rows)))
    arrivals = np.full((len(SIZES), MAX_ROWS_APART + len(rows)), -np.inf)
    windows = sliding_window_view(arrivals, len(rows), 1)[:, :-1]  # [size, rows apart, row], furthest first.
    for index, (before, after) in enumerate(discs):
        vertebra = usual_vertebra(before)
        total = totals[:, NAMED.index(vertebra)]
        # A chain may start here if less than a vertebra lies before it, or if no disc can.
        excess = np.maximum(rows / _usual_rows(vertebra) - 1, 0) * (vertebra not in ("C2", "S1"))
        best[index] = -0.5 * (excess / (2 * HEIGHT_SD)) ** 2
        if earlier := [each for each in range(index) if discs[each][1] == before]:
            arrivals[:, MAX_ROWS_APART:] = best[earlier].max(0) - total
            np.maximum(best[index], (windows + _height_scores(vertebra)[..., None]).max(1), out=best[index])
        is_variant = (before, after) in VARIANT_DISCS or (after, before) in VARIANT_DISCS
        best[index] += total + gains - VARIANT_COST * is_variant
    return best


def _usual_rows(vertebra: str) -> Array:
    """Its height at each size, as a column."""
    return HEIGHTS_MM[vertebra] * SIZES[:, None] / ROW_MM


@cache
def _height_scores(vertebra: str) -> Array:
    """[size, rows apart], furthest first. They have heavy tails, for a vertebra that is broken or fused."""
    rows, usual_rows = np.arange(MAX_ROWS_APART, 0, -1), _usual_rows(vertebra)
    spread = np.hypot(LAST_HEIGHT_SD if vertebra == "L5" else HEIGHT_SD, 0.4 / usual_rows)
    scores = -3.5 * np.log1p((np.log(rows / usual_rows) / spread) ** 2 / 6)
    return np.where((rows > 0.5 * usual_rows) & (rows < 1.6 * usual_rows), scores, -np.inf)


def _link(index: int, row: int, margins: Array, probabilities: Array) -> Link:
    rows = np.arange(len(probabilities))
    is_near = abs(rows - row) <= SAME_PLACE_ROWS
    others = {"-".join(pair): float(each[is_near].min()) for pair, each in zip(DISCS, margins) if pair != DISCS[index]}
    # Only up to the next disc: beyond that, the same name in another place is a matter of naming.
    is_beside = (abs(rows - row) >= SAME_PLACE_ROWS) & (abs(rows - row) <= 2 * SAME_PLACE_ROWS - 1)
    pull = probabilities * (abs(rows - row) < SAME_PLACE_ROWS) + 0.05 * (rows == row)
    return Link(
        *DISCS[index],
        float(pull @ rows / pull.sum()),
        float(probabilities[row]),
        others,
        float(margins[index, is_beside].min(initial=np.inf)),
    )
