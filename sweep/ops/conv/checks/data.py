"""Choose a pass's data, so that every stage of a case has values of a size at which a fault would show."""

import math
from dataclasses import dataclass, replace
from enum import Enum

from sweep.cases.distribution import Distribution
from sweep.cases.dtypes import DTYPES, WIDE_FLOATS, NumberType
from sweep.measure.devices.sources import Source, real_source, sign_source, source_key, whole_source
from sweep.ops.conv.case import Convolution
from sweep.ops.conv.fusion import LEAKY_SLOPE, FusionNode, is_per_channel

SIDE_INPUT_DENSITY = 0.9
LARGEST_INTEGER_SPREAD, INT8_SPREAD = 64, 16
MARGIN, REACH = 11, 9
"""In standard deviations: how far exact data keeps from a type's first gap, and how far it must."""
ROUNDED_MARGIN, LARGE_TILE_SPREAD = 48, 2.0
FP8_SUM_PRECISION = 13
"""Bits that Hopper's tensor cores keep of a sum of fp8 products."""
CURVE_SIZE = 3.0
"""Values of this size reach both the bend and the flat parts of every activation."""
CAPS = {"relu6": 6.0, "sigmoid": 1.0, "tanh": 1.0}
SLOPES = {"sigmoid": 0.25, "tanh": 1.0, "silu": 1.1, "gelu": 1.13}
"""The steepest slope of each activation that is not piecewise linear."""


class Kind(Enum):
    SPARSE = "integer data"
    """So few terms that the result's type shows each."""
    DENSE = "dense integer data"
    """No tap is zero, and an 8-bit result saturates."""
    REAL = "real-valued data"
    """The case's own distribution. In int8 it is stretched over the whole range."""


@dataclass(frozen=True)
class Stage:
    """The values after the sum, or after one operation on it."""

    kind: str
    size: float
    """Their usual size; for a sum, that of its largest partial sum."""
    unit: float
    """A power of two of which each is a multiple, or 0 if there is none."""
    gain: float = 1.0
    """By how much the operation can multiply an error."""
    added: float = 0.0
    """The largest value that it adds."""

    def is_exact_in(self, precision: int) -> bool:
        return REACH * self.size <= math.ldexp(self.unit, precision)


def sum_precision(case: Convolution) -> int:
    """An integer sum becomes an fp32 before alpha multiplies it."""
    return FP8_SUM_PRECISION if case.dtype.startswith("fp8") else DTYPES[case.step_type].precision


def integer_density(case: Convolution, kind: Kind = Kind.SPARSE) -> float:
    """The share of nonzeros in the input and the filter."""
    length, exact_spread = math.sqrt(case.reduction_length), 2 ** sum_precision(case) / MARGIN
    if kind is Kind.DENSE:
        return min(1.0, exact_spread / length)
    spreads = [
        2 ** DTYPES[name].precision / MARGIN for name in (case.dtype, case.out_dtype) if name in WIDE_FLOATS
    ]
    if (result := DTYPES[case.out_dtype]).size == 1:
        spreads.append(INT8_SPREAD if result.is_integer else 2**result.precision / 2)
    elif any(_unit_of(factor) != abs(factor) for factor in case.factors):
        spreads.append(_spread_under_rounding(case))
    return min(0.9, min(LARGEST_INTEGER_SPREAD, exact_spread, *spreads) / length)


def _spread_under_rounding(case: Convolution) -> float:
    """Under such an alpha or beta, engines round partial sums. Smaller ones keep that below half a term."""
    if case.filter[2:] == (5, 5) and max(case.stride + case.dilation) == 1:
        return LARGE_TILE_SPREAD
    return math.ldexp(1 / ROUNDED_MARGIN, min(DTYPES[case.out_dtype].precision, DTYPES["fp16"].precision))


def _power_of_two(value: float) -> float:
    return float(2.0 ** round(math.log2(value)))


def _unit_of(value: float) -> float:
    numerator, denominator = abs(value).as_integer_ratio()
    return (numerator & -numerator) / denominator


