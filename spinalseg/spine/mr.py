"""Reads the spine in an MR: the locator offers a few lines, and the reader keeps the one that it believes."""

from functools import cached_property
from itertools import chain, islice

import numpy as np

from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.orientations import orientations
from spinalseg.geometry.volume import Array, Volume
from spinalseg.intensities import Scale
from spinalseg.progress import Progress
from spinalseg.spine.locator import SPACING_MM, CanalMap
from spinalseg.spine.model import SpineModel
from spinalseg.spine.reading import Reading, mr_image, read_along

MAX_CANDIDATES = 3
MIN_EVIDENCE = 20  # Summed log-odds: about 15 mm of clear canal. A thin slab needs only 1 for each of its slices.
BELIEVED_SHARE = 0.7
OWN_AXES_BONUS = 1.2  # The scan's own axes are kept unless another orientation shows the canal clearly better.
ON_LINE_MM = 9.0  # A seed this near a line is in the same canal.


class MrSpine:
    """One MR scan with the locator's answers, which every later reading of it reuses."""

    def __init__(self, scan: Volume, scale: Scale, model: SpineModel, progress: Progress) -> None:
        self._grid, self._reader = scan.grid, model.reader
        self._image = mr_image(scan, scale, progress)
        maps = []
        for image in orientations(self._image, SPACING_MM[0], outside=np.nan):
            maps.append(CanalMap.of(image, model.locator))
            progress.tick()
        searches = [each.candidates() for each in maps]
        firsts = [list(islice(search, 1)) for search in searches]
        evidence = [sum(best.evidence for best in first) for first in firsts]
        evidence[0] *= OWN_AXES_BONUS
        chosen = int(np.argmax(evidence))
        self._map, self._candidates = maps[chosen], chain(firsts[chosen], searches[chosen])

    @property
    def axes_ras(self) -> Array:
        """Columns are the directions that were taken for the patient's right, front and top."""
        return self._map.cells.directions

    @cached_property
    def reading(self) -> Reading | None:
        """With no help from the user. None if nothing looks like a canal."""
        readings = []
        for candidate in islice(self._candidates, MAX_CANDIDATES):
            if candidate.evidence < min(MIN_EVIDENCE, len(self._map.log_odds)):
                break
            readings.append(self._read(candidate.line))
            if readings[-1].belief_mm > BELIEVED_SHARE * candidate.line.length_mm:
                break  # The other lines are weaker.
        return max((each for each in readings if each.belief_mm), key=lambda each: each.belief_mm, default=None)

    def has_on_its_line(self, seeds_ras: Array, reach_mm: float = ON_LINE_MM) -> bool:
        """Whether all the seeds lie in the canal that was found unaided."""
        return self.reading is not None and all(_is_on(self.reading, seed, reach_mm) for seed in seeds_ras)

    def through(self, seeds_ras: Array, reach_mm: float = ON_LINE_MM) -> Reading:
        """Along the canal that the seeds lie in. Seeds on the line that was found unaided do not change it."""
        if self.reading and self.has_on_its_line(seeds_ras, reach_mm):
            return self.reading
        return self._read(self._map.through(seeds_ras).line)

    def _read(self, line: CentreLine) -> Reading:
        return read_along(line, self._image, self._grid, self.axes_ras[:, 0], False, self._reader)


def _is_on(reading: Reading, point_ras: Array, reach_mm: float) -> bool:
    along_mm, aside_mm = reading.line.locate(point_ras)
    return aside_mm < reach_mm and -ON_LINE_MM < along_mm < reading.line.length_mm + ON_LINE_MM
