"""The output shapes of operators that ONNX cannot infer, most of them from ONNX Runtime's optimizer."""

from collections.abc import Callable

import numpy as np
import onnx
from onnx import TensorProto

from sweep.cases.tensor import Dims
from sweep.readers.formats.onnx_graph.attention_ops import RUNTIME_OPERANDS
from sweep.readers.formats.onnx_graph.convolution import CHANNELS_LAST, convolution_of
from sweep.readers.formats.onnx_graph.graph import Node, tensor_type

Types = list[onnx.TypeProto]
_RUNTIME_ELEMENTWISE = [
    "BiasAdd",
    "BiasDropout",
    "BiasGelu",
    "BiasSoftmax",
    "FastGelu",
    "Gelu",
    "GroupNorm",
    "QLinearLeakyRelu",
    "QLinearSigmoid",
    "QLinearSoftmax",
    "QuickGelu",
    "RotaryEmbedding",
]


def _of_dims(node: Node, dims: Dims) -> Types:
    return [tensor_type(node.input(0).element, dims)]


def _like_input(node: Node) -> Types:
    return [node.input(0).type]


def _skip_normalization(node: Node) -> Types:
    """The fourth output is the sum before it is normalized."""
    return [node.input(0).type, onnx.TypeProto(), onnx.TypeProto(), node.input(0).type]


def _embedding(node: Node) -> Types:
    tokens, table = node.input(0).dims, node.input(2)
    embedded = tensor_type(table.element, (*tokens, table.dims[1]))
    return [embedded, tensor_type(TensorProto.INT32, tokens[:1]), embedded]


def matmul_operands(node: Node) -> tuple[Dims, Dims]:
    """The dims of a MatMul's or FusedMatMul's factors, as they are multiplied."""
    factors = []
    for position, letter in enumerate("AB"):
        dims = node.input(position).dims
        if node.attributes.get(f"transBatch{letter}"):
            dims = (*dims[1:-1], dims[0], dims[-1])
        factors.append((*dims[:-2], *dims[:-3:-1]) if node.attributes.get(f"trans{letter}") else dims)
    return factors[0], factors[1]


def _fused_matmul(node: Node) -> Types:
    a, b = matmul_operands(node)
    return _of_dims(node, (*np.broadcast_shapes(a[:-2], b[:-2]), *a[-2:-1], *b[1:][-1:]))


def _fused_gemm(node: Node) -> Types:
    a, b = matmul_operands(node)
    return _of_dims(node, (a[0], b[1]))


def _quantized_matmul(node: Node) -> Types:
    return [tensor_type(TensorProto.FLOAT, (*node.input(0).dims[:-1], node.input(1).dims[-1]))]


def _quantized_lstm(node: Node) -> Types:
    steps, batch, _ = node.input(0).dims
    state = node.input(1).dims[0], batch, node.attributes["hidden_size"]
    return _of_dims(node, (steps, *state)) + _of_dims(node, state) * 2


def _quantized_pair(node: Node) -> Types:
    """Each operand is followed by its scale and its zero point."""
    return _of_dims(node, np.broadcast_shapes(node.input(0).dims, node.input(3).dims))


def _quantized_concat(node: Node) -> Types:
    parts, axis = (
        [node.input(position) for position in range(2, len(node.inputs), 3)],
        node.attributes["axis"],
    )
    dims = list(parts[0].dims)
    dims[axis] = sum(part.dims[axis] for part in parts)
    return [tensor_type(parts[0].element, dims)]


def _quantized_global_pool(node: Node) -> Types:
    dims = node.input(0).dims
    kept = (0, len(dims) - 1 if node.attributes.get("channels_last") else 1)
    return _of_dims(node, tuple(size if axis in kept else 1 for axis, size in enumerate(dims)))


def _convolution(node: Node) -> Types:
    batch, channels, *sizes = convolution_of(node).output
    return _of_dims(
        node, (batch, *sizes, channels) if node.op in CHANNELS_LAST else (batch, channels, *sizes)
    )


def _attention(node: Node) -> Types:
    q, _, v = RUNTIME_OPERANDS[node.op](node)
    return _of_dims(node, (q[0], q[2], q[1] * v[3]))


def _halved(node: Node) -> Types:
    *others, last = node.input(0).dims
    return _of_dims(node, (*others, last // 2))


RULES: dict[str, Callable[[Node], Types]] = {
    **dict.fromkeys(("GroupNormalization", "MeanVarianceNormalization"), _like_input),
    **dict.fromkeys(("LayerNormalization", "SimplifiedLayerNormalization"), _like_input),
    **{f"com.microsoft.{name}": _like_input for name in _RUNTIME_ELEMENTWISE},
    **dict.fromkeys(RUNTIME_OPERANDS, _attention),
    "com.microsoft.BiasSplitGelu": _halved,
    "com.microsoft.DynamicQuantizeLSTM": _quantized_lstm,
    "com.microsoft.DynamicQuantizeMatMul": _quantized_matmul,
    "com.microsoft.EmbedLayerNormalization": _embedding,
    "com.microsoft.FusedConv": _convolution,
    "com.microsoft.FusedGemm": _fused_gemm,
    "com.microsoft.FusedMatMul": _fused_matmul,
    "com.microsoft.MatMulIntegerToFloat": _quantized_matmul,
    "com.microsoft.MatMulNBits": lambda node: _of_dims(
        node, (*node.input(0).dims[:-1], node.attributes["N"])
    ),
    "com.microsoft.NhwcConv": _convolution,
    "com.microsoft.QLinearAdd": _quantized_pair,
    "com.microsoft.QLinearConcat": _quantized_concat,
    "com.microsoft.QLinearGlobalAveragePool": _quantized_global_pool,
    "com.microsoft.QLinearMul": _quantized_pair,
    "com.microsoft.SkipLayerNormalization": _skip_normalization,
    "com.microsoft.SkipSimplifiedLayerNormalization": _skip_normalization,
}
