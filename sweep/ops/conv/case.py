"""One convolution problem."""

import math
from ctypes import c_double, c_float
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from sweep.cases.case import Case
from sweep.cases.distribution import STANDARD_NORMAL, Distribution
from sweep.cases.dtypes import DTYPES, WIDE_FLOATS, default_compute_type
from sweep.cases.operation import Operation
from sweep.cases.tensor import FULL_ALIGNMENT, RECENT, Dims, Tensor, dims_text
from sweep.ops.conv.fusion import (
    PLAIN_FUSIONS,
    FusionNode,
    is_per_channel,
    operations_of,
    ordered,
    side_roles,
)
from sweep.ops.conv.layouts import LANES, result_layout, strides_of, with_lanes
from sweep.ops.conv.validation import validate

FUNCTIONS = ("fwd", "dgrad", "wgrad")
MODES = ("cross_correlation", "convolution")
TENSOR_OP_NOTES = frozenset({"tensor_core", "down_convert_inputs"})


@lru_cache(RECENT)
def output_dims(input: Dims, filter: Dims, pad: Dims, pad_post: Dims, stride: Dims, dilation: Dims) -> Dims:
    axes = zip(input[2:], filter[2:], pad, pad_post, stride, dilation, strict=True)
    return (input[0], filter[0], *((i + a + b - d * (f - 1) - 1) // s + 1 for i, f, a, b, s, d in axes))


@dataclass(frozen=True)
class Convolution(Case):
    """All in forward terms, whatever the function. `build_case` fills in the defaults."""

    function: str
    input: Dims
    filter: Dims
    pad: Dims
    pad_post: Dims
    stride: Dims
    dilation: Dims
    mode: str
    dtype: str
    compute_type: str
    tensor_op: bool | None
    """None is `default`: the legacy API's default math."""
    layout: str
    """The filter's layout, and that of the input and the output unless their strides say otherwise."""
    input_stride: Dims
    output_stride: Dims
    alignment: int
    fusion: str
    data: Distribution
    out_dtype: str
    """The type of the result, whichever tensor that is."""
    alpha: float
    beta: float
    """Before any fused step, the result is alpha times the convolution plus beta times what it held."""

    def __post_init__(self) -> None:
        validate(self)

    @property
    def operation(self) -> "Operation[Convolution]":
        from sweep.ops.conv.operation import CONV  # It imports this module.

        return CONV

    @property
    def output(self) -> Dims:
        return output_dims(self.input, self.filter, self.pad, self.pad_post, self.stride, self.dilation)

    @property
    def groups(self) -> int:
        return self.input[1] // self.filter[1]

    @property
    def flops(self) -> int:
        return 2 * math.prod(self.output) * math.prod(self.filter[1:])

    @property
    def output_layout(self) -> str:
        return result_layout(self.layout, self.out_dtype)

    @property
    def is_quantized(self) -> bool:
        return self.dtype not in WIDE_FLOATS or self.out_dtype not in WIDE_FLOATS

    @property
    def is_plain(self) -> bool:
        """Such a case needs no data of a special size."""
        is_weighted = self.alpha != 1 or self.beta != 0
        return self.fusion in PLAIN_FUSIONS and not (self.is_quantized or is_weighted)

    @property
    def step_type(self) -> str:
        """The type in which alpha, beta and the fused steps are applied."""
        return "fp32" if self.compute_type == "int32" else self.compute_type

    @property
    def factors(self) -> tuple[float, float]:
        """alpha and beta as a plan is given them: in fp32, unless the data is fp64."""
        real = c_double if self.dtype == "fp64" else c_float
        return real(self.alpha).value, real(self.beta).value

    @cached_property
    def operands(self) -> dict[str, Tensor]:
        """By role, with dims in N, C, spatial order.

        There are `x`, `w` and `y` (or their gradients), the side inputs of the fused steps, and with a beta
        the `prior` values of the result.
        """

        def tensor(dims: Dims, strides: Dims, dtype: str) -> Tensor:
            return Tensor(dims, strides, dtype, max(self.alignment, DTYPES[dtype].size))

        types = dict.fromkeys("xwy", self.dtype) | {self.result_role: self.out_dtype}
        found = {
            "x": tensor(self.input, self.input_stride, types["x"]),
            "w": tensor(self.filter, strides_of(self.filter, self.layout), types["w"]),
            "y": tensor(self.output, self.output_stride, types["y"]),
        }
        for role in side_roles(self.fusion):
            found[role] = found["y"]
            if is_per_channel(role):
                dims = (1, self.output[1], *(1 for _ in self.pad))
                strides = strides_of(dims, "channels_first" if self.layout in LANES else self.layout)
                found[role] = tensor(dims, strides, "fp32" if self.is_quantized else self.out_dtype)
        return found | ({"prior": found[self.result_role]} if self.beta else {})

    def lanes(self, role: str) -> int:
        """How many channels of a tensor lie in one vector."""
        if is_per_channel(role):
            return 1
        return LANES.get(self.layout if role in ("x", "w") else self.output_layout, 1)

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        """The `operands` as they lie in memory: a vectorised one has a further axis."""
        return {role: with_lanes(tensor, self.lanes(role)) for role, tensor in self.operands.items()}

    @property
    def priors(self) -> dict[str, str]:
        return {self.result_role: "prior"} if self.beta else {}

    @property
    def result_role(self) -> str:
        """The tensor that the function writes. It reads the others."""
        return {"fwd": "y", "dgrad": "x", "wgrad": "w"}[self.function]

    @property
    def outputs(self) -> tuple[str, ...]:
        return (self.result_role,)

    @cached_property
    def reduction_length(self) -> int:
        """Products with padding do not count."""
        axes = zip(self.input[2:], self.filter[2:], self.output[2:], self.stride, self.dilation, strict=True)
        if self.function == "fwd":
            return self.filter[1] * math.prod(min(f, -(-i // d)) for i, f, _, _, d in axes)
        if self.function == "wgrad":
            return self.input[0] * math.prod(min(o, -(-i // s)) for i, _, o, s, _ in axes)
        taps = (min(o, -(-f * math.gcd(s, d) // s)) for _, f, o, s, d in axes)
        return self.filter[0] // self.groups * math.prod(taps)

    @property
    def unfused(self) -> "Convolution | None":
        """An 8-bit or integer result could not hold what lies between the steps."""
        return None if self.fusion == "none" or self.is_quantized else replace(self, fusion="none")

    def objection_to(self, notes: tuple[str, ...]) -> str | None:
        is_barred = self.tensor_op is False and not TENSOR_OP_NOTES.isdisjoint(notes)
        return "it uses tensor cores, which tensor_op=false forbids" if is_barred else None

    def columns(self) -> dict[str, Any]:
        own = {name: getattr(self, name.removesuffix("_dims")) for name in self.operation.columns}
        return own | {"data": str(self.data)}

    def labels(self, role: str) -> tuple[str, str]:
        name, letters = {"fwd": ("y", "nk"), "dgrad": ("dx", "nc"), "wgrad": ("dw", "kc")}[self.function]
        letters += "v" * (self.lanes(role) > 1)
        return name, letters + ("trs" if self.function == "wgrad" else "dhw")[-len(self.pad) :]

    @property
    def operations(self) -> list[FusionNode]:
        """The graph of a forward case, in the order in which it runs."""
        return ordered(operations_of(self.fusion), {role: t.dims for role, t in self.operands.items()})

    @cached_property
    def spec(self) -> str:
        input_packed = self.input_stride == strides_of(self.input, self.layout)
        output_packed = self.output_stride == strides_of(self.output, self.output_layout)
        optional = (
            ("pad", _per_axis(self.pad), not any(self.pad)),
            ("pad_post", _per_axis(self.pad_post), self.pad_post == self.pad),
            ("stride", _per_axis(self.stride), max(self.stride) == 1),
            ("dilation", _per_axis(self.dilation), max(self.dilation) == 1),
            ("mode", self.mode, self.mode == "cross_correlation"),
            ("dtype", self.dtype, False),
            ("compute_type", self.compute_type, self.compute_type == default_compute_type(self.dtype)),
            ("tensor_op", "default" if self.tensor_op is None else "false", self.tensor_op is True),
            ("layout", self.layout, self.layout == "channels_first" and input_packed and output_packed),
            ("input_stride", dims_text(self.input_stride), input_packed),
            ("output_stride", dims_text(self.output_stride), output_packed),
            ("alignment", self.alignment, self.alignment == FULL_ALIGNMENT),
            ("fusion", self.fusion, self.fusion == "none"),
            ("data", self.data, self.data == STANDARD_NORMAL),
            ("out_dtype", self.out_dtype, self.out_dtype == self.dtype),
            ("alpha", repr(self.alpha).removesuffix(".0"), self.alpha == 1),
            ("beta", repr(self.beta).removesuffix(".0"), self.beta == 0),
        )
        words = [f"{key}={value}" for key, value, is_default in optional if not is_default]
        shape = f"input={dims_text(self.input)} filter={dims_text(self.filter)}"
        return " ".join([self.function, shape, *words])


@lru_cache(RECENT)
def _per_axis(values: Dims) -> str:
    return dims_text(values[:1] if len(set(values)) == 1 else values)
