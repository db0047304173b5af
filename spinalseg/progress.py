"""Named steps: reported to the caller, and timed for the record."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

from spinalseg.errors import Cancelled

ProgressCallback = Callable[[str, float], None]
"""Takes the step's name and the share of the run that is done. It may raise to stop the run."""

TICK_SECONDS = 0.05


class Progress:
    """Tells a callback which step is running, and keeps each step's time in `seconds`."""

    def __init__(self, callback: ProgressCallback | None = None) -> None:
        self.seconds: dict[str, float] = {}
        self._callback = callback
        self._current = ("", 0.0)

    @contextmanager
    def step(self, name: str, done: float) -> Iterator[None]:
        """Names and times the block. `done` is the share of the run that lies before it."""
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


def on_two_cores[Part, Answer](
    work: Callable[[Part], Answer], parts: Sequence[Part], progress: Progress
) -> list[Answer]:
    """For array work, which frees the interpreter. Progress is reported from the calling thread only."""
    if len(parts) < 2:
        return [work(part) for part in parts]
    pool, answers = ThreadPoolExecutor(2), []
    try:
        for answer in pool.map(work, parts):
            answers.append(answer)
            progress.tick()
    finally:
        pool.shutdown(cancel_futures=True)  # So Cancel never waits for the queue.
    return answers


@contextmanager
def meanwhile[Answer](work: Callable[[ProgressCallback], Answer]) -> Iterator[Callable[[Progress], Answer]]:
    """Runs the work on the second core during the block, which gets a function that waits for the answer.

    If the block is left before that, the work stops at its next report of progress.
    """
    has_left = threading.Event()

    def stop_if_left(step: str, done: float) -> None:
        if has_left.is_set():
            raise Cancelled

    def answer(progress: Progress) -> Answer:
        while not wait([running], TICK_SECONDS).done:
            progress.tick()
        return running.result()

    with ThreadPoolExecutor(1) as second_core:
        running = second_core.submit(work, stop_if_left)
        try:
            yield answer
        finally:
            has_left.set()
