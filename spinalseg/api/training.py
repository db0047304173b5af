"""Trains a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from spinalseg import models
from spinalseg.errors import Refusal, one_of
from spinalseg.io.files import PathLike, require_writable
from spinalseg.progress import Progress, ProgressCallback

MAX_EFFORT = 20


@dataclass(frozen=True)
class Recipe:
    """What training one kind of model needs. `spinalseg.training.<kind>.train_<kind>` does it."""

    folders: tuple[str, ...]
    module: str | None = None  # One that SpinalSeg does not install by default,
    package: str = ""  # the package that has it,
    extra: str = ""  # and the optional extra that installs that.


RECIPES = {
    "canal": Recipe(("ct",)),
    "cord": Recipe(("mr",), "sklearn", "scikit-learn", "train"),
    "sac": Recipe(("mr", "spine"), "torch", "torch", "train-spine"),
    models.SPINE: Recipe(("ct", "mr", "spine"), "torch", "torch", "train-spine"),
}


def train(
    structure: str,
    cases: PathLike,
    output: PathLike,
    *,
    landmarks: Sequence[PathLike] = (),
    leave_out_fold: int | None = None,
    seed: int = 0,
    effort: float = 1.0,
    progress: ProgressCallback | None = None,
) -> None:
    """Train a model on your own cases, for the `model` argument of the other functions.

    Parameters
    ----------
    structure : {"canal", "cord", "sac", "spine"}
        The kind of model.
    cases : path
        A folder that is laid out as in docs/training.md.
    output : path
        The .npz file to write.
    landmarks : list of paths, optional
        Files of landmarks that add to the cases' own.
    leave_out_fold : {0, 1, 2}, optional
        Hold back this third of the subjects, to test on.
    seed : int
        The same cases and seed give the same model on one machine.
    effort : float
        Scales the amount of training. Use 0.02 for a quick trial of the layout.
    progress : callable, optional
        Called on your thread with the step's name and the share that is done. Raise `Cancelled` in it to stop.

    Raises
    ------
    Refusal
        If no case can be trained on, or if this kind needs scikit-learn or PyTorch and it is not installed.

    Examples
    --------
    >>> spinalseg.train("canal", "cases", "my-canal.npz", effort=0.02)
    """
    from spinalseg.training.cases import training_cases

    recipe = one_of(RECIPES, structure, "kind of model")
    require_writable(Path(output), models.is_model, landmarks)
    if not 0 < effort <= MAX_EFFORT:
        raise Refusal(f"The effort must be above 0 and at most {MAX_EFFORT}.")
    if not 0 <= seed < 2**63:
        raise Refusal("The seed must be a whole number from 0 to 2**63 - 1.")
    chosen = training_cases(Path(cases), recipe.folders, leave_out_fold, [Path(path) for path in landmarks])
    if recipe.module and find_spec(recipe.module) is None:
        raise Refusal(
            f'Training the {structure} needs {recipe.package}. In the checkout, run: pip install ".[{recipe.extra}]"'
        )
    teach = getattr(import_module(f"spinalseg.training.{structure}"), f"train_{structure}")
    arrays = teach(chosen, seed, effort, Progress(progress)).to_arrays()
    models.save_model(output, structure, arrays, seed, [f"{case.kind}/{case.name}" for case in chosen])
