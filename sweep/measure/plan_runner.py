"""Check and time the plans of one case, on data and references that are made once."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NoReturn

from sweep.backends.guarded import is_ours
from sweep.backends.protocol import Declined, DeviceLost, Executable, Failed, Launch
from sweep.cases.plan import PlanName
from sweep.errors import CannotRun, OwnFault
from sweep.measure.checks.check_data import CheckData, Observation, addresses_of, workspace_for
from sweep.measure.checks.judging import judged
from sweep.measure.context import DeviceContext
from sweep.measure.devices.device import Buffer, Loaded
from sweep.measure.plans.builder import Builder
from sweep.measure.plans.knobs import has_drawn_split
from sweep.measure.repeats import Repeats
from sweep.measure.task import Notify, Step, Task
from sweep.measure.timing.stopwatch import can_be_replayed
from sweep.rows.outcome import Outcome, Plan
from sweep.rows.status import DEADLY, Status

SLOWEST_FLOPS, SLOWEST_TERM_S = 1e10, 1e-6
"""The pace of the most naive engine: over the whole case, and along one serial sum."""
PATIENCE = 10
"""Work that is not one plan's (listing, the reference) may take this many plan limits."""
SHORT_WAIT_S, SHORT_WAIT_ALONE_S = 1.5, 5.0
"""A kernel that hangs stops every lane. Where one may, it gets this beyond what the slowest engine needs."""


def failure(context: DeviceContext, outcome: Outcome, error: Exception) -> Outcome:
    """The row for a library's exception. Raises any other, and DeviceLost if it was a symptom of that."""
    if isinstance(error, DeviceLost):
        raise error
    context.device.synchronize()
    if isinstance(error, Declined):
        return replace(outcome, status=Status.UNSUPPORTED, message=str(error))
    if isinstance(error, MemoryError):
        return replace(outcome, status=Status.OUT_OF_MEMORY, message=str(error))
    if isinstance(error, Failed):
        return replace(outcome, status=Status.ERROR, message=str(error))
    raise error if isinstance(error, CannotRun) else OwnFault.of(error)


