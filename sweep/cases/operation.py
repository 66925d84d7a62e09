"""What an operation gives the shared code. docs/architecture.md shows how to add one."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from sweep.cases.case import Case
from sweep.cases.shrinking import Counts, Move, Variation, lower_values
from sweep.errors import UserError

if TYPE_CHECKING:  # The types of the layers that call an operation.
    import pyarrow as pa
    from numpy.typing import ArrayLike

    from sweep.backends.cudnn.handles import Handles
    from sweep.backends.protocol import Problem
    from sweep.measure.checks.passes import Pass

C = TypeVar("C", bound=Case)


class Operation(ABC, Generic[C]):
    """Listing cases loads every operation, so a method imports NumPy or PyArrow only when it is called."""

    name: ClassVar[str]
    functions: ClassVar[tuple[str, ...]]
    """The first word of a one-line case. No two operations share one."""
    fields: ClassVar[Mapping[str, Callable[[object], Any]]]
    """Every key of a case, `function` included, with its reader. A reader accepts what it returns."""
    shape_keys: ClassVar[tuple[str, ...]]
    """The fields that give the dims. They tell the operation where no function is given."""
    axes: ClassVar[tuple[str, ...]]
    """What a matrix can cross, slowest first. `batch` is one without being a field."""
    per_axis: ClassVar[tuple[str, ...]] = ()
    """Fields with a number for each axis of a tensor, or one number for all."""
    composed_names: ClassVar[tuple[str, ...]] = ()
    """Fields whose values are names, though their reader is no `Choice`."""
    replaces: ClassVar[Mapping[str, str]] = {}
    """For an axis of a matrix, a field of an entry that it overrides besides its own."""
    columns: ClassVar[Mapping[str, tuple[str, str]]] = {}
    """What a row says of a case, in the form of `sweep.rows.columns`."""
    trait_columns: ClassVar[tuple[str, ...]] = ()
    uses_frontend: ClassVar[bool] = False
    """Whether it reaches cuDNN through cudnn-frontend."""
    script_package: ClassVar[str | None] = None
    """The package whose `templates` folder completes the script of `repro --emit`."""
    workarounds: ClassVar[tuple[str, ...]] = ()
    """How a user can avoid a faulty plan, where no errata rule can block it."""

    @abstractmethod
    def build(self, fields: Mapping[str, Any]) -> C:
        """A case from fields that have been read, with defaults for the rest."""

    @abstractmethod
    def passes(self, case: C, seed: int) -> Sequence["Pass"]:
        """The data that every plan is checked on, in order. The last is also timed, and gives the hashes."""

    @abstractmethod
    def cpu_problem(self, case: C) -> "Problem": ...

    @abstractmethod
    def cudnn_problem(self, case: C, handles: "Handles", api: str) -> "Problem": ...

    def fixed_axes(self, fields: Mapping[str, Any]) -> tuple[str, ...]:
        """The axes that do not apply to an entry, because it has strides of its own."""
        return ()

    def value_of(self, case: C, key: str, fields: Mapping[str, Any]) -> Any:
        """What a rule of `exclude` is held against. `fields` are those that the case was built from."""
        return getattr(case, key)

    def draw(self, rng: random.Random) -> dict[str, Any]:
        """The fields of a small, irregular case."""
        raise UserError(f"{self.name} has no fuzzer")

    def vary(self, case: C, rng: random.Random) -> dict[str, Any]:
        """The fields of a case near this one, for a hunt. They need not go together."""
        return self.draw(rng)

    def kind_of(self, case: C) -> tuple[str, ...]:
        """What decides which engines there are, in words. Cases of one kind number them alike."""
        return case.function, case.dtype

    def ways(self, case: C) -> Iterable[str]:
        """What a kernel can get wrong about this case, such as gaps. A hunt runs each kernel in each way."""
        return ()

    @abstractmethod
    def counts(self, case: C) -> Counts:
        """The case as numbers that `shrink` can lower."""

    @abstractmethod
    def with_counts(self, original: C, counts: Counts) -> C | None:
        """None where the counts make no case."""

    def moves(self, counts: Counts) -> Iterable[list[Move]]:
        """For each count, the ways to lower it, the largest first."""
        for key, value in counts.items():
            yield [Move((key, lower), {**counts, key: lower}) for lower in lower_values(value, least=1)]

    def variations(self, case: C, api: str) -> Iterable[Variation]:
        """The case with one axis changed, to learn whether a fault depends on that axis."""
        return ()

    def needs(self, case: C) -> Iterable[str]:
        """What a case has beyond the plainest one, in words."""
        return (f"{name} {value}" for (name, _), value in self.counts(case).items() if value > 1)

    def traits(self, cases: "pa.Table") -> Iterable[tuple[str, "ArrayLike"]]:
        """Properties that kernels treat apart, each with the cases that have it, from `trait_columns`."""
        return ()

    def script_values(self, case: C) -> dict[str, Any]:
        """What the templates need beyond the shared values, or in their place."""
        return {}

    def torch_values(self, case: C) -> dict[str, Any]:
        """The same for the template of `--as torch`. Raises UserError where PyTorch cannot say the case."""
        raise UserError(f"--as torch cannot write a {self.name} case. Leave it out, for a script on cuDNN")
