"""Tell how a long expansion is getting on, and end one that outlasts the time limit."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from sweep.wording import duration

T = TypeVar("T")
NOTE_INTERVAL_S = 5.0
LEAST_TIME_S = 2.0
"""An expansion always gets this long, so that even a short time limit leaves a run to resume."""


class OutOfTime(Exception):
    """The message says how far the expansion came."""


class Pace:
    def __init__(self, note: Callable[[str], object] = lambda _: None, deadline: float = math.inf) -> None:
        """`deadline` is a time of `time.monotonic`."""
        now = time.monotonic()
        self._note, self._deadline = note, max(deadline, now + LEAST_TIME_S)
        self._note_at = now + NOTE_INTERVAL_S

    def watch(self, items: Iterable[T], what: str, total: int | None = None) -> Iterator[T]:
        """`what` follows their count, as in `12 of 40 combinations expanded`."""
        began = time.monotonic()
        for done, item in enumerate(items):
            if (now := time.monotonic()) >= min(self._note_at, self._deadline):
                state = f"{done:,} of {total:,} {what}" if total else f"{done:,} {what}"
                if now >= self._deadline:
                    raise OutOfTime(state)
                left = (
                    f", about {duration((now - began) * (total / done - 1))} left" if total and done else ""
                )
                self._note(f"making the cases: {state}{left}")
                self._note_at = now + NOTE_INTERVAL_S
            yield item
