"""Turn cases into final rows on one device: every version, suspects measured again, findings vouched for."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from sweep.backends.registry import backend_class
from sweep.cases.entry import Entry
from sweep.cluster.bench import Bench
from sweep.cluster.gpus import Watch
from sweep.cluster.suspects import Measured, settle
from sweep.cluster.worker import DeviceUnusable
from sweep.measure.options import Options
from sweep.measure.selection import apis_for
from sweep.measure.task import Task
from sweep.rows.row import Context, Row, make_row

USUAL_PLANS = 30
LOOK_AHEAD = {"heuristic": 96, "engines": 96, "knobs": 0}
"""Cases whose plans are built side by side. Under `knobs`, one case has enough to fill the cores."""
LOOK_AHEAD_AT_FEW_PLANS = 256


@dataclass(frozen=True)
class Job:
    """What every station of a run is given."""

    run_id: str
    backend: str
    libraries: tuple[str | None, ...]
    apis: tuple[str, ...]
    options: Options
    cases: int
    sweep_version: str

    @property
    def look_ahead(self) -> int:
        return LOOK_AHEAD.get(self.options.plans_text, LOOK_AHEAD_AT_FEW_PLANS)


class Station:
    def __init__(self, job: Job, bench: Bench) -> None:
        self._job, self._bench = job, bench
        self._offered = backend_class(job.backend).apis
        self._watch = Watch(bench.origins[0].gpu_uuid)
        self._comparisons = job.cases * len(job.apis) * (1 if job.options.plans == "default" else USUAL_PLANS)

    def _tasks(self, entries: list[Entry]) -> list[Task]:
        job = self._job
        return [
            Task(entry, api)
            for entry in entries
            for api in apis_for(entry, job.options, job.apis, self._offered)
        ]

    def _look_ahead(self, version: int, due: list[Task], queued: Callable[[], list[Entry]]) -> None:
        bench, count = self._bench, len(self._bench.labels)
        if not self._job.look_ahead:
            return
        if bench.is_exclusive and count > 1:  # A version's process ends with its turn.
            bench.look_ahead([version], due, list)
        elif version == 0:
            bench.look_ahead(range(count), due, lambda: self._tasks(queued()))

    def _vouch(self, version: int, batch: list[Measured]) -> None:
        """Findings stand as they are only if their process still gets a known-good case right."""
        bench, api = self._bench, self._offered[0]
        has_findings = any(each.is_finding for measured in batch for each in measured.outcomes[version])
        if not has_findings or not bench.canary_failure(version, api):
            return
        if ailment := bench.ailment(api):
            raise DeviceUnusable(ailment)
        for measured in batch:
            measured.outcomes[version] = [
                bench.seat(version).confirmed(measured.task, each) if each.is_finding else each
                for each in measured.outcomes[version]
            ]
        bench.seat(version).vacate()

    def examine(self, entries: list[Entry], queued: Callable[[], list[Entry]] = list) -> list[Row]:
        """`queued` gives the cases that will likely come next.

        Raises DeviceUnusable, and gives no rows, if the device turns out to be sick.
        """
        job, bench, started_at = self._job, self._bench, datetime.now(UTC)
        batch = [Measured(task, []) for task in self._tasks(entries)]
        noticed: list[tuple[str, ...]] = []
        for version in range(len(bench.labels)):
            self._look_ahead(version, [each.task for each in batch], queued)
            for measured in batch:
                measured.outcomes.append(bench.seat(version).measure(measured.task))
            noticed.append(self._watch.disturbances(our_processes=len(bench.labels)))
        if not job.options.num_test:
            settle(bench, batch, self._comparisons, by_engine=job.options.plans == "engines")
        for version in range(len(bench.labels)):
            self._vouch(version, batch)
        seed, plans, rows = job.options.seed, job.options.plans_text, []
        for measured in batch:
            for version, outcomes in enumerate(measured.outcomes):
                label, origin = bench.labels[version], bench.origins[version]
                context = Context(
                    job.run_id, measured.task.api, label, origin, started_at, seed, plans, noticed[version]
                )
                rows += [make_row(measured.task.entry, context, outcome) for outcome in outcomes]
        return rows
