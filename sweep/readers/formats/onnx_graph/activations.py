"""The step of a case that an ONNX activation is."""

import math

from sweep.errors import UserError
from sweep.ops.conv.imported.steps import TANH_GELU, Step, rectifier, swish
from sweep.readers.formats.onnx_graph.constants import Constants
from sweep.readers.formats.onnx_graph.graph import Node, Unknown, Value

_PLAIN = {"Relu": "relu", "LeakyRelu": "leakyrelu", "Sigmoid": "sigmoid", "Tanh": "tanh"}
_NO_LIMITS = {"min": -math.inf, "max": math.inf}


def of_fused_conv(node: Node) -> tuple[list[Step], list[str]]:
    """Its activation as a step, or a sentence if no step is that."""
    activation = node.attributes.get("activation")
    if activation == "Clip":
        limits = node.attributes.get("activation_params")
        if not (isinstance(limits, list) and [type(limit) for limit in limits] == [float, float]):
            raise UserError("its Clip needs two numbers as activation_params")
        return [rectifier(*limits)], []
    if activation in _PLAIN:
        return [Step(_PLAIN[activation])], []
    return [], [f"kept without the fused {activation}, which no step of a case is"] if activation else []


def activation_after(value: Value, constants: Constants) -> tuple[Step, Value] | None:
    """The activation that is the only use of a tensor, and its result."""
    if not all(user.outputs for user in value.users):
        return None
    if [user.op for user in value.users] == ["Sigmoid", "Mul"]:
        sigmoid, product = value.users
        return (Step("silu"), product.outputs[0]) if sigmoid.outputs[0].users == [product] else None
    if len(value.users) != 1 or value.users[0].optional(0) is not value:
        return None
    step = _step(value.users[0], constants)
    return (step, value.users[0].outputs[0]) if step else None


def _step(node: Node, constants: Constants) -> Step | None:
    if node.op in _PLAIN:
        return Step(_PLAIN[node.op])
    if node.op == "Gelu":
        return TANH_GELU if node.attributes.get("approximate") == "tanh" else Step("gelu")
    if node.op == "Swish" and isinstance(beta := node.attributes.get("alpha", 1.0), float):
        return swish(beta)
    if node.op != "Clip":
        return None
    try:
        limits = [
            constants.number(given) if (given := node.optional(position)) else node.attributes.get(key, plain)
            for position, (key, plain) in enumerate(_NO_LIMITS.items(), 1)
        ]
    except Unknown:
        return None
    return rectifier(*limits) if all(isinstance(limit, float) for limit in limits) else None
