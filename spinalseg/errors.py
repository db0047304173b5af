"""The two ways in which a run ends without a result."""

from collections.abc import Mapping


class Refusal(ValueError):
    """Raised when the input cannot give a right result. The message names the cause and the remedy.

    Examples
    --------
    >>> try:
    ...     spinalseg.segment_cord("demo/phantom-ct.nii.gz")
    ... except spinalseg.Refusal as refusal:
    ...     print(refusal)
    The values are Hounsfield units: this is a CT, which hides the cord. Segment the canal instead.
    """

    def for_storing(self) -> str:
        """The message for a table or a sheet."""
        return str(self)


class FileRefusal(Refusal):
    """One that names a DICOM file. The name may be the patient's, so it is shown to the user but never stored."""

    def __init__(self, template: str, files: str, stand_in: str) -> None:
        super().__init__(template, files, stand_in)

    def for_storing(self) -> str:
        """The message with a stand-in for the file's name."""
        return str(self.args[0].replace("{}", self.args[2]))

    def __str__(self) -> str:
        return str(self.args[0].replace("{}", self.args[1]))


class Cancelled(Exception):
    """Raise this in a progress callback to stop the run. It reaches your own code, and no file is written.

    Examples
    --------
    >>> def stop(step, share_done):
    ...     raise spinalseg.Cancelled(step)
    >>> try:
    ...     spinalseg.segment_canal("demo/phantom-ct.nii.gz", progress=stop)
    ... except spinalseg.Cancelled as step:
    ...     print("Stopped at:", step)
    Stopped at: Reading
    """


def one_of[Choice](choices: Mapping[str, Choice], name: object, kind: str) -> Choice:
    """The choice of that name, or a refusal that lists the right ones."""
    if not isinstance(name, str) or name not in choices:
        listed = " or ".join(f'"{each}"' for each in choices)
        raise Refusal(f'There is no {kind} "{name}". Choose {listed}.')
    return choices[name]
