"""The steps that XLA fuses into its call of a convolution."""

import re
from collections.abc import Callable
from typing import NamedTuple

from sweep.errors import UserError
from sweep.ops.conv.imported.operands import Operand, dtype_of
from sweep.ops.conv.imported.steps import Step, addition, rectifier, whole_tensor
from sweep.readers.formats.xla_call import Array, Call

_ACTIVATION_MODES = (
    *("kNone", "kSigmoid", "kRelu", "kRelu6", "kReluX", "kTanh", "kBandPass", "kElu", "kLeakyRelu"),
    "kGeluExact",
)
"""Older configs give the place in this list."""
_ACTIVATIONS = {
    "kSigmoid": Step("sigmoid"),
    "kRelu": Step("relu"),
    "kRelu6": Step("relu6"),
    "kReluX": Step("relu6", difference="kept with relu6, since the limit of its kReluX is not recorded"),
    "kTanh": Step("tanh"),
    "kGeluExact": Step("gelu"),
}
_GRAPH = re.compile(r"""serialized_graph\\*"*\s*[=:]\s*\\*"+([^"\\]*)""")
_NODE = re.compile(r"(\d+):\[\w+\](\w+)\(([\d,]*)\)")
_SPELLED_OUT = {("min", "scale", "max"): ("leakyrelu", 2), ("relu", "min"): ("relu6", 1)}
"""Activations that a graph has as several nodes, with the number of constants that those take."""


class _Node(NamedTuple):
    uid: str
    name: str
    inputs: str
    """The uids of those that are nodes. The others are the call's operands, in their order."""


def fused_steps(call: Call) -> list[Step]:
    """Of `convBiasActivationForward`, in the order in which XLA gives them to cuDNN."""
    bias, *sides = call.operands[2:]
    weight = call.number("side_input_scale", "1")
    steps = [Step("add", dtype_of(side.dtype), side_weight=weight) for side in sides]
    steps.append(Step("bias", dtype_of(bias.dtype)))
    mode = call.setting("activation_mode", "kNone")
    mode = {str(number): name for number, name in enumerate(_ACTIVATION_MODES)}.get(mode, mode)
    if mode == "kLeakyRelu":
        steps.append(rectifier(slope=call.number("leakyrelu_alpha", "0")))
    elif mode in _ACTIVATIONS:
        steps.append(_ACTIVATIONS[mode])
    elif mode != "kNone":
        raise UserError(f"its activation is {mode[:40]}, which no step of a case is")
    return steps


def _nodes(call: Call) -> list[_Node]:
    """A graph reads `1:[f32]conv();2:[f8e4m3fn]scale(1);`."""
    text = found[1] if (found := _GRAPH.search(call.attributes)) else ""
    parts = (text or "0:[f32]conv()").removesuffix(";").split(";")
    nodes = [_Node(*match.groups()) for part in parts if (match := _NODE.fullmatch(part))]
    if len(nodes) < len(parts) or nodes[0].name != "conv":
        raise UserError("its serialized_graph is not a list of nodes that starts with the convolution")
    return nodes


def graph_steps(call: Call, y: Operand, like_output: Callable[[Array], Operand]) -> tuple[list[Step], bool]:
    """Of `convForwardGraph`, and whether it also gives the largest magnitude of a result."""
    last, *following = _nodes(call)
    nodes, operands, steps = [node for node in following if node.name != "amax"], call.operands[2:], []
    has_amax = len(nodes) < len(following)
    while nodes:
        if nodes[0].inputs != last.uid:
            raise UserError("its operations are not one chain that follows the convolution, as a case's are")
        names = tuple(node.name for node in nodes[:3])
        run = next((run for run in _SPELLED_OUT if names[: len(run)] == run), names[:1])
        name, taken = _SPELLED_OUT.get(run, (run[0], int(run[0] != "relu")))
        if name not in ("relu", "relu6", "leakyrelu", "scale", "invscale", "add"):
            raise UserError(f"it fuses {name[:40]}, which no step of a case is")
        if len(operands) < taken:
            raise UserError("it has fewer operands than its serialized_graph takes")
        if name == "add" and operands[0].dims:
            steps.append(addition(like_output(operands[0]), y))
        elif name in ("add", "scale", "invscale"):
            steps.append(whole_tensor("bias" if name == "add" else "scale", dtype_of(operands[0].dtype)))
        else:
            note = f"kept with {name} as one step, not as {' and '.join(run)}" * (len(run) > 1)
            steps.append(Step(name, difference=note))
        last, nodes, operands = nodes[len(run) - 1], nodes[len(run) :], operands[taken:]
    if operands:
        raise UserError("it has more operands than its serialized_graph takes")
    return steps, has_amax
