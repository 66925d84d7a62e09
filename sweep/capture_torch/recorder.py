"""Count the operators that would reach cuDNN, and give their results the strides that a GPU would."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from sweep.capture_torch.attention import ATTENTION, attend
from sweep.capture_torch.layer_stack import LayerStack
from sweep.capture_torch.stand_ins import StandIns, described, has_values
from sweep.readers.aten.attention import AttentionCall
from sweep.readers.aten.convolution import (
    ConvCall,
    ConvLayer,
    conv_layer,
    gradients,
    relu_steps,
    result_strides,
)
from sweep.readers.aten.tally import Tally

aten = torch.ops.aten


def _by_name(operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The dispatcher leaves out operands that have their default values."""
    named = torch.fx.operator_schemas.normalize_function(
        operator, tuple(args), kwargs, normalize_to_only_use_kwargs=True
    )
    assert named
    return dict(named.kwargs)


def _positions(index: torch.Tensor | None) -> Sequence[torch.Tensor | None]:
    """A mask's values give the size of the result, and a tensor without values would not look at them."""
    is_known_mask = index is not None and index.dtype == torch.bool and has_values(index)
    return torch.nonzero(index, as_tuple=True) if is_known_mask else [index]


def _checked(convolution: Any, x: torch.Tensor, w: torch.Tensor, *options: Any) -> Any:
    """Raises what the real operator would."""
    if x.dtype != w.dtype:
        raise RuntimeError(f"the input is {x.dtype} and the weight is {w.dtype}")
    return convolution(x, w, *options)


def _allows_tf32() -> bool:
    return bool(torch.backends.cudnn.conv.fp32_precision == "tf32")


class Recorder(TorchDispatchMode):
    def __init__(self, tally: Tally, layers: LayerStack, stand_ins: StandIns) -> None:
        super().__init__()
        self._tally, self._layers, self._stand_ins = tally, layers, stand_ins

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.is_inference_mode_enabled():
            # Without autograd, operators such as conv2d arrive here before they are taken apart.
            with self:
                run = partial(attend, self._tally) if func is ATTENTION else func.decompose
                if (result := run(*args, **kwargs)) is not NotImplemented:
                    return result
        if func in (aten.convolution.default, aten._convolution.default):
            return self._convolution(func, args)
        if func is aten.cudnn_convolution_relu.default:
            return self._fused(args[0], args[1], args[3:], 0)
        if func is aten.cudnn_convolution_add_relu.default:
            return self._fused(args[0], args[1], args[5:], 1 if args[3] is None else float(args[3]))
        if func is aten.convolution_backward.default:
            return self._convolution_backward(args)
        if func is aten._scaled_dot_product_cudnn_attention.default:
            self._attention("sdpa_fwd", _by_name(func, args, kwargs))
            return func(self._emptied(args[0]), *args[1:], **kwargs)
        if func is aten._scaled_dot_product_cudnn_attention_backward.default:
            self._attention("sdpa_bwd", _by_name(func, args, kwargs))
            return tuple(torch.empty_like(self._emptied(tensor)) for tensor in args[1:4])
        if func is aten.index.Tensor:
            return func(args[0], [axis for index in args[1] for axis in _positions(index)])
        if func is aten.native_batch_norm.default:
            self._batch_norm(args[0], args[1])
        elif func is aten.native_batch_norm_backward.default:
            self._batch_norm(args[1], args[2])
        elif func is aten.grid_sampler_2d.default:
            self._grid_sampling(*args[2:5])
        elif func is aten.grid_sampler_2d_backward.default:
            self._grid_sampling(*args[3:6])
        return func(*args, **kwargs)

    def _emptied(self, tensor: torch.Tensor) -> torch.Tensor:
        """One operand without values keeps an operator from computing."""
        return self._stand_ins.without_values(tuple(tensor.shape), tensor.stride(), tensor.dtype)

    def _convolution(self, func: Any, args: Sequence[Any]) -> torch.Tensor:
        x, w = args[:2]
        checked = _checked(func, self._emptied(x), *args[1:])
        return self._laid_out(self._count(x, w, args[3:9], ["fwd"]), checked)

    def _fused(self, x: torch.Tensor, w: torch.Tensor, options: Sequence[Any], weight: float) -> torch.Tensor:
        """These operators always go to cuDNN, and have no kernel for tensors without values."""
        stride, pad, dilation, groups = options
        plain = stride, pad, dilation, False, [0], groups
        dims = tuple(_checked(aten.convolution.default, self._emptied(x), w, None, *plain).shape)
        layer = conv_layer(described(x), described(w), *plain)
        self._tally.calls[
            ConvCall(layer, "fwd", _allows_tf32(), relu_steps(weight)), self._layers.current
        ] += 1
        return self._stand_ins.without_values(dims, layer.strides(dims), x.dtype)

    def _convolution_backward(self, args: Sequence[Any]) -> tuple[torch.Tensor | None, ...]:
        _, x, w, bias_dims = args[:4]
        wanted = args[10]
        layer = self._count(x, w, args[4:10], gradients(wanted))
        return (
            self._laid_out(layer, x) if wanted[0] else None,
            self._laid_out(layer, w) if wanted[1] else None,
            self._stand_ins.without_values(tuple(bias_dims), (1,), x.dtype) if wanted[2] else None,
        )

    def _count(
        self, x: torch.Tensor, w: torch.Tensor, options: Sequence[Any], functions: list[str]
    ) -> ConvLayer:
        layer = conv_layer(described(x), described(w), *options)
        reason = (
            layer.why_not_cudnn() if torch.backends.cudnn.enabled else "convolution with cuDNN turned off"
        )
        for function in functions:
            if reason:
                self._tally.elsewhere[reason] += 1
            else:
                self._tally.calls[ConvCall(layer, function, _allows_tf32()), self._layers.current] += 1
        return layer

    def _laid_out(self, layer: ConvLayer, like: torch.Tensor) -> torch.Tensor:
        dims = tuple(like.shape)
        return self._stand_ins.without_values(dims, result_strides(layer, dims), like.dtype)

    def _attention(self, function: str, operands: dict[str, Any]) -> None:
        q, k, v = (described(operands[role]) for role in ("query", "key", "value"))
        bias = None if operands["attn_bias"] is None else described(operands["attn_bias"])
        dropout, is_causal, scale = (operands[key] for key in ("dropout_p", "is_causal", "scale"))
        stats = operands.get("compute_log_sumexp", True)
        call = AttentionCall(function, q, k, v, bias, dropout, is_causal, scale, stats)
        self._tally.calls[call, self._layers.current] += 1

    def _batch_norm(self, x: torch.Tensor, weight: torch.Tensor | None) -> None:
        """PyTorch keeps bf16, half-precision weights and inputs of two dims for its own kernels."""
        is_suited = weight is not None and weight.dtype in (torch.float32, torch.float64)
        if is_suited and x.dtype != torch.bfloat16 and x.dim() > 2 and torch.backends.cudnn.enabled:
            self._tally.uncovered["batch normalization"] += 1

    def _grid_sampling(self, interpolation: int, padding: int, align_corners: bool) -> None:
        """cuDNN gets only the first mode of each kind: bilinear, and zeros."""
        if interpolation == padding == 0 and align_corners and torch.backends.cudnn.enabled:
            self._tally.uncovered["grid sampling"] += 1
