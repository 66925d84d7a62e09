"""Build the plans of the next cases: quick ones at once, and on spare cores those that are compiled.

Compiling one engine takes as long as running a hundred others. So its case waits, and later ones overtake it.
"""

import math
import time
from collections.abc import Callable, Iterable, Set
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass, field

from sweep.cases.plan import PlanName
from sweep.measure.context import DeviceContext
from sweep.measure.plans.builder import Builder, Built, threads
from sweep.measure.plans.prebuild import BuildOnly
from sweep.measure.plans.selector import PlanSelector
from sweep.measure.task import Notify, Step, Task, TaskKey

THREADS_A_CORE = 1.5
"""Over all workers of a device. Their compilations are spread unevenly."""


class _Compiling(Exception):
    """Which plans are wanted next depends on how these builds end."""

    def __init__(self, builds: list[Future[Built]]) -> None:
        self.builds = builds


class _WithoutWaiting(BuildOnly):
    def __init__(self, builder: Builder, progress: Callable[[], None], compilers: Executor) -> None:
        super().__init__(builder, progress)
        self._compilers = compilers

    def build_ahead(self, names: Iterable[PlanName]) -> None:
        started = []
        for name in names:
            self._progress()
            if self._builder.needs_compiling(name):
                started.append(self._builder.start(name, self._compilers))
            else:
                self._builder.build_here(name)
        if unfinished := [each for each in started if not each.done()]:
            raise _Compiling(unfinished)


@dataclass
class _Unbuilt:
    task: Task
    builder: Builder | None = None
    builds: list[Future[Built]] = field(default_factory=list)
    since: float = field(default_factory=time.monotonic)


class BackgroundBuilds:
    def __init__(self, context: DeviceContext, notify: Notify) -> None:
        self._context, self._notify = context, notify
        self._compilers = threads("compilers", math.ceil(THREADS_A_CORE * context.cores / context.sharers))
        self._unbuilt: dict[TaskKey, _Unbuilt] = {}

    def advance(self, new: list[Task], kept: Set[TaskKey], wait_s: float) -> dict[TaskKey, Builder | None]:
        """The builders of the tasks that are now ready. None where building raised, as it will at their turn.

        Earlier tasks that are not `kept` are forgotten.
        """
        step = Step("building the plans of the next cases", self._context.options.timeout_s + 1)
        self._notify(step)
        self._unbuilt = {key: each for key, each in self._unbuilt.items() if key in kept}
        self._unbuilt |= {task.key: _Unbuilt(task) for task in new}
        waiting = [[build for build in each.builds if not build.done()] for each in self._unbuilt.values()]
        if all(waiting):
            wait([build for builds in waiting for build in builds], wait_s, FIRST_COMPLETED)
        ready = [key for key, each in self._unbuilt.items() if self._is_ready(each, step)]
        return {key: self._unbuilt.pop(key).builder for key in ready}

    def _is_ready(self, unbuilt: _Unbuilt, step: Step) -> bool:
        context, task = self._context, unbuilt.task
        if not all(build.done() for build in unbuilt.builds):
            # If a build hangs, the case's own turn finds the plan to blame.
            return time.monotonic() > unbuilt.since + context.side_by_side_limit_s
        try:
            builder = unbuilt.builder = unbuilt.builder or context.builder(task.entry.case, task.api)
            tester = _WithoutWaiting(builder, lambda: self._notify(step), self._compilers)
            PlanSelector(builder, tester, task.entry, task.api, context.options).run()
        except _Compiling as compiling:
            unbuilt.builds, unbuilt.since = compiling.builds, time.monotonic()
            return False
        except Exception:
            unbuilt.builder = None
        return True
