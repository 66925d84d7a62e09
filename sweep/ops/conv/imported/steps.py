"""One fused step as another program records it, in the nearest terms that a case has."""

import math
from dataclasses import dataclass

from sweep.cases.tensor import Tensor
from sweep.errors import UserError
from sweep.ops.conv.imported.operands import lies_like

FACTOR = "factor"
"""A step that only has a weight. It is no step of a case, but a part of alpha and beta where it can be."""
WITHOUT_AMAX = "kept without its amax output"
_LARGEST_FLOAT = 3.4e38


@dataclass(frozen=True)
class Step:
    name: str
    """One of a fusion's steps, or `FACTOR`."""
    dtype: str = ""
    """Of the tensor that it takes, where the record tells."""
    weight: float = 1
    """Multiplies what the step is given by the steps before it."""
    side_weight: float = 1
    """Multiplies the tensor that it takes."""
    difference: str = ""
    """A sentence about what the name does not say."""


TANH_GELU = Step("gelu", difference="kept with the exact GELU, not its approximation by tanh")


def whole_tensor(name: str, dtype: str = "") -> Step:
    """A `scale` or a `bias` that is a single number."""
    return Step(name, dtype, difference=f"kept with a {name} for each channel, not one for the whole tensor")


def division(scale: Step) -> Step:
    difference = scale.difference or "kept with a scale that multiplies, not one that divides"
    return Step(scale.name, scale.dtype, difference=difference)


def rectifier(lower: float = 0, upper: float = math.inf, slope: float = 0) -> Step:
    """A ReLU that is clipped to `lower` and `upper`, and has this slope below `lower`."""
    is_capped = not upper >= _LARGEST_FLOAT
    if slope and (lower or is_capped):
        raise UserError("its ReLU is both clipped and leaky, which no step of a case is")
    if slope:
        return Step("leakyrelu")
    name = "relu6" if is_capped else "relu"
    if lower == 0 and (upper == 6 or not is_capped):
        return Step(name)
    limits = f"{lower:g} and {upper:g}" if is_capped else f"{lower:g} from below"
    return Step(name, difference=f"kept with {name}, not a clip to {limits}")


def swish(beta: float) -> Step:
    return Step("silu", difference="" if beta == 1 else f"kept with silu, not a swish of beta {beta:g}")


def _is_per_channel(side: Tensor, y: Tensor) -> bool:
    return side.dims == (1, y.dims[1], *(1 for _ in y.dims[2:]))


def _refusal(verb: str, side: Tensor, y: Tensor, wanted: str) -> UserError:
    return UserError(f"it {verb} a tensor {list(side.dims)} that {wanted} the output {list(y.dims)}")


def per_channel(name: str, side: Tensor, y: Tensor) -> Step:
    """The `scale` or `bias` that this tensor is."""
    if _is_per_channel(side, y):
        return Step(name, side.dtype)
    if side.size == 1:
        return whole_tensor(name, side.dtype)
    verb = "adds" if name == "bias" else "multiplies by"
    raise _refusal(verb, side, y, "is not one value for each channel of")


def residual(side: Tensor, y: Tensor) -> Step:
    if side.dims != y.dims or not lies_like(side, y.strides):
        raise _refusal("adds", side, y, "is neither one value a channel nor laid out like")
    return Step("add", side.dtype)


def addition(side: Tensor, y: Tensor) -> Step:
    """A bias or a residual, as the tensor's shape tells."""
    is_bias = _is_per_channel(side, y) or side.size == 1
    return per_channel("bias", side, y) if is_bias else residual(side, y)
