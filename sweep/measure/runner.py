"""Measure one case through one API."""

from dataclasses import replace

from sweep.backends.protocol import Declined, Failed
from sweep.cases.case import Case
from sweep.cases.plan import PlanName
from sweep.measure.builder import Builder
from sweep.measure.check import check
from sweep.measure.examination import PATIENCE, Examination, failure
from sweep.measure.rehearsal import rehearse
from sweep.measure.rig import Rig
from sweep.measure.selection import Selection
from sweep.measure.task import Step, Task, Tell
from sweep.measure.timing import Stopwatch, extended
from sweep.measure.trial import workspace_for
from sweep.rows.outcome import Outcome, Plan, Timing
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
        with rig.memory.scope():
            try:
                ahead = None if task.options else self._ahead.pop(task.key, None)
                builder = ahead or rig.builder(case, task.api)
                self._last = {task.key: builder}
                exam = Examination(rig, task, builder, self._tell)
                if task.only:
                    if task.only.heuristic_rank is not None:
                        list(builder.suggested())  # so that the heuristic's own config is the one built
                    return [exam.attempt(task.only, asked=True)]
                outcomes = Selection(builder, exam, task.entry, task.api, rig.options).run()
                if case.fusion != "none" and any(each.timing for each in outcomes) and not task.careful:
                    time_us = self._unfused_us(task, builder, exam)
                    outcomes = [replace(each, unfused_time_us=time_us) for each in outcomes]
                return outcomes
            except Exception as error:
                return [failure(rig, Outcome(None, Status.ERROR), error)]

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
                    if seen.beyond or seen.stray:
                        return None
                    stopwatch = Stopwatch(rig.device, rig.memory, real, steps, workspace)
                    return stopwatch.measure(rig.options, 0.0).timing.time_us
        except (Declined, Failed, MemoryError):
            rig.device.synchronize()
        return None

    def time_again(self, task: Task, timings: dict[PlanName, Timing], rounds: int) -> dict[PlanName, Timing]:
        """Add rounds to plans that have passed. One that cannot be run again keeps the rounds it has."""
        rig, case, result = self.rig, task.entry.case, dict(timings)
        with rig.memory.scope():
            try:
                builder = self._last.get(task.key) or rig.builder(case, task.api)
                [trial] = rig.trials(case, False)
                for name, timing in timings.items():
                    self._tell(
                        Step("being timed again", rig.options.timeout_s + 20e-6 * timing.time_us, Plan(name))
                    )
                    if executable := builder.build(name).executable:
                        with rig.memory.scope():
                            workspace = workspace_for(executable, rig.memory)
                            stopwatch = Stopwatch(rig.device, rig.memory, trial, executable, workspace)
                            result[name] = extended(timing, stopwatch.more(rig.options, timing, rounds))
            except (Declined, Failed, MemoryError):
                rig.device.synchronize()
        return result
