"""From tensors as another program describes them to a case, refusing what a case cannot say."""

import reprlib
from collections.abc import Iterable
from dataclasses import dataclass

from sweep.cases.dtypes import RESULT_SPELLINGS
from sweep.cases.entry import Entry
from sweep.cases.tensor import FULL_ALIGNMENT, MAX_SPAN, Dims, Tensor
from sweep.cases.values import integers
from sweep.errors import UserError
from sweep.ops.conv.case import Convolution
from sweep.ops.conv.fields import PARSERS
from sweep.ops.conv.layouts import LANES, LAYOUTS, layout_of, strides_of
from sweep.ops.one_line import make_entry
from sweep.wording import either

UINT8 = "uint8"
"""A record may have it, and a case cannot."""
_OTHER_SPELLINGS = {"u8": UINT8, UINT8: UINT8, "f8_e4m3": "fp8_e4m3", "f8_e5m2": "fp8_e5m2"}
_VECTOR_LAYOUTS = {lanes: layout for layout, lanes in LANES.items()}


@dataclass(frozen=True)
class Operand(Tensor):
    lanes: int = 1
    """How many channels lie in one vector. The dims count channels all the same."""


def lies_like(tensor: Tensor, strides: Dims) -> bool:
    """Whether these strides give the same addresses: that of an axis of size 1 is never used."""
    return all(n == 1 or a == b for n, a, b in zip(tensor.dims, tensor.strides, strides, strict=True))


def _packed_layouts(tensor: Tensor) -> list[str]:
    return [layout for layout in LAYOUTS if lies_like(tensor, strides_of(tensor.dims, layout))]


def dtype_of(name: object) -> str:
    """Read `CUDNN_DATA_HALF`, `HALF` or `f16`."""
    word = str(name).removeprefix("CUDNN_DATA_")
    try:
        return _OTHER_SPELLINGS.get(word.lower()) or str(PARSERS["out_dtype"](word))
    except UserError:
        raise UserError(f"a case has {either(RESULT_SPELLINGS)} data, not {reprlib.repr(name)}") from None


def operand(name: str, dims: object, strides: object, dtype: object) -> Operand:
    """`dims` are in N, C, spatial order. `strides` is a list, or the layout of a packed tensor."""
    sizes = integers(f"the dims of {name}", dims, low=1)
    if not 3 <= len(sizes) <= 5:
        raise UserError(f"{name} has {len(sizes)} dims, and a convolution's tensors have 3, 4 or 5")
    if isinstance(strides, str) and strides in (*LAYOUTS, *LANES):
        return Operand(sizes, strides_of(sizes, strides), dtype_of(dtype), lanes=LANES.get(strides, 1))
    steps = integers(f"the strides of {name}", strides, high=MAX_SPAN)
    if len(steps) != len(sizes):
        raise UserError(f"{name} has {len(sizes)} dims and {len(steps)} strides")
    steps = tuple(step or int(size == 1) for size, step in zip(sizes, steps, strict=True))
    return Operand(sizes, steps, dtype_of(dtype))


def of_vectors(name: str, tensor: Operand, lanes: int) -> Operand:
    """From a tensor whose dims and strides count vectors of channels, as cuDNN's and XLA's do."""
    if lanes == 1:
        return tensor
    if lanes not in _VECTOR_LAYOUTS:
        raise UserError(f"{name} has vectors of {lanes} channels, and a case has vectors of 4 or 32")
    if "channels_first" not in _packed_layouts(tensor):
        raise UserError(f"{name} has vectors of channels, which in a case lie channels first, without gaps")
    n, vectors, *spatial = tensor.dims
    return operand(name, (n, vectors * lanes, *spatial), _VECTOR_LAYOUTS[lanes], tensor.dtype)


def filter_layout(name: object) -> str:
    """Read `CUDNN_TENSOR_NHWC`."""
    if name not in ("CUDNN_TENSOR_NCHW", "CUDNN_TENSOR_NHWC"):
        raise UserError(f"a case has NCHW or NHWC filters, or vectors of int8, not {reprlib.repr(name)}")
    return "channels_first" if name == "CUDNN_TENSOR_NCHW" else "channels_last"


def alignment_of(addresses: Iterable[int], declared: Iterable[int] = ()) -> int:
    """The least alignment, where it is unusually low.

    Frameworks declare 16 or 32 bytes for any ordinary tensor, and where a pool happens to place one
    above that would only split a layer into several cases.
    """
    low = [address & -address for address in addresses if address % 32]
    return min([FULL_ALIGNMENT, *low, *(alignment for alignment in declared if 0 < alignment < 16)])


def _layout(x: Tensor, w: Tensor, y: Tensor) -> str:
    """The filter's. Where sizes of 1 make both fit, the first tensor that tells them apart decides."""
    if not _packed_layouts(w):
        raise UserError(
            f"the filter {list(w.dims)} has strides {list(w.strides)}, and a case's filter is packed, "
            "channels first or last"
        )
    for tensor in (w, x, y):
        if len(fitting := _packed_layouts(tensor)) == 1:
            return fitting[0]
    return next(filter(None, (layout_of(t.dims, t.strides) for t in (x, y, w))), "channels_first")


def input_roles(function: object) -> tuple[str, str]:
    """The two of `x`, `w` and `y` that a function reads."""
    return {"fwd": ("x", "w"), "dgrad": ("y", "w"), "wgrad": ("x", "y")}[PARSERS["function"](function)]


def _types(tensors: dict[str, Operand], function: object) -> dict[str, str]:
    first, second = input_roles(function)
    if tensors[first].dtype != tensors[second].dtype:
        x, w, y = (tensor.dtype for tensor in tensors.values())
        raise UserError(
            f"input, filter and output are {x}, {w} and {y}, and the two that a case reads have one type"
        )
    [result] = tensors.keys() - {first, second}
    return {"dtype": tensors[first].dtype, "out_dtype": tensors[result].dtype}


def convolution(x: Operand, w: Operand, y: Operand, *, derived: bool = False, **fields: object) -> Entry:
    """The case of these tensors, in forward terms.

    `derived` says that the strides were worked out from an order of axes, and were not in the record.
    """
    given = fields.pop("layout", None)
    layout = _VECTOR_LAYOUTS.get(w.lanes) or str(given or _layout(x, w, y))
    fields |= _types({"x": x, "w": w, "y": y}, fields["function"])
    fields |= {"input": x.dims, "filter": w.dims, "layout": layout}
    case = make_entry(fields).case
    assert isinstance(case, Convolution)
    if case.output != y.dims:
        raise UserError(
            f"the output is {list(y.dims)}, but input {list(x.dims)} and filter {list(w.dims)} "
            f"make {list(case.output)} with this padding, stride and dilation"
        )
    if (x.lanes, y.lanes) != (case.lanes("x"), case.lanes("y")):
        raise UserError(
            f"input, filter and output have {x.lanes}, {w.lanes} and {y.lanes} channels in a vector. In a "
            "case they have equally many, but an output that is not int8 has 1"
        )
    if layout in LANES and lies_like(y, case.output_stride):
        return make_entry(fields)
    for key, tensor in (("input_stride", x), ("output_stride", y)):
        if not (derived and layout in _packed_layouts(tensor)):
            fields[key] = tensor.strides
    return make_entry(fields)
