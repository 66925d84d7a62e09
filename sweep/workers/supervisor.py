"""Keep one version's worker on a device: replace it when it dies, and find the plan to blame."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from sweep.cases.plan import PlanName
from sweep.errors import CannotRun, OwnFault
from sweep.measure.case_runner import CaseRunner
from sweep.measure.task import Task
from sweep.rows.outcome import Origin, Outcome, Plan
from sweep.rows.status import DEADLY, Status
from sweep.workers.builds_ahead import BuildsAhead
from sweep.workers.messages import DeviceUnusable, WorkerSpec
from sweep.workers.process import BrokeDevice, Died, WorkerProcess

T = TypeVar("T")

SPARES = 2
"""A crash takes two fresh processes: one to confirm it, one to go on."""
MOST_KILLS = 4
"""Kills from outside blame no plan, until so many at one step show that it exhausts the host's memory."""
UNSAFE_REPLAYS = 2
"""After so many faults under replay, a graph that is seen to be unsafe is not replayed: a crash is slow."""


def _with_flaky(outcomes: list[Outcome], death: Died) -> list[Outcome]:
    if any(each.plan is None and each.is_finding for each in outcomes):
        return outcomes
    message = f"{death}, and not again in a fresh process"
    return [*(each for each in outcomes if each.plan), Outcome(None, Status.FLAKY, message)]


