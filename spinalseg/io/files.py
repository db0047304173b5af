"""Files appear whole or not at all, and never in an input's place."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from spinalseg.errors import Refusal

PathLike = str | os.PathLike[str]
IMAGE_SUFFIXES = (".seg.nrrd", ".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd", ".hdr", ".mnc", ".gipl", ".vtk")


def split_name(path: Path) -> tuple[str, str]:
    """A file's name without its suffix, and that suffix in lower case. `.nii.gz` counts as one."""
    suffix = next((known for known in IMAGE_SUFFIXES if path.name.lower().endswith(known)), path.suffix.lower())
    return path.name[: len(path.name) - len(suffix)], suffix


def read_bytes(path: Path, limit_mb: int = 50) -> bytes:
    try:
        if path.stat().st_size > limit_mb * 1e6:
            raise Refusal(f"{path} is over {limit_mb} MB, too large for its kind. Check that it is the right file.")
        return path.read_bytes()
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def require_writable(target: Path, inputs: Iterable[PathLike | None] = ()) -> None:
    """Finds before the work what would stop the result from being saved."""
    if not target.parent.is_dir():
        raise Refusal(f"The output folder {target.parent} does not exist. Create it, or choose another.")
    if target.is_dir():
        raise Refusal(f"The output {target} is a folder. Give a file name.")
    for source in (Path(path) for path in inputs if path):
        if target.exists() and source.exists() and target.samefile(source):
            raise Refusal(f"The output {target} is also an input, which is never overwritten. Choose another name.")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise _unwritable(target, error) from error


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the target's place only if the block ends well."""
    try:
        with tempfile.TemporaryDirectory(prefix=".spinalseg-", dir=target.parent) as folder:
            draft = Path(folder, "draft" + split_name(target)[1])
            yield draft
            draft.replace(target)
    except OSError as error:
        raise _unwritable(target, error) from error


def write_text(target: Path, text: str) -> None:
    with atomically(target) as draft:
        draft.write_text(text, "utf-8", newline="")


def _unwritable(target: Path, error: OSError) -> Refusal:
    return Refusal(f"{target} cannot be written: {error.strerror or error}. Free some space, or choose another folder.")
