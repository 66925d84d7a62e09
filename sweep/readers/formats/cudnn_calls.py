"""The case of one logged convolution, on cuDNN's graph API or its legacy API."""

import math
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from sweep.cases.values import integer
from sweep.errors import UserError
from sweep.ops.conv.imported.nearest import NOT_REORDERED, nearest_convolution
from sweep.ops.conv.imported.operands import Operand, alignment_of, filter_layout, of_vectors, operand
from sweep.ops.conv.imported.pointwise import BINARY_MODES, MODES, Pointwise, follow
from sweep.ops.conv.imported.steps import WITHOUT_AMAX, Step, per_channel, rectifier, residual
from sweep.readers.formats.cudnn_record import LogField
from sweep.readers.formats.not_covered import NotCovered, unknown_settings
from sweep.readers.records import Reading

_OPERATION = re.compile(r"CUDNN_BACKEND_OPERATION_(\w+)_DESCRIPTOR")
_FUNCTIONS = {
    "CONVOLUTION_FORWARD": "fwd",
    "CONVOLUTION_BACKWARD_DATA": "dgrad",
    "CONVOLUTION_BACKWARD_FILTER": "wgrad",
}
_TENSOR_OPS = {
    "CUDNN_DEFAULT_MATH": None,
    "CUDNN_TENSOR_OP_MATH": True,
    "CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION": True,
    "CUDNN_FMA_MATH": False,
}
_ACTIVATIONS = {"RELU": "relu", "SIGMOID": "sigmoid", "TANH": "tanh", "SWISH": "silu"}
_RELU_LIMITS = {"ReluLowerClip": 0, "ReluUpperClip": math.inf, "ReluLowerClipSlope": 0}
_VECTOR_TYPE = re.compile(r"(\w*INT8)x(4|32)")
_ADDRESS = re.compile(r"0x[0-9a-f]+|[0-9A-F]{16}")
_SETTINGS = (
    *("xDesc", "wDesc", "yDesc", "dxDesc", "dwDesc", "dyDesc", "convDesc", "alpha", "beta"),
    *("type", "dataType", "nbDims", "dimA", "strideA", "uid", "alignmentInBytes", "format", "vect"),
    *("isVirtual", "isByVal", "isRagged", "raggedOffsetMultiplier", "computeType", "mode", "mathType"),
    *("reorderType", "arrayLength", "padA", "lowerPadA", "upperPadA", "dilationA", "groupCount"),
    *("vectCount", "vectDim"),
)
"""Those of a convolution, its descriptor and its tensors."""


def _tensor(node: LogField, layout: str | None = None) -> Operand:
    if node.find("isVirtual") and node.text("isVirtual") == "true":
        raise UserError(f"{node.name} is virtual: the graph has more to it than a case can say")
    if node.find("isRagged") and node.text("isRagged") == "true":
        raise UserError(f"{node.name} is ragged, which a convolution's tensor cannot be")
    dtype, lanes = node.text("type", "dataType"), 1
    if vector := _VECTOR_TYPE.fullmatch(dtype):
        dtype, lanes = vector[1], int(vector[2])
    elif node.find("vectCount"):
        lanes = integer("vectCount", node.text("vectCount"), 1)
        if lanes > 1 and node.text("vectDim") != "1":
            raise UserError(f"{node.name} has vectors along another axis than the channels")
    tensor = operand(node.name, node.text("dimA"), layout or node.text("strideA"), dtype)
    return of_vectors(node.name, tensor, lanes)


def _shared_fields(record: LogField, conv: LogField, scalars: Collection[str] = ()) -> dict[str, Any]:
    """`scalars` are the uids of tensors that a case does not have, so their alignment is not its own."""
    nodes, ignored = list(record.walk()), {f"Uid={uid}" for uid in scalars}
    addresses = [int(n.value, 16) for n in nodes if _is_tensor_address(n) and n.name not in ignored]
    declared = [
        integer(each.name, each.value)
        for node in nodes
        if (each := node.find("alignmentInBytes")) and not (scalars and node.text("uid") in scalars)
    ]
    return {
        "stride": conv.text("strideA"),
        "dilation": conv.text("dilationA"),
        "mode": conv.text("mode").removeprefix("CUDNN_"),
        "compute_type": conv.text("computeType", "dataType"),
        "alignment": alignment_of(addresses, declared),
        "calls": 1,
    }


def _is_tensor_address(node: LogField) -> bool:
    is_tensor = node.name.startswith("Uid=") or node.name.endswith("Data") or node.name == "bias"
    return is_tensor and _ADDRESS.fullmatch(node.value) is not None


