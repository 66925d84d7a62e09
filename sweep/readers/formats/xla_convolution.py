"""The case of XLA's call of a cuDNN convolution."""

import re
from typing import Any

from sweep.cases.tensor import Dims
from sweep.cases.values import integer, integers
from sweep.errors import UserError
from sweep.ops.conv.imported.nearest import NOT_REORDERED, nearest_convolution
from sweep.ops.conv.imported.operands import Operand, of_vectors, operand
from sweep.ops.conv.imported.steps import WITHOUT_AMAX
from sweep.readers.formats.not_covered import unknown_settings
from sweep.readers.formats.xla_call import COMMON_SETTINGS, Array, Call
from sweep.readers.formats.xla_fusion import fused_steps, graph_steps
from sweep.readers.records import Reading

_FUSED, _GRAPH = "convBiasActivationForward", "convForwardGraph"
_CALLS = {
    "convForward": ("fwd", "xwy"),
    _FUSED: ("fwd", "xwy"),
    _GRAPH: ("fwd", "xwy"),
    "convBackwardInput": ("dgrad", "ywx"),
    "convBackwardFilter": ("wgrad", "xyw"),
}
"""The function, and the roles of the first operand, the second and the result."""
_SETTINGS = (
    *COMMON_SETTINGS,
    *("window", "dim_labels", "feature_group_count", "batch_group_count", "operand_precision"),
    *("cudnn_conv_backend_config", "activation_mode", "conv_result_scale", "side_input_scale"),
    *("leakyrelu_alpha", "reordered_int8_nchw_vect", "serialized_graph"),
)


def _operand(role: str, array: Array, labels: str) -> Operand:
    """The label `?` is for the axis within a vector of channels."""
    dims, strides = array.shape(role)
    vector = "?" * ("?" in labels)
    wanted = ("oi" if role == "w" else "bf") + "".join(map(str, range(len(dims) - 2 - len(vector))))
    if sorted(labels) != sorted(wanted + vector) or len(labels) != len(dims):
        raise UserError(f"the labels {labels} do not fit the dims {list(dims)}")
    lanes = dims[labels.index(vector)] if vector else 1
    if lanes > 1 and strides[labels.index(vector)] != 1:
        raise UserError(f"the channels of a vector of {role} do not lie together, as they do in a case")
    places = [labels.index(label) for label in wanted]
    tensor = operand(role, [dims[i] for i in places], [strides[i] // lanes for i in places], array.dtype)
    return of_vectors(role, tensor, lanes)


def _window(attributes: str, filter: Dims) -> dict[str, Any]:
    match = re.search(r"window=\{([^}]*)\}", attributes)
    if not match:
        raise UserError("it has no window")
    window = {key: value for key, _, value in (word.partition("=") for word in match[1].split())}
    if unknown := window.keys() - {"size", "stride", "pad", "lhs_dilate", "rhs_dilate", "rhs_reversal"}:
        raise UserError(f"its window has the unknown field {min(unknown)}")
    if integers("window size", window.get("size", "")) != filter[2:]:
        raise UserError(f"the window's size {window['size']} is not that of the filter {list(filter)}")
    if set(integers("lhs_dilate", window.get("lhs_dilate", 1))) != {1}:
        raise UserError("it dilates its input (lhs_dilate), which cuDNN cannot")
    reversal = set(integers("rhs_reversal", window.get("rhs_reversal", 0), high=1))
    if len(reversal) > 1:
        raise UserError("it reverses only some axes of its filter (rhs_reversal), which cuDNN cannot")
    pads = [axis.partition("_") for axis in window.get("pad", "0_0").split("x")]
    return {
        "pad": [low for low, _, _ in pads],
        "pad_post": [high for _, _, high in pads],
        "stride": window.get("stride", 1),
        "dilation": window.get("rhs_dilate", 1),
        "mode": "convolution" if reversal == {1} else "cross_correlation",
    }


def read_convolution(call: Call) -> Reading:
    if call.target not in _CALLS:
        raise UserError(f"a case cannot express {call.target}")
    function, roles = _CALLS[call.target]
    if not (labels := re.search(r"dim_labels=([bf?\d]+)_([io?\d]+)->([bf?\d]+)", call.attributes)):
        raise UserError("it needs its result's shape, custom-call(...) and dim_labels on one line")
    if len(call.operands) not in {_FUSED: (3, 4), _GRAPH: range(2, 64)}.get(call.target, (2,)):
        raise UserError(f"{call.target} does not take {len(call.operands)} operands")
    if integer("batch_group_count", call.setting("batch_group_count", "1")) != 1:
        raise UserError("it has a batch_group_count, which cuDNN does not")
    given = dict(zip(roles, (*call.operands[:2], call.results[0]), strict=True))
    x, w, y = (_operand(role, given[role], text) for role, text in zip("xwy", labels.groups(), strict=True))
    is_exact = x.dtype == "fp32" and re.search(r"operand_precision=\{[\w,]*highest", call.attributes)
    steps, has_amax = fused_steps(call) if call.target == _FUSED else [], False
    if call.target == _GRAPH:
        steps, has_amax = graph_steps(call, y, lambda array: _operand("an addend", array, labels[3]))
    entry, sentences = nearest_convolution(
        x,
        w,
        y,
        steps,
        derived=True,
        function=function,
        groups=call.setting("feature_group_count", "1"),
        tensor_op=not is_exact,
        alpha=call.number("conv_result_scale", "1"),
        calls=1,
        **_window(call.attributes, w.dims),
    )
    sentences += [WITHOUT_AMAX] * has_amax
    sentences += [NOT_REORDERED] * (call.setting("reordered_int8_nchw_vect", "false") == "true")
    return [entry, *sentences, *unknown_settings([*call.attribute_names(), *call.config_keys()], _SETTINGS)]
