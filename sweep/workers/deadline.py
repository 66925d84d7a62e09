"""The time that a worker has had for its step. Time in which it was paused does not count."""

import time
from contextlib import suppress

import psutil

GLANCE_S = 0.1
"""How often the owner looks at a silent worker."""
LONGEST_GLANCE_S = 3 * GLANCE_S
"""An owner that was away for longer was itself paused, most likely along with its worker."""
STOPPED_LIMIT_S = 600.0
"""A worker that stays stopped for so long, while its owner runs, has been forgotten."""
_STOPPED = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)


class Deadline:
    """For one wait of the owner's. It adds up glances, since the clock runs on through a pause."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._glanced_at, self._posted_at = time.monotonic(), 0.0
        self._running_s = self._stopped_s = 0.0
        self.saw_pause = False

    def glance(self) -> float:
        """The seconds since the last glance that count. Call it after every wait."""
        before, self._glanced_at = self._glanced_at, time.monotonic()
        self.saw_pause |= self._glanced_at - before > LONGEST_GLANCE_S
        return min(self._glanced_at - before, LONGEST_GLANCE_S)

    def has_passed(self, posted_at: float, limit_s: float) -> bool:
        """Glance at a worker that is silent, and on the step that it posted at that time."""
        seconds = self.glance()
        if posted_at != self._posted_at:
            self._posted_at, self._running_s, self._stopped_s = posted_at, 0.0, 0.0
            seconds = min(seconds, self._glanced_at - posted_at)
        # It may be waiting for a builder. Finding those reads all of /proc, which few steps are worth.
        if self._is_stopped(with_children=self._running_s > limit_s / 2):
            self._stopped_s += seconds
            self.saw_pause = True
        else:
            self._running_s, self._stopped_s = self._running_s + seconds, 0.0
        return self._running_s > limit_s

    @property
    def is_left_stopped(self) -> bool:
        return self._stopped_s > STOPPED_LIMIT_S

    def _is_stopped(self, with_children: bool) -> bool:
        with suppress(psutil.Error):  # One of them has just ended.
            worker = psutil.Process(self._pid)
            family = [worker, *(worker.children(recursive=True) if with_children else ())]
            return any(each.status() in _STOPPED for each in family)
        return False
