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
    """Trains a "canal", "cord", "sac" or "spine" model for `model=`.

    `landmarks` are files that add to the cases' own. `effort` scales the amount of training.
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
