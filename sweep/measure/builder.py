"""Build the plans of one case, unless a rule or a cap forbids them."""

import functools
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace

from sweep.backends.protocol import Declined, Executable, Problem
from sweep.cases.case import Case
from sweep.cases.plan import PlanName
from sweep.measure.options import Options
from sweep.rows.outcome import Outcome, Plan
from sweep.rows.status import Status

TENSOR_OP_NOTES = frozenset({"tensor_core", "down_convert_inputs"})
MOST_THREADS = 12


@dataclass(frozen=True)
class Built:
    outcome: Outcome
    """`passed` so far, or why there is no executable."""
    executable: Executable | None = None


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(MOST_THREADS, len(os.sched_getaffinity(0))), "builder")


class Builder:
    def __init__(self, problem: Problem, case: Case, version_number: int | None, options: Options) -> None:
        self.problem, self._case, self._options = problem, case, options
        self._version_number = version_number or 0
        self._ahead: dict[PlanName, Future[Built]] = {}

    def build_ahead(self, names: Iterable[PlanName], progress: Callable[[], None]) -> None:
        """Build on spare cores. It waits for them all, so that no build can disturb a timing."""
        progress()
        futures = {name: _threads().submit(self._build, name) for name in names if name not in self._ahead}
        self._ahead |= futures
        for _ in as_completed(futures.values()):
            progress()

    def build(self, name: PlanName) -> Built:
        return self._ahead.pop(name).result() if name in self._ahead else self._build(name)

    def _build(self, name: PlanName) -> Built:
        case, cap, plan = self._case, self._options.max_workspace, Plan(name)
        try:
            plan = self.problem.describe(name)
            if case.tensor_op is False and not TENSOR_OP_NOTES.isdisjoint(plan.notes):
                raise Declined("it uses tensor cores, which tensor_op=false forbids")
            for rule in self._options.errata:
                if rule.blocks(case, name, self._version_number):
                    return Built(Outcome(plan, Status.BLOCKED, f"blocked by the errata rule {rule.name}"))
            start = time.perf_counter()
            executable = self.problem.build(name)
        except Declined as reason:
            return Built(Outcome(plan, Status.UNSUPPORTED, str(reason)))
        size, build_ms = executable.workspace_bytes, 1000 * (time.perf_counter() - start)
        outcome = Outcome(plan, Status.PASSED, workspace_bytes=size, build_ms=build_ms)
        if cap is not None and size > cap:
            message = f"its workspace of {size:,} bytes is over max_workspace ({cap:,})"
            return Built(replace(outcome, status=Status.SKIPPED, message=message))
        return Built(outcome, executable)
