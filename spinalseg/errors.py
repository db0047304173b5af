"""The two ways in which a run ends without a result."""

from collections.abc import Mapping
from typing import TypeVar

Choice = TypeVar("Choice")


class Refusal(ValueError):
    """The input cannot give a right result. The message names the cause and the remedy."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the run."""


def one_of(choices: Mapping[str, Choice], name: object, kind: str) -> Choice:
    """The choice of that name, or a refusal that lists the right ones."""
    if not isinstance(name, str) or name not in choices:
        listed = " or ".join(f'"{each}"' for each in choices)
        raise Refusal(f'There is no {kind} "{name}". Choose {listed}.')
    return choices[name]
