"""The one stack that a user means by a DICOM folder, zip or file, and perhaps a series."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from spinalseg.dicom.frames import DAMAGED, NOT_A_SCAN, NOT_DICOM, SCOUT, UNREADABLE, PassedOver, gather_frames
from spinalseg.dicom.pixels import damaged
from spinalseg.dicom.sources import Source, sources_in
from spinalseg.dicom.stacks import Stack, find_stacks
from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Scan

MAX_LISTED = 12


@dataclass(frozen=True, eq=False)
class Choice:
    """A stack, and what the user should know was left out. Notices name no file, since they are stored."""

    stack: Stack
    notices: tuple[str, ...]

    def read(self) -> Scan:
        """The chosen stack's voxels, with its modality and the notices of what was left out."""
        volume = self.stack.read()
        return Scan(volume.voxels, volume.ijk_to_ras, self.stack.series.modality, self.notices)


def choose_stack(path: Path, wanted: str | int | None = None) -> Choice:
    """`wanted` is a series' number or UID, with a letter if the series has several stacks."""
    return _chosen(path, *sources_in(path), wanted)


def stack_of_files(files: Sequence[Path]) -> Choice:
    """The one that these files make up, whatever else lies beside them."""
    return _chosen(files[0].parent, list(files), 0, None)


def _chosen(path: Path, sources: list[Source], closed_folders: int, wanted: str | int | None) -> Choice:
    frames, passed = gather_frames(sources)
    stacks, too_few = find_stacks(frames)
    passed += too_few
    name = None if wanted is None else str(wanted).strip().lower()
    chosen = [stack for stack in stacks if name in (None, stack.pick, stack.series.uid, stack.series.number)]
    if not chosen:
        raise _nothing_to_read(path, name, stacks, passed, closed_folders)
    if len(chosen) > 1:
        is_one_series = len({stack.series for stack in chosen}) == 1
        several = (
            f"several stacks in series {chosen[0].series}, as separate volumes or slabs"
            if is_one_series
            else "several series"
        )
        raise Refusal(f"{path} holds {several}. Pick one with --series: {_listing(chosen)}.")
    (stack,) = chosen
    for file in passed:
        if _is_lost_slice(file, stack, stacks):
            raise damaged(file.source, file.reason)
    left_out = [file for file in passed if file.reason not in (NOT_DICOM, NOT_A_SCAN, SCOUT)]
    left_out = [file for file in left_out if name is None or file.series in (None, stack.series)]
    notices = [f"Not read: {reason}." for reason in summary(left_out)]
    if closed_folders:
        notices.append(f"Not read: {closed_folders} of the folders inside, for lack of permission.")
    return Choice(stack, tuple(notices))


def summary(passed: list[PassedOver]) -> list[str]:
    """How many files were passed over for each reason, by series."""
    counts = Counter((file.series, file.reason) for file in passed)
    return [
        f"{count} file{'s' * (count > 1)}{f' of series {series}' if series else ''} ({reason})"
        for (series, reason), count in counts.items()
    ]


def _is_lost_slice(file: PassedOver, stack: Stack, stacks: list[Stack]) -> bool:
    """A broken file stops a stack only if it is, or must be, one of that stack's own."""
    if not file.could_be_slice:
        return False
    if file.series:
        return file.series == stack.series and sum(each.series == stack.series for each in stacks) == 1

    def lies_among(each: Stack) -> bool:
        return any(_place(source) == _place(file.source) for source in each.sources)

    return [each for each in stacks if lies_among(each)] == [stack] and len(stack.sources) > 1


def _place(source: object) -> tuple[PurePath, str]:
    """A file's folder and its suffix, unless that is the last number of a UID."""
    path = PurePath(str(source))
    return path.parent, path.suffix.lower().lstrip(".0123456789")


def _listing(stacks: list[Stack]) -> str:
    more = f"; and {len(stacks) - MAX_LISTED} more" * (len(stacks) > MAX_LISTED)
    return "; ".join(map(str, stacks[:MAX_LISTED])) + more


def _nothing_to_read(
    path: Path, name: str | None, stacks: list[Stack], passed: list[PassedOver], closed_folders: int
) -> Refusal:
    causes = [file for file in passed if file.reason != NOT_DICOM]
    if name is not None:
        causes = [file for file in causes if file.series and name in (file.series.uid, file.series.number)]
    if stacks and not causes:
        return Refusal(f"{path} holds no series {name}. Pick one with --series: {_listing(stacks)}.")
    if causes and all(file.reason in (DAMAGED, UNREADABLE) for file in causes):
        return damaged(causes[0].source, causes[0].reason)
    if closed_folders:
        return Refusal(f"{path}, or a folder in it, cannot be opened. Check its permissions.")
    if causes:
        return Refusal(f"{path} holds no stack of CT or MR slices, only {'; '.join(summary(causes)[:MAX_LISTED])}.")
    return Refusal(f"{path} holds no DICOM series of CT or MR slices. Give the folder of one, or an image file.")
