"""A user's backend, with whatever it raises turned into `Failed`. Any other exception is then our own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sweep.backends.protocol import (
    Addresses,
    Backend,
    Declined,
    DeviceLost,
    Executable,
    Failed,
    Launch,
    Problem,
)
from sweep.cases.case import Case
from sweep.cases.plan import PlanName
from sweep.errors import CannotRun
from sweep.rows.outcome import KnobRange, Plan


@contextmanager
def _as_failures() -> Iterator[None]:
    try:
        yield
    except (Declined, Failed, MemoryError, DeviceLost, CannotRun):
        raise
    except Exception as error:
        raise Failed(f"{type(error).__name__}: {error}") from error


class _GuardedExecutable:
    def __init__(self, inner: Executable) -> None:
        self.inner, self.workspace_bytes = inner, inner.workspace_bytes

    @_as_failures()
    def bind(self, addresses: Addresses, stream: int) -> Launch:
        return _as_failures()(self.inner.bind(addresses, stream))


class _GuardedProblem(Problem):
    @_as_failures()
    def __init__(self, backend: Backend, case: Case, api: str) -> None:
        self._inner = backend.problem(case, api)

    def suggested(self) -> Iterator[Plan]:
        with _as_failures():
            yield from self._inner.suggested()

    @_as_failures()
    def engines(self) -> list[PlanName]:
        return list(self._inner.engines())

    @_as_failures()
    def knobs(self, engine: PlanName) -> tuple[KnobRange, ...]:
        return self._inner.knobs(engine)

    @_as_failures()
    def describe(self, name: PlanName) -> Plan:
        return self._inner.describe(name)

    @_as_failures()
    def build(self, name: PlanName) -> Executable:
        return _GuardedExecutable(self._inner.build(name))

    @_as_failures()
    def start_building(self, wanted: str | Sequence[PlanName]) -> bool:
        return hasattr(self._inner, "start_building") and self._inner.start_building(wanted)

    @_as_failures()
    def with_separate_steps(self, unfused: Executable) -> Executable:
        assert isinstance(unfused, _GuardedExecutable)
        return _GuardedExecutable(self._inner.with_separate_steps(unfused.inner))


def is_ours(backend: Backend) -> bool:
    return type(backend).__module__.startswith("sweep.")


def problem_of(backend: Backend, case: Case, api: str) -> Problem:
    return backend.problem(case, api) if is_ours(backend) else _GuardedProblem(backend, case, api)
