"""Where the cases run: in this process, in worker processes, or on a Dask cluster."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    wait,
)
from contextlib import contextmanager
from importlib.util import find_spec

from spinalseg.errors import Refusal

_POLL_SECONDS = 1.0
_THREAD_LIMITS = (
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)


def run_all[Task](
    work: Callable[[Task], None], tasks: Iterable[Task], jobs: int, scheduler: str | None
) -> Iterator[tuple[Task, BaseException | None]]:
    """Yields each task as it ends, with what killed its worker, if anything did. With no jobs, they run here."""
    if scheduler:
        with _cluster(scheduler) as (executor, slots, is_open):
            yield from _on_lanes(work, tasks, lambda: executor, slots, is_open)
    elif jobs:
        with _one_thread_each():
            yield from _on_lanes(work, tasks, _worker, jobs)
    else:
        for task in tasks:
            work(task)
            yield task, None


def _on_lanes[Task](
    work: Callable[[Task], None],
    tasks: Iterable[Task],
    new_lane: Callable[[], Executor],
    count: int,
    is_open: Callable[[], bool] = lambda: True,
) -> Iterator[tuple[Task, BaseException | None]]:
    """Each lane runs one task at a time, so a worker that dies takes only its own task with it.

    A task that is handed to a cluster just as it closes never ends, so `is_open` is asked while waiting.
    """
    idle, waiting = [new_lane() for _ in range(count)], list(tasks)[::-1]
    running: dict[Future[None], tuple[Task, Executor]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                lane = idle.pop()
                try:
                    running[lane.submit(work, waiting[-1])] = waiting[-1], lane
                    waiting.pop()
                except BrokenExecutor:
                    idle.append(new_lane())
            done = wait(running, _POLL_SECONDS, FIRST_COMPLETED).done
            if not done and not is_open():
                raise CancelledError
            for future in done:
                task, lane = running.pop(future)
                idle.append(lane)
                yield task, future.exception()
    finally:
        for lane in {*idle, *(lane for _, lane in running.values())}:
            lane.shutdown(wait=is_open())


def _worker() -> Executor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _die_with_parent)


def _die_with_parent() -> None:
    """A killed batch must not leave workers writing into the folder that its next run uses."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _one_thread_each() -> Iterator[None]:
    """Workers read these as they start. Threads of their own would fight over the cores."""
    added = [name for name in _THREAD_LIMITS if name not in os.environ]
    os.environ.update(dict.fromkeys(added, "1"))
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int, Callable[[], bool]]]:
    if find_spec("distributed") is None:
        raise Refusal('--scheduler needs Dask. In the checkout, run: pip install ".[cluster]"')
    from distributed import Client

    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise Refusal(f"No Dask scheduler answers at {address}. Start one, or check the address.") from error
    try:
        with client:
            slots = max(sum(client.nthreads().values()), 1)
            yield client.get_executor(pure=False), slots, lambda: client.status not in ("closing", "closed")
    except Refusal:
        raise
    except Exception as error:  # What Dask raises depends on the call that the closing interrupts.
        if client.status == "running" and not isinstance(error, CancelledError | OSError):
            raise
        raise Refusal(
            f"The Dask cluster at {address} closed before the batch was done. "
            "Start it again and run the same command: the finished scans are kept."
        ) from error
