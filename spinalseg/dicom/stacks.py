"""Frames grouped into stacks. A stack's geometry comes from its frames alone, so a tilt is kept and a gap is seen."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count, product
from string import ascii_lowercase

import numpy as np
import pydicom

from spinalseg.dicom.frames import VARIANT_WORDS, Frame, PassedOver, SeriesId, read_dataset
from spinalseg.dicom.pixels import stored_values
from spinalseg.dicom.sources import Source
from spinalseg.errors import FileRefusal, Refusal
from spinalseg.geometry.volume import Array, Grid, Volume
from spinalseg.io.lps import FLIP

MIN_SLICES = 3
SAME_ANGLE = 2e-3  # In direction cosines. More would move the corner of a large slice by half a pixel.
SAME_POSITION_MM = 0.02
POSITION_TOLERANCE = 0.1  # Of the distance between slices; scanners round their positions.
SAME_PIXEL_SIZE = 1e-3
SLAB_GAP = 1.5  # Times the distance between slices.


@dataclass(frozen=True, eq=False)
class Stack:
    """Parallel frames of one series that are meant as one volume. `grid` checks whether they are."""

    frames: list[Frame]  # In order along their normal.
    differs_by: tuple[str, ...] = ()  # From the other stacks of its series.
    pick: str = ""  # What `--series` takes.

    @property
    def series(self) -> SeriesId:
        """The series that its frames belong to."""
        return self.frames[0].series

    @property
    def sources(self) -> list[Source]:
        """Its files, each once."""
        return list({str(frame.source): frame.source for frame in self.frames}.values())

    def __str__(self) -> str:
        """Free text is left out, because it can name the patient."""
        facts = (self.series.modality, f"{len(self.frames)} slices", *self.differs_by)
        return f"{self.pick or self.series} ({', '.join(filter(None, facts))})"

    def header(self, index: int = 0) -> pydicom.FileDataset:
        """That of one frame's file."""
        with warnings.catch_warnings(action="ignore"):
            return read_dataset(self.frames[index].source)

    def grid(self) -> Grid:
        """Its geometry. Frames that differ or lie unevenly are refused."""
        first, positions = self.frames[0], np.array([frame.position for frame in self.frames])
        self._require_alike()
        self._require_even(positions)
        affine = np.eye(4)
        step = (positions[-1] - positions[0]) / (len(positions) - 1)
        affine[:3] = np.column_stack([first.orientation.T * first.pixel_mm, step, positions[0]])
        return Grid((*first.shape, len(positions)), FLIP @ affine)

    def read(self) -> Volume:
        """Its voxels in the scanner's units, reading each file once."""
        grid = self.grid()
        grid.require_within_limits()
        voxels = np.empty(grid.shape[::-1], np.int16)
        for places in grouped(enumerate(self.frames), lambda place: str(place[1].source)):
            stored = stored_values(places[0][1].source)
            for k, frame in places:
                slope, intercept = frame.rescale
                values = stored[frame.index] * np.float32(slope) + np.float32(intercept)
                # Each frame has its own slope and intercept, so a later one may not fit the type so far.
                if voxels.dtype == np.int16 and (np.clip(np.rint(values), -(2**15), 2**15 - 1) != values).any():
                    voxels = voxels.astype(np.float32)
                voxels[k] = values
        return Volume(voxels.T, grid.ijk_to_ras)

    def _require_alike(self) -> None:
        sizes_mm = np.array([frame.pixel_mm for frame in self.frames])
        if (
            len({frame.shape for frame in self.frames}) > 1
            or (np.ptp(sizes_mm, axis=0) > SAME_PIXEL_SIZE * sizes_mm[0]).any()
        ):
            raise Refusal(
                f"The slices of series {self} differ in pixel size or in their number of pixels. "
                "Export it again with one field of view."
            )

    def _require_even(self, positions: Array) -> None:
        gaps = np.diff(_heights_mm(self.frames))
        if gaps.min() < SAME_POSITION_MM:
            raise Refusal(
                f"Series {self} has several images at one position: a time series, or several echoes. Export one."
            )
        usual, even = np.median(gaps), np.linspace(positions[0], positions[-1], len(positions))
        if np.linalg.norm(positions - even, axis=1).max() <= POSITION_TOLERANCE * usual:
            return
        worst = int(abs(gaps - usual).argmax())
        if abs(gaps[worst] - usual) < POSITION_TOLERANCE * usual / len(gaps):
            raise Refusal(f"The slices of series {self} are shifted sideways against each other. Export it again.")
        above, below = (frame.source.name for frame in self.frames[worst : worst + 2])
        numbers = f"slices {worst + 1} and {worst + 2}"
        raise FileRefusal(
            f"Series {self} has missing or uneven slices: a gap of {gaps[worst]:.2f} mm between {{}}, "
            f"where most are {usual:.2f} mm. Export the whole series again.",
            numbers if above == below else f"{above} and {below}",
            numbers,
        )


