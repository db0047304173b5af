"""The two ways in which a run ends without a result."""

from collections.abc import Mapping
from typing import TypeVar

Choice = TypeVar("Choice")


class Refusal(ValueError):
    """The input cannot give a right result. The message names the cause and the remedy."""

    def for_storing(self) -> str:
        """The message for a table or a sheet."""
        return str(self)


class FileRefusal(Refusal):
    """One that names a DICOM file. The name may be the patient's, so it is shown to the user but never stored."""

    def __init__(self, template: str, files: str, stand_in: str) -> None:
        super().__init__(template, files, stand_in)

    def for_storing(self) -> str:
        return str(self.args[0].replace("{}", self.args[2]))

    def __str__(self) -> str:
        return str(self.args[0].replace("{}", self.args[1]))


class Cancelled(Exception):
    """Raised by a progress callback to stop the run."""


def one_of(choices: Mapping[str, Choice], name: object, kind: str) -> Choice:
    """The choice of that name, or a refusal that lists the right ones."""
    if not isinstance(name, str) or name not in choices:
        listed = " or ".join(f'"{each}"' for each in choices)
        raise Refusal(f'There is no {kind} "{name}". Choose {listed}.')
    return choices[name]
