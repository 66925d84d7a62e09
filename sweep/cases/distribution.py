"""The distribution of a case's real-valued data."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sweep.errors import UserError

PARAMETERS: dict[str, dict[str, float]] = {
    "normal": {"mean": 0.0, "std": 1.0},
    "uniform": {"min": -1.0, "max": 1.0},
    "bernoulli": {"p": 0.5},
}
NORMAL_REACH = 4.1
"""Standard deviations that no generated normal value exceeds."""


@dataclass(frozen=True)
class Distribution:
    kind: str = "normal"
    parameters: tuple[float, ...] = (0.0, 1.0)

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, self.parameters)):
            raise UserError(f"data: the parameters of {self.kind} must be finite numbers")
        if self.kind == "normal" and self.parameters[1] <= 0:
            raise UserError("data: the std of normal must be above 0")
        if self.kind == "uniform" and self.parameters[0] >= self.parameters[1]:
            raise UserError("data: the min of uniform must be below its max")
        if self.kind == "bernoulli" and not 0 < self.parameters[0] <= 1:
            raise UserError("data: the p of bernoulli must be above 0 and at most 1")

    def __str__(self) -> str:
        if self.parameters == tuple(PARAMETERS[self.kind].values()):
            return self.kind
        return ":".join([self.kind, *(repr(value).removesuffix(".0") for value in self.parameters)])

    @property
    def mean(self) -> float:
        return sum(self.parameters) / 2 if self.kind == "uniform" else self.parameters[0]

    @property
    def rms(self) -> float:
        if self.kind == "normal":
            return math.hypot(*self.parameters)
        if self.kind == "uniform":
            return math.hypot(self.mean, (self.parameters[1] - self.parameters[0]) / math.sqrt(12))
        return math.sqrt(self.mean)

    @property
    def largest(self) -> float:
        if self.kind == "normal":
            return abs(self.mean) + NORMAL_REACH * self.parameters[1]
        return max(map(abs, self.parameters)) if self.kind == "uniform" else 1.0


STANDARD_NORMAL = Distribution()


def parse_distribution(value: object) -> Distribution:
    """Read `normal`, `uniform:0:1`, `uniform(0,1)` or `{normal: {mean: 0, std: 2}}`."""
    if isinstance(value, Distribution):
        return value
    given: object
    if isinstance(value, Mapping) and len(value) == 1:
        [(kind, given)] = value.items()
    else:
        kind, *given = re.split(r"[:(,]", str(value).strip().removesuffix(")"))
    kind = str(kind).strip().lower()
    if kind not in PARAMETERS:
        raise UserError(f"data: unknown distribution {value!r}; choose from {', '.join(PARAMETERS)}")
    defaults = PARAMETERS[kind]
    if isinstance(given, Sequence) and not isinstance(given, str) and len(given) in (0, len(defaults)):
        given = dict(zip(defaults, given, strict=False))
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not given.keys() <= defaults.keys():
        raise UserError(f"data: {kind} takes {' and '.join(defaults)}, not {given!r}")
    try:
        # Adding zero turns -0.0 into 0.0, so that equal distributions have one text form.
        numbers = tuple(float(given.get(name, default)) + 0.0 for name, default in defaults.items())
    except (TypeError, ValueError, OverflowError):
        raise UserError(f"data: the parameters of {kind} must be numbers, not {given!r}") from None
    return Distribution(kind, numbers)
