"""One convolution problem."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

from sweep.cases.distribution import STANDARD_NORMAL, Distribution
from sweep.cases.dtypes import DTYPES, default_compute_type
from sweep.cases.fusion import SIDE_INPUTS, Operation, operations_of, ordered, steps_of
from sweep.cases.strides import RECENT, Dims, require_distinct, span, strides_of
from sweep.errors import UserError

FUNCTIONS = ("fwd", "dgrad", "wgrad")
MODES = ("cross_correlation", "convolution")
FULL_ALIGNMENT = 256
"""What `cudaMalloc` guarantees."""
MAX_EXTENT = 2**31 - 1
MAX_SPAN = 2**48


class NoConvolution(UserError):
    """Values that are each fine and do not go together. A matrix drops and counts such a combination."""


@dataclass(frozen=True)
class Tensor:
    dims: Dims
    strides: Dims

    @property
    def size(self) -> int:
        return math.prod(self.dims)

    @cached_property
    def span(self) -> int:
        return span(self.dims, self.strides)


@lru_cache(RECENT)
def output_dims(input: Dims, filter: Dims, pad: Dims, pad_post: Dims, stride: Dims, dilation: Dims) -> Dims:
    axes = zip(input[2:], filter[2:], pad, pad_post, stride, dilation, strict=True)
    return (input[0], filter[0], *((i + a + b - d * (f - 1) - 1) // s + 1 for i, f, a, b, s, d in axes))


@dataclass(frozen=True)
class Case:
    """All in forward terms, whatever the function. `sweep.cases.fields.make_case` fills in the defaults."""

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

    def __post_init__(self) -> None:
        channels, (outputs, per_group) = self.input[1], self.filter[:2]
        if channels % per_group or outputs % (channels // per_group):
            raise UserError(
                f"filter {list(self.filter)} does not fit input {list(self.input)}: the filter is K,C/groups,"
                "spatial, so its second dim must divide C, and the number of groups must divide K"
            )
        output = self.output
        if min(output) < 1:
            raise NoConvolution(
                f"filter {list(self.filter)} with dilation {list(self.dilation)} is larger than input "
                f"{list(self.input)} with pad {list(self.pad)}: the output is empty"
            )
        if self.fusion != "none" and self.function != "fwd":
            raise NoConvolution(f"fusion {self.fusion} follows a forward convolution, not {self.function}")
        if self.alignment < DTYPES[self.dtype].size:
            raise NoConvolution(f"alignment {self.alignment} is less than one {self.dtype} element")
        if self.data.largest > DTYPES[self.dtype].largest:
            raise NoConvolution(f"data {self.data} does not fit in {self.dtype}")
        require_distinct("input_stride", self.input, self.input_stride)
        require_distinct("output_stride", output, self.output_stride)
        spans = span(self.input, self.input_stride), span(output, self.output_stride)
        if max(output) > MAX_EXTENT or max(*spans, math.prod(self.filter)) > MAX_SPAN:
            raise UserError(
                f"input {list(self.input)} with filter {list(self.filter)} is too large: "
                "a dim must be below 2^31, and a tensor at most 2^48 elements"
            )

    @property
    def output(self) -> Dims:
        return output_dims(self.input, self.filter, self.pad, self.pad_post, self.stride, self.dilation)

    @property
    def groups(self) -> int:
        return self.input[1] // self.filter[1]

    @property
    def flops(self) -> int:
        return 2 * math.prod(self.output) * math.prod(self.filter[1:])

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        """By role: `x`, `w` and `y` (or their gradients), and a fused case's `bias` and `residual`."""
        y = Tensor(self.output, self.output_stride)
        bias = (1, self.output[1], *(1 for _ in self.pad))
        sides = {"bias": Tensor(bias, strides_of(bias, self.layout)), "residual": y}
        return {
            "x": Tensor(self.input, self.input_stride),
            "w": Tensor(self.filter, strides_of(self.filter, self.layout)),
            "y": y,
            **{SIDE_INPUTS[s]: sides[SIDE_INPUTS[s]] for s in steps_of(self.fusion) if s in SIDE_INPUTS},
        }

    @property
    def result_role(self) -> str:
        """The tensor that the function writes. It reads the others."""
        return {"fwd": "y", "dgrad": "x", "wgrad": "w"}[self.function]

    @property
    def operations(self) -> list[Operation]:
        """The graph of a forward case, in the order in which it runs."""
        return ordered(operations_of(self.fusion), {role: t.dims for role, t in self.tensors.items()})

    @cached_property
    def spec(self) -> str:
        """The one-line form. `id` hashes it, so keys never move, and a new one is absent at its default."""
        input_packed = self.input_stride == strides_of(self.input, self.layout)
        output_packed = self.output_stride == strides_of(self.output, self.layout)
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
            ("input_stride", _joined(self.input_stride), input_packed),
            ("output_stride", _joined(self.output_stride), output_packed),
            ("alignment", self.alignment, self.alignment == FULL_ALIGNMENT),
            ("fusion", self.fusion, self.fusion == "none"),
            ("data", self.data, self.data == STANDARD_NORMAL),
        )
        words = [f"{key}={value}" for key, value, is_default in optional if not is_default]
        return f"{self.function} input={_joined(self.input)} filter={_joined(self.filter)} {' '.join(words)}"

    @property
    def id(self) -> str:
        return id_of(self.spec)


def id_of(spec: str) -> str:
    return hashlib.sha256(spec.encode()).hexdigest()[:16]


@lru_cache(RECENT)
def _joined(values: Dims) -> str:
    return "x".join(map(str, values))


@lru_cache(RECENT)
def _per_axis(values: Dims) -> str:
    return _joined(values[:1] if len(set(values)) == 1 else values)
