"""Calls that need the cluster's head.

While the head is gone Ray blocks such a call, deaf to signals, and after a minute ends the process with
exit 1, which would read as a finding. So each runs in a thread that the driver can walk away from.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import ClassVar, TypeVar

from sweep.errors import CannotRun

T = TypeVar("T")

PATIENCE_S = 30.0
PATIENCE_WHEN_STOPPING_S = 3.0


class HeadLost(CannotRun):
    pass


class Head:
    was_abandoned: ClassVar[bool] = False
    """A thread is stuck in Ray, whose destructors would crash under it: leave by `os._exit`."""

    def __init__(self, stop: Callable[[], bool]) -> None:
        self._stop = stop
        self._loss: str | None = None

    def call(self, function: Callable[[], T], patience_s: float | None = None) -> T:
        """Raises HeadLost, and from then on at once."""
        if self._loss:
            raise HeadLost(self._loss)
        future: Future[T] = Future()

        def work() -> None:
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        waited_s = 0.0  # Counted, since the clock runs on while a job is suspended.
        while not wait([future], 0.1).done:
            waited_s += 0.1
            limit_s = PATIENCE_WHEN_STOPPING_S if self._stop() else patience_s or PATIENCE_S
            if waited_s > limit_s:
                self._loss = f"Ray's head gave no answer in {limit_s:g} s"
                Head.was_abandoned = True
                raise HeadLost(self._loss)
        return future.result()
