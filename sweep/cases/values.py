"""Values of a case's fields as people write them (`FP16`, `NHWC`, `3x3`), read into one spelling."""

import difflib
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from sweep.cases.case import FULL_ALIGNMENT, MAX_EXTENT, MAX_SPAN
from sweep.cases.distribution import parse_distribution
from sweep.cases.fusion import FUSIONS
from sweep.cases.strides import PACKINGS, Dims
from sweep.errors import UserError

_FUNCTIONS = {
    "fwd": "forward fprop cudnnConvolutionForward",
    "dgrad": "bwd_data backward_data cudnnConvolutionBackwardData",
    "wgrad": "bwd_filter backward_filter cudnnConvolutionBackwardFilter",
}
_DTYPES = {
    "fp16": "float16 half f16",
    "bf16": "bfloat16",
    "fp32": "float32 float single f32",
    "fp64": "float64 double f64",
}
_LAYOUTS = {"channels_first": "ncw ncl nchw ncdhw", "channels_last": "nwc nlc nhwc ndhwc channels_last_3d"}
_MODES = {"cross_correlation": "correlation xcorr", "convolution": "conv"}
_CANONICAL = re.compile(r"[0-9]{1,15}(x[0-9]{1,15})*")
_POINT_OR_THOUSANDS = re.compile(r"\s*[+-]?[1-9][0-9]{0,2}\.000\s*")
_TENSOR_OPS = {"true": "yes on 1", "false": "no off 0", "default": ""}


def _folded(text: object) -> str:
    return re.sub(r"[\s_+-]", "", str(text)).lower()


def unknown(what: str, value: object, known: Iterable[str]) -> UserError:
    """The error for a name that is not among the `known` ones."""
    names = list(known)
    close = difflib.get_close_matches(str(value)[:80].lower(), names, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return UserError(f"unknown {what} {reprlib.repr(value)}; choose from {', '.join(names)}.{hint}")


def _choice(key: str, spellings: Mapping[str, str]) -> Callable[[object], str]:
    table = {_folded(word): name for name, others in spellings.items() for word in (name, *others.split())}

    def parse(value: object) -> str:
        if isinstance(value, str) and value in spellings:
            return value
        try:
            return table[_folded(value)]
        except KeyError:
            raise unknown(key, value, spellings) from None

    return parse


def integer(key: str, value: object, low: int = 0, high: int = MAX_EXTENT) -> int:
    if isinstance(value, str) and re.fullmatch(r"[+-]?[0-9]{1,20}(\.0*)?", value.strip()):
        if "." in value and _POINT_OR_THOUSANDS.fullmatch(value):
            whole, thousands = value.strip().partition(".")[0], value.strip().replace(".", "")
            raise UserError(
                f"{key} is {value.strip()}, which may mean {whole} or {thousands}: write one of those"
            )
        value = int(value.partition(".")[0])
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, int) or isinstance(value, bool) or not low <= value <= high:
        raise UserError(f"{key} takes whole numbers from {low} to {high}, not {reprlib.repr(value)}")
    return value


def integers(key: str, value: object, low: int = 0, high: int = MAX_EXTENT) -> Dims:
    """Read `3`, `[3, 3]`, `3x3` or `(3, 3)`."""
    if isinstance(value, str):
        if _CANONICAL.fullmatch(value):  # workers read millions of lines that we wrote ourselves
            numbers = tuple(map(int, value.split("x")))
            if low <= min(numbers) and max(numbers) <= high:
                return numbers
        value = re.split(r"\s*[xX×,;]\s*|\s+", value.strip().strip("[]()").strip())
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(integer(key, item, low, high) for item in items)


_tensor_op_word = _choice("tensor_op", _TENSOR_OPS)


def _tensor_op(value: object) -> bool | None:
    return None if value is None else {"true": True, "false": False, "default": None}[_tensor_op_word(value)]


def _alignment(value: object) -> int:
    alignment = integer("alignment", value, 1)
    if alignment & (alignment - 1):
        raise UserError(f"alignment is in bytes and must be a power of two, not {alignment}")
    return min(alignment, FULL_ALIGNMENT)


PARSERS: dict[str, Callable[[object], Any]] = {
    "function": _choice("function", _FUNCTIONS),
    "input": partial(integers, "input", low=1),
    "filter": partial(integers, "filter", low=1),
    "pad": partial(integers, "pad"),
    "pad_post": partial(integers, "pad_post"),
    "stride": partial(integers, "stride", low=1),
    "dilation": partial(integers, "dilation", low=1),
    "groups": partial(integer, "groups", low=1),
    "mode": _choice("mode", _MODES),
    "dtype": _choice("dtype", _DTYPES),
    "compute_type": _choice("compute_type", _DTYPES),
    "tensor_op": _tensor_op,
    "layout": _choice("layout", _LAYOUTS),
    "packing": _choice("packing", dict.fromkeys(PACKINGS, "")),
    "input_stride": partial(integers, "input_stride", low=1, high=MAX_SPAN),
    "output_stride": partial(integers, "output_stride", low=1, high=MAX_SPAN),
    "alignment": _alignment,
    "fusion": _choice("fusion", dict.fromkeys(FUSIONS, "")),
    "data": parse_distribution,
}
"""Every field that describes a case, with its reader. A reader accepts what it returns."""
SPELLED = frozenset({"function", "mode", "dtype", "compute_type", "layout", "fusion"})
"""The fields that are a word, of which there may be several spellings."""
