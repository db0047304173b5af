"""Named steps: reported to the caller, and timed for the record."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

ProgressCallback = Callable[[str, float], None]
"""Takes the step's name and the share of the run that is done. It may raise to stop the run."""


class Progress:
    def __init__(self, callback: ProgressCallback | None = None) -> None:
        self.seconds: dict[str, float] = {}
        self._callback = callback
        self._current = ("", 0.0)

    @contextmanager
    def step(self, name: str, done: float) -> Iterator[None]:
        self._current = (name, done)
        self.tick()
        start = time.perf_counter()
        yield
        self.seconds[name] = self.seconds.get(name, 0.0) + time.perf_counter() - start

    def tick(self) -> None:
        """Call inside long loops, so that a panel stays alive and Cancel acts quickly."""
        if self._callback:
            self._callback(*self._current)

    def pulse(self, step: str, done: float) -> None:
        """A callback for a run nested in the current step."""
        self.tick()
