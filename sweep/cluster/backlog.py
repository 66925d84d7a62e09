"""The cases that one GPU model has yet to run."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import islice
from typing import Protocol

from sweep.cases.case import id_of
from sweep.ops.one_line import spec_of_line

MOST_LOSSES = 8
"""A case that was with this many lost actors is what kills them. It is left for a resume."""


class CaseSource(Protocol):
    @property
    def count(self) -> int:
        """For each GPU model."""

    def lines(self, model: str) -> Iterable[str]: ...

    def news(self, model: str, heard: int) -> Sequence[int]:
        """The flags of what a hunt has seen, after the first so many."""


class Backlog:
    def __init__(self, lines: Iterable[str], total: int, stored: set[str]) -> None:
        self.done = len(stored)
        self.abandoned: list[str] = []
        self._total = total
        self._fresh: Iterator[str] = (
            line for line in lines if not stored or id_of(spec_of_line(line)) not in stored
        )
        self._again: deque[str] = deque()
        self._suspects: deque[str] = deque()
        self._losses: Counter[str] = Counter()

    @property
    def left(self) -> int:
        return self._total - self.done - len(self.abandoned)

    def take(self, count: int, held: Set[str]) -> list[str]:
        """Up to `count` cases for an actor that has `held`.

        A case that was lost twice runs alone, so that one which kills actors takes no others with it.
        """
        if not count or (len(held) == 1 and self._is_suspect(*held)):
            return []
        if self._suspects and not held:
            return [self._suspects.popleft()]
        lines = [self._again.popleft() for _ in range(min(count, len(self._again)))]
        return lines + list(islice(self._fresh, count - len(lines)))

    def put_back(self, lines: Iterable[str], were_lost: bool = False) -> None:
        for line in lines:
            if were_lost:
                self._losses[line] += 1
            if self._losses[line] >= MOST_LOSSES:
                self.abandoned.append(line)
            else:
                (self._suspects if self._is_suspect(line) else self._again).append(line)

    def _is_suspect(self, line: str) -> bool:
        return self._losses[line] > 1
