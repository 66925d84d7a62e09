"""Properties of cases that kernels tend to treat apart, such as dilation or an odd channel count."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from sweep.analysis.arrays import Flags, flags
from sweep.cases.case import FULL_ALIGNMENT

_NAMED = ("dtype", "layout", "compute_type", "mode", "fusion")
_LISTS = ("input_dims", "filter_dims", "pad", "pad_post", "stride", "dilation")
TRAIT_COLUMNS = ("case_spec", *_NAMED, *_LISTS, "groups", "tensor_op", "alignment")
_AXES = 3
_VECTOR = 8
"""Elements that tensor-core kernels load at once; other channel counts take a padded or a scalar path."""


def traits_of(cases: pa.Table) -> dict[str, Flags]:
    """For each trait, in words, which of the cases have it."""
    return {
        name: np.asarray(marks) for name, marks in (*_settings(cases), *_geometry(cases)) if np.any(marks)
    }


def _settings(cases: pa.Table) -> Iterator[tuple[str, Flags]]:
    for column in _NAMED:
        for value in sorted(pc.unique(cases[column]).drop_null().to_pylist()):
            yield f"{column}={value}", flags(pc.equal(cases[column], value))
    forbidden = flags(pc.invert(cases["tensor_op"]))
    yield "tensor ops forbidden", forbidden
    yield "tensor ops permitted", ~forbidden
    yield "low alignment", flags(pc.less(cases["alignment"], FULL_ALIGNMENT))
    yield "strides of its own", flags(pc.match_substring(cases["case_spec"], "put_stride="))


def _geometry(cases: pa.Table) -> Iterator[tuple[str, ArrayLike]]:
    rank = pc.list_value_length(cases["pad"]).fill_null(0).to_numpy()
    input, filter = (_matrix(cases[name], 2 + _AXES, 1) for name in ("input_dims", "filter_dims"))
    pad, pad_post = (_matrix(cases[name], _AXES, 0) for name in ("pad", "pad_post"))
    stride, dilation = (_matrix(cases[name], _AXES, 1) for name in ("stride", "dilation"))
    groups = cases["groups"].fill_null(1).to_numpy()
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
        (f"C a multiple of {_VECTOR}", f"C no multiple of {_VECTOR}", input[:, 1] % _VECTOR == 0),
        (f"K a multiple of {_VECTOR}", f"K no multiple of {_VECTOR}", filter[:, 0] % _VECTOR == 0),
    ):
        yield having, marks
        yield lacking, ~marks
    yield "depthwise", (groups > 1) & (filter[:, 1] == 1)
    yield "one input channel", input[:, 1] == 1
    yield "padding differs before and after", np.any(pad != pad_post, axis=1)
    yield "padding beyond the filter", np.any(widest_pad > dilation * (taps - 1), axis=1)
    yield "filter of unequal sides", np.any(real & (taps != taps[:, :1]), axis=1)
    yield "an input side of 1", np.any(real & (input[:, 2:] == 1), axis=1)


def _matrix(lists: pa.ChunkedArray, width: int, filler: int) -> NDArray[np.int64]:
    """Lists of unequal length as rows, filled up at the end."""
    matrix = np.full((len(lists), width), filler)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    matrix[np.arange(width) < lengths[:, None]] = pc.list_flatten(lists).to_numpy()
    return matrix