def find_stacks(frames: Iterable[Frame]) -> tuple[list[Stack], list[PassedOver]]:
    """The stacks, each with its own `pick`, and the files whose frames are too few to be one."""
    by_series: list[list[Stack]] = []
    passed: list[PassedOver] = []
    for of_series in grouped(frames, lambda frame: frame.series):
        stacks = []
        for stack in _stacks_of_series(_without_copies(of_series)):
            positions = _position_count(stack.frames)
            if positions >= MIN_SLICES:
                stacks.append(stack)
            else:
                is_cine = len(stack.frames) > positions
                reason = "a time series at one position" if is_cine else "a single slice, or two"
                passed += [PassedOver(source, f"{reason}; give a 3-D scan", stack.series) for source in stack.sources]
        by_series += [stacks] if stacks else []
    return _with_picks(by_series), passed


def grouped[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """The items with equal keys together, in the order in which each key first appears."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def has_repeats(frames: list[Frame]) -> bool:
    """Whether two frames lie at one place."""
    return any(_position_count(parallel) < len(parallel) for parallel in _by_angle(frames))


def _without_copies(frames: list[Frame]) -> list[Frame]:
    """An anonymiser may give every file one identifier, or none, so a copy must match in all else too."""

    def identity(frame: Frame) -> Hashable:
        return frame.instance or str(frame.source), frame.index, *frame.position, *frame.variants

    return [copies[0] for copies in grouped(frames, identity)]


def _stacks_of_series(frames: list[Frame]) -> Iterator[Stack]:
    """From the feet upwards, whatever order the files came in."""
    angles = _by_angle(frames)
    is_in_slabs = sum(len(parallel) >= MIN_SLICES for parallel in angles) > 1
    slabs = [slab for parallel in angles for slab in _by_stack_id(parallel)]
    for slab in sorted(slabs, key=lambda slab: np.mean([frame.position for frame in slab], 0)[::-1].tolist()):
        for volume, differs_by in _volumes(slab, ("a slab at its own place and angle",) * (len(slabs) > 1)):
            heights_mm = _heights_mm(volume)
            order = np.argsort(heights_mm, kind="stable")
            gaps = np.diff(heights_mm[order])
            # Among slabs, two may happen to be parallel. In any other series a gap means that slices are missing.
            is_cut = gaps > SLAB_GAP * np.median(gaps) if is_in_slabs and len(gaps) else np.zeros(0, bool)
            positions = np.array([volume[index].position for index in order])
            parts = np.split(
                order, [cut + 1 for cut in np.flatnonzero(is_cut) if not _skips_slices(positions, int(cut))]
            )
            for part in parts if min(map(len, parts)) >= MIN_SLICES else [order]:
                yield Stack([volume[index] for index in part], differs_by)


def _skips_slices(positions: Array, cut: int) -> bool:
    """Whether the step after a slice is just what a few missing slices would leave."""
    steps = np.diff(positions, axis=0)
    usual = np.median(steps, axis=0)
    return any(np.linalg.norm(steps[cut] - n * usual) < POSITION_TOLERANCE * np.linalg.norm(usual) for n in (2, 3, 4))


def _by_angle(frames: list[Frame]) -> list[list[Frame]]:
    groups: list[list[Frame]] = []
    for frame in frames:
        parallel = (group for group in groups if abs(group[0].orientation - frame.orientation).max() < SAME_ANGLE)
        if (group := next(parallel, None)) is None:
            groups.append(group := [])
        group.append(frame)
    return groups


def _by_stack_id(frames: list[Frame]) -> list[list[Frame]]:
    slabs = grouped(frames, lambda frame: frame.stack_id)
    return slabs if min(map(len, slabs)) >= MIN_SLICES else [frames]


def _volumes(frames: list[Frame], differs_by: tuple[str, ...]) -> Iterator[tuple[list[Frame], tuple[str, ...]]]:
    """Where positions repeat, splits the frames by the first attribute that keeps whole volumes together."""
    positions = _position_count(frames)
    for index, words in enumerate(VARIANT_WORDS if positions < len(frames) else ()):
        parts = grouped(frames, lambda frame, index=index: frame.variants[index])  # type: ignore[misc]
        counts = list(map(_position_count, parts))
        if len(parts) > 1 and min(counts) >= max(MIN_SLICES, positions / 4) and sum(counts) > positions:
            parts.sort(key=lambda part: _in_natural_order(part[0].variants[index]))
            for number, part in enumerate(parts, 1):
                yield from _volumes(part, (*differs_by, f"{words} {number}"))
            return
    yield frames, differs_by


def _in_natural_order(text: str) -> tuple[float, str]:
    try:
        return float(text), ""
    except ValueError:
        return np.inf, text


def _heights_mm(frames: list[Frame]) -> Array:
    return np.array([frame.position for frame in frames]) @ np.cross(*frames[0].orientation)


def _position_count(frames: list[Frame]) -> int:
    return 1 + int((np.diff(np.sort(_heights_mm(frames))) >= SAME_POSITION_MM).sum())


def _with_picks(by_series: list[list[Stack]]) -> list[Stack]:
    """The series' number, or its UID where the number is not unique, and a letter if that is still not enough."""
    numbers = Counter(stacks[0].series.number for stacks in by_series)

    def name(stack: Stack) -> str:
        return stack.series.number if numbers[stack.series.number] == 1 and stack.series.number else stack.series.uid

    picked = []
    for alike in grouped((stack for stacks in by_series for stack in stacks), name):
        letters = ("".join(each) for length in count(1) for each in product(ascii_lowercase, repeat=length))
        picked += [replace(stack, pick=name(stack) + next(letters) * (len(alike) > 1)) for stack in alike]
    return picked