class PlanRunner:
    def __init__(self, context: DeviceContext, task: Task, builder: Builder, notify: Notify) -> None:
        self._context, self._task, self._builder, self._notify = context, task, builder, notify
        self._case, self._limit_s = task.entry.case, context.options.timeout_s
        self._settled = dict(task.settled)
        self._check_data: list[CheckData] = []
        self._no_room: str | None = None
        self._is_spoiled = False
        self._search = None if task.only else builder.search
        self._slowest_s = self._case.flops / SLOWEST_FLOPS + self._case.reduction_length * SLOWEST_TERM_S

    def announce(self, what: str) -> None:
        self._notify(Step(what, PATIENCE * self._limit_s))

    def build_ahead(self, names: Iterable[PlanName]) -> None:
        wanted = [name for name in names if str(name) not in self._settled]
        if len(wanted) > 1 and not self._task.careful:
            step = Step("building plans side by side", self._context.side_by_side_limit_s)
            self._builder.build_ahead(wanted, lambda: self._notify(step))

    def builds(self, plan: Plan) -> bool:
        if str(plan.name) in self._settled:
            return True
        self._notify(Step("building", self._limit_s, plan))
        try:
            return self._builder.build(plan.name).executable is not None
        except Exception as error:
            # It has a row only if it is asked for.
            failure(self._context, Outcome(plan, Status.ERROR), error)
            return False

    @property
    def outcomes(self) -> list[Outcome]:
        """Of the plans so far."""
        return list(self._settled.values())

    def attempt(self, plan: Plan, asked: bool) -> Outcome:
        """Run a plan, once a case. `asked` says that it is worth waiting for, however slow."""
        if str(plan.name) not in self._settled:
            if self._search and not asked and self._has_killed(plan.name):
                return _passed_over(plan)
            outcome = self._once(plan, asked)
            is_proven = outcome.status is Status.NONDETERMINISTIC or outcome.replay_only
            if outcome.is_finding and not is_proven and not self._once(plan, asked).is_finding:
                message = f"{outcome.status} once, and not when run again: {outcome.message}"
                outcome = replace(outcome, status=Status.FLAKY, message=message)
            self._settled[str(plan.name)] = outcome
            if outcome.is_notable or not self._search:
                self._notify(outcome)
        return self._settled[str(plan.name)]

    def _has_killed(self, name: PlanName) -> bool:
        """Whether its engine has cost this case a worker."""
        deadly = [each.plan for each in self._task.settled.values() if each.status in DEADLY and each.plan]
        return any(replace(each.name, knobs=()) == replace(name, knobs=()) for each in deadly)

    def sound_data(self) -> list[CheckData]:
        """Made when a plan first needs it, and anew if a faulty plan has run on it. Raises MemoryError."""
        if self._is_spoiled or not self._check_data:
            self._notify(Step("computing the reference", PATIENCE * self._limit_s, is_ours=True))
            for data in self._check_data:
                data.renew()
            self._check_data = self._check_data or self._new_data()
            self._is_spoiled = False
            for data in self._check_data:
                data.prepare()
        return self._check_data

    def _new_data(self) -> list[CheckData]:
        if self._no_room is None:
            try:
                return self._context.check_data(self._case)
            except MemoryError as error:
                self._no_room = str(error)
        raise MemoryError(self._no_room)

    def _once(self, plan: Plan, asked: bool) -> Outcome:
        outcome = self._built_and_run(plan, asked)
        # Without memory, some of the queued work may have been dropped.
        self._is_spoiled |= outcome.is_finding or outcome.status is Status.OUT_OF_MEMORY
        return outcome

    def _built_and_run(self, plan: Plan, asked: bool) -> Outcome:
        outcome, self._has_launched, data = Outcome(plan, Status.PASSED), False, None
        try:
            self._notify(Step("building", self._limit_s, plan))
            built = self._builder.build(plan.name)
            described = built.outcome.plan or plan
            plan = replace(plan, notes=described.notes, knob_names=described.knob_names)
            plan = replace(plan, kernels=described.kernels or plan.kernels)
            outcome = replace(built.outcome, plan=plan)
            if built.executable is None:
                return outcome
            *_, data = self.sound_data()
            with self._context.memory.scope():
                executable = built.executable
                workspace = workspace_for(executable, self._context.memory)
                loaded = self._loaded(plan, executable, workspace, asked)
                outcome = replace(
                    outcome, plan=(plan := replace(plan, kernels=loaded.kernels or plan.kernels))
                )
                if (search := self._search) and not (search.runs(plan) or asked or loaded.has_queued_a_call):
                    return _passed_over(plan)
                outcome, call_s = self._checked(outcome, executable, workspace, asked)
                outcome = self._named(outcome, executable, workspace)
                is_timed = outcome.status is Status.PASSED and self._task.timed
                if is_timed and (not search or search.times(outcome.plan or plan)):
                    repeats = Repeats(self._context, self._task, self._notify, data, executable, workspace)
                    outcome = repeats.run(outcome, call_s, self._launch_limit_s(plan))
        except Exception as error:
            is_late = self._has_launched and isinstance(error, Declined)
            cause = Failed(f"it ran once, and then declined: {error}") if is_late else error
            outcome = failure(self._context, outcome, cause)
        if data is None or outcome.status is Status.OUT_OF_MEMORY:
            return outcome
        return replace(outcome, input_hash=f"{data.input_hash:016x}")

    def _checked(
        self, outcome: Outcome, executable: Executable, workspace: Buffer, asked: bool
    ) -> tuple[Outcome, float]:
        """With the seconds that the last call took."""
        assert outcome.plan
        plan, budget_s = outcome.plan, self._context.options.plan_budget_s
        step = self._running(plan, asked, self._launch_limit_s(plan))
        last = self._check_data[-1]
        for data, seen in self._checks(step, executable, workspace):
            plan, self._has_launched = replace(plan, notes=seen.notes), True
            before, outcome = outcome, judged(replace(outcome, plan=plan), seen, data, data is last)
            if outcome.is_finding and data.rules.is_hostile:
                # A fault that is known on such data must not hide a new one on ordinary data.
                last.renew()
                self._notify(Step("running", PATIENCE * self._limit_s, plan))
                ordinary = judged(before, last.check(executable, workspace, plan.notes), last, is_last=True)
                outcome = ordinary if ordinary.is_finding else replace(outcome, hostile_only=True)
            elif not outcome.is_finding and seen.seconds > budget_s and not asked:
                message = f"one call took {seen.seconds:.3g} s, over plan_budget_s ({budget_s:g})"
                outcome = replace(outcome, status=Status.SKIPPED, message=message)
            if outcome.status is not Status.PASSED:
                break
        return outcome, seen.seconds

    def _loaded(self, plan: Plan, executable: Executable, workspace: Buffer, asked: bool) -> Loaded:
        """Before the first launch, so that a crash has its kernels too. Only where a capture is harmless."""
        context = self._context
        is_safe = can_be_replayed(plan) and not (self._task.careful or self._case.operation.uses_frontend)
        if not (is_safe and is_ours(context.backend) and context.backend.device == "cuda"):
            return Loaded()
        self._notify(self._running(plan, asked, self._limit_s))
        return context.device.load_kernels(self._launch(executable, workspace))

    def _named(self, outcome: Outcome, executable: Executable, workspace: Buffer) -> Outcome:
        """With the kernels of a plan that has run, if it still lacks them."""
        context, plan = self._context, outcome.plan
        assert plan
        if plan.kernels is not None or self._task.replay == "never" or context.backend.device != "cuda":
            return outcome
        self._notify(Step("naming its kernels", self._limit_s, plan, replays=True))
        kernels = context.device.name_kernels(self._launch(executable, workspace))
        return replace(outcome, plan=replace(plan, kernels=kernels))

    def _launch(self, executable: Executable, workspace: Buffer) -> Launch:
        addresses = addresses_of(self._check_data[0].buffers(workspace))
        return executable.bind(addresses, self._context.device.stream)

    def _launch_limit_s(self, plan: Plan) -> float:
        is_hunting = self._builder.search is not None
        is_suspect = str(plan.name) in self._task.known_hangs or (is_hunting and has_drawn_split(plan))
        # The careful run gives the verdict, and a sound plan's first launch can take many seconds.
        if not is_suspect and (self._task.careful or not is_hunting):
            return self._limit_s
        is_patient = self._task.careful or self._case.operation.uses_frontend
        return min(self._limit_s, (SHORT_WAIT_ALONE_S if is_patient else SHORT_WAIT_S) + 3 * self._slowest_s)

    def _running(self, plan: Plan, asked: bool, limit_s: float) -> Step:
        budget_s = self._context.options.plan_budget_s
        expendable = self._slowest_s > budget_s and not asked
        return Step("running", min(limit_s, 3 * budget_s) if expendable else limit_s, plan, expendable)

    def _checks(
        self, step: Step, executable: Executable, workspace: Buffer
    ) -> Iterator[tuple[CheckData, Observation]]:
        """All passes are queued before the first is looked at, unless a second launch could do harm."""
        assert step.plan
        passes, notes = self._check_data, step.plan.notes
        shares_outputs = passes[0].outputs is passes[-1].outputs
        is_singly = self._task.careful or step.expendable or shares_outputs

        def queued(data: CheckData) -> Callable[[tuple[str, ...]], Observation]:
            self._notify(replace(step))  # Each launch has the whole limit.
            try:
                return data.queue_check(executable, workspace, notes)
            except (Declined, Failed) as error:  # It must not hide what an earlier pass has found.
                return partial(_raise, error)

        checks = map(queued, passes)
        for data, check in zip(passes, checks if is_singly else list(checks), strict=True):
            seen = check(notes)
            notes = seen.notes
            yield data, seen


def _passed_over(plan: Plan) -> Outcome:
    """Like a plan that does not build, it gets no row."""
    return Outcome(plan, Status.UNSUPPORTED)


def _raise(error: Exception, *_: object) -> NoReturn:
    raise error
