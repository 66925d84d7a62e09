"""Measure one case through one API."""

from dataclasses import replace

from sweep.backends.protocol import Declined, Executable, Failed
from sweep.cases.case import Case
from sweep.cases.plan import PlanName
from sweep.measure.bounds import tolerance
from sweep.measure.builder import Builder
from sweep.measure.examination import PATIENCE, Examination, failure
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
        self._kept: dict[tuple[Case, str, PlanName], Executable] = {}

    def measure(self, task: Task) -> list[Outcome]:
        """At least one outcome. Raises DeviceLost."""
        rig, case = replace(self.rig, options=task.options or self.rig.options), task.entry.case
        self._kept = {}
        self._tell(Step("setting up the case", PATIENCE * rig.options.timeout_s))
        with rig.memory.scope():
            try:
                builder = rig.builder(case, task.api)
                exam = Examination(rig, task, builder, self._tell)
                if task.only:
                    if task.only.heuristic_rank is not None:
                        list(
                            builder.problem.suggested()
                        )  # so that the heuristic's own config is the one built
                    return [exam.attempt(task.only, asked=True)]
                outcomes = Selection(builder.problem, exam, task.entry, task.api, rig.options).run()
                self._kept = {(case, task.api, name): executable for name, executable in exam.passed.items()}
                if case.fusion != "none" and exam.passed and not task.careful:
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
                    seen = exact.observe(steps, workspace, tolerance(case, plan.notes, exact=True))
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
                [trial] = rig.trials(case, False)
                for name, timing in timings.items():
                    self._tell(
                        Step("being timed again", rig.options.timeout_s + 20e-6 * timing.time_us, Plan(name))
                    )
                    if executable := self._executable(task, name):
                        with rig.memory.scope():
                            workspace = workspace_for(executable, rig.memory)
                            stopwatch = Stopwatch(rig.device, rig.memory, trial, executable, workspace)
                            result[name] = extended(timing, stopwatch.more(rig.options, timing, rounds))
            except (Declined, Failed, MemoryError):
                rig.device.synchronize()
        return result

    def _executable(self, task: Task, name: PlanName) -> Executable | None:
        kept = self._kept.get((task.entry.case, task.api, name))
        return kept or self.rig.builder(task.entry.case, task.api).build(name).executable
