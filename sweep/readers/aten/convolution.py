"""Which of PyTorch's convolutions go to cuDNN, and what cuDNN is then given."""

from collections.abc import Sequence
from dataclasses import dataclass

from sweep.cases.tensor import Dims, Tensor, dense_strides
from sweep.errors import UserError
from sweep.ops.conv.case import output_dims
from sweep.ops.conv.imported.nearest import nearest_convolution
from sweep.ops.conv.imported.operands import operand
from sweep.ops.conv.imported.steps import Step
from sweep.ops.conv.layer_terms import Window
from sweep.ops.conv.layouts import strides_of
from sweep.readers.records import Reading


@dataclass(frozen=True)
class ConvLayer:
    """In PyTorch's terms. A 1-D layer is the 2-D one of height 1 that it runs as."""

    input: Dims
    weight: Dims
    dtype: str
    layout: str
    """PyTorch copies every tensor of a call into this layout, without gaps."""
    stride: Dims
    pad: Dims
    dilation: Dims
    transposed: bool
    output_padding: Dims
    groups: int

    @property
    def output(self) -> Dims:
        if not self.transposed:
            return output_dims(self.input, self.weight, self.pad, self.pad, self.stride, self.dilation)
        window = Window(self.weight[2:], self.stride, self.dilation)
        sizes = window.transposed_sizes(self.input[2:], self.pad, self.pad, self.output_padding)
        return self.input[0], self.weight[1] * self.groups, *sizes

    def strides(self, dims: Dims) -> Dims:
        """Of a tensor that cuDNN is given."""
        return strides_of(dims, self.layout)

    def why_not_cudnn(self) -> str | None:
        """The kind of layer, if PyTorch keeps it for kernels of its own."""
        if 0 in self.input:
            return "convolution of an empty tensor"
        if any(extra >= step for extra, step in zip(self.output_padding, self.stride, strict=True)):
            return "transposed convolution whose output padding is not less than its stride"
        is_depthwise = not self.transposed and self.input[1] == self.groups > 1
        if is_depthwise and self.layout == "channels_first" and not self._is_depthwise_for_cudnn():
            return "depthwise convolution with channels first"
        return None

    def _is_depthwise_for_cudnn(self) -> bool:
        """The shapes for which PyTorch expects cuDNN to beat its own depthwise kernel."""
        if self.dtype != "fp16" or len(self.input) != 4 or max(self.dilation) > 1 or self.input[1] < 32:
            return False
        (batch, channels, height, width), taps, step = self.input, self.weight[3], self.stride[1]
        if height == 1 and step == 1:
            return True
        is_square = self.weight[2] == taps and (height == 1 or self.stride[0] == step)
        if not is_square or taps not in (1, 3, 5) or width < 7 or step > 2:
            return False
        if step == 1:
            return True
        if taps == 1:
            return width <= 28 if batch == 1 else batch <= 16 and channels >= 128 and width == 7
        return batch == 1 or channels >= (256 if width >= 28 else 512)


@dataclass(frozen=True)
class ConvCall:
    layer: ConvLayer
    function: str
    """Of the layer: the `fwd` of a transposed one is cuDNN's `dgrad`."""
    allow_tf32: bool
    steps: tuple[Step, ...] = ()

    def read(self, calls: int) -> Reading:
        layer, function = self.layer, self.function
        x, y = layer.input, layer.output
        if layer.transposed:
            x, y, function = y, x, {"fwd": "dgrad", "dgrad": "fwd", "wgrad": "wgrad"}[function]
        entry, sentences = nearest_convolution(
            operand("the input", x, layer.layout, layer.dtype),
            operand("the filter", layer.weight, layer.layout, layer.dtype),
            operand("the output", y, layer.layout, layer.dtype),
            self.steps,
            function=function,
            pad=layer.pad,
            stride=layer.stride,
            dilation=layer.dilation,
            tensor_op=self.allow_tf32 or layer.dtype != "fp32",
            calls=calls,
        )
        return [entry, *sentences]


def relu_steps(residual_weight: float) -> tuple[Step, ...]:
    """Of `cudnn_convolution_relu` and `cudnn_convolution_add_relu`. They make a bias of zeros if need be."""
    return Step("add", side_weight=residual_weight), Step("bias"), Step("relu")


def conv_layer(
    x: Tensor,
    w: Tensor,
    stride: Sequence[int],
    pad: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> ConvLayer:
    """Takes the operands of `aten::convolution`, but for the bias, which PyTorch adds afterwards."""
    if not 3 <= len(x.dims) == len(w.dims) <= 5 or 0 in w.dims:
        raise UserError(f"input {list(x.dims)} and weight {list(w.dims)} are not those of a convolution")
    axes = len(x.dims) - 2

    def per_axis(name: str, values: Sequence[int], neutral: int) -> Dims:
        if len(values) not in (1, axes) or min(values) < neutral:
            raise UserError(f"{name} {list(values)} does not fit a {axes}-D convolution")
        return (neutral,) * (axes == 1) + tuple(values) * (axes // len(values))

    if axes == 1:
        x, w = _with_height(Tensor(x.dims, dense_strides(x.dims), x.dtype)), _with_height(w)
    is_last = x.dtype != "fp64" and (_looks_channels_last(x) or _looks_channels_last(w))
    return ConvLayer(
        x.dims,
        w.dims,
        x.dtype,
        "channels_last" if is_last else "channels_first",
        per_axis("stride", stride, 1),
        per_axis("padding", pad, 0),
        per_axis("dilation", dilation, 1),
        transposed,
        per_axis("output_padding", output_padding if transposed else [0], 0),
        groups,
    )


def gradients(wanted: Sequence[object]) -> list[str]:
    """The functions that the `output_mask` of `aten::convolution_backward` asks for."""
    return [function for function, is_wanted in zip(("dgrad", "wgrad"), wanted, strict=False) if is_wanted]


def result_strides(layer: ConvLayer, dims: Dims) -> Dims:
    """Of a tensor that the layer writes. PyTorch's own kernels write channels first."""
    return strides_of(dims, "channels_first") if layer.why_not_cudnn() else layer.strides(dims)


def _with_height(tensor: Tensor) -> Tensor:
    (n, c, width), (n_step, c_step, step) = tensor.dims, tensor.strides
    return Tensor((n, c, 1, width), (n_step, c_step, width * step, step), tensor.dtype)


def _looks_channels_last(tensor: Tensor) -> bool:
    """As `suggest_memory_format` judges: gaps may be there, and the strides of axes of size 1 count."""
    reach = 0
    for axis in (1, *range(len(tensor.dims) - 1, 1, -1)):
        if tensor.strides[axis] < reach:
            return False
        reach = tensor.strides[axis] * tensor.dims[axis]
    return 0 < tensor.strides[1] < reach <= tensor.strides[0]
