"""The cases that one GPU model has yet to run."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice

from sweep.cases.case import id_of
from sweep.cases.text import spec_of_line

MOST_LOSSES = 8
"""A case that was with this many lost actors is what kills them. It is left for a resume."""


class Backlog:
    def __init__(self, lines: Iterable[str], total: int, stored: set[str]) -> None:
        self.done = len(stored)
        self.abandoned: list[str] = []
        self._total = total
        self._fresh: Iterator[str] = (
            line for line in lines if not stored or id_of(spec_of_line(line)) not in stored
        )
        self._again: deque[str] = deque()
        self._losses: Counter[str] = Counter()

    @property
    def left(self) -> int:
        return self._total - self.done - len(self.abandoned)

    def take(self, count: int) -> list[str]:
        if count and self._again:
            # One by one, so that a case which kills actors does not take the same companions down each time.
            count = 1 if self._losses[self._again[0]] > 1 else min(count, len(self._again))
            return [self._again.popleft() for _ in range(count)]
        return list(islice(self._fresh, count))

    def put_back(self, lines: Iterable[str], were_lost: bool = False) -> None:
        for line in sorted(lines):
            if were_lost:
                self._losses[line] += 1
            (self.abandoned if self._losses[line] >= MOST_LOSSES else self._again).append(line)
