"""The types and steps of a quantized convolution, in each of the three ways that ONNX writes one."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from sweep.ops.conv.fusion import MOST_STEPS
from sweep.ops.conv.imported.nearest import WITHOUT_ZERO_POINTS, fused, nearest_types
from sweep.ops.conv.imported.operands import UINT8
from sweep.ops.conv.imported.steps import Step, whole_tensor
from sweep.readers.formats.onnx_graph.activations import activation_after
from sweep.readers.formats.onnx_graph.constants import Constants
from sweep.readers.formats.onnx_graph.graph import FLOAT_TYPES, Cause, Node, NoSuchCase, Unknown, Value

_NARROW_TYPES: dict[int, str] = {
    TensorProto.INT8: "int8",
    TensorProto.UINT8: UINT8,
    TensorProto.FLOAT8E4M3FN: "fp8_e4m3",
    TensorProto.FLOAT8E5M2: "fp8_e5m2",
}
_RESIDUAL = Step("add", difference="kept with a residual that has no scale of its own")


@dataclass(frozen=True)
class _Layer:
    x: Value
    w: Value
    out_dtype: str
    steps: list[Step]
    zero_points: list[Value | None]


def is_quantized(node: Node) -> bool:
    if node.op in ("ConvInteger", "QLinearConv"):
        return True
    return node.input(0).op == node.input(1).op == "DequantizeLinear"


def quantized_fields(node: Node, constants: Constants) -> tuple[dict[str, object], list[str]]:
    """A file has no memory format, and cuDNN's kernels for 8-bit types are channels last."""
    if node.op == "ConvInteger":
        layer = _Layer(node.input(0), node.input(1), "int32", [], [node.optional(2), node.optional(3)])
    elif node.op == "QLinearConv":
        steps = [Step("bias", "int32")] * bool(node.optional(8)) + [_scale(node.input(4))]
        zero_points = [node.optional(position) for position in (2, 5, 7)]
        layer = _Layer(node.input(0), node.input(3), _narrow_type(node.input(7)), steps, zero_points)
    elif node.op == "Conv":
        layer = _dequantized(node, constants)
    else:
        raise NoSuchCase(f"quantized {node.proto.op_type}")
    dtype, other, out_dtype, sentences = nearest_types(
        _narrow_type(layer.x), _narrow_type(layer.w), layer.out_dtype
    )
    if dtype != other:
        raise NoSuchCase(f"convolution of {dtype} with a filter in {other}")
    fusion, differences = fused(layer.steps, dtype, out_dtype)
    differences += [WITHOUT_ZERO_POINTS] * (not _are_zero(layer.zero_points, constants))
    return {
        "dtype": dtype,
        "out_dtype": out_dtype,
        "layout": "channels_last",
        **fusion,
    }, sentences + differences


def _narrow_type(value: Value) -> str:
    if value.element in _NARROW_TYPES:
        return _NARROW_TYPES[value.element]
    if not value.element:
        raise Unknown(value.cause or Cause(f"the type of {value.name} is not known"))
    raise NoSuchCase("quantized convolution in a type that is not int8, uint8, e4m3 or e5m2")


def _scale(given: Value) -> Step:
    return whole_tensor("scale") if given.size == 1 else Step("scale")


def _are_zero(zero_points: Iterable[Value | None], constants: Constants) -> bool:
    try:
        return not any(np.any(constants.array(each)) for each in zero_points if each)
    except Unknown:
        return False


def _is_along(node: Node, axis: int) -> bool:
    """Whether the scale of a QuantizeLinear or DequantizeLinear is one number, or one for each of `axis`."""
    if node.input(1).size == 1:
        return True
    axes = axis, axis - len(node.input(0).dims)
    return not node.attributes.get("block_size") and node.attributes.get("axis", 1) in axes


def _dequantized(node: Node, constants: Constants) -> _Layer:
    """A Conv in floats whose inputs were 8-bit. A runtime gives the whole pattern to one kernel."""
    x, w = node.input(0).producer, node.input(1).producer
    assert x and w
    if x.input(1).size != 1 or not _is_along(w, 0):
        raise NoSuchCase("quantized convolution whose scales differ within a sum")
    steps = [_scale(w.input(1))] + [Step("bias")] * bool(node.optional(2))
    zero_points = [x.optional(2), w.optional(2)]
    later, last = _steps_to_quantizer(node.outputs[0], MOST_STEPS - len(steps) - 1, constants)
    if last:
        steps += [*later, _scale(last.input(1))]
        return _Layer(
            x.input(0), w.input(0), _narrow_type(last.outputs[0]), steps, [*zero_points, last.optional(2)]
        )
    if (out_dtype := FLOAT_TYPES.get(node.input(0).element)) is None:
        raise Unknown(node.input(0).cause or Cause(f"{x} does not give floats"))
    return _Layer(x.input(0), w.input(0), out_dtype, steps, zero_points)


def _steps_to_quantizer(value: Value, most: int, constants: Constants) -> tuple[list[Step], Node | None]:
    """The QuantizeLinear that ends a chain in which nothing else uses a result, and the steps before it."""
    steps: list[Step] = []
    while len(steps) <= most:
        user = value.users[0] if len(value.users) == 1 and value.users[0].outputs else None
        if user and user.op == "QuantizeLinear" and user.input(0) is value:
            is_narrow = user.outputs[0].element in _NARROW_TYPES
            return (steps, user) if is_narrow and _is_along(user, 1) else ([], None)
        if user and user.op == "Add" and any(_is_residual(each, value) for each in user.given):
            step, value = _RESIDUAL, user.outputs[0]
        elif activation := activation_after(value, constants):
            step, value = activation
        else:
            break
        steps.append(step)
    return [], None


def _is_residual(addend: Value, result: Value) -> bool:
    return addend.op == "DequantizeLinear" and addend.dims == result.dims
