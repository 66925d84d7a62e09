"""What each operator of a trace asks of cuDNN. The numbers are places in the operators' schemas."""

from collections.abc import Callable
from dataclasses import dataclass

from sweep.cases.tensor import Dims
from sweep.ops.conv.imported.steps import Step
from sweep.readers.aten.attention import AttentionCall
from sweep.readers.aten.convolution import ConvCall, ConvLayer, conv_layer, gradients, relu_steps
from sweep.readers.aten.recorded_inputs import RecordedInputs


@dataclass(frozen=True)
class ConvBackward:
    """Its event does not say whether cuDNN ran it, nor whether TF32 was allowed."""

    layer: ConvLayer
    functions: tuple[str, ...]


@dataclass(frozen=True)
class ConvFused:
    """Its event does not say whether TF32 was allowed."""

    layer: ConvLayer
    steps: tuple[Step, ...]


Operator = ConvCall | ConvBackward | ConvFused | AttentionCall


def any_convolution(inputs: RecordedInputs, first: int = 0) -> ConvLayer:
    """Of `aten::_convolution`. The backward operator has the same operands from its second on."""
    stride, pad, dilation, output_padding, groups = (inputs.integers(first + n) for n in (3, 4, 5, 7, 8))
    x, w, transposed = inputs.tensor(first), inputs.tensor(first + 1), inputs.flag(first + 6)
    return conv_layer(x, w, stride, pad, dilation, transposed, output_padding, groups[0])


def _forward(inputs: RecordedInputs) -> ConvCall:
    pad, stride, dilation, groups = map(inputs.integers, range(2, 6))
    layer = conv_layer(inputs.tensor(0), inputs.tensor(1), stride, pad, dilation, False, [0], groups[0])
    return ConvCall(layer, "fwd", inputs.flag(8))


def _transposed(inputs: RecordedInputs) -> ConvCall:
    pad, extra, stride, dilation, groups = map(inputs.integers, range(2, 7))
    layer = conv_layer(inputs.tensor(0), inputs.tensor(1), stride, pad, dilation, True, extra, groups[0])
    return ConvCall(layer, "fwd", inputs.flag(9))


def _fused(inputs: RecordedInputs, first: int, residual_weight: float) -> ConvFused:
    stride, pad, dilation, groups = map(inputs.integers, range(first, first + 4))
    layer = conv_layer(inputs.tensor(0), inputs.tensor(1), stride, pad, dilation, False, [0], groups[0])
    return ConvFused(layer, relu_steps(residual_weight))


def _with_relu(inputs: RecordedInputs) -> ConvFused:
    return _fused(inputs, 3, 0)


def _with_add_relu(inputs: RecordedInputs) -> ConvFused:
    weight = inputs.number(3)
    return _fused(inputs, 5, 1 if weight is None else weight)


def _backward(inputs: RecordedInputs) -> ConvBackward:
    return ConvBackward(any_convolution(inputs, 1), tuple(gradients(inputs.flags(10))))


def _attention(inputs: RecordedInputs) -> AttentionCall:
    q, k, v = map(inputs.tensor, range(3))
    bias, dropout, scale = inputs.optional_tensor(3), inputs.number(5) or 0, inputs.number(8)
    return AttentionCall("sdpa_fwd", q, k, v, bias, dropout, inputs.flag(6), scale, stats=inputs.flag(4))


def _attention_backward(inputs: RecordedInputs) -> AttentionCall:
    q, k, v = map(inputs.tensor, range(1, 4))
    bias, dropout, scale = inputs.optional_tensor(8), inputs.number(13) or 0, inputs.number(15)
    return AttentionCall("sdpa_bwd", q, k, v, bias, dropout, inputs.flag(14), scale)


def forward_dims(name: str, inputs: RecordedInputs) -> Dims | None:
    """Of a backward operator: the dims of the first operand of its forward one."""
    return inputs.tensor(1).dims if name.endswith("_backward") else None


COVERED: dict[str, Callable[[RecordedInputs], Operator]] = {
    "aten::cudnn_convolution": _forward,
    "aten::cudnn_convolution_transpose": _transposed,
    "aten::cudnn_convolution_relu": _with_relu,
    "aten::cudnn_convolution_add_relu": _with_add_relu,
    "aten::convolution_backward": _backward,
    "aten::_scaled_dot_product_cudnn_attention": _attention,
    "aten::_scaled_dot_product_cudnn_attention_backward": _attention_backward,
}
WITH_SEQUENCE_NUMBER = ("aten::convolution", "aten::_scaled_dot_product_cudnn_attention")
NODES = ("ConvolutionBackward0", "ScaledDotProductCudnnAttentionBackward0")
CUMULATIVE_LENGTHS = {"aten::_cudnn_attention_forward": 4, "aten::_cudnn_attention_backward": 9}
"""With these they run sequences of several lengths. Without, they are a part of an operator above."""
NO_WORK = (
    "aten::cudnn_is_acceptable",
    "aten::_use_cudnn_ctc_loss",
    "aten::_use_cudnn_rnn_flatten_weight",
    "aten::_cudnn_rnn_flatten_weight",
    "aten::_cudnn_init_dropout_state",
)
UNCOVERED = {
    "aten::cudnn_batch_norm": "batch normalization",
    "aten::_cudnn_rnn": "recurrent layers",
    "aten::_cudnn_ctc_loss": "CTC loss",
    "aten::cudnn_grid_sampler": "grid sampling",
    "aten::cudnn_affine_grid_generator": "grid sampling",
}
"""Each stands for its `_backward` too. Any other operator of cuDNN's is counted under its own name."""
OTHER_ATTENTION = {
    "aten::_scaled_dot_product_flash_attention": "FlashAttention",
    "aten::_scaled_dot_product_efficient_attention": "memory-efficient attention",
    "aten::_scaled_dot_product_attention_math": "unfused attention",
}
ON_CPU = (
    "aten::mkldnn_convolution",
    "aten::_slow_conv2d_forward",
    "aten::slow_conv3d_forward",
    "aten::_nnpack_spatial_convolution",
    "aten::_scaled_dot_product_flash_attention_for_cpu",
)
