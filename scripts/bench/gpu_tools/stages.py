"""Seconds in each stage of one worker, on the GPU and off it, from the steps that it tells.

Arguments: CUDNN PLANS. The cases run twice and the second time counts, when every kernel is loaded.
"""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from sweep.backends.cudnn.backend import CudnnBackend
from sweep.measure.case_runner import CaseRunner
from sweep.measure.context import open_context
from sweep.measure.devices.turns import Turns
from sweep.measure.options import Options
from sweep.measure.task import Step, Task
from sweep.ops.one_line import parse_entry
from sweep.rows.outcome import Outcome

STAGES = {"computing": "data and reference", "running": "checks", "timing": "timing"}


class Clock(Turns):
    def __init__(self) -> None:
        super().__init__()
        self.seconds: dict[str, float] = defaultdict(float)
        self._stage, self._since, self._depth = "other", time.perf_counter(), 0

    def _lap(self) -> None:
        before, self._since = self._since, time.perf_counter()
        self.seconds[self._stage if self._depth else "off the GPU"] += self._since - before

    def notify(self, news: Step | Outcome) -> None:
        if isinstance(news, Step):
            self._lap()
            self._stage = STAGES.get(news.what.split()[0], "other")

    @contextmanager
    def turn(self) -> Iterator[None]:
        self._lap()
        self._depth += 1
        try:
            yield
        finally:
            self._lap()
            self._depth -= 1
            self.follows_another = True  # as among lanes, where the spare context is seldom needed


def main(cudnn: str, plans: str) -> None:
    tasks, clock = [Task(parse_entry(line), "graph") for line in sys.stdin], Clock()
    runner = CaseRunner(open_context(CudnnBackend(cudnn), Options(plans=plans), turns=clock), clock.notify)
    for _ in range(2):
        clock.seconds.clear()
        for task in tasks:
            runner.measure(task)
    print(json.dumps(clock.seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
