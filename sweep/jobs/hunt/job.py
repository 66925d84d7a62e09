"""A hunt: a sweep that chooses its cases as it goes, and is finished when its time is up."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import pyarrow as pa

from sweep.cases.operation import Operation
from sweep.cluster.embedded.node import RayNode
from sweep.cluster.settings import Settings
from sweep.errors import CannotRun, Exit, OwnFault
from sweep.jobs.config_values import settings_of
from sweep.jobs.hunt import guide
from sweep.jobs.request import Request
from sweep.jobs.run import ProgressView, Sweep, shown
from sweep.ops.registry import operations
from sweep.report.terminal.hunt_text import KernelCount, hunt_lines
from sweep.rows.status import NOT_RUN
from sweep.store.learned import LearnedFiles
from sweep.wording import duration

USUAL_S, LEAST_INVESTIGATION_S = 600.0, 60.0
RECORD_S = 10.0
LONGEST_TICK_S = 5.0
"""A driver that was away for longer had been suspended."""


def investigation_s(hunt_s: float) -> float:
    return max(LEAST_INVESTIGATION_S, hunt_s / 2)


def operations_to_hunt(settings: Settings) -> list[Operation[Any]]:
    """Those that have a fuzzer, and that the settings do not rule out."""
    drawn = [each for each in operations() if type(each).draw is not Operation.draw]
    return [each for each in drawn if not (each.uses_frontend and settings.objection_to_frontend)]


class Hunt(Sweep):
    COLUMNS = tuple(dict.fromkeys([*Sweep.COLUMNS, *guide.COLUMNS]))

    def __init__(self, request: Request, note: Callable[[str], None], booting: RayNode | None = None) -> None:
        super().__init__(request, note, booting)
        self._files, self.own_faults = LearnedFiles(self.store), dict[str, str]()
        with ExitStack() as on_failure:
            on_failure.push(self.writer)
            self._guide = guide.Guide(self.writer, self._files.read(), operations_to_hunt(self.settings))
            on_failure.pop_all()
        own_limit_s = settings_of(self.writer.info.config).time_limit_s
        self.limit_s = self.settings.time_limit_s or own_limit_s or USUAL_S
        """For all its attempts together."""
        kernels = {" ".join(place): len(each.kernels) for place, each in self._guide.known.items()}
        record = self.writer.environment.get("hunt", {})
        self._kernels_before: dict[str, int] = record.get("kernels_before", kernels)
        self._seconds: float = record.get("seconds", 0.0)
        """Only time in which cases ran counts, so that a hunt which waited for a GPU still searches."""
        self._deadline = math.inf

    @property
    def _left_s(self) -> float:
        return max(0.0, self.limit_s - self._seconds)

    @property
    def _is_done(self) -> bool:
        return self.tally.rows > 0 and not self._left_s

    def _show(self, view: ProgressView, done: int, expected: int) -> None:
        view.count_down(done, self._left_s, self.tally.findings)

    def _kernel_counts(self) -> list[KernelCount]:
        counts = []
        for place, reached in self._guide.reached.items():
            known, before = self._guide.known[place], self._kernels_before.get(" ".join(place), 0)
            counts.append(KernelCount(*place, len(reached), before, len(known.kernels)))
        return counts

    def summary(self) -> str:
        results, kernels = shown(self.settings.results), self._kernel_counts()
        lines = hunt_lines(self.writer.info, self.tally, self._seconds, kernels, results)
        return "\n".join(lines) + self._set_aside()

    def exit_code(self) -> Exit:
        if self.own_faults:
            raise OwnFault.in_cases(self.own_faults)
        for label, statuses in self.tally.statuses.items() if self.is_finished else ():
            if statuses.keys() <= NOT_RUN:
                raise CannotRun(f"nothing could be checked on {label}: no plan ran")
        return super().exit_code()

    def _count(self, rows: pa.Table) -> None:
        super()._count(rows)
        self._guide.learn(rows)

    def _record_progress(self) -> None:
        self.writer.flush()
        record = {"seconds": self._seconds, "kernels_before": self._kernels_before}
        environment = self.writer.environment | {"hunt": record}
        self.writer.record(environment=environment, cases_expected=self.writer.info.cases_done)

    def _run_cases(self, stored: dict[str, set[str]], view: ProgressView, stop: Callable[[], bool]) -> bool:
        """The guide has learned what is `stored`, and gives none of it again."""
        if self._is_done:
            return True
        view.note(f"run {self.writer.info.run_id}: a hunt of {duration(self._left_s)}")
        with self._scheduler(self._guide, {}, view, stop) as scheduler:
            ticked_at = recorded_at = time.monotonic()

            def is_over() -> bool:
                nonlocal ticked_at, recorded_at
                before, ticked_at = ticked_at, time.monotonic()
                self._seconds += min(ticked_at - before, LONGEST_TICK_S) * scheduler.is_running_cases
                if ticked_at > recorded_at + RECORD_S:
                    recorded_at = ticked_at
                    self._record_progress()
                return self._is_done or stop()

            scheduler.run(is_over)
            self._record_progress()
            self._files.write(self._guide.learned())
            self.own_faults = scheduler.own_faults
        return self._is_done
