"""A convolution on the cpu backend. Engine 0 is im2col with one knob, and engine 1 an FFT."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist

import numpy as np

from sweep.backends.host_memory import Array, store_values, values_at
from sweep.backends.protocol import Addresses, Declined, Executable, Launch, PlainExecutable, Problem
from sweep.cases.plan import PlanName
from sweep.ops.conv.case import Convolution
from sweep.ops.conv.cpu.algorithms import Correlate, by_fft, by_matrix_product, convolve
from sweep.ops.conv.fusion import LEAKY_SLOPE, FusionNode
from sweep.rows.outcome import KnobRange, Plan

IM2COL, FFT = PlanName(engine=0), PlanName(engine=1)
CHUNK = KnobRange(number=0, name="images_per_product", minimum=1, maximum=8, stride=1)


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda values: values.clip(0),
    "relu6": lambda values: values.clip(0, 6),
    "leakyrelu": lambda values: np.maximum(values, LEAKY_SLOPE * values),
    "sigmoid": lambda values: np.exp(-np.logaddexp(0, -values)),
    "tanh": np.tanh,
    "silu": lambda values: values * ACTIVATIONS["sigmoid"](values),
    "gelu": lambda values: values * np.vectorize(NormalDist().cdf, [values.dtype])(values),
}


def read(case: Convolution, addresses: Addresses, role: str) -> Array:
    values = values_at(addresses[role], case.tensors[role]).reshape(case.operands[role].dims)
    return values.astype(np.float32 if case.compute_type == "fp32" else np.float64)


def write(case: Convolution, addresses: Addresses, values: Array) -> None:
    result = case.tensors[case.result_role]
    store_values(
        addresses[case.result_role],
        result,
        values.reshape(result.dims) if case.lanes(case.result_role) > 1 else values,
    )


def _step(case: Convolution, addresses: Addresses, operation: FusionNode, values: Array) -> Array:
    if operation.side:
        return (np.add if operation.kind == "add" else np.multiply)(
            values, read(case, addresses, operation.side)
        )
    return ACTIVATIONS[operation.kind](values)


@dataclass(frozen=True)
class CpuPlan:
    case: Convolution
    correlate: Correlate
    workspace_bytes: int = 0

    def compute(self, addresses: Addresses) -> Array:
        case = self.case
        operands = {role: read(case, addresses, role) for role in "xwy" if role != case.result_role}
        values = convolve(case, operands, self.correlate)
        alpha, beta = case.factors
        values = alpha * values + beta * read(case, addresses, case.result_role) if beta else alpha * values
        for operation in case.operations[1:]:
            values = _step(case, addresses, operation, values)
        return values

    def bind(self, addresses: Addresses, stream: int) -> Launch:
        return lambda: write(self.case, addresses, self.compute(addresses))


class CpuProblem(Problem):
    def __init__(self, case: Convolution) -> None:
        if case.compute_type not in ("fp32", "fp64", "int32"):
            raise Declined(f"the cpu backend does not accumulate in {case.compute_type}")
        self.case = case

    def suggested(self) -> Iterator[Plan]:
        return map(self.describe, (IM2COL, FFT))

    def engines(self) -> list[PlanName]:
        return [IM2COL, FFT]

    def knobs(self, engine: PlanName) -> tuple[KnobRange, ...]:
        return (CHUNK,) if engine == IM2COL else ()

    def describe(self, name: PlanName) -> Plan:
        chunks = [((CHUNK.number, chunk),) for chunk in range(CHUNK.minimum, CHUNK.maximum + 1)]
        if name == FFT:
            return Plan(name, ("fft",))
        if name.engine == IM2COL.engine and name.knobs in ((), *chunks):
            return Plan(name, knob_names=(CHUNK.name,) * len(name.knobs))
        raise Declined(f"the cpu backend has no plan {name}")

    def build(self, name: PlanName) -> Executable:
        if name == FFT and self.case.is_quantized:
            raise Declined("the FFT engine takes no 8-bit or integer type")
        chunk = dict(name.knobs).get(CHUNK.number, CHUNK.minimum)
        return CpuPlan(self.case, by_fft if name == FFT else partial(by_matrix_product, chunk=chunk))

    def with_separate_steps(self, convolution: Executable) -> Executable:
        case = self.case

        def launch(first: Launch, addresses: Addresses) -> None:
            first()
            for operation in case.operations[1:]:
                write(case, addresses, _step(case, addresses, operation, read(case, addresses, "y")))

        return PlainExecutable(
            convolution.workspace_bytes, lambda at, stream: partial(launch, convolution.bind(at, stream), at)
        )
