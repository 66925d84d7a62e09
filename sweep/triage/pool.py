"""Several workers on one GPU. A probe is mostly compiling and restarting, which go side by side."""

import os
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import Any, Self, TypeVar

from sweep.cluster.gpus import is_exclusive
from sweep.cluster.seat import Seat
from sweep.triage.sketch import elements
from sweep.triage.target import Target

T = TypeVar("T")

MOST_WORKERS = 6
"""Each takes up to an eighth of the GPU's memory."""
LARGE_ELEMENTS = 1 << 27
"""A case beyond this may need the memory that further workers would take."""
CLOSING_S = 2.0


def usual_workers(target: Target) -> int:
    if is_exclusive() or elements(target.case) > LARGE_ELEMENTS:
        return 1
    return min(MOST_WORKERS, len(os.sched_getaffinity(0)))


class Pool:
    """Each thread owns a bench, since a worker dies with the thread that started it."""

    def __init__(self, target: Target, workers: int) -> None:
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[Seat], Any]] | None] = queue.SimpleQueue()
        self._lock, self._standing = threading.Lock(), workers
        self._threads = [
            threading.Thread(target=self._serve, args=[target], daemon=True) for _ in range(workers)
        ]
        for thread in self._threads:
            thread.start()

    def _serve(self, target: Target) -> None:
        try:
            bench = target.bench()
        except Exception as error:
            with self._lock:
                self._standing -= 1
                is_last = not self._standing
            while is_last and (job := self._jobs.get()):
                if job[0].set_running_or_notify_cancel():
                    job[0].set_exception(error)
            return
        with bench:
            while job := self._jobs.get():
                future, work = job
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(work(bench.seat(0)))
                    except Exception as error:
                        future.set_exception(error)

    def submit(self, work: Callable[[Seat], T]) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((future, work))
        return future

    def run(self, works: Sequence[Callable[[Seat], T]], deadline: float) -> list[T | None]:
        """None for what is not done by `deadline`, on the monotonic clock."""
        if time.monotonic() >= deadline:
            return [None] * len(works)
        futures = list(map(self.submit, works))
        try:
            done, _ = wait(futures, deadline - time.monotonic())
        finally:
            for future in futures:
                future.cancel()
        return [future.result() if future in done else None for future in futures]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """A worker that hangs is not waited for: it ends at its own limit, or with this process."""
        for _thread in self._threads:
            self._jobs.put(None)
        deadline = time.monotonic() + CLOSING_S
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))
