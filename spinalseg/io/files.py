"""Files appear whole or not at all, and never in the place of an input or of someone else's file."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from spinalseg.errors import Refusal

PathLike = str | os.PathLike[str]
DRAFT_PREFIX = ".spinalseg-"
IMAGE_SUFFIXES = (".seg.nrrd", ".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd", ".hdr", ".mnc", ".gipl", ".vtk")


def split_name(path: Path) -> tuple[str, str]:
    """A file's name without its suffix, and that suffix in lower case. `.nii.gz` counts as one."""
    suffix = next((known for known in IMAGE_SUFFIXES if path.name.lower().endswith(known)), path.suffix.lower())
    return path.name[: len(path.name) - len(suffix)], suffix


def read_bytes(path: Path, limit_mb: int = 50) -> bytes:
    """A small file's content. One that is too large or cannot be read is refused."""
    try:
        if path.stat().st_size > limit_mb * 1e6:
            raise Refusal(f"{path} is over {limit_mb} MB, too large for its kind. Check that it is the right file.")
        return path.read_bytes()
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def data_files(header: Path) -> list[Path]:
    """Where a format that keeps its voxels apart from its header may have them, or its header."""
    if header.suffix.lower() == ".img":
        return [header.with_suffix(".hdr")]
    is_detached = header.suffix.lower() in (".nhdr", ".mhd", ".hdr")
    return [header.with_suffix(suffix) for suffix in (".raw", ".raw.gz", ".zraw", ".img", ".img.gz") if is_detached]


def require_writable(target: Path, is_ours: Callable[[Path], bool], inputs: Iterable[PathLike | None] = ()) -> None:
    """Finds before the work what would stop the result from being saved.

    A file that is already there may be replaced only if it is empty, or if `is_ours` knows it for our own.
    """
    try:
        if not target.parent.is_dir():
            raise Refusal(f"The output folder {target.parent} does not exist. Create it, or choose another.")
        if target.is_dir():
            raise Refusal(f"The output {target} is a folder. Give a file name.")
        for source in (Path(path) for path in inputs if path):
            if target.exists() and source.exists() and target.samefile(source):
                raise Refusal(f"The output {target} is also an input, which is never overwritten. Choose another name.")
        if target.exists() and (not target.is_file() or (target.stat().st_size and not is_ours(target))):
            raise Refusal(
                f"The output would overwrite {target}, which SpinalSeg did not write, or which has been edited since. "
                "Choose another name, or delete that file."
            )
        with temporary_folder(target.parent):
            pass
    except OSError as error:
        raise _unwritable(target, error) from error


@contextmanager
def temporary_folder(parent: Path, mode: int = 0o777) -> Iterator[Path]:
    """A new folder, whose files get the permissions that they would have in `parent`.

    On Windows those made in `tempfile`'s are their creator's alone, and in a read-only folder it retries for hours.
    """
    folder = parent / f"{DRAFT_PREFIX}{os.urandom(6).hex()}"
    folder.mkdir(mode)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the target's place only if the block ends well."""
    try:
        with temporary_folder(target.parent) as folder:
            draft = folder / ("draft" + split_name(target)[1])
            yield draft
            draft.replace(target)
    except OSError as error:
        raise _unwritable(target, error) from error


def write_text(target: Path, text: str) -> None:
    """As UTF-8. The bytes of a file name in another encoding are written as escapes."""
    with atomically(target) as draft:
        draft.write_text(text, "utf-8", "backslashreplace", newline="")


def _unwritable(target: Path, error: OSError) -> Refusal:
    return Refusal(f"{target} cannot be written: {error.strerror or error}. Free some space, or choose another folder.")


def file_sha256(path: Path) -> str:
    """The file's checksum in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
