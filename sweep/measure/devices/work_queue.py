"""Device work that the host prepares ahead, and issues in one go when a result is needed."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sweep.measure.devices.turns import Turns
from sweep.measure.task import Notify, Step
from sweep.rows.outcome import Outcome

Work = Callable[[], object]
WAITING = Step("waiting for its turn on the device", math.inf)
"""The process whose turn it is has a deadline."""
FIRST_LIMIT_S = 60.0


class WorkQueue:
    """Work keeps the step in which it was added, so that a crash or a hang is laid on the right plan."""

    def __init__(self, turns: Turns, wait: Callable[[], None]) -> None:
        """`wait` returns once the device has done all that was issued."""
        self._turns, self._wait = turns, wait
        self._notify: Notify = lambda news: None
        self._step = Step("starting", FIRST_LIMIT_S)
        self._parts: list[tuple[Step, list[Work]]] = []

    def following(self, notify: Notify) -> Notify:
        """Use the result in place of `notify`."""

        def tell(news: Step | Outcome) -> None:
            if isinstance(news, Step):
                self._step = news
            notify(news)

        self._notify = notify
        return tell

    def add(self, work: Work) -> None:
        if not self._parts or self._parts[-1][0] is not self._step:
            self._parts.append((self._step, []))
        self._parts[-1][1].append(work)

    @contextmanager
    def alone(self) -> Iterator[None]:
        self._notify(WAITING)
        with self._turns.turn():
            self._notify(self._step)
            yield

    def issue(self) -> None:
        """Returns when all is done. If any work raises, the rest is dropped."""
        parts, current, self._parts = self._parts, self._step, []
        if not parts:
            return
        self._step = parts[0][0]
        with self.alone():
            for step, works in parts:
                if step is not self._step:
                    self._step = step
                    self._notify(step)
                for work in works:
                    work()
                self._wait()
        if current is not self._step:
            self._step = current
            self._notify(current)
