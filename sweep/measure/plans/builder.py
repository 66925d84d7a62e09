"""Build the plans of one case, unless a rule or a cap forbids them."""

import functools
import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, replace

from sweep.backends.protocol import Declined, Executable, Problem
from sweep.cases.case import Case
from sweep.cases.plan import PlanName
from sweep.measure.options import Options, PlanBlocker
from sweep.measure.plans.scout import Search
from sweep.rows.outcome import Outcome, Plan
from sweep.rows.status import Status

MOST_THREADS = 16
NICE = 5
"""The process whose turn it is on the device must not wait for a core."""


@dataclass(frozen=True)
class Built:
    outcome: Outcome
    """`passed` so far, or why there is no executable."""
    executable: Executable | None = None


@functools.cache
def threads(purpose: str, most: int = MOST_THREADS) -> ThreadPoolExecutor:
    """They last, since a backend may keep a handle for each."""
    count = min(most, MOST_THREADS, len(os.sched_getaffinity(0)))
    return ThreadPoolExecutor(count, purpose, os.nice, (NICE,))


_under_way: set[Future[Built]] = set()


def builds_under_way() -> int:
    return len(_under_way)


class Builder:
    def __init__(self, problem: Problem, case: Case, version_number: int | None, options: Options) -> None:
        self.search: Search | None = None
        """In a hunt."""
        self.problem, self._case, self._options = problem, case, options
        self._version_number = version_number or 0
        self._builds: dict[PlanName, Future[Built]] = {}
        self._listed: list[PlanName] = []
        self._unlisted: Iterator[Plan] | None = None

    def suggested(self) -> Iterator[PlanName]:
        """The heuristic's list, read once and no further than it is needed."""
        self._unlisted = self._unlisted or iter(self.problem.suggested())
        for rank in itertools.count():
            if rank == len(self._listed):
                fresh = (plan.name for plan in self._unlisted if plan.name not in self._listed)
                if (name := next(fresh, None)) is None:
                    return
                self._listed.append(name)
            yield self._listed[rank]

    def recall(self, plan: Plan) -> None:
        """See to it that a plan of the heuristic's is built from the heuristic's own config."""
        if plan.heuristic_rank is not None:
            next((name for name in self.suggested() if name == plan.name), None)

    def rule_against(self, name: PlanName) -> PlanBlocker | None:
        rules = self._options.errata
        return next((rule for rule in rules if rule.blocks(self._case, name, self._version_number)), None)

    def build_ahead(self, names: Iterable[PlanName], progress: Callable[[], None]) -> None:
        """Build on spare cores, and wait for them all."""
        progress()
        for _ in as_completed(
            [self.start(name, threads("plans")) for name in names if name not in self._builds]
        ):
            progress()

    def start(self, name: PlanName, pool: Executor) -> Future[Built]:
        if name not in self._builds:
            self._builds[name] = build = pool.submit(self._build, name)
            _under_way.add(build)
            build.add_done_callback(_under_way.discard)
        return self._builds[name]

    def build_here(self, name: PlanName) -> None:
        """What it raises is kept for `build`."""
        if name not in self._builds:
            future = self._builds[name] = Future()
            try:
                future.set_result(self._build(name))
            except Exception as error:
                future.set_exception(error)

    def needs_compiling(self, name: PlanName) -> bool:
        with suppress(Declined):
            return self.problem.describe(name).is_compiled
        return False

    def built_ahead(self, name: PlanName) -> Built | None:
        """None if building it raised, which `build` will then do."""
        return None if self._builds[name].exception() else self._builds[name].result()

    def build(self, name: PlanName) -> Built:
        """A build that raised is made anew by the next call, so that a failure can be confirmed."""
        if name in self._builds and self._builds[name].cancel():  # It was still waiting behind others.
            del self._builds[name]
        self.build_here(name)
        return (self._builds.pop(name) if self._builds[name].exception() else self._builds[name]).result()

    def _build(self, name: PlanName) -> Built:
        case, cap, plan = self._case, self._options.max_workspace, Plan(name)
        try:
            plan = self.problem.describe(name)
            if objection := case.objection_to(plan.notes):
                raise Declined(objection)
            if rule := self.rule_against(name):
                return Built(Outcome(plan, Status.BLOCKED, f"blocked by the errata rule {rule.name}"))
            start = time.thread_time()  # which other builds beside this one do not lengthen
            executable = self.problem.build(name)
        except Declined as reason:
            return Built(Outcome(plan, Status.UNSUPPORTED, str(reason)))
        size, build_ms = executable.workspace_bytes, 1000 * (time.thread_time() - start)
        build_ms = getattr(executable, "build_ms", build_ms)  # where another process built it
        outcome = Outcome(plan, Status.PASSED, workspace_bytes=size, build_ms=build_ms)
        if cap is not None and size > cap:
            message = f"its workspace of {size:,} bytes is over max_workspace ({cap:,})"
            return Built(replace(outcome, status=Status.SKIPPED, message=message))
        return Built(outcome, executable)
