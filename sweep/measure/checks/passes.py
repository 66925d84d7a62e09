"""What an operation says about checking a case: on which data, against what, and within which bounds."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

from sweep.measure.devices.device import Piece, Preparation, Tolerance
from sweep.measure.devices.sources import Source

STEPWISE = "stepwise"
"""Our own note, for a fused case that runs as separate calls and so rounds after each."""


@dataclass(frozen=True)
class Allowance:
    """A wider tolerance for a result whose errors are noise. The plan then gets the note."""

    fewest_fractions: int
    tolerance: Tolerance
    note: str


class Pass(ABC):
    name: str
    """As it reads in a message: `integer data`."""
    sources: Mapping[str, Source]
    """The data of each input."""
    integers: Mapping[str, Sequence[int]] = MappingProxyType({})
    """The inputs of type `int32`, which have no source."""
    blanks: Mapping[str, Source] = MappingProxyType({})
    """What an output holds before a launch, where poison could pass for a result: one value for all."""
    is_hostile = False
    """Whether it is data of extreme values. A plan that fails on it is also checked on the last pass."""
    preparation: Preparation | None = None

    @abstractmethod
    def pieces(self, role: str, most_elements: int) -> Sequence[Piece]:
        """An output's reference in parts of about this size at most, the largest first."""

    @abstractmethod
    def tolerance(self, role: str, notes: tuple[str, ...]) -> Tolerance: ...

    def allowances(self, role: str, notes: tuple[str, ...]) -> Sequence[Allowance]:
        return ()
