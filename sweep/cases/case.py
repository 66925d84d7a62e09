"""One problem to run, of any operation."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from sweep.cases.tensor import Tensor
from sweep.errors import UserError

if TYPE_CHECKING:
    from sweep.cases.operation import Operation


class ImpossibleCase(UserError):
    """Values that are each fine and do not go together. A matrix drops and counts such a combination."""


class Case(ABC):
    """Each operation has a frozen dataclass of this kind, which refuses impossible values when it is made."""

    function: str
    dtype: str

    @property
    @abstractmethod
    def operation(self) -> "Operation[Any]": ...

    @property
    @abstractmethod
    def tensors(self) -> Mapping[str, Tensor]:
        """By role."""

    @property
    @abstractmethod
    def outputs(self) -> tuple[str, ...]:
        """The roles that a plan writes. It reads the others."""

    @property
    @abstractmethod
    def spec(self) -> str:
        """The one-line form. `id` hashes it, so keys never move, and a new one is absent at its default."""

    @property
    @abstractmethod
    def flops(self) -> int: ...

    @property
    def id(self) -> str:
        return id_of(self.spec)

    @property
    def elements(self) -> int:
        return sum(tensor.size for tensor in self.tensors.values())

    @property
    def reduction_length(self) -> int:
        """The most terms in the sum of one element of an output."""
        return 1

    @property
    def priors(self) -> Mapping[str, str]:
        """For an output that a plan adds to, the input that has the values which it holds before."""
        return {}

    @property
    def unfused(self) -> "Case | None":
        """The first step alone, if this case fuses several that could also run one by one."""
        return None

    def objection_to(self, notes: tuple[str, ...]) -> str | None:
        """Why a plan with these notes may not run this case."""
        return None

    def columns(self) -> dict[str, Any]:
        """The values of its operation's columns."""
        return {name: getattr(self, name) for name in self.operation.columns}

    def labels(self, role: str) -> tuple[str, str]:
        """What to call an output in a message, and a letter for each of its axes."""
        return role, "ijklm"[: len(self.tensors[role].dims)]


def id_of(spec: str) -> str:
    return hashlib.sha256(spec.encode()).hexdigest()[:16]
