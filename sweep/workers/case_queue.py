"""The cases that one device has been given: which lane runs which, and when. Its owner holds the lock."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from sweep.workers.remeasure import Measured

MOST_BUILDING = 96
"""Cases that wait for their plans to be compiled, over all lanes of a device."""
HOLD_S, IDLE_S = 120.0, 0.3
"""Cases that wait for fresh processes get them after this long, or when no case has come for this long."""


@dataclass(eq=False)
class LaneState:
    building: deque[str] = field(default_factory=deque)
    ready: deque[str] = field(default_factory=deque)
    busy_since: float | None = None


@dataclass(frozen=True)
class Build:
    lines: list[str]
    may_wait: bool
    """The lane has nothing else to do."""


@dataclass(frozen=True)
class Run:
    lines: list[str]


@dataclass(frozen=True)
class FinishHeld:
    batch: list[Measured]


Assignment = Build | Run | FinishHeld


class CaseQueue:
    def __init__(self, lanes: int, kills: Callable[[str], bool] = lambda _: False) -> None:
        """`kills` tells the cases that are expected to end their worker."""
        self._kills = kills
        self.lanes = [LaneState() for _ in range(lanes)]
        self.stretch, self.builds_ahead = 1, True
        """How many cases a lane runs at once, and whether it builds their plans in an earlier assignment."""
        self._fresh: deque[str] = deque()
        self._held: list[Measured] = []
        self._release_at = self._moved_at = 0.0

    def __len__(self) -> int:
        """The cases that could run now."""
        return len(self._fresh) + sum(len(lane.ready) for lane in self.lanes)

    def add(self, lines: list[str]) -> None:
        self._fresh += lines

    def mark_ready(self, lane: LaneState, lines: list[str]) -> None:
        lane.ready.extendleft(reversed(_removed(lane.building, lines)))

    def leave_to_builder_processes(self, lane: LaneState, is_theirs: Callable[[str], bool]) -> None:
        """Only the first lane starts those. They keep the cores busy, so more lanes would gain nothing."""
        for lines in (lane.building, self._fresh):
            self.lanes[0].ready += _removed(lines, list(filter(is_theirs, lines)))

    def hold(self, measured: list[Measured]) -> None:
        if not self._held:
            self._release_at = time.monotonic() + HOLD_S
        self._held += measured

    def is_stuck(self, seconds: float) -> bool:
        """Whether every lane that could go on has been on one assignment for this long."""
        needed = [lane for lane in self.lanes if self._fresh or lane.ready or lane.building]
        since = time.monotonic() - seconds
        return bool(needed) and all(lane.busy_since and lane.busy_since < since for lane in needed)

    def take_all(self) -> list[str]:
        queues = [self._fresh, *(each for lane in self.lanes for each in (lane.ready, lane.building))]
        return [line for each in queues for line in _taken(each, len(each))]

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
        now, is_idle = (
            time.monotonic(),
            not len(self) and not any(each.busy_since or each.building for each in self.lanes),
        )
        if now < self._release_at and not (is_idle and now >= self._moved_at + IDLE_S):
            return None
        held, self._held = self._held, []
        return FinishHeld(held)

    def _cases_for(self, lane: LaneState) -> Assignment | None:
        if (lane.ready and not self._would_lose_builds(lane, lane.ready)) or not self.builds_ahead:
            lines = _taken(lane.ready or self._fresh, self.stretch)
            return Run(lines) if lines else None
        has_room = not lane.ready and len(lane.building) * len(self.lanes) < MOST_BUILDING
        new = _taken(self._fresh, has_room and not self._would_lose_builds(lane, self._fresh))
        lane.building += new
        return Build(list(lane.building), may_wait=not new) if lane.building else None

    def _would_lose_builds(self, lane: LaneState, lines: deque[str]) -> bool:
        """Whether the first of them would end a worker that is compiling."""
        return bool(lane.building and lines) and self._kills(lines[0])


def _removed(lines: deque[str], wanted: list[str]) -> list[str]:
    """Some may have been handed back meanwhile."""
    found = [line for line in wanted if line in lines]
    for line in found:
        lines.remove(line)
    return found


def _taken(lines: deque[str], most: int) -> list[str]:
    return [lines.popleft() for _ in range(min(most, len(lines)))]
