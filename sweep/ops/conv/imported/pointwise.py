"""Follow the pointwise operations of a cuDNN graph from its convolution to its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sweep.cases.dtypes import WIDE_FLOATS
from sweep.errors import UserError
from sweep.ops.conv.imported.operands import Operand
from sweep.ops.conv.imported.steps import (
    FACTOR,
    TANH_GELU,
    Step,
    addition,
    division,
    per_channel,
    rectifier,
    residual,
    swish,
)

_PLAIN_STEPS = {
    "IDENTITY": Step(FACTOR),
    "SIGMOID_FWD": Step("sigmoid"),
    "TANH_FWD": Step("tanh"),
    "GELU_FWD": Step("gelu"),
    "GELU_APPROX_TANH_FWD": TANH_GELU,
}
BINARY_MODES = ("ADD", "MUL", "DIV")
MODES = (*BINARY_MODES, "RELU_FWD", "SWISH_FWD", *_PLAIN_STEPS)
"""Those that a case has a step for."""


@dataclass(frozen=True)
class Pointwise:
    mode: str
    """cuDNN's name without its prefix: `ADD`, `RELU_FWD`."""
    inputs: tuple[str, ...]
    output: str
    weights: tuple[float, float] = (1, 1)
    """Of the first input and the second."""
    relu_limits: tuple[float, ...] = ()
    """The lower clip, the upper clip and the slope."""
    swish_beta: float = 1


def follow(
    start: str, operations: Sequence[Pointwise], tensor: Callable[[str], Operand]
) -> tuple[list[Step], Operand]:
    """The steps that follow the convolution's output `start`, and their result."""
    left, current, chain = list(operations), start, []
    while left:
        users = [each for each in left if current in each.inputs]
        if len(users) != 1 or users[0].inputs.count(current) > 1:
            raise UserError("its operations are not one chain that follows the convolution, as a case's are")
        [operation] = users
        if operation.mode not in MODES or len(operation.inputs) != 1 + (operation.mode in BINARY_MODES):
            raise UserError(f"it fuses {operation.mode[:40]}, which no step of a case is")
        left.remove(operation)
        chain.append((operation, operation.inputs.index(current)))
        current = operation.output
    y, steps = tensor(current), list[Step]()
    for operation, place in chain:
        weight, side_weight = operation.weights[place], operation.weights[1 - place]
        if operation.mode not in BINARY_MODES:
            steps.append(replace(_activation(operation), weight=weight))
            continue
        if operation.mode == "DIV" and place:
            raise UserError("it divides by the convolution's result, which no step of a case does")
        side = tensor(operation.inputs[1 - place])
        if operation.mode != "ADD":
            step = per_channel("scale", side, y)
        elif side.dims == y.dims and _is_no_bias(side, side_weight, steps):
            step = residual(side, y)
        else:
            step = addition(side, y)
        step = division(step) if operation.mode == "DIV" else step
        steps.append(replace(step, weight=weight, side_weight=side_weight))
    return steps, y


def _is_no_bias(side: Operand, weight: float, before: Sequence[Step]) -> bool:
    """Of an addend with the output's shape. An output of one pixel looks like its own bias."""
    return weight != 1 or side.dtype not in WIDE_FLOATS or any(step.name == "bias" for step in before)


def _activation(operation: Pointwise) -> Step:
    if operation.mode == "RELU_FWD":
        return rectifier(*operation.relu_limits)
    return swish(operation.swish_beta) if operation.mode == "SWISH_FWD" else _PLAIN_STEPS[operation.mode]
