"""Trained parameters: plain arrays in an .npz file with a format version. Nothing in one can run as code."""

import hashlib
import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Array
from spinalseg.io.files import PathLike, atomically, read_bytes

FORMAT = 2  # Version 1 lacks the seed and the cases, and is otherwise the same.
MAX_UNPACKED_BYTES = 200e6
SPINE = "spine"  # The kind of model that serves every structure.

ModelPaths = PathLike | Sequence[PathLike] | None
"""Files from `spinalseg train`. Each takes the place of the shipped model of its own kind."""


@dataclass(frozen=True, eq=False)
class ModelFile:
    """One file, read once."""

    path: Path
    sha256: str
    kind: str
    arrays: Mapping[str, Array]
    seed: int | None
    cases: tuple[str, ...]  # Those that it learned from, as "<kind>/<id>".

    @classmethod
    def read(cls, path: Path) -> Self:
        """Reads a model of this or any earlier format. A damaged or newer file is refused."""
        content = read_bytes(path)
        with _damage_refused(path):
            if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError("it unpacks to over 200 MB")
            arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
            found_format, kind = int(arrays.pop("format")), str(arrays.pop("kind"))
            if found_format > FORMAT:
                raise Refusal(
                    f"The model {path} has format {found_format}, newer than this release's {FORMAT}. "
                    "Upgrade SpinalSeg."
                )
            seed, cases = int(arrays.pop("seed")) if "seed" in arrays else None, arrays.pop("cases", ())
            if not all(np.isfinite(array).all() for array in arrays.values()):
                raise ValueError("some of its numbers are not finite")
            return cls(path, hashlib.sha256(content).hexdigest(), kind, arrays, seed, tuple(map(str, cases)))

    @property
    def identity(self) -> dict[str, str]:
        """As a result's record gives it."""
        return {"file": self.path.name, "sha256": self.sha256}

    def build[Model](self, from_arrays: Callable[[Mapping[str, Array]], Model]) -> Model:
        """The model that `from_arrays` makes of the file. If the arrays do not fit it, the file is refused."""
        with _damage_refused(self.path):
            return from_arrays(self.arrays)


class Models:
    """The user's own models, and the shipped one of every other kind."""

    def __init__(self, paths: ModelPaths, kinds: Sequence[str]) -> None:
        """Refuses a file that is of none of `kinds`, since it would have no effect."""
        self.own: dict[str, ModelFile] = {}
        for path in [paths] if isinstance(paths, str | os.PathLike) else paths or []:
            file = ModelFile.read(Path(path))
            if file.kind not in kinds:
                raise Refusal(f"The model {path} is for the {file.kind}, not the {kinds[0]}. Give a {kinds[0]} model.")
            if self.own.setdefault(file.kind, file) is not file:
                raise Refusal(f"Two models were given for the {file.kind}. Give one.")

    def __getitem__(self, kind: str) -> ModelFile:
        return self.own.get(kind) or shipped(kind)


@cache
def shipped(kind: str) -> ModelFile:
    """The package's own model of a kind, read once in each process."""
    return ModelFile.read(Path(__file__).with_name(f"{kind}.npz"))


def is_model(path: Path) -> bool:
    """Whether the file is one of our models, so that it may be replaced."""
    try:
        return bool(ModelFile.read(path))
    except Refusal:
        return False


def save_model(path: PathLike, kind: str, arrays: Mapping[str, Array], seed: int, cases: Sequence[str]) -> None:
    """Writes a model, with the seed and the cases that it was trained from."""
    with atomically(Path(path)) as draft, draft.open("wb") as file:
        np.savez_compressed(file, format=FORMAT, kind=kind, seed=seed, cases=cases, **arrays)  # type: ignore[arg-type]


@contextmanager
def _damage_refused(path: Path) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except (
        ValueError,
        KeyError,
        IndexError,
        TypeError,
        OSError,
        EOFError,
        RuntimeError,
        MemoryError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise Refusal(
            f"The model {path} is damaged or not a SpinalSeg model ({error}). Copy or train it again."
        ) from error
