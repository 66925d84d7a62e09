"""The cases that one device has been given: which lane runs which, and when. Its owner holds the lock."""

import time
from collections import deque
from dataclasses import dataclass, field
from itertools import islice

from sweep.workers.remeasure import Measured

COMPILED_AT_ONCE = 96
"""Cases with plans to compile that the lanes of a device have in hand, all together."""
HOLD_S, IDLE_S = 120.0, 0.3
"""Cases that wait for fresh processes get them after this long, or when no case has come for this long."""


@dataclass(eq=False)
class LaneState:
    claimed: deque[str] = field(default_factory=deque)
    """Cases whose plans this lane builds side by side."""
    busy_since: float | None = None


@dataclass(frozen=True)
class Assignment:
    lines: list[str] = field(default_factory=list)
    is_claimed: bool = False
    """If not, the cases may still turn out to need compiling."""
    held: list[Measured] = field(default_factory=list)


class CaseQueue:
    def __init__(self, lanes: int) -> None:
        self.lanes = [LaneState() for _ in range(lanes)]
        self.stretch = 1
        """Cases in an assignment."""
        self._fresh: deque[str] = deque()
        self._to_compile: deque[str] = deque()
        self._held: list[Measured] = []
        self._release_at = self._moved_at = 0.0

    def __len__(self) -> int:
        return sum(map(len, self._waiting))

    @property
    def _waiting(self) -> list[deque[str]]:
        return [self._fresh, self._to_compile, *(lane.claimed for lane in self.lanes)]

    def add(self, lines: list[str]) -> None:
        self._fresh += lines

    def add_for_builder_processes(self, lines: list[str]) -> None:
        """Only the first lane starts those. They keep the cores busy, so more lanes would gain nothing."""
        self.lanes[0].claimed += lines

    def postpone(self, lines: list[str]) -> None:
        self._to_compile += lines

    def hold(self, measured: list[Measured]) -> None:
        if not self._held:
            self._release_at = time.monotonic() + HOLD_S
        self._held += measured

    def claimed_by(self, lane: LaneState, most: int) -> list[str]:
        return list(islice(lane.claimed, most))

    def is_stuck(self, seconds: float) -> bool:
        """Whether every lane that could go on has been on one assignment for this long."""
        now, has_unclaimed = time.monotonic(), bool(self._fresh or self._to_compile)
        needed = [lane for lane in self.lanes if has_unclaimed or lane.claimed]
        return bool(needed) and all(lane.busy_since and now > lane.busy_since + seconds for lane in needed)

    def take_all(self) -> list[str]:
        lines = [line for waiting in self._waiting for line in waiting]
        for waiting in self._waiting:
            waiting.clear()
        return lines

    def finish(self, lane: LaneState) -> None:
        lane.busy_since, self._moved_at = None, time.monotonic()

    def next_for(self, lane: LaneState) -> Assignment | None:
        if assignment := self._held_for(lane) or self._cases_for(lane):
            lane.busy_since = time.monotonic()
        return assignment

    def _held_for(self, lane: LaneState) -> Assignment | None:
        """One lane takes them all, so that they share its fresh processes."""
        if not self._held or lane is not self.lanes[0]:
            return None
        now, is_idle = time.monotonic(), not len(self) and not any(each.busy_since for each in self.lanes)
        if now < self._release_at and not (is_idle and now >= self._moved_at + IDLE_S):
            return None
        held, self._held = self._held, []
        return Assignment(held=held)

    def _cases_for(self, lane: LaneState) -> Assignment | None:
        share, waiting = -(-COMPILED_AT_ONCE // len(self.lanes)), len(self._to_compile)
        if not lane.claimed and (waiting >= share or not self._fresh):
            free_lanes = sum(not each.claimed for each in self.lanes)
            lane.claimed += _taken(self._to_compile, share if self._fresh else -(-waiting // free_lanes))
        lines = _taken(source := lane.claimed or self._fresh, self.stretch)
        return Assignment(lines, source is lane.claimed) if lines else None


def _taken(lines: deque[str], most: int) -> list[str]:
    return [lines.popleft() for _ in range(min(most, len(lines)))]
