"""A hunt: a sweep that chooses its cases as it goes, and is finished when its time is up."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from sweep.cases.operation import Operation
from sweep.cluster.embedded.node import RayNode
from sweep.cluster.settings import Settings
from sweep.errors import Exit, OwnFault
from sweep.jobs.config_values import settings_of
from sweep.jobs.hunt import guide
from sweep.jobs.request import Request
from sweep.jobs.run import ProgressView, Sweep, shown
from sweep.ops.registry import operations
from sweep.report.terminal.hunt_text import KernelCount, hunt_lines
from sweep.store.learned import LearnedFiles
from sweep.wording import duration

USUAL_S, LEAST_INVESTIGATION_S = 600.0, 60.0
RECORD_S = 10.0


def investigation_s(hunt_s: float) -> float:
    return max(LEAST_INVESTIGATION_S, hunt_s / 2)


def operations_to_hunt(settings: Settings) -> list[Operation[Any]]:
    """Those that have a fuzzer, and that the settings do not rule out."""
    drawn = [each for each in operations() if type(each).draw is not Operation.draw]
    return [each for each in drawn if not (each.uses_frontend and settings.objection_to_frontend)]


@dataclass(frozen=True)
class _ByTheClock:
    """Shows how many cases there will be at the pace so far."""

    view: ProgressView
    share_of_time: Callable[[], float]

    def note(self, text: str) -> None:
        self.view.note(text)

    def update(self, done: int, expected: int, findings: int) -> None:
        self.view.update(done, max(done, int(done / self.share_of_time())), findings)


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
        self._record: dict[str, Any] = self.writer.environment.get("hunt") or {
            "seconds": 0.0,
            "kernels_before": {
                " ".join(place): len(each.kernels) for place, each in self._guide.known.items()
            },
        }
        self._began_at = self._started_at - self._record["seconds"]
        self._deadline = self._began_at + self.limit_s

    @property
    def seconds(self) -> float:
        return float(self._record["seconds"])

    def _kernel_counts(self) -> list[KernelCount]:
        counts = []
        for place, reached in self._guide.reached.items():
            known, before = self._guide.known[place], self._record["kernels_before"].get(" ".join(place), 0)
            counts.append(KernelCount(*place, len(reached), before, len(known.kernels)))
        return counts

    def summary(self) -> str:
        results, kernels = shown(self.settings.results), self._kernel_counts()
        lines = hunt_lines(self.writer.info, self.tally, self.seconds, kernels, results)
        return "\n".join(lines) + self._set_aside()

    def exit_code(self) -> Exit:
        if self.own_faults:
            raise OwnFault.in_cases(self.own_faults)
        return super().exit_code()

    def _count(self, rows: pa.Table) -> None:
        super()._count(rows)
        self._guide.learn(rows)

    def _record_progress(self) -> None:
        self.writer.flush()
        self._record = self._record | {"seconds": round(time.monotonic() - self._began_at, 1)}
        environment = self.writer.environment | {"hunt": self._record}
        self.writer.record(environment=environment, cases_expected=self.writer.info.cases_done)

    def _run_cases(self, stored: dict[str, set[str]], view: ProgressView, stop: Callable[[], bool]) -> bool:
        """The guide has learned what is `stored`, and gives none of it again."""
        if self.seconds >= self.limit_s:
            return bool(self.tally.rows)
        view.note(f"run {self.writer.info.run_id}: a hunt of {duration(self.limit_s - self.seconds)}")

        def tick() -> bool:
            if time.monotonic() > self._began_at + self.seconds + RECORD_S:
                self._record_progress()
            return stop()

        def share_of_time() -> float:
            return (time.monotonic() - self._started_at) / (self._deadline - self._started_at)

        with self._scheduler(self._guide, {}, _ByTheClock(view, share_of_time), stop) as scheduler:
            scheduler.run(tick)
            is_time_up = time.monotonic() > self._deadline
            self._record_progress()
            self._files.write(self._guide.learned())
            self.own_faults = scheduler.own_faults
        return is_time_up and bool(self.tally.rows)
