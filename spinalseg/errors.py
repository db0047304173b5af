"""The two ways in which a run ends without a result."""


class Refusal(ValueError):
    """The input cannot give a right result. The message names the cause and the remedy."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the run."""
