"""Turn cases into final rows on one device: run every version, measure again, and confirm findings."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

from sweep.backends.registry import backend_class
from sweep.cases.entry import Entry
from sweep.catalogue.deaths import known_hangs
from sweep.errors import OwnFault
from sweep.measure.options import HUNT, Options
from sweep.measure.plans.selector import apis_for
from sweep.measure.task import Task
from sweep.rows.outcome import Outcome
from sweep.rows.row import Row, RowContext, make_row
from sweep.workers.baseline import Baseline
from sweep.workers.group import WorkerGroup
from sweep.workers.messages import DeviceUnusable
from sweep.workers.remeasure import Measured, remeasure, remeasure_afresh, unlike_base

USUAL_PLANS = 30
SLOW_PLAN_WORK = 30
"""A plan that compiles, crashes or hangs counts as so many ordinary ones."""


@dataclass(frozen=True)
class RunSpec:
    """What every GPU of a run is given."""

    run_id: str
    backend: str
    libraries: tuple[str | None, ...]
    apis: tuple[str, ...]
    options: Options
    cases: int
    sweep_version: str
    baseline: Baseline | None = None
    lanes: int | None = None
    has_slow_plans: bool = False
    """Whether most of its cases compile, crash or hang, even with one plan each."""

    @property
    def plans(self) -> int:
        """Roughly how many each version runs."""
        return self.cases * len(self.apis) * (1 if self.options.plans == "default" else USUAL_PLANS)

    @property
    def work(self) -> int:
        """Each version takes about as long as for so many ordinary plans."""
        return self.plans * (SLOW_PLAN_WORK if self.has_slow_plans else 1)


class GpuRunner:
    def __init__(self, run: RunSpec, group: WorkerGroup) -> None:
        self._run, self._group = run, group
        self._offered = backend_class(run.backend).apis
        self._by_engine = run.options.plans == "engines"

    def _tasks(self, entries: list[Entry]) -> list[Task]:
        options, asked = self._run.options, self._run.apis
        return [
            Task(each, api, known_hangs=known_hangs(each))
            for each in entries
            for api in apis_for(each, options, asked, self._offered)
        ]

    def warm_up(self) -> None:
        """Have cuDNN load its heuristics and its commonest kernels. The cases will meet whatever fails."""
        if not self._group.takes_stretches:
            for version, api in product(range(len(self._group.labels)), self._offered):
                self._group.canary_failure(version, api)

    def build_ahead(self, entries: list[Entry], wait_s: float) -> list[Entry]:
        """Those whose plans are built. It waits no longer than this for one that is being compiled."""
        tasks = self._tasks(entries)
        ready = {task.key for task in self._group.build_ahead(tasks, wait_s)}
        unready = {task.entry.case.id for task in tasks if task.key not in ready}
        return [entry for entry in entries if entry.case.id not in unready]

    def _prebuild(self, version: int, due: list[Task], queued: Callable[[], list[Entry]]) -> None:
        group, count = self._group, len(self._group.labels)
        if self._run.options.plans == "knobs":
            return
        if group.takes_stretches:
            group.prebuild([version], due, list)
        elif version == 0:
            group.prebuild(range(count), due, lambda: self._tasks(queued()))

    def _confirm_findings(self, version: int, batch: list[Measured]) -> None:
        """Findings stand as they are only if their process still gets a known-good case right."""
        group, api = self._group, self._offered[0]
        has_findings = any(each.is_finding for measured in batch for each in measured.outcomes[version])
        if not has_findings or not group.canary_failure(version, api):
            return
        if health_error := group.health_error(api):
            raise DeviceUnusable(health_error)
        for measured in batch:
            measured.outcomes[version] = [
                group.supervisor(version).confirmed(measured.task, each) if each.is_finding else each
                for each in measured.outcomes[version]
            ]
        group.supervisor(version).stop_worker()

    def run_cases(
        self, entries: list[Entry], queued: Callable[[], list[Entry]] = list
    ) -> tuple[list[Row], list[Measured]]:
        """The rows, and the cases that are held for `finish_held`. `queued` gives the likely next cases.

        Raises DeviceUnusable, and gives no rows, if the device turns out to be sick.
        """
        run, group, versions = self._run, self._group, range(len(self._group.labels))
        batch = [Measured(task, []) for task in self._tasks(entries)]
        for version in versions:
            self._prebuild(version, [each.task for each in batch], queued)
            for measured in batch:
                measured.outcomes.append(self._measure(version, measured.task))
                measured.disturbances[version].update(group.disturbances())
        if not run.options.num_test and run.options.plans != HUNT:
            remeasure(group, batch, run.plans, self._by_engine)
        for version in versions:
            self._confirm_findings(version, batch)
        unlike = {each.task.entry.case for each in batch if self._is_unlike_base(each)}
        rows = self._rows([each for each in batch if each.task.entry.case not in unlike])
        return rows, [each for each in batch if each.task.entry.case in unlike]

    def _measure(self, version: int, task: Task) -> list[Outcome]:
        try:
            return self._group.supervisor(version).measure(task)
        except OwnFault:  # Our kernels run first, so they are the first to fail on a sick device.
            if health_error := self._group.health_error(self._offered[0]):
                raise DeviceUnusable(health_error) from None
            raise

    def _is_unlike_base(self, measured: Measured) -> bool:
        if baseline := self._run.baseline:
            gpu_name = self._group.origins[0].gpu_name
            measured.base = [
                baseline.outcomes(measured.task, gpu_name, label) for label in self._group.labels
            ]
        return any(unlike_base(measured, version, self._by_engine) for version in range(len(measured.base)))

    def finish_held(self, batch: list[Measured]) -> list[Row]:
        """Fresh processes take too long to start for each case."""
        remeasure_afresh(self._group, batch, self._by_engine)
        for version in range(len(self._group.labels)):
            self._confirm_findings(version, batch)
        return self._rows(batch)

    def _rows(self, batch: list[Measured]) -> list[Row]:
        run, group, rows = self._run, self._group, []
        for measured in batch:
            for version, outcomes in enumerate(measured.outcomes):
                context = RowContext(
                    run.run_id,
                    measured.task.api,
                    group.labels[version],
                    group.origins[version],
                    measured.started_at,
                    run.options.seed,
                    run.options.plans_text,
                    tuple(sorted(measured.disturbances[version], reverse=True)),
                    run.options.deterministic,
                )
                rows += [make_row(measured.task.entry, context, outcome) for outcome in outcomes]
        return rows
