"""What the reference does to a convolution's sums: alpha and beta, the fused steps, and saturation."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sweep.backends.host_memory import Array, to_bits, to_values
from sweep.cases.dtypes import DTYPES
from sweep.ops.conv.case import Convolution
from sweep.ops.conv.fusion import LEAKY_SLOPE

KINDS = ("add", "mul", "clamp", "leakyrelu", "sigmoid", "tanh", "silu", "gelu", "round")
"""In the order of `steps.cu`."""


@dataclass(frozen=True)
class ReferenceStep:
    kind: str
    side: str | None = None
    numbers: tuple[float, float] = (1.0, 1.0)
    """The weights of an `add`, the ends of a `clamp`, or first the slope of a `leakyrelu`."""
    dtype: str = "fp64"
    """What `round` rounds to."""

    def on_host(self, values: Array, operands: Mapping[str, Array]) -> Array:
        side, (first, second) = operands[self.side] if self.side else 0.0, self.numbers
        match self.kind:
            case "add":
                return first * values + second * side
            case "mul":
                return values * side
            case "clamp":
                return np.clip(values, first, second)
            case "leakyrelu":
                return np.where(values < 0, first * values, values)
            case "tanh":
                return np.tanh(values)
            case "sigmoid" | "silu":
                return (1 + np.tanh(values / 2)) / 2 * (values if self.kind == "silu" else 1)
            case "gelu":
                return values / 2 * np.vectorize(math.erfc)(-values / math.sqrt(2))
        return to_values(to_bits(values, self.dtype), self.dtype)


def reference_steps(case: Convolution, rounds: bool) -> list[ReferenceStep]:
    steps, stored = [], DTYPES[case.out_dtype]
    if case.alpha != 1 or case.beta:
        steps.append(ReferenceStep("add", "prior" if case.beta else None, case.factors))
    for node in case.operations[1:]:
        if node.kind in ("relu", "relu6"):
            steps.append(ReferenceStep("clamp", numbers=(0.0, 6.0 if node.kind == "relu6" else math.inf)))
        elif node.kind == "leakyrelu":
            steps.append(ReferenceStep(node.kind, numbers=(LEAKY_SLOPE, 1.0)))
        else:
            steps.append(ReferenceStep(node.kind, node.side))
    if rounds:
        steps.append(ReferenceStep("round", dtype=case.out_dtype))
    elif stored.saturates:
        steps.append(ReferenceStep("clamp", numbers=(stored.lowest, stored.largest)))
    return steps
