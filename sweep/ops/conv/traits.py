"""Properties of convolutions that kernels tend to treat apart, such as dilation or an odd channel count."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from sweep.cases.dtypes import DTYPES
from sweep.cases.shrinking import VECTOR
from sweep.cases.tensor import FULL_ALIGNMENT

_AXES = 3


def traits_of(cases: pa.Table) -> Iterator[tuple[str, ArrayLike]]:
    for column in ("compute_type", "mode", "fusion"):
        for value in sorted(pc.unique(cases[column]).to_pylist()):
            yield f"{column}={value}", pc.equal(cases[column], value)
    permitted = cases["tensor_op"].fill_null(True)
    yield "tensor ops forbidden", pc.invert(permitted)
    yield "tensor ops permitted", permitted
    yield "low alignment", pc.less(cases["alignment"], FULL_ALIGNMENT)
    yield "alignment under 16", pc.less(cases["alignment"], 16)
    yield "strides of its own", pc.match_substring(cases["case_spec"], "put_stride=")
    for key, words in (("alpha", "an alpha"), ("beta", "a beta")):
        yield words, pc.match_substring(cases["case_spec"], f" {key}=")
    for dtype in DTYPES:
        yield f"out_dtype={dtype}", pc.match_substring(cases["case_spec"], f" out_dtype={dtype}")
    yield from _geometry(cases)


def _geometry(cases: pa.Table) -> Iterator[tuple[str, ArrayLike]]:
    rank = pc.list_value_length(cases["pad"]).to_numpy()
    input, filter = (_matrix(cases[name], 2 + _AXES, 1) for name in ("input_dims", "filter_dims"))
    pad, pad_post = (_matrix(cases[name], _AXES, 0) for name in ("pad", "pad_post"))
    stride, dilation = (_matrix(cases[name], _AXES, 1) for name in ("stride", "dilation"))
    groups = cases["groups"].to_numpy()
    taps, real = filter[:, 2:], np.arange(_AXES) < rank[:, None]
    widest_pad = np.maximum(pad, pad_post)

    for axes in range(1, _AXES + 1):
        yield f"{axes}-D", rank == axes
    for having, lacking, marks in (
        ("strided", "stride 1", np.any(stride > 1, axis=1)),
        ("dilated", "no dilation", np.any(dilation > 1, axis=1)),
        ("padded", "no padding", np.any(widest_pad > 0, axis=1)),
        ("grouped", "one group", groups > 1),
        ("batch 1", "batch above 1", input[:, 0] == 1),
        ("pointwise filter", "filter of several taps", np.all(taps == 1, axis=1)),
        (f"C a multiple of {VECTOR}", f"C no multiple of {VECTOR}", input[:, 1] % VECTOR == 0),
        (f"K a multiple of {VECTOR}", f"K no multiple of {VECTOR}", filter[:, 0] % VECTOR == 0),
    ):
        yield having, marks
        yield lacking, ~marks
    yield "depthwise", (groups > 1) & (filter[:, 1] == 1)
    yield "one input channel", input[:, 1] == 1
    yield "padding differs before and after", np.any(pad != pad_post, axis=1)
    yield "padding beyond the filter", np.any(widest_pad > dilation * (taps - 1), axis=1)
    yield "padding above 16", np.any(widest_pad > 16, axis=1)
    yield "filter of unequal sides", np.any(real & (taps != taps[:, :1]), axis=1)
    yield "an input side of 1", np.any(real & (input[:, 2:] == 1), axis=1)
    room = input[:, 2:] + pad + pad_post - dilation * (taps - 1)
    yield "an output of one position", np.all(room <= stride, axis=1)


def _matrix(lists: pa.ChunkedArray, width: int, filler: int) -> NDArray[np.int64]:
    """Lists of unequal length as rows, filled up at the end."""
    matrix = np.full((len(lists), width), filler)
    lengths = pc.list_value_length(lists).to_numpy()
    matrix[np.arange(width) < lengths[:, None]] = pc.list_flatten(lists).to_numpy()
    return matrix
