"""Refuse a convolution whose values do not go together."""

import math
from typing import TYPE_CHECKING

from sweep.cases.case import ImpossibleCase
from sweep.cases.dtypes import DTYPES
from sweep.cases.tensor import MAX_EXTENT, MAX_SPAN, require_distinct, span
from sweep.errors import UserError
from sweep.ops.conv.layouts import LANES, strides_of

if TYPE_CHECKING:
    from sweep.ops.conv.case import Convolution

_SUM_TYPES = {"int8": ("int32", "fp32"), "fp8_e4m3": ("fp32",), "fp8_e5m2": ("fp32",)}


def validate(case: "Convolution") -> None:
    _require_fitting_filter(case)
    if case.fusion != "none" and case.function != "fwd":
        raise ImpossibleCase(f"fusion {case.fusion} follows a forward convolution, not {case.function}")
    _require_fitting_types(case)
    _require_visible_results(case)
    if case.layout in LANES:
        _require_whole_vectors(case)
    else:
        require_distinct("input_stride", case.input, case.input_stride)
        require_distinct("output_stride", case.output, case.output_stride)
    spans = span(case.input, case.input_stride), span(case.output, case.output_stride)
    if max(case.output) > MAX_EXTENT or max(*spans, math.prod(case.filter)) > MAX_SPAN:
        raise UserError(
            f"input {list(case.input)} with filter {list(case.filter)} is too large: "
            "a dim must be below 2^31, and a tensor at most 2^48 elements"
        )


def _require_fitting_filter(case: "Convolution") -> None:
    channels, (outputs, per_group) = case.input[1], case.filter[:2]
    if channels % per_group or outputs % (channels // per_group):
        raise UserError(
            f"filter {list(case.filter)} does not fit input {list(case.input)}: the filter is K,C/groups,"
            "spatial, so its second dim must divide C, and the number of groups must divide K"
        )
    if min(case.output) < 1:
        raise ImpossibleCase(
            f"filter {list(case.filter)} with dilation {list(case.dilation)} is larger than input "
            f"{list(case.input)} with pad {list(case.pad)}: the output is empty"
        )


def _require_fitting_types(case: "Convolution") -> None:
    dtype, number = case.dtype, DTYPES[case.dtype]
    if case.alignment < number.size:
        raise ImpossibleCase(f"alignment {case.alignment} is less than one {dtype} element")
    if case.data.largest > number.largest and not number.is_integer:
        raise ImpossibleCase(f"data {case.data} does not fit in {dtype}")
    if "int32" in (case.compute_type, case.out_dtype) and dtype != "int8":
        raise ImpossibleCase(f"int32 sums and results are for dtype int8, not {dtype}")
    if dtype in _SUM_TYPES and case.compute_type not in _SUM_TYPES[dtype]:
        raise ImpossibleCase(
            f"{dtype} is summed in {' or '.join(_SUM_TYPES[dtype])}, not {case.compute_type}"
        )
    if case.out_dtype != dtype and "fp64" in (dtype, case.out_dtype):
        raise ImpossibleCase(
            f"fp64 goes with no other type: dtype is {dtype}, and out_dtype {case.out_dtype}"
        )


def _require_visible_results(case: "Convolution") -> None:
    if case.data.rms > 2.0**500 or not (case.is_plain or 2.0**-40 < case.data.rms < 2.0**40):
        raise ImpossibleCase(f"data {case.data} is too far from 1 for this case's products to be checked")
    is_rounded = case.dtype == "int8" and DTYPES[case.out_dtype].is_integer and "scale" not in case.fusion
    if is_rounded and abs(case.alpha) * DTYPES["int8"].largest ** 2 * math.sqrt(case.reduction_length) < 1:
        raise ImpossibleCase(f"alpha {case.alpha:g} rounds nearly every sum of this case to 0")


def _require_whole_vectors(case: "Convolution") -> None:
    what, lanes = f"layout {case.layout}", LANES[case.layout]
    if (case.dtype, case.function) != ("int8", "fwd") or len(case.pad) > 2:
        raise ImpossibleCase(f"{what} is for a forward convolution of int8, in 1-D or 2-D")
    if case.filter[1] % lanes or case.filter[0] // case.groups % LANES.get(case.output_layout, 1):
        raise ImpossibleCase(f"{what} needs the channels of each group in multiples of {lanes}")
    packed = strides_of(case.input, case.layout), strides_of(case.output, case.output_layout)
    if (case.input_stride, case.output_stride) != packed:
        raise ImpossibleCase(f"{what} has no gaps, and no strides of its own")