class PassData:
    """The `sources` of one pass, and the `stages` that they lead to. Most factors are powers of two."""

    def __init__(self, case: Convolution, seed: int, kind: Kind) -> None:
        self.case, self.kind, self._seed = case, kind, seed
        self._is_real, self._is_plain = kind is Kind.REAL, case.is_plain
        self.sources: dict[str, Source] = {}
        steps = case.operations[1:]
        self.stages = [self._sum(steps)]
        if case.alpha != 1 or case.beta:
            self.stages.append(self._blend(self.stages[0]))
        for place, step in enumerate(steps, start=1):
            self.stages.append(self._step(step, steps[place:], self.stages[-1]))

    @property
    def is_exact(self) -> bool:
        """Whether a correct plan rounds nothing before it stores the result."""
        first, *later = self.stages
        precision = DTYPES[self.case.step_type].precision
        is_sum_exact = self.case.dtype == "int8" or not self._is_real
        return is_sum_exact and all(stage.is_exact_in(precision) for stage in (first, *later))

    def _wanted_size(self, later: list[FusionNode]) -> float | None:
        """What suits the steps up to the next scale, or else an 8-bit result."""
        kinds, result = [step.kind for step in later], DTYPES[self.case.out_dtype]
        is_last = "mul" not in kinds
        kinds = kinds if is_last else kinds[: kinds.index("mul")]
        must_saturate = self.kind is Kind.DENSE and result.size == 1 and is_last
        if any(kind in CAPS or (kind in SLOPES and not must_saturate) for kind in kinds):
            return CURVE_SIZE
        if not is_last or result.size > 1:
            return None
        fine = INT8_SPREAD / 2 if result.is_integer else 2**result.precision / 2
        return {Kind.SPARSE: fine, Kind.DENSE: 1.6 * result.largest, Kind.REAL: result.largest / 3}[self.kind]

    def _key(self, role: str) -> int:
        case = self.case
        problem = case.function, case.input, case.filter, case.pad, case.pad_post, case.stride, case.dilation
        return source_key(
            self._seed, problem, role, "dense" if self.kind is Kind.DENSE else not self._is_real
        )

    def _draw(self, role: str, density: float, factor: float) -> None:
        key = self._key(role)
        source = real_source(key, self.case.data) if self._is_real else sign_source(key, density)
        self.sources[role] = replace(source, factor=factor)

    def _factor_within(self, number: NumberType, wanted: float) -> float:
        """The nearest factor under which the data neither overflows nor vanishes in a type."""
        if self._is_plain:
            return 1.0
        largest, least = (self.case.data.largest, 64) if self._is_real else (1.0, 1)
        lowest = _power_of_two(max(number.smallest_normal, 2.0**-64) * least / largest)
        highest = 2.0 ** math.floor(math.log2(min(number.largest, 2.0**64) / largest))
        return min(max(_power_of_two(wanted), lowest), highest)

    def _sum(self, steps: list[FusionNode]) -> Stage:
        case, data, length = self.case, self.case.data, self.case.reduction_length
        first, second = (role for role in "xwy" if role != case.result_role)
        density, number = integer_density(case, self.kind), DTYPES[case.dtype]
        size = math.sqrt(length) * density + 1
        if self._is_real:
            size = math.sqrt(length) * data.rms**2 + length * data.mean**2 + data.rms * data.largest
        if self._is_real and number.is_integer:
            factors, unit = [self._stretch(size, steps)] * 2, 1.0
        else:
            wanted = self._wanted_size(steps)
            gain = (wanted / size if wanted else 1.0) / abs(case.alpha)
            factors = [self._factor_within(number, gain)]
            factors.insert(0, self._factor_within(number, gain / factors[0]))
            unit = 0.0 if self._is_real else math.prod(factors)
            if number.is_integer and self.kind is Kind.DENSE and gain > 2 * unit:
                factors, unit = [number.largest] * 2, 1.0  # No power of two is large enough to saturate.
        self._draw(first, density, factors[0])
        self._draw(second, density, factors[1])
        return Stage("conv", size * math.prod(factors), unit)

    def _stretch(self, size: float, steps: list[FusionNode]) -> float:
        """Over all of int8, unless the sums would then not be exact in fp32 or would overflow the result."""
        case, most = self.case, 2.0 ** sum_precision(self.case)
        if all(step.kind != "mul" for step in steps) and DTYPES[case.out_dtype].size > 1:
            most = min(most, DTYPES[case.out_dtype].largest / abs(case.alpha))
        stretch = min(-DTYPES[case.dtype].lowest / case.data.largest, math.sqrt(most / MARGIN / size))
        return max(stretch, 1 / case.data.rms)

    def _blend(self, last: Stage) -> Stage:
        alpha, beta = self.case.factors
        scaled = Stage("blend", last.size * abs(alpha), last.unit * _unit_of(alpha), abs(alpha))
        return self._add("prior", scaled, beta) if beta else scaled

    def _add(self, role: str, stage: Stage, weight: float = 1.0) -> Stage:
        """Draw a side input that is smaller than what it is added to, and not lost beside it."""
        number, share = DTYPES[self.case.tensors[role].dtype], stage.size / abs(weight)
        if self._is_real:
            largest = self.case.data.largest
            self._draw(role, 1.0, factor := self._factor_within(number, share / largest))
            unit = float(number.is_integer)
        elif is_per_channel(role) and self.case.is_quantized:  # Its fractions make the result round.
            largest, unit = 15, (factor := _power_of_two(share / 32))
            self.sources[role] = replace(whole_source(self._key(role), -largest, largest), factor=factor)
        else:
            least = stage.unit / abs(weight)
            largest, unit = 1, (factor := self._factor_within(number, max(share / 16, least)))
            self._draw(role, SIDE_INPUT_DENSITY, factor)
        added = largest * factor * abs(weight)
        return replace(
            stage, size=stage.size + added, unit=min(stage.unit, unit * _unit_of(weight)), added=added
        )

    def _step(self, step: FusionNode, later: list[FusionNode], last: Stage) -> Stage:
        same = Stage(step.kind, last.size, last.unit)
        if step.kind == "add":
            return self._add(step.inputs[1], same)
        if step.kind == "mul":
            role, wanted = step.inputs[1], (self._wanted_size(later) or CURVE_SIZE) / last.size
            number = DTYPES[self.case.tensors[role].dtype]
            factor = min(max(_power_of_two(wanted / 12), number.smallest_normal), 2.0**11)
            source, unit = whole_source(self._key(role), 8, 15), last.unit * factor
            if self._is_real:  # Either sign, and every bit of the type.
                source, unit = real_source(self._key(role), Distribution("uniform", (-15.0, 15.0))), 0.0
            self.sources[role] = replace(source, factor=factor)
            return Stage(step.kind, last.size * 15 * factor, unit, 15 * factor)
        size = min(last.size, CAPS.get(step.kind, math.inf))
        if step.kind in SLOPES:
            return Stage(step.kind, size, 0.0, SLOPES[step.kind])
        units = {"relu": last.unit, "relu6": min(last.unit, 2.0), "leakyrelu": last.unit * LEAKY_SLOPE}
        return Stage(step.kind, size, units[step.kind])
