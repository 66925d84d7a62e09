"""Measure one case through one API."""

from contextlib import suppress
from dataclasses import replace

from sweep.backends.protocol import Declined, Failed
from sweep.cases.case import Case
from sweep.measure.bounds import tolerance
from sweep.measure.builder import Builder
from sweep.measure.check import check
from sweep.measure.examination import PATIENCE, Examination, failure
from sweep.measure.options import Options
from sweep.measure.rehearsal import rehearse
from sweep.measure.rig import Rig
from sweep.measure.selection import Selection
from sweep.measure.task import Step, Task, Tell
from sweep.measure.timing import Stopwatch
from sweep.measure.trial import Trial, workspace_for
from sweep.measure.verdict import judged_repeats, may_vary
from sweep.rows.outcome import Outcome
from sweep.rows.status import Status


class Runner:
    def __init__(self, rig: Rig, tell: Tell) -> None:
        self.rig, self._tell = rig, tell
        self._ahead: dict[tuple[Case, str], Builder | None] = {}
        self._last: dict[tuple[Case, str], Builder] = {}

    def look_ahead(self, tasks: list[Task]) -> None:
        self._ahead.clear()
        builders = rehearse(self.rig, tasks, self._tell)
        self._ahead = {task.key: builder for task, builder in zip(tasks, builders, strict=True)}

    def measure(self, task: Task) -> list[Outcome]:
        """At least one outcome. Raises DeviceLost."""
        rig, case = replace(self.rig, options=task.options or self.rig.options), task.entry.case
        self._tell(Step("setting up the case", PATIENCE * rig.options.timeout_s))
        exam = None
        with rig.memory.scope():
            try:
                ahead = None if task.options else self._ahead.pop(task.key, None)
                builder = ahead or rig.builder(case, task.api)
                self._last = {key: old for key, old in self._last.items() if key[0] == case}
                self._last[task.key] = builder
                exam = Examination(rig, task, builder, self._tell)
                return self._outcomes(task, builder, exam, rig.options)
            except Exception as error:
                tried = [each for each in exam.outcomes if each.is_notable] if exam else []
                return [*tried, failure(rig, Outcome(None, Status.ERROR), error)]

    def _outcomes(self, task: Task, builder: Builder, exam: Examination, options: Options) -> list[Outcome]:
        if task.only:
            builder.recall(task.only)
            return [exam.attempt(task.only, asked=True)]
        outcomes = Selection(builder, exam, task.entry, task.api, options).run()
        named = {each.plan_name for each in outcomes}
        # A plan that was built only to learn whether it is the default may have crashed at that.
        outcomes += [each for each in exam.outcomes if each.is_finding and each.plan_name not in named]
        if task.entry.case.fusion != "none" and any(each.timing for each in outcomes):
            time_us = self._unfused_us(task, builder, exam)
            return [replace(each, unfused_time_us=time_us) for each in outcomes]
        return outcomes

    def _unfused_us(self, task: Task, fused: Builder, exam: Examination) -> float | None:
        """The time of the plain convolution's default plan and a call for each further step, if they work."""
        rig, case, (exact, real) = self.rig, task.entry.case, exam.trials
        exam.announce("running the operations one by one")
        try:
            plain = rig.builder(replace(case, fusion="none"), task.api)
            for plan in plain.problem.suggested():
                if convolution := plain.build(plan.name).executable:
                    steps = fused.problem.with_separate_steps(convolution)
                    workspace = workspace_for(steps, rig.memory)
                    seen = check(exact, steps, workspace, plan.notes).seen
                    if seen.errors.beyond or seen.stray:
                        return None
                    stopwatch = Stopwatch(rig.device, rig.memory, real, steps, workspace)
                    return stopwatch.measure(rig.options, 0.0).timing.time_us
        except (Declined, Failed, MemoryError):
            rig.device.synchronize()
        return None

    def time_again(self, task: Task, passed: list[Outcome], rounds: int) -> list[Outcome]:
        """Add rounds to plans that have passed. One that no longer fits keeps the rounds it has."""
        rig, case = self.rig, task.entry.case
        with rig.memory.scope(), suppress(MemoryError):
            builder = self._last.get(task.key) or rig.builder(case, task.api)
            [trial] = rig.trials(case, False)
            return [self._again(builder, trial, each, rounds) for each in passed]
        return passed

    def _again(self, builder: Builder, trial: Trial, outcome: Outcome, rounds: int) -> Outcome:
        rig, plan, timing = self.rig, outcome.plan, outcome.timing
        assert plan and timing
        self._tell(Step("being timed again", rig.options.timeout_s + 20e-6 * timing.time_us, plan))
        try:
            builder.recall(plan)
            if (executable := builder.build(plan.name).executable) is None:
                return outcome
            with rig.memory.scope():
                allowed = tolerance(trial.case, plan.notes, exact=False) if may_vary(plan) else None
                workspace = workspace_for(executable, rig.memory)
                stopwatch = Stopwatch(rig.device, rig.memory, trial, executable, workspace, allowed)
                again = judged_repeats(outcome, stopwatch.more(rig.options, timing, rounds))
        except (Declined, Failed) as error:
            again = failure(rig, outcome, Failed(str(error)))
        if not again.is_finding:
            return again
        trial.renew()
        status = again.status if again.status is Status.NONDETERMINISTIC else Status.FLAKY
        return replace(again, status=status, message=f"passed, and then: {again.message}", timing=None)
