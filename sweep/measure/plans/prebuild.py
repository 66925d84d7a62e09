"""Build the plans of several cases side by side, and wait for them all.

This is for a process that must leave the device soon, and for learning whether building them kills a worker.
It also starts the problems that build in other processes, and does not wait for those.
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


class BuildOnly:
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


def prebuild(context: DeviceContext, tasks: Sequence[Task], notify: Notify) -> list[Builder | None]:
    """A builder for each task; None where that raised, which the task's own turn will meet and report."""
    has_moved = threading.Event()

    def one(task: Task) -> Builder:
        builder = context.builder(task.entry.case, task.api)
        options, tester = context.options, BuildOnly(builder, has_moved.set)
        wanted: str | Sequence[PlanName] = options.plans
        if builder.search and task.entry.case.operation.uses_frontend:
            wanted = builder.search.plans(list(builder.suggested()), task.entry.pinned_plans)
        if not builder.problem.start_building(wanted):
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
