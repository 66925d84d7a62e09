"""A fused case as a small graph of operations."""

import re
import reprlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter

from sweep.cases.tensor import RECENT, Dims
from sweep.cases.values import unknown
from sweep.errors import UserError

ACTIVATIONS = ("relu", "relu6", "leakyrelu", "sigmoid", "tanh", "silu", "gelu")
SIDE_INPUTS = {"scale": "scale", "bias": "bias", "add": "residual"}
"""The role of the tensor that a step takes. A step's second use takes `scale2`, and so on."""
STEPS = (*SIDE_INPUTS, *ACTIVATIONS)
MOST_STEPS = 8
LEAKY_SLOPE = 0.125
"""No kernel depends on the slope, and this one keeps integer data exact."""
PLAIN_FUSIONS = ("none", "bias", "relu", "add", "bias_relu", "bias_add", "add_relu", "bias_add_relu")
_KINDS = {"scale": "mul", "bias": "add"}
_SPELLINGS = {"swish": "silu", "residual": "add"}
_NAME = "|".join(sorted([*STEPS, *_SPELLINGS], key=len, reverse=True))
_WORD = re.compile(f"{_NAME}|(?:(?!{_NAME}).)+")
"""A step, or what lies between two."""


@dataclass(frozen=True)
class FusionNode:
    kind: str
    """`conv`, `add`, `mul` or one of `ACTIVATIONS`."""
    inputs: tuple[str, ...]
    output: str

    @property
    def side(self) -> str | None:
        """The second input of an `add` or a `mul`."""
        return self.inputs[1] if self.kind in ("add", "mul") else None


def parse_fusion(value: object) -> str:
    """Read `scale_bias_silu`, `Bias+ReLU`, `BiasSiLU` or `bias_leaky_relu`."""
    text = re.sub(r"[\s_+-]", "", str(value).lower())
    if text == "none":
        return text
    steps = [_SPELLINGS.get(step, step) for step in _WORD.findall(text)] or [text]
    if len(steps) > MOST_STEPS:
        raise UserError(f"fusion {reprlib.repr(value)} has {len(steps)} steps, and the most is {MOST_STEPS}")
    for step in steps:
        if step not in STEPS:
            rule = f"fusion is `none` or steps joined by `_`, unlike {reprlib.repr(value)}"
            raise UserError(f"{rule}: {unknown('step', step, STEPS)}")
    return "_".join(steps)


def steps_of(fusion: str) -> tuple[str, ...]:
    return () if fusion == "none" else tuple(fusion.split("_"))


@lru_cache(RECENT)
def operations_of(fusion: str) -> tuple[FusionNode, ...]:
    """The graph that a fusion's name stands for. Its result is `y`; other outputs are virtual."""
    steps, uses = steps_of(fusion), Counter[str]()
    operations = [FusionNode("conv", ("x", "w"), "after_conv" if steps else "y")]
    for place, step in enumerate(steps, start=1):
        uses[step] += 1
        number = str(uses[step]) if uses[step] > 1 else ""
        sides = [SIDE_INPUTS[step] + number] if step in SIDE_INPUTS else []
        output = "y" if place == len(steps) else f"after_{step}{number}"
        operations.append(FusionNode(_KINDS.get(step, step), (operations[-1].output, *sides), output))
    return tuple(operations)


def side_roles(fusion: str) -> list[str]:
    return [node.side for node in operations_of(fusion) if node.side]


def is_per_channel(role: str) -> bool:
    return role.startswith(("scale", "bias"))


def ordered(operations: Iterable[FusionNode], given: Mapping[str, Dims]) -> list[FusionNode]:
    """Validate a graph over the `given` tensors (its inputs and `y`), and order it by dependency."""
    producers: dict[str, FusionNode] = {}
    for operation in operations:
        if producers.setdefault(operation.output, operation) is not operation:
            raise UserError(f"fusion: two operations write {operation.output}")
    try:
        names = list(TopologicalSorter({name: op.inputs for name, op in producers.items()}).static_order())
    except CycleError as cycle:
        raise UserError(f"fusion: the operations form a cycle: {' -> '.join(cycle.args[1])}") from None
    if absent := [name for name in names if name not in producers and name not in given]:
        raise UserError(f"fusion: nothing provides {absent[0]}")
    result = [producers[name] for name in names if name in producers]
    for operation in result:
        if operation.kind != "conv":
            for name in operation.inputs:
                _require_broadcast(name, given.get(name, given["y"]), given["y"])
    return result


def _require_broadcast(name: str, dims: Dims, target: Dims) -> None:
    if len(dims) != len(target) or any(a not in (1, b) for a, b in zip(dims, target, strict=True)):
        raise UserError(f"fusion: {name} {list(dims)} does not broadcast to the output {list(target)}")
