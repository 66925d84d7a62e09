"""A case from a convolution node."""

from typing import Any

from sweep.cases.entry import Entry
from sweep.cases.tensor import Dims
from sweep.cases.values import integers
from sweep.errors import UserError
from sweep.ops.conv.case import Convolution
from sweep.ops.conv.imported.nearest import fused
from sweep.ops.conv.imported.steps import Step
from sweep.ops.conv.layer_terms import Window
from sweep.ops.registry import make_case
from sweep.readers.formats.onnx_graph.activations import of_fused_conv
from sweep.readers.formats.onnx_graph.constants import Constants
from sweep.readers.formats.onnx_graph.graph import FLOAT_TYPES, Node, NoSuchCase, Unknown
from sweep.readers.formats.onnx_graph.quantized import is_quantized, quantized_fields
from sweep.readers.records import Reading

_SHARED = ("auto_pad", "dilations", "group", "kernel_shape", "pads", "strides")
ATTRIBUTES = {
    **dict.fromkeys(("Conv", "ConvInteger", "QLinearConv"), _SHARED),
    "ConvTranspose": (*_SHARED, "output_padding", "output_shape"),
    "com.microsoft.FusedConv": (*_SHARED, "activation"),
    "com.microsoft.NhwcConv": _SHARED,
}
_INPUTS = {"com.microsoft.FusedConv": 4, "ConvInteger": 4, "QLinearConv": 9}
CHANNELS_LAST = ("com.microsoft.NhwcConv",)
_AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
_FOR_AN_AXIS_OF_1 = {"pad": 0, "pad_post": 0, "output_padding": 0, "stride": 1, "dilation": 1}


def read_convolution(node: Node, constants: Constants) -> Reading:
    node.require_known(ATTRIBUTES[node.op], _INPUTS.get(node.op, 3), ["activation_params"])
    if is_quantized(node):
        types, sentences = quantized_fields(node, constants)
    else:
        types, sentences = _float_fields(node)
    fields: dict[str, Any] = _geometry(node) | types
    if len(fields["input"]) == 3:  # cuDNN has no 1-D convolution, and PyTorch adds this axis.
        fields |= {key: (*fields[key][:2], 1, fields[key][2]) for key in ("input", "filter")}
        fields |= {key: (first, *fields[key]) for key, first in _FOR_AN_AXIS_OF_1.items() if key in fields}
    return [Entry(make_case(**fields)), *sentences]


def convolution_of(node: Node) -> Convolution:
    """For its shapes only."""
    case = make_case(**_geometry(node))
    assert isinstance(case, Convolution)
    return case


def _float_fields(node: Node) -> tuple[dict[str, object], list[str]]:
    data = node.input(0)
    if (dtype := FLOAT_TYPES.get(data.element)) is None:
        raise Unknown(data.cause) if data.cause else NoSuchCase("convolution in an integer or 8-bit type")
    if not node.op.endswith("FusedConv"):
        return {"dtype": dtype}, []
    steps = [Step(name) for name, position in (("bias", 2), ("add", 3)) if node.optional(position)]
    activations, left_out = of_fused_conv(node)
    fields, sentences = fused(steps + activations, dtype, dtype)
    return {"dtype": dtype, **fields}, sentences + left_out


def _geometry(node: Node) -> dict[str, Any]:
    input, filter = node.input(0).dims, node.input(3 if node.op == "QLinearConv" else 1).dims
    if len(input) > 5:
        raise NoSuchCase(f"{len(input) - 2}-D convolution")
    if len(input) < 3 or len(filter) != len(input) or 0 in input + filter:
        raise UserError(f"the filter {list(filter)} does not fit the input {list(input)}")
    if node.op in CHANNELS_LAST:
        input, filter = ((dims[0], dims[-1], *dims[1:-1]) for dims in (input, filter))
    rank = len(input) - 2
    if _list(node, "kernel_shape", filter[2:]) != filter[2:]:
        raise UserError(
            f"kernel_shape {node.attributes['kernel_shape']} contradicts the filter {list(filter)}"
        )
    window = Window(
        filter[2:], _list(node, "strides", (1,) * rank, 1), _list(node, "dilations", (1,) * rank, 1)
    )
    if (auto_pad := node.attributes.get("auto_pad") or "NOTSET") not in _AUTO_PADS:
        raise UserError(f"auto_pad is {auto_pad}, which is none of {', '.join(_AUTO_PADS)}")
    pads = _list(node, "pads", (0,) * 2 * rank)
    if any(pads) and auto_pad != "NOTSET":
        raise UserError(f"it has both pads {list(pads)} and auto_pad {auto_pad}, which ONNX forbids")
    padding = _transposed_padding if node.op == "ConvTranspose" else _padding
    return {
        "input": input,
        "filter": filter,
        "stride": window.stride,
        "dilation": window.dilation,
        "groups": node.attributes.get("group", 1),
        "layout": "channels_last" if node.op in CHANNELS_LAST else "channels_first",
        **padding(node, window, input[2:], pads[:rank], pads[rank:]),
    }


def _list(node: Node, name: str, default: Dims, low: int = 0) -> Dims:
    values = integers(name, node.attributes.get(name) or default, low=low)
    if len(values) != len(default):
        raise UserError(f"{name} {list(values)} needs {len(default)} values")
    return values


def _padding(node: Node, window: Window, sizes: Dims, before: Dims, after: Dims) -> dict[str, Any]:
    if (auto_pad := node.attributes.get("auto_pad")) == "SAME_UPPER":
        before, after = window.named_padding("same", sizes)
    elif auto_pad == "SAME_LOWER":
        after, before = window.named_padding("same", sizes)
    return {"pad": before, "pad_post": after}


def _transposed_padding(node: Node, window: Window, sizes: Dims, before: Dims, after: Dims) -> dict[str, Any]:
    auto_pad, extras = node.attributes.get("auto_pad", ""), _list(node, "output_padding", (0,) * len(sizes))
    wanted = None
    if shape := node.attributes.get("output_shape"):
        wanted = _list(node, "output_shape", (0, 0, *sizes) if len(shape) > len(sizes) else sizes)[
            -len(sizes) :
        ]
    elif auto_pad.startswith("SAME"):
        wanted = tuple(size * step for size, step in zip(sizes, window.stride, strict=True))
    axes = []
    for axis, step in enumerate(window.stride):
        start, end, extra = before[axis], after[axis], extras[axis]
        if wanted:
            total = (sizes[axis] - 1) * step + window.reaches[axis] + extra - wanted[axis]
            extra, total = extra + max(0, -total), max(0, total)
            start = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
            end = total - start
        # Output padding undoes the padding at the end, and cuDNN takes less of it than the stride.
        undone = min(end, max(0, extra - step + 1))
        if extra - undone >= step:
            raise NoSuchCase("transposed convolution whose output padding is not less than its stride")
        axes.append((start, end - undone, extra - undone))
    keys = ("pad", "pad_post", "output_padding")
    return {"transposed": True, **dict(zip(keys, zip(*axes, strict=True), strict=True))}