def graph_call(record: LogField) -> Reading:
    operations = [(match[1], node) for node in record.walk() if (match := _OPERATION.fullmatch(node.type))]
    amax = [node for kind, node in operations if kind == "REDUCTION" and _is_amax(node)]
    main = [(kind, node) for kind, node in operations if kind != "POINTWISE" and node not in amax]
    if not main:
        raise UserError("it shows no operations: the record is cut short")
    if len(main) > 1 or main[0][0] not in _FUNCTIONS:
        raise NotCovered(f"a graph of {', '.join(sorted(kind for kind, _ in main)[:5])}")
    [(kind, node)] = main
    pointwise = [other for other_kind, other in operations if other_kind == "POINTWISE"]
    if pointwise and _FUNCTIONS[kind] != "fwd":
        raise NotCovered("a backward convolution with fused operations")
    result, conv = node.child("yDesc", "dyDesc"), node.child("convDesc")
    tensors = {t.text("uid"): t for op in (*pointwise, *amax) for t in op.children if t.find("uid")}
    tensors[result.text("uid")] = result
    steps, y = follow(result.text("uid"), list(map(_pointwise, pointwise)), lambda uid: _tensor(tensors[uid]))
    scalars = [uid for uid, tensor in tensors.items() if y.dims[1] > 1 and _is_scalar(tensor)]
    entry, sentences = nearest_convolution(
        _tensor(node.child("xDesc", "dxDesc")),
        _tensor(node.child("wDesc", "dwDesc")),
        y,
        steps,
        function=_FUNCTIONS[kind],
        pad=conv.text("lowerPadA"),
        pad_post=conv.text("upperPadA"),
        alpha=node.number("alpha", 1),
        beta=node.number("beta", 0),
        **_shared_fields(record, conv, scalars),
    )
    sentences += [WITHOUT_AMAX] * bool(amax)
    return [entry, *sentences, *unknown_settings((n.name for n in node.walk()), _SETTINGS)]


def _is_amax(reduction: LogField) -> bool:
    return any("_AMAX" in node.value for node in reduction.walk())


def _is_scalar(tensor: LogField) -> bool:
    return set(tensor.text("dimA").strip("[]").split(",")) == {"1"} and not tensor.find("vectCount")


def _pointwise(node: LogField) -> Pointwise:
    settings = node.child("pwDesc")
    mode = settings.text("mode").removeprefix("CUDNN_POINTWISE_")
    if mode not in MODES:
        raise NotCovered(f"a convolution that fuses {mode}")
    inputs = ("xDesc", "bDesc") if mode in BINARY_MODES else ("xDesc",)
    *sources, output = (node.child(name).text("uid") for name in (*inputs, "yDesc"))
    weights = node.number("alpha1", 1), node.number("alpha2", 1)
    limits = tuple(settings.number(name, plain) for name, plain in _RELU_LIMITS.items())
    return Pointwise(mode, tuple(sources), output, weights, limits)


def legacy_call(name: str, record: LogField) -> Reading:
    conv, weights = record.child("convDesc"), record.child("wDesc", "dwDesc")
    format, math_type = weights.text("format"), conv.text("mathType")
    has_vectors = format == "CUDNN_TENSOR_NCHW_VECT_C" and _VECTOR_TYPE.fullmatch(weights.text("dataType"))
    layout = "channels_first" if has_vectors else filter_layout(format)
    if math_type not in _TENSOR_OPS:
        raise UserError(f"unknown mathType {math_type}")
    w, y = _tensor(weights, layout), _tensor(record.child("yDesc", "dyDesc"))
    fused = name == "cudnnConvolutionBiasActivationForward"
    entry, sentences = nearest_convolution(
        _tensor(record.child("xDesc", "dxDesc")),
        w,
        y,
        _legacy_steps(record, y) if fused else (),
        function="fwd" if fused else name,
        layout=layout,
        pad=conv.text("padA"),
        groups=conv.text("groupCount"),
        tensor_op=_TENSOR_OPS[math_type],
        alpha=record.number("alpha1" if fused else "alpha", 1),
        beta=record.number("beta", 0),
        **_shared_fields(record, conv),
    )
    if w.lanes == 32 and conv.number("reorderType", 0):
        sentences.append(NOT_REORDERED)
    descriptors = conv, weights, record.child("xDesc", "dxDesc"), record.child("yDesc", "dyDesc")
    settings = (child.name for descriptor in descriptors for child in descriptor.children)
    return [entry, *sentences, *unknown_settings(settings, _SETTINGS)]


def _legacy_steps(record: LogField, y: Operand) -> list[Step]:
    """In the order of cuDNN's formula: activation(alpha1 * convolution + alpha2 * z + bias)."""
    activation, steps = record.child("activationDesc"), []
    if weight := record.number("alpha2", 0):
        steps.append(replace(residual(_tensor(record.child("zDesc")), y), side_weight=weight))
    steps.append(per_channel("bias", _tensor(record.child("biasDesc")), y))
    mode = activation.text("mode").removeprefix("CUDNN_ACTIVATION_")
    if mode == "CLIPPED_RELU":
        steps.append(rectifier(upper=activation.number("coef", 0)))
    elif mode in _ACTIVATIONS:
        steps.append(Step(_ACTIVATIONS[mode]))
    elif mode != "IDENTITY":
        raise NotCovered(f"a convolution that fuses {mode}")
    return steps
