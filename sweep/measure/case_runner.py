"""Measure one case through one API."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from sweep.backends.protocol import Declined, Failed
from sweep.measure.checks.check_data import CheckData, workspace_for
from sweep.measure.checks.judging import judged_repeats
from sweep.measure.context import DeviceContext
from sweep.measure.plan_runner import PATIENCE, PlanRunner, failure
from sweep.measure.plans.background import BackgroundBuilds
from sweep.measure.plans.builder import Builder
from sweep.measure.plans.prebuild import prebuild
from sweep.measure.plans.selector import PlanSelector, unhonoured_pins
from sweep.measure.task import Notify, Step, Task, TaskKey
from sweep.measure.timing.stopwatch import Stopwatch
from sweep.measure.unfused import with_unfused_run
from sweep.rows.outcome import PIN_NOT_RUN, Outcome
from sweep.rows.status import Status


class CaseRunner:
    def __init__(self, context: DeviceContext, notify: Notify) -> None:
        self.context, self._notify = context, context.device.following(notify)
        self._background = BackgroundBuilds(context, self._notify)
        self._ahead: dict[TaskKey, Builder | None] = {}
        self._last: dict[TaskKey, Builder] = {}

    def advance_builds(self, new: list[Task], kept: set[TaskKey], wait_s: float) -> set[TaskKey]:
        """The tasks whose plans are built, among the new ones and those kept from earlier calls."""
        self._ahead = {key: builder for key, builder in self._ahead.items() if key in kept}
        self._ahead |= self._background.advance(new, kept, wait_s)
        return set(self._ahead)

    def prebuild(self, tasks: list[Task]) -> None:
        self._ahead.clear()
        builders = prebuild(self.context, tasks, self._notify)
        self._ahead = {task.key: builder for task, builder in zip(tasks, builders, strict=True)}

    @contextmanager
    def _case_scope(self) -> Iterator[None]:
        """No work of one case is left queued for the next, by when its plans may be gone."""
        with self.context.memory.scope():
            yield
            with suppress(MemoryError):
                self.context.device.synchronize()
            self.context.device.release_stacks()

    def measure(self, task: Task) -> list[Outcome]:
        """At least one outcome. Raises DeviceLost and CannotRun."""
        context, case = replace(self.context, options=task.options or self.context.options), task.entry.case
        self._notify(Step("setting up the case", PATIENCE * context.options.timeout_s))
        runner = None
        with self._case_scope():
            try:
                ahead = None if task.options else self._ahead.pop(task.key, None)
                builder = ahead or context.builder(case, task.api)
                self._last = {key: old for key, old in self._last.items() if key[0] == case.id}
                self._last[task.key] = builder
                runner = PlanRunner(context, task, builder, self._notify)
                return self._outcomes(context, task, builder, runner)
            except Exception as error:
                tried = [each for each in runner.outcomes if each.is_notable] if runner else []
                return [*tried, failure(context, Outcome(None, Status.ERROR), error)]

    def _outcomes(
        self, context: DeviceContext, task: Task, builder: Builder, runner: PlanRunner
    ) -> list[Outcome]:
        if task.only:
            builder.recall(task.only)
            return [runner.attempt(task.only, asked=True)]
        outcomes = PlanSelector(builder, runner, task.entry, task.api, context.options).run()
        if unrun := unhonoured_pins(task.entry, context.options, context.backend.apis):
            message = f"{PIN_NOT_RUN} {', '.join(map(str, unrun))}: this backend has no {unrun[0].api} API"
            outcomes = [replace(each, message=each.message or message) for each in outcomes]
        named = {each.plan_name for each in outcomes}
        # A plan that was built only to learn whether it is the default may have crashed at that.
        # And in a hunt, the process that died may have chosen other plans.
        others = [each for each in runner.outcomes if each.plan_name not in named]
        outcomes += [each for each in others if each.is_finding or (builder.search and each.is_notable)]
        if task.entry.case.unfused and not builder.search and any(each.timing for each in outcomes):
            runner.announce("running the operations one by one")
            return with_unfused_run(outcomes, context, task, builder, runner.sound_data())
        return outcomes

    def time_again(self, task: Task, passed: list[Outcome], rounds: int) -> list[Outcome]:
        """Add rounds to plans that have passed. One that no longer fits keeps the rounds it has."""
        context, case = self.context, task.entry.case
        self._notify(Step("making the data again", PATIENCE * context.options.timeout_s, is_ours=True))
        with self._case_scope(), suppress(MemoryError):
            builder = self._last.get(task.key) or context.builder(case, task.api)
            [data] = context.check_data(case, slice(-1, None))
            return [self._again(builder, data, each, rounds) for each in passed]
        return passed

    def _again(self, builder: Builder, data: CheckData, outcome: Outcome, rounds: int) -> Outcome:
        context, plan, timing = self.context, outcome.plan, outcome.timing
        assert plan and timing
        self._notify(Step("being timed again", context.options.timeout_s + 20e-6 * timing.time_us, plan))
        try:
            builder.recall(plan)
            if (executable := builder.build(plan.name).executable) is None:
                return outcome
            with context.memory.scope():
                workspace = workspace_for(executable, context.memory)
                stopwatch = Stopwatch(context, data, executable, workspace, plan.notes)
                again = judged_repeats(outcome, stopwatch.more(context.options, timing, rounds))
        except (Declined, Failed) as error:
            again = failure(context, outcome, Failed(str(error)))
        if not again.is_finding:
            return again
        data.renew()
        status = again.status if again.status is Status.NONDETERMINISTIC else Status.FLAKY
        return replace(again, status=status, message=f"passed, and then: {again.message}", timing=None)
