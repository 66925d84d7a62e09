"""The keys of a convolution, and a case from them."""

from collections.abc import Callable, Mapping
from ctypes import c_float
from functools import partial
from typing import Any

from sweep.cases.case import ImpossibleCase
from sweep.cases.distribution import STANDARD_NORMAL, parse_distribution
from sweep.cases.dtypes import RESULT_SPELLINGS, SPELLINGS, SUM_SPELLINGS, default_compute_type
from sweep.cases.tensor import FULL_ALIGNMENT, MAX_SPAN, Dims
from sweep.cases.values import YES_NO, Choice, flag, integer, integers, parse_alignment, real
from sweep.errors import UserError
from sweep.ops.conv.case import Convolution, output_dims
from sweep.ops.conv.fusion import parse_fusion
from sweep.ops.conv.layer_terms import Window, parse_pad, untransposed
from sweep.ops.conv.layouts import LANES, PACKINGS, layout_of, result_layout, strides_of

_FUNCTIONS = {
    "fwd": "forward fprop cudnnConvolutionForward",
    "dgrad": "bwd_data backward_data cudnnConvolutionBackwardData",
    "wgrad": "bwd_filter backward_filter cudnnConvolutionBackwardFilter",
}
_LAYOUTS = {
    "channels_first": "ncw ncl nchw ncdhw contiguous_format",
    "channels_last": "nwc nlc nhwc ndhwc channels_last_3d",
    "channels_by_4": "nchw4 nchw4c int8x4",
    "channels_by_32": "nchw32 nchw32c int8x32",
}
_FACTOR_RANGE = 2.0**24
_TENSOR_OP = Choice("tensor_op", YES_NO | {"default": ""})


def _tensor_op(value: object) -> bool | None:
    return None if value is None else {"true": True, "false": False, "default": None}[_TENSOR_OP(value)]


def _factor(key: str, value: object) -> float:
    """cuDNN takes it as an fp32, so it is kept as the shortest text that gives the same one."""
    number = real(key, value, _FACTOR_RANGE)
    if abs(number) < 1 / _FACTOR_RANGE and (number or key == "alpha"):
        raise UserError(f"{key} {number:g} is too close to 0: no check could see what it multiplies")
    single = c_float(number).value
    texts = (f"{single:.{digits}g}" for digits in range(1, 10))
    return next(float(text) for text in texts if c_float(float(text)).value == single)


PARSERS: dict[str, Callable[[object], Any]] = {
    "function": Choice("function", _FUNCTIONS),
    "input": partial(integers, "input", low=1),
    "filter": partial(integers, "filter", low=1),
    "resolution": partial(integers, "resolution", low=1),
    "transposed": flag("transposed"),
    "output_padding": partial(integers, "output_padding"),
    "pad": parse_pad,
    "pad_post": partial(integers, "pad_post"),
    "stride": partial(integers, "stride", low=1),
    "dilation": partial(integers, "dilation", low=1),
    "groups": partial(integer, "groups", low=1),
    "mode": Choice("mode", {"cross_correlation": "correlation xcorr", "convolution": "conv"}),
    "dtype": Choice("dtype", SPELLINGS),
    "compute_type": Choice("compute_type", SUM_SPELLINGS),
    "tensor_op": _tensor_op,
    "layout": Choice("layout", _LAYOUTS),
    "packing": Choice("packing", dict.fromkeys(PACKINGS, "")),
    "input_stride": partial(integers, "input_stride", low=1, high=MAX_SPAN),
    "output_stride": partial(integers, "output_stride", low=1, high=MAX_SPAN),
    "alignment": parse_alignment,
    "fusion": parse_fusion,
    "data": parse_distribution,
    "out_dtype": Choice("out_dtype", RESULT_SPELLINGS),
    "alpha": partial(_factor, "alpha"),
    "beta": partial(_factor, "beta"),
}


def _per_axis(fields: Mapping[str, Any], key: str, default: Dims) -> Dims:
    values: Dims = fields.get(key, default)
    if len(values) not in (1, rank := len(fields["input"]) - 2):
        raise UserError(f"{key} {list(values)} needs one value, or {rank} for input {list(fields['input'])}")
    return values * rank if len(values) == 1 else values