class Supervisor:
    def __init__(self, spec: WorkerSpec) -> None:
        self._spec = spec
        self._waiting = [WorkerProcess(spec)]
        self._worker: WorkerProcess | None = None
        self._origin: Origin | None = None
        self.builds = BuildsAhead(self)
        self._replay_faults = 0
        self._slow: set[tuple[str, PlanName]] = set()
        """Engines, by function, that were seen to be slow and not to hang."""

    def open(self) -> None:
        """Put a worker on the device, without waiting for it."""
        if self._worker is None:
            if self._origin:
                self._waiting += [WorkerProcess(self._spec) for _ in range(SPARES + 1 - len(self._waiting))]
            self._worker = self._waiting.pop(0) if self._waiting else WorkerProcess(self._spec)
            self._worker.open()
            self._is_up = False

    def origin(self) -> Origin:
        """Wait until a worker is up. Raises CannotRun."""
        for tries_left in reversed(range(MOST_KILLS)):
            self.open()
            assert self._worker
            try:
                if not self._is_up:
                    self._adopt(self._worker.result())
                break
            except Died as death:
                self.stop_worker()
                if not (death.from_outside and tries_left):
                    raise DeviceUnusable(f"a worker {death}") from None
        assert self._origin
        return self._origin

    def _adopt(self, origin: Origin) -> None:
        if self._origin not in (None, origin):
            raise CannotRun(f"a replacement worker reports {origin}, not {self._origin}")
        self._origin, self._is_up = origin, True
        self._spec = replace(self._spec, library=origin.cudnn_path or self._spec.library, is_replacement=True)

    def stop_worker(self) -> None:
        """Leave the device. The next call gets a fresh process."""
        if self._worker:
            self._worker.close()
        self._worker = None
        self.builds.forget()

    def close(self) -> None:
        self.stop_worker()
        while self._waiting:
            self._waiting.pop().close()

    def call(
        self, function: Callable[..., T], *arguments: Any, heard: Callable[[Outcome], None] | None = None
    ) -> T:
        """Run `function(runner, *arguments)` in the worker. Raises Died."""
        compiling = self.builds.compiling
        self.begin(function, *arguments)
        try:
            result: T = self.result(heard)
        except Died as death:
            death.compiling = [] if isinstance(death, BrokeDevice) else compiling
            raise
        return result

    def begin(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.origin()
        assert self._worker
        self._worker.begin(function, arguments, max(60.0, self._spec.options.timeout_s))

    def result(self, heard: Callable[[Outcome], None] | None = None) -> Any:
        assert self._worker
        try:
            return self._worker.result(heard)
        except BaseException:
            self.stop_worker()
            raise

    def measure(self, task: Task) -> list[Outcome]:
        """The task's outcomes, whatever its plans do to the worker. Raises CannotRun."""
        outcomes, death = self._measure(task), self.builds.use_up(task)
        return _with_flaky(outcomes, death) if death else outcomes

    def confirmed(self, task: Task, finding: Outcome) -> Outcome:
        """A finding of a process that was spoiled, as it stands after a run alone in a fresh one."""
        if finding.plan is None or finding.status in (Status.CRASHED, Status.TIMEOUT, Status.FLAKY):
            return finding
        self.stop_worker()
        alone = self._alone(task, finding.plan)
        message = f"{finding.status} in a process that some plan had spoiled, and not alone in a fresh one"
        return alone if alone.is_finding else replace(finding, status=Status.FLAKY, message=message)

    def _measure(self, task: Task) -> list[Outcome]:
        settled: dict[str, Outcome] = {}
        unexplained: Died | None = None
        while True:
            try:
                faults = self._replay_faults + sum(bool(each.replay_only) for each in settled.values())
                task = replace(task, replay="if_safe") if faults >= UNSAFE_REPLAYS else task
                outcomes = self._measure_through_kills(task, settled)
                self._replay_faults += sum(bool(each.replay_only) for each in outcomes)
                break
            except Died as death:
                if plan := death.step.plan:
                    settled[str(plan.name)], unexplained = self._blame(task, plan, death), None
                elif unexplained:
                    tried = [each for each in settled.values() if each.is_notable]
                    return [*tried, Outcome(None, death.status, str(death))]
                else:
                    task, unexplained = replace(task, careful=True), death
        if unexplained and not self.builds.are_deadly(unexplained.compiling):
            return _with_flaky(outcomes, unexplained)
        return outcomes

    def _measure_through_kills(self, task: Task, settled: dict[str, Outcome]) -> list[Outcome]:
        """Go on from where a worker was killed from outside. Plans that a pause made seem slow run again."""
        kills: list[object] = []
        earlier, may_repeat = set(settled), True
        while True:
            try:
                outcomes = self.call(
                    CaseRunner.measure,
                    replace(task, settled=settled),
                    heard=lambda outcome: settled.update({outcome.plan_name: outcome}),
                )
            except Died as death:
                kills.append((death.step.what, death.step.plan))
                if death.from_outside and kills.count(kills[-1]) < MOST_KILLS:
                    continue
                if death.step.is_ours and task.careful:
                    raise OwnFault(f"a worker {death}") from None
                raise
            assert self._worker
            skipped = {name for name, each in settled.items() if each.status is Status.SKIPPED} - earlier
            if not (skipped and may_repeat and self._worker.was_paused):
                return outcomes
            may_repeat = False
            for name in skipped:
                del settled[name]

    def _alone(self, task: Task, plan: Plan) -> Outcome:
        try:
            *_, alone = self._measure_through_kills(replace(task, only=plan, careful=True), {})
        except Died as again:
            died = Outcome(plan, again.status, f"{again}, twice: the second time alone in a fresh process")
            if not again.step.replays:
                return died
            plain = self._alone(replace(task, replay="never"), plan)
            if plain.status is Status.PASSED:
                return plain.only_in_replay(died)
            return plain if plain.is_finding else died
        return replace(alone, plan=alone.plan or plan)

    def _blame(self, task: Task, plan: Plan, death: Died) -> Outcome:
        if death.status is Status.TIMEOUT and death.step.expendable:
            engine = task.entry.case.function, replace(plan.name, knobs=())
            if engine not in self._slow:
                alone = self._alone(replace(task, timed=False), plan)
                if alone.is_finding:
                    return alone
            self._slow.add(engine)
            message = f"one call took over {death.step.limit_s:g} s: see plan_budget_s"
            return Outcome(plan, Status.SKIPPED, message)
        alone, options = self._alone(task, plan), task.options or self._spec.options
        was_hasty = death.status is Status.TIMEOUT and death.step.limit_s < options.timeout_s
        if alone.status in DEADLY or was_hasty:  # The first wait was too short to be evidence.
            return alone
        if alone.is_finding:
            return replace(alone, message=f"{alone.message}; before that it {death}")
        if death.compiling:  # Then nothing shows that this plan is to blame.
            if not self.builds.are_deadly(death.compiling):
                self.builds.tell_of(
                    Died(death.step, death.status, f"{plan.name}, or a plan being compiled, {death.cause}"),
                    task,
                )
            return alone
        message = f"{death}, and not again alone in a fresh process"
        return replace(alone, status=Status.FLAKY, message=message, timing=None)
