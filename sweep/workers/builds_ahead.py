"""Which plans a worker has built before their turn, and what follows when building kills it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from sweep.measure.case_runner import CaseRunner
from sweep.measure.task import Task, TaskKey
from sweep.workers.process import Died

FEWEST_PREBUILT = 8


class Worker(Protocol):
    def begin(self, function: Callable[..., Any], *arguments: Any) -> None: ...

    def result(self) -> Any: ...

    def stop_worker(self) -> None: ...


class BuildsAhead:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._built: set[TaskKey] = set()
        self.compiling: list[Task] = []
        """Tasks that the worker's other threads may be at, whatever it is asked to do."""
        self._deadly: set[TaskKey] = set()
        """Tasks that kill the worker when they are built together. Their own turns find the culprit."""
        self._deaths: dict[TaskKey, Died] = {}
        """Those that did not repeat, by the task whose rows are to tell of them."""
        self._since_prebuild: int | None = None
        """How many built tasks have run since the last prebuild."""

    def forget(self) -> None:
        """The worker has gone."""
        self._built, self.compiling = set(), []

    def are_ready(self, tasks: list[Task]) -> bool:
        return all(task.key in self._built or task.key in self._deadly for task in tasks)

    def use_up(self, task: Task) -> Died | None:
        """The task has run. Gives any death that its rows are to tell of."""
        if task.key in self._built and self._since_prebuild is not None:
            self._since_prebuild += 1
        self._built.discard(task.key)
        self._deadly.discard(task.key)
        return self._deaths.pop(task.key, None)

    @contextmanager
    def advancing(self, tasks: list[Task], wait_s: float) -> Iterator[None]:
        """The worker goes on with these tasks' plans during the block, and drops those of any others."""
        tasks = [task for task in tasks if task.key not in self._deadly]
        kept = {task.key for task in tasks} & (self._built | {task.key for task in self.compiling})
        self._worker.begin(
            CaseRunner.advance_builds, [task for task in tasks if task.key not in kept], kept, wait_s
        )
        yield
        try:
            self._built = self._worker.result()
            self.compiling = [task for task in tasks if task.key not in self._built]
        except Died as death:
            self._build_again(tasks, death)

    @contextmanager
    def prebuilding(self, due: list[Task], later: list[Task]) -> Iterator[None]:
        """The worker builds these tasks' plans during the block, whose end waits for it."""
        # A death loses what was built, so where deaths are frequent it looks less far.
        reach = None if self._since_prebuild is None else max(FEWEST_PREBUILT, 2 * self._since_prebuild)
        tasks, compiling, self._since_prebuild = due + later[:reach], self.compiling, 0
        self._worker.begin(CaseRunner.prebuild, tasks)
        yield
        try:
            self._worker.result()
            self._built = {task.key for task in tasks}
        except Died as death:
            self._build_again(tasks + compiling, death)

    def _build_again(self, tasks: list[Task], death: Died) -> None:
        if tasks and self._survives(tasks) and not death.from_outside:
            self.tell_of(death, tasks[0])

    def tell_of(self, death: Died, task: Task) -> None:
        self._deaths[task.key] = death

    def are_deadly(self, tasks: list[Task]) -> bool:
        """Whether building them kills a fresh worker too. The next call gets another fresh one."""
        if not tasks:
            return False
        survives = self._survives(tasks)
        self._worker.stop_worker()
        return not survives

    def _survives(self, tasks: list[Task]) -> bool:
        self._worker.begin(CaseRunner.prebuild, tasks)
        try:
            self._worker.result()
        except Died:
            self._deadly |= {task.key for task in tasks}
            return False
        self._built = {task.key for task in tasks}
        return True
