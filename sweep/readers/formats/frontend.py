"""Read a graph that cudnn-frontend wrote as JSON, as ONNX Runtime's errors hold."""

from collections.abc import Mapping
from typing import Any

from sweep.cases.values import integer
from sweep.errors import UserError
from sweep.ops.conv.case import Convolution
from sweep.ops.conv.imported.nearest import nearest_convolution
from sweep.ops.conv.imported.operands import Operand, alignment_of, operand
from sweep.ops.conv.imported.pointwise import Pointwise, follow
from sweep.ops.conv.imported.steps import WITHOUT_AMAX
from sweep.readers.formats.frontend_attention import read_attention
from sweep.readers.formats.frontend_graph import (
    NODE_KEYS,
    TENSOR_KEYS,
    FrontendGraph,
    number,
    ports,
    set_keys,
)
from sweep.readers.formats.not_covered import or_uncovered, unknown_settings
from sweep.readers.records import Reading, Uncovered, required

_CONVOLUTIONS = {
    "CONV_FPROP": ("fwd", "X", "W", "Y"),
    "CONV_DGRAD": ("dgrad", "DX", "W", "DY"),
    "CONV_WGRAD": ("wgrad", "X", "DW", "DY"),
}
_RELU_LIMITS = {"relu_lower_clip": 0.0, "relu_upper_clip": float("inf"), "relu_lower_clip_slope": 0.0}
_SETTINGS = (
    *NODE_KEYS,
    *TENSOR_KEYS,
    *_RELU_LIMITS,
    *("pre_padding", "post_padding", "stride", "dilation", "math_mode"),
    *("mode", "axis", "swish_beta", "elu_alpha", "softplus_beta"),
)
_MAY_BE_VECTORS = "kept with plain channels first: the JSON does not tell whether its int8 is in vectors"


def _pointwise(node: Mapping[str, Any]) -> Pointwise:
    def setting(key: str, plain: float) -> float:
        return plain if node.get(key) is None else number(key, node[key])

    return Pointwise(
        str(required(node, "mode")),
        tuple(key for _, key in sorted(ports(node, "inputs").items())),
        required(ports(node, "outputs"), "OUT_0"),
        relu_limits=tuple(setting(key, plain) for key, plain in _RELU_LIMITS.items()),
        swish_beta=setting("swish_beta", 1),
    )


def read_graph(document: Mapping[str, object]) -> Reading:
    graph = FrontendGraph(document)
    if not graph.nodes:
        raise UserError("it has no nodes")
    if any(tag.startswith("SDPA") for tag in graph.tags):
        return or_uncovered(read_attention, graph)
    if any(tag.startswith("CONV") for tag in graph.tags):
        return _convolution(graph)
    return [Uncovered(f"a graph of {', '.join(sorted({tag[:40] for tag in graph.tags})[:5])}")]


def _convolution(graph: FrontendGraph) -> Reading:
    nodes = [node for node in graph.nodes if (node["tag"], node.get("mode")) != ("REDUCTION", "AMAX")]
    main = [node for node in nodes if node["tag"] != "POINTWISE"]
    if len(main) > 1 or str(main[0]["tag"]) not in _CONVOLUTIONS:
        raise UserError(
            f"it is {', '.join(graph.tags)}, and a case is one convolution with pointwise operations"
        )
    [node] = main

    def tensor(key: str) -> Operand:
        fields = graph.tensor(key)
        dtype = graph.type_name(fields, "data_type", "io_data_type")
        return operand(f"tensor {key}", required(fields, "dim"), required(fields, "stride"), dtype)

    function, *names = _CONVOLUTIONS[node["tag"]]
    given = ports(node, "inputs") | ports(node, "outputs")
    x, w, output = (required(given, name) for name in names)
    if function != "fwd" and len(nodes) > 1:
        raise UserError("it fuses operations with a backward convolution, which a case cannot")
    steps, y = follow(output, [_pointwise(other) for other in nodes if other is not node], tensor)
    in_case = (t for t in graph.tensors.values() if y.dims[1] == 1 or t.get("dim") != [1] * len(y.dims))
    declared = [integer("alignment", t["alignment"]) for t in in_case if "alignment" in t]
    entry, sentences = nearest_convolution(
        tensor(x),
        tensor(w),
        y,
        steps,
        function=function,
        pad=required(node, "pre_padding"),
        pad_post=required(node, "post_padding"),
        stride=required(node, "stride"),
        dilation=required(node, "dilation"),
        mode=node.get("math_mode", "CROSS_CORRELATION"),
        compute_type=graph.type_name(node, "compute_data_type", "compute_data_type"),
        alignment=alignment_of((), declared),
        calls=1,
    )
    assert isinstance(entry.case, Convolution)
    if (entry.case.dtype, entry.case.layout) == ("int8", "channels_first"):
        sentences.append(_MAY_BE_VECTORS)
    sentences += [WITHOUT_AMAX] * (len(nodes) < len(graph.nodes))
    keys = [key for each in nodes for key in set_keys(each)]
    return [entry, *sentences, *unknown_settings([*keys, *graph.tensor_keys()], _SETTINGS)]
