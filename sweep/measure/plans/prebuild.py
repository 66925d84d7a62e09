"""Build the plans of cases before their turn: quick ones at once, and those that compile side by side.

Compiling one engine at run time takes as long as running all the others, so the plans of one case alone
would leave most cores idle. A problem that builds in other processes is only told to start.
"""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import wait

from sweep.cases.plan import PlanName
from sweep.measure.context import DeviceContext
from sweep.measure.plans.builder import Builder, threads
from sweep.measure.plans.selector import PlanSelector
from sweep.measure.task import Notify, Step, Task
from sweep.rows.outcome import Outcome, Plan
from sweep.rows.status import Status


class _BuildOnly:
    """Stands in for a `PlanRunner`: it builds what a selector asks for, and runs none of it."""

    def __init__(self, builder: Builder, progress: Callable[[], None]) -> None:
        self._builder, self._progress = builder, progress

    def announce(self, what: str) -> None:
        self._progress()

    def build_ahead(self, names: Iterable[PlanName]) -> None:
        self._builder.build_ahead(names, self._progress)

    def builds(self, plan: Plan) -> bool:
        return self.attempt(plan, asked=False).status is Status.PASSED

    def attempt(self, plan: Plan, asked: bool) -> Outcome:
        self.build_ahead([plan.name])
        built = self._builder.built_ahead(plan.name)
        return built.outcome if built else Outcome(plan, Status.ERROR)


class NeedsCompiling(Exception):
    pass


class _QuickBuildOnly(_BuildOnly):
    def build_ahead(self, names: Iterable[PlanName]) -> None:
        for name in names:
            if self._builder.needs_compiling(name):
                raise NeedsCompiling
            self._progress()
            self._builder.build_here(name)


def build_quickly(context: DeviceContext, task: Task, notify: Notify) -> Builder | None:
    """None as for `prebuild`. Raises NeedsCompiling at the first plan that does."""
    step = Step("building the plans of this case", context.options.timeout_s + 1)
    notify(step)
    try:
        builder = context.builder(task.entry.case, task.api)
        tester = _QuickBuildOnly(builder, lambda: notify(step))
        PlanSelector(builder, tester, task.entry, task.api, context.options).run()
    except NeedsCompiling:
        raise
    except Exception:
        return None
    return builder


def prebuild(context: DeviceContext, tasks: Sequence[Task], notify: Notify) -> list[Builder | None]:
    """A builder for each task; None where that raised, which the task's own turn will meet and report."""
    has_moved = threading.Event()

    def one(task: Task) -> Builder:
        builder = context.builder(task.entry.case, task.api)
        options, tester = context.options, _BuildOnly(builder, has_moved.set)
        if not builder.problem.start_building(options.plans):
            PlanSelector(builder, tester, task.entry, task.api, options).run()
        return builder

    what = f"building the plans of this case and {len(tasks) - 1} others side by side"
    step = Step(what, context.side_by_side_limit_s + 1)
    notify(step)
    futures = [threads("cases").submit(one, task) for task in tasks]
    while wait(futures, timeout=1).not_done:
        if has_moved.is_set():
            has_moved.clear()
            notify(step)
    return [None if future.exception() else future.result() for future in futures]
