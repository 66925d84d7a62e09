"""One version's place on a device: a worker, replaced when it dies, and the blame for each death."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from sweep.cases.case import Case
from sweep.cluster.messages import Recipe
from sweep.cluster.worker import DeviceUnusable, Died, Worker
from sweep.errors import CannotRun
from sweep.measure.runner import Runner
from sweep.measure.task import Task
from sweep.rows.outcome import Origin, Outcome, Plan
from sweep.rows.status import Status

T = TypeVar("T")

SPARES = 2
"""A crash takes two fresh processes: one to confirm it, one to go on."""
MOST_KILLS = 4
"""Kills from outside blame no plan, until so many at one step show that it exhausts the host's memory."""
DEATHS = (Status.CRASHED, Status.TIMEOUT, Status.FLAKY)


def _with_flaky(outcomes: list[Outcome], death: Died) -> list[Outcome]:
    if any(each.plan is None and each.is_finding for each in outcomes):
        return outcomes
    message = f"{death}, and not again in a fresh process"
    return [*(each for each in outcomes if each.plan), Outcome(None, Status.FLAKY, message)]


class Seat:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._waiting = [Worker(recipe)]
        self._worker: Worker | None = None
        self._origin: Origin | None = None
        self._ahead: set[tuple[Case, str]] = set()
        """Tasks whose plans have been built, or whose building side by side killed a worker."""
        self._owed: Died | None = None
        """Such a death, until one of those tasks accounts for it."""

    def open(self) -> None:
        """Put a worker on the device, without waiting for it."""
        if self._worker is None:
            if self._origin:
                self._waiting += [Worker(self._recipe) for _ in range(SPARES + 1 - len(self._waiting))]
            self._worker = self._waiting.pop(0) if self._waiting else Worker(self._recipe)
            self._worker.open()
            self._is_up = False

    def origin(self) -> Origin:
        """Wait until a worker is up. Raises CannotRun."""
        for tries_left in reversed(range(MOST_KILLS)):
            self.open()
            assert self._worker
            try:
                if not self._is_up:
                    self._adopt(self._worker.origin())
                break
            except Died as death:
                self.vacate()
                if not (death.from_outside and tries_left):
                    raise DeviceUnusable(f"a worker {death}") from None
        assert self._origin
        return self._origin

    def _adopt(self, origin: Origin) -> None:
        if self._origin not in (None, origin):
            raise CannotRun(f"a replacement worker reports {origin}, not {self._origin}")
        self._origin, self._is_up = origin, True
        self._recipe = replace(self._recipe, library=origin.cudnn_path or self._recipe.library)

    def vacate(self) -> None:
        """Leave the device. The next call gets a fresh process."""
        if self._worker:
            self._worker.close()
        self._worker = None
        if not self._owed:
            self._ahead.clear()

    def close(self) -> None:
        self.vacate()
        while self._waiting:
            self._waiting.pop().close()

    def call(
        self, function: Callable[..., T], *arguments: Any, heard: Callable[[Outcome], None] | None = None
    ) -> T:
        """Run `function(runner, *arguments)` in the worker. Raises Died."""
        self._begin(function, *arguments)
        result: T = self._result(heard)
        return result

    def _begin(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.origin()
        assert self._worker
        self._worker.begin(function, arguments, max(60.0, self._recipe.options.timeout_s))

    def _result(self, heard: Callable[[Outcome], None] | None = None) -> Any:
        assert self._worker
        try:
            return self._worker.result(heard)
        except BaseException:
            self.vacate()
            raise

    def has_built(self, tasks: list[Task]) -> bool:
        return all(task.key in self._ahead for task in tasks)

    @contextmanager
    def looking_ahead(self, tasks: list[Task]) -> Iterator[None]:
        """The worker builds these tasks' plans during the block, whose end waits for it."""
        self._begin(Runner.look_ahead, tasks)
        yield
        try:
            self._result()
        except Died as death:
            self._owed = self._owed if death.from_outside else death
        self._ahead = {task.key for task in tasks}

    def measure(self, task: Task) -> list[Outcome]:
        """The task's outcomes, whatever its plans do to the worker."""
        outcomes = self._measure(task)
        self._ahead.discard(task.key)
        if any(each.status in DEATHS for each in outcomes):
            self._owed = None
        if self._owed and not self._ahead:
            death, self._owed = self._owed, None
            return _with_flaky(outcomes, death)
        return outcomes

    def _measure(self, task: Task) -> list[Outcome]:
        settled: dict[str, Outcome] = {}
        unexplained: Died | None = None
        while True:
            try:
                outcomes = self._persist(task, settled)
                break
            except Died as death:
                if plan := death.step.plan:
                    settled[str(plan.name)], unexplained = self._blame(task, plan, death), None
                elif unexplained:
                    tried = [each for each in settled.values() if each.status is not Status.UNSUPPORTED]
                    return [*tried, Outcome(None, death.status, str(death))]
                else:
                    task, unexplained = replace(task, careful=True), death
        return _with_flaky(outcomes, unexplained) if unexplained else outcomes

    def _persist(self, task: Task, settled: dict[str, Outcome]) -> list[Outcome]:
        """Go on from where a worker was killed from outside."""
        kills: list[object] = []
        while True:
            try:
                return self.call(
                    Runner.measure,
                    replace(task, settled=settled),
                    heard=lambda outcome: settled.update({outcome.plan_name: outcome}),
                )
            except Died as death:
                kills.append((death.step.what, death.step.plan))
                if not death.from_outside or kills.count(kills[-1]) >= MOST_KILLS:
                    raise

    def _blame(self, task: Task, plan: Plan, death: Died) -> Outcome:
        if death.status is Status.TIMEOUT and death.step.expendable:
            return Outcome(
                plan, Status.SKIPPED, f"one call took over {death.step.limit_s:g} s: see plan_budget_s"
            )
        try:
            [alone] = self._persist(replace(task, only=plan, careful=True), {})
        except Died as again:
            return Outcome(plan, again.status, f"{again}, twice: the second time alone in a fresh process")
        if alone.is_finding:
            return replace(alone, plan=alone.plan or plan, message=f"{alone.message}; before that it {death}")
        message = f"{death}, and not again alone in a fresh process"
        return replace(alone, plan=alone.plan or plan, status=Status.FLAKY, message=message, timing=None)
