"""Seconds in each stage of a worker, taken from the steps that it tells. Arguments: CUDNN PLANS."""

import json
import sys
import time
from collections import defaultdict

from sweep.backends.cudnn.backend import CudnnBackend
from sweep.cases.text import parse_entry
from sweep.cluster.station import LOOK_AHEAD, LOOK_AHEAD_AT_FEW_PLANS
from sweep.measure.options import Options
from sweep.measure.rig import open_rig
from sweep.measure.runner import Runner
from sweep.measure.task import Step, Task
from sweep.rows.outcome import Outcome

STAGES = {
    "building": "plans",
    "asking": "plans",
    "listing": "plans",
    "setting": "data",
    "computing": "reference",
    "running": "checks",
    "timing": "timing",
}


class Clock:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._stage, self._since = "plans", time.perf_counter()

    def tell(self, news: Step | Outcome) -> None:
        now = time.perf_counter()
        self.seconds[self._stage] += now - self._since
        self._stage, self._since = STAGES[news.what.split()[0]] if isinstance(news, Step) else "plans", now


def main(cudnn: str, plans: str) -> None:
    tasks = [Task(parse_entry(line), "graph") for line in sys.stdin]
    rig, size = (
        open_rig(CudnnBackend(cudnn), Options(plans=plans)),
        LOOK_AHEAD.get(plans, LOOK_AHEAD_AT_FEW_PLANS),
    )
    clock = Clock()
    runner = Runner(rig, clock.tell)
    for start in range(0, len(tasks), size):
        runner.look_ahead(tasks[start : start + size])
        for task in tasks[start : start + size]:
            runner.measure(task)
    print(json.dumps(clock.seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
