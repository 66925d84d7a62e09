"""Errata rules: which plans must not run."""

from dataclasses import dataclass

from sweep.cases.case import Case
from sweep.cases.plan import PlanName
from sweep.cases.tensor import Dims
from sweep.ops.conv.case import Convolution

ANY = -1


@dataclass(frozen=True)
class Rule:
    name: str
    function: str
    engine: int
    knobs: tuple[tuple[int, int], ...] = ()
    version_start: int = 0
    version_end: int | None = None
    """Exclusive. Both ends are numbers as `cudnnGetVersion` gives them."""
    input_shape: Dims | None = None
    """In N, C, spatial order, with `ANY` for a wildcard."""
    filter_shape: Dims | None = None

    def holds_on(self, version: int) -> bool:
        return self.version_start <= version and (self.version_end is None or version < self.version_end)

    def blocks(self, case: Case, plan: PlanName, version_number: int) -> bool:
        return (
            isinstance(case, Convolution)
            and (case.function, plan.engine) == (self.function, self.engine)
            and case.fusion == "none"  # A fused graph numbers its engines otherwise.
            and set(self.knobs) <= set(plan.knobs)
            and self.holds_on(version_number)
            and _matches(self.input_shape, case.input)
            and _matches(self.filter_shape, case.filter)
        )


def _matches(pattern: Dims | None, dims: Dims) -> bool:
    if pattern is None:
        return True
    if len(dims) == 3 and len(pattern) == 4:
        dims = (*dims[:2], 1, dims[2])  # cuDNN sees a 1-D convolution as a 2-D one of height 1
    return len(pattern) == len(dims) and all(p in (ANY, d) for p, d in zip(pattern, dims, strict=True))
