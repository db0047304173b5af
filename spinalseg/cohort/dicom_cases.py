"""A case for each stack in the DICOM files of a cohort, even one that is spread over several folders."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from spinalseg.dicom.acquisition import header_acquisition
from spinalseg.dicom.choice import summary
from spinalseg.dicom.frames import DAMAGED, NOT_DICOM, UNREADABLE, Frame, PassedOver, SeriesId, gather_frames
from spinalseg.dicom.sources import Source, sources_in
from spinalseg.dicom.stacks import MIN_SLICES, Stack, find_stacks, grouped, has_repeats
from spinalseg.measure.visits import Acquisition


@dataclass(frozen=True)
class DicomCase:
    """One series that was found among DICOM files."""

    image: Path  # A folder or a zip. Never a slice, whose name may be the patient's.
    series: str | None
    shares_image: bool
    header: Acquisition = field(default_factory=Acquisition)


def _cases(place: Path, stacks: list[Stack]) -> Iterator[DicomCase]:
    return (DicomCase(place, each.pick or None, len(stacks) > 1, header_acquisition(each.header())) for each in stacks)


class DicomFinder:
    """Takes the files of one folder or zip after another, and then says what they hold."""

    def __init__(self) -> None:
        self._frames: dict[Path, list[Frame]] = defaultdict(list)
        self._passed: dict[Path, list[PassedOver]] = defaultdict(list)
        self._named: dict[Path, set[str]] = defaultdict(set)  # Slices that were given one by one, by folder,
        self._siblings: dict[Path, list[Frame]] = {}  # and all the frames there.

    def add(self, place: Path, sources: list[Source]) -> bool:
        """Returns whether the place holds any DICOM. If it does, all these files will be accounted for."""
        frames, passed = gather_frames(sources)
        if not frames and all(file.reason == NOT_DICOM for file in passed) and place not in self._frames:
            return False
        self._frames[place] += frames
        self._passed[place] += passed
        return True

    def add_slice(self, path: Path) -> bool:
        """Takes a file that the user named, unless it holds a whole stack and so is a case of its own."""
        frames, passed = gather_frames([path])
        if len(frames) >= MIN_SLICES:
            return False
        if path.parent not in self._named:  # The case is read from the folder, so all of that decides its pick.
            self._siblings[path.parent] = gather_frames(sources_in(path.parent)[0])[0]
        self._named[path.parent].add(str(path))
        self._passed[path.parent] += passed
        return True

    def findings(self) -> Iterator[DicomCase | tuple[Path, str]]:
        """The cases, and for what was passed over its place and a reason that names no file."""
        for place, names in self._named.items():
            if place not in self._frames:
                yield from self._named_cases(place, names)
        homes = self._homes()
        for place, passed in self._passed.items():
            if (
                not self._frames.get(place)
                and place not in self._named
                and any(file.reason in (DAMAGED, UNREADABLE) for file in passed)
            ):
                yield DicomCase(place, None, False)  # Its row will say what is wrong.
            yield from ((place, reason) for reason in summary(passed))
        within: dict[Path, list[Frame]] = defaultdict(list)
        for place, frames in self._frames.items():
            for home in filter(homes.__contains__, (place,) if place.is_file() else (place, *place.parents)):
                within[home] += frames
        for home, own in homes.items():
            # A case is read from its whole folder, so its pick must hold among the stacks of the folders inside too.
            stacks, too_few = find_stacks(within[home])
            ours = set(own)
            yield from _cases(home, [stack for stack in stacks if ours.intersection(stack.frames)])
            sources = {str(frame.source) for frame in own}
            yield from ((home, reason) for reason in summary([file for file in too_few if str(file.source) in sources]))

    def _named_cases(self, place: Path, names: set[str]) -> Iterator[DicomCase | tuple[Path, str]]:
        stacks, too_few = find_stacks(self._siblings[place])
        yield from _cases(place, [stack for stack in stacks if names.intersection(map(str, stack.sources))])
        yield from ((place, reason) for reason in summary([file for file in too_few if str(file.source) in names]))

    def _homes(self) -> dict[Path, list[Frame]]:
        """The frames of each folder. Those of a series that runs on through several go to the folder above them."""
        parts: dict[SeriesId, dict[Path, list[Frame]]] = defaultdict(dict)
        for place, frames in self._frames.items():
            for of_series in grouped(frames, lambda frame: frame.series):
                parts[of_series[0].series][place] = of_series
        homes: dict[Path, list[Frame]] = defaultdict(list)
        for by_place in parts.values():
            whole = [frame for frames in by_place.values() for frame in frames]
            is_spread = len(by_place) > 1 and all(place.is_dir() for place in by_place) and not has_repeats(whole)
            for home, frames in ({Path(os.path.commonpath(list(by_place))): whole} if is_spread else by_place).items():
                homes[home] += frames
        return homes
