"""Trains a model."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from spinalseg import models
from spinalseg.errors import Refusal
from spinalseg.io.files import PathLike, require_writable
from spinalseg.progress import Progress, ProgressCallback

if TYPE_CHECKING:
    pass


def train(
    structure: Literal["canal", "cord"],
    cases: PathLike,
    output: PathLike,
    *,
    leave_out_fold: int | None = None,
    seed: int = 0,
    effort: float = 1.0,
    progress: ProgressCallback | None = None,
) -> None:
    """Trains a model for `model=`. `effort` scales the amount of training data."""
    from importlib.util import find_spec

    from spinalseg.training.cases import training_cases

    require_writable(Path(output))
    if not 0 < effort <= 20:
        raise Refusal("The effort must be above 0 and at most 20.")
    if structure == "canal":
        from spinalseg.training.canal import train_canal

        arrays = train_canal(
            training_cases(Path(cases), "ct", leave_out_fold), seed, effort, Progress(progress)
        ).to_arrays()
    else:
        if find_spec("sklearn") is None:
            raise Refusal('Training the cord needs scikit-learn. In the checkout, run: pip install ".[train]"')
        from spinalseg.training.cord import train_cord

        arrays = train_cord(
            training_cases(Path(cases), "mr", leave_out_fold), seed, effort, Progress(progress)
        ).to_arrays()
    models.save_model(output, structure, arrays)
