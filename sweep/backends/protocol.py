"""What a backend provides. A backend is made by a function `(library: str | None) -> Backend`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal, Protocol

from sweep.cases.case import Case
from sweep.cases.plan import PlanName
from sweep.rows.outcome import KnobRange, Plan

Addresses = Mapping[str, int]
"""The address of each of `Case.tensors`, and of the `workspace`."""
Launch = Callable[[], None]


class Declined(Exception):
    """The backend does not support this case or this plan."""


class Failed(Exception):
    """The backend reported a failure of its own."""


class Executable(Protocol):
    workspace_bytes: int

    def bind(self, addresses: Addresses, stream: int) -> Launch:
        """A function that enqueues one call on these buffers."""


class Problem(Protocol):
    """One case on one API."""

    def suggested(self) -> Iterable[Plan]:
        """The heuristic's list, best first."""

    def engines(self) -> Iterable[PlanName]:
        """Every engine or algorithm, without knobs, whether or not it takes the case."""

    def knobs(self, engine: PlanName) -> tuple[KnobRange, ...]: ...

    def describe(self, name: PlanName) -> Plan: ...

    def build(self, name: PlanName) -> Executable:
        """May be called from several threads at once."""

    def with_separate_steps(self, convolution: Executable) -> Executable:
        """This fused case as the plain `convolution` followed by one call for each further operation."""


class Backend(Protocol):
    name: str
    device: Literal["cpu", "cuda"]
    """Where the addresses point."""
    apis: tuple[str, ...]
    version: str | None
    version_number: int | None
    path: str | None

    def problem(self, case: Case, api: str) -> Problem: ...