def _padding(fields: Mapping[str, Any], window: Window, sizes: Dims) -> tuple[Dims, Dims]:
    if not isinstance(fields.get("pad"), str):
        return (pad := _per_axis(fields, "pad", (0,))), _per_axis(fields, "pad_post", pad)
    if "pad_post" in fields:
        raise UserError(f"pad={fields['pad']} settles the padding on both sides: leave pad_post out")
    return window.named_padding(fields["pad"], sizes)


def _transposed_output(fields: Mapping[str, Any], window: Window, input: Dims) -> Dims:
    filter, sizes = fields["filter"], input[2:]
    if input[1] != filter[0]:
        raise UserError(
            f"filter {list(filter)} does not fit input {list(input)}: a transposed layer's filter is "
            "C,K/groups,spatial, as in PyTorch"
        )
    if fields.get("pad") == "same":
        sizes = tuple(size * step for size, step in zip(sizes, window.stride, strict=True))
    else:
        extra = _per_axis(fields, "output_padding", (0,))
        sizes = window.transposed_sizes(sizes, *_padding(fields, window, sizes), extra)
    return input[0], filter[1] * fields.get("groups", 1), *sizes


def build_case(fields: Mapping[str, Any]) -> Convolution:
    for key in ("input", "filter"):
        if key not in fields:
            raise UserError(f"{key} is missing: give input (N,C,spatial) and filter (K,C/groups,spatial)")
    input, filter = fields["input"], fields["filter"]
    if "batch" in fields:
        input = (fields["batch"], *input[1:])
    if not 3 <= len(input) <= 5 or len(filter) != len(input):
        raise UserError(
            f"input {list(input)} and filter {list(filter)} must both have 3, 4 or 5 dims (1-D, 2-D or 3-D)"
        )
    if "resolution" in fields:
        input = (*input[:2], *_per_axis(fields, "resolution", ()))
    stride, dilation = _per_axis(fields, "stride", (1,)), _per_axis(fields, "dilation", (1,))
    window = Window(filter[2:], stride, dilation)
    if fields.get("transposed"):
        input, fields = _transposed_output(fields, window, input), untransposed(fields)
    elif any(fields.get("output_padding", ())):
        raise ImpossibleCase("output_padding is for a transposed layer: add transposed=true")
    pad, pad_post = _padding(fields, window, input[2:])
    output = output_dims(input, filter, pad, pad_post, stride, dilation)
    shapes = {"input_stride": input, "output_stride": output}
    given = {key: fields[key] for key in shapes if key in fields}
    for key, strides in given.items():
        if len(strides) != len(input):
            raise UserError(f"{key} {list(strides)} needs {len(input)} values for input {list(input)}")
    implied = (layout for key, strides in given.items() if (layout := layout_of(shapes[key], strides)))
    layout = fields.get("layout") or next(implied, "channels_first")
    packing, dtype = fields.get("packing", "packed"), fields.get("dtype", "fp32")
    out_dtype = fields.get("out_dtype") or dtype
    if layout in LANES and packing != "packed":
        raise ImpossibleCase(f"layout {layout} has no gaps, so its packing cannot be {packing}")
    case = Convolution(
        function=fields.get("function", "fwd"),
        input=input,
        filter=filter,
        pad=pad,
        pad_post=pad_post,
        stride=stride,
        dilation=dilation,
        mode=fields.get("mode", "cross_correlation"),
        dtype=dtype,
        compute_type=fields.get("compute_type") or default_compute_type(dtype),
        tensor_op=fields.get("tensor_op", True),
        layout=layout,
        input_stride=given.get("input_stride") or strides_of(input, layout, packing),
        output_stride=given.get("output_stride")
        or strides_of(output, result_layout(layout, out_dtype), packing),
        alignment=fields.get("alignment", FULL_ALIGNMENT),
        fusion=fields.get("fusion", "none"),
        data=fields.get("data") or STANDARD_NORMAL,
        out_dtype=out_dtype,
        alpha=fields.get("alpha", 1.0),
        beta=fields.get("beta", 0.0),
    )
    if fields.get("groups", case.groups) != case.groups:
        raise UserError(
            f"groups {fields['groups']} contradicts input {list(input)} and filter {list(filter)}, which "
            f"make {case.groups}: the filter is K,C/groups,spatial"
        )
    return case
