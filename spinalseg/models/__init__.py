"""Trained parameters: plain arrays in an .npz file with a format version. Nothing in one can run as code."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np

from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Array
from spinalseg.io.files import PathLike, atomically, read_bytes

FORMAT = 1
MAX_UNPACKED_BYTES = 200e6

Model = TypeVar("Model")


def model_path(kind: str, path: PathLike | None = None) -> Path:
    return Path(path) if path else Path(__file__).with_name(f"{kind}.npz")


def identity(path: Path) -> dict[str, str]:
    return {"file": path.name, "sha256": hashlib.sha256(read_bytes(path)).hexdigest()}


def save_model(path: PathLike, kind: str, arrays: Mapping[str, Array]) -> None:
    with atomically(Path(path)) as draft, draft.open("wb") as file:
        np.savez_compressed(file, format=FORMAT, kind=kind, **arrays)  # type: ignore[arg-type]


def load_model(path: Path, kind: str, build: Callable[[Mapping[str, Array]], Model]) -> Model:
    content = io.BytesIO(read_bytes(path))
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(content).infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError("it unpacks to over 200 MB")
        content.seek(0)
        arrays = dict(np.load(content, allow_pickle=False))
        found_format, found_kind = int(arrays.pop("format")), str(arrays.pop("kind"))
        if found_format > FORMAT:
            raise Refusal(
                f"The model {path} has format {found_format}, newer than this release's {FORMAT}. Upgrade SpinalSeg."
            )
        if found_kind != kind:
            raise Refusal(f"The model {path} is for the {found_kind}, not the {kind}. Give a {kind} model.")
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("some of its numbers are not finite")
        return build(arrays)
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
