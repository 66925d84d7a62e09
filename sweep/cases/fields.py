"""Make a case from named fields, filling in what is left out."""

from collections.abc import Mapping
from typing import Any

from sweep.cases.case import FULL_ALIGNMENT, Case, output_dims
from sweep.cases.distribution import STANDARD_NORMAL
from sweep.cases.dtypes import default_compute_type
from sweep.cases.strides import Dims, layout_of, strides_of
from sweep.cases.values import PARSERS, unknown
from sweep.errors import UserError


def parse_fields(fields: Mapping[str, object]) -> dict[str, Any]:
    for key in fields:
        if key not in PARSERS:
            raise unknown("key", key, PARSERS)
    return {key: PARSERS[key](value) for key, value in fields.items()}


def make_case(**fields: object) -> Case:
    """A case from fields in any accepted spelling. Only `input` and `filter` are needed."""
    return build_case(parse_fields(fields))


def build_case(fields: Mapping[str, Any]) -> Case:
    """A case from fields that `parse_fields` has read."""
    for key in ("input", "filter"):
        if key not in fields:
            raise UserError(f"{key} is missing: give input (N,C,spatial) and filter (K,C/groups,spatial)")
    input, filter = fields["input"], fields["filter"]
    if not 3 <= len(input) <= 5 or len(filter) != len(input):
        raise UserError(
            f"input {list(input)} and filter {list(filter)} must both have 3, 4 or 5 dims (1-D, 2-D or 3-D)"
        )
    rank = len(input) - 2

    def per_axis(key: str, default: Dims) -> Dims:
        values: Dims = fields.get(key, default)
        if len(values) not in (1, rank):
            raise UserError(f"{key} {list(values)} needs one value, or {rank} for input {list(input)}")
        return values * rank if len(values) == 1 else values

    pad, stride, dilation = per_axis("pad", (0,)), per_axis("stride", (1,)), per_axis("dilation", (1,))
    pad_post = per_axis("pad_post", pad)
    shapes = {
        "input_stride": input,
        "output_stride": output_dims(input, filter, pad, pad_post, stride, dilation),
    }
    given = {key: fields[key] for key in shapes if key in fields}
    for key, strides in given.items():
        if len(strides) != len(input):
            raise UserError(f"{key} {list(strides)} needs {len(input)} values for input {list(input)}")
    implied = (layout for key, strides in given.items() if (layout := layout_of(shapes[key], strides)))
    layout = fields.get("layout") or next(implied, "channels_first")
    packing, dtype = fields.get("packing", "packed"), fields.get("dtype", "fp32")
    case = Case(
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
        output_stride=given.get("output_stride") or strides_of(shapes["output_stride"], layout, packing),
        alignment=fields.get("alignment", FULL_ALIGNMENT),
        fusion=fields.get("fusion", "none"),
        data=fields.get("data") or STANDARD_NORMAL,
    )
    if fields.get("groups", case.groups) != case.groups:
        raise UserError(
            f"groups {fields['groups']} contradicts input {list(input)} and filter {list(filter)}, which "
            f"make {case.groups}: the filter is K,C/groups,spatial"
        )
    return case
