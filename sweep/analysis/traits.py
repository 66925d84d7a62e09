"""Properties of cases that kernels tend to treat apart, such as dilation or an odd channel count."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweep.cases.case import FULL_ALIGNMENT

_NAMED = ("dtype", "layout", "compute_type", "mode", "fusion")
_LISTS = ("input_dims", "filter_dims", "pad", "pad_post", "stride", "dilation")
TRAIT_COLUMNS = ("case_spec", *_NAMED, *_LISTS, "groups", "tensor_op", "alignment")
_AXES = 3
_VECTOR = 8
"""Elements that tensor-core kernels load at once; other channel counts take a padded or a scalar path."""

Flags = NDArray[np.bool_]


def traits_of(cases: pa.Table) -> dict[str, Flags]:
    """For each trait, in words, which of the cases have it."""
    return {name: flags for name, flags in (*_settings(cases), *_geometry(cases)) if flags.any()}


def _settings(cases: pa.Table) -> Iterator[tuple[str, Flags]]:
    for column in _NAMED:
        for value in sorted(pc.unique(cases[column]).drop_null().to_pylist()):
            yield f"{column}={value}", _flags(pc.equal(cases[column], value))
    forbidden = _flags(pc.invert(cases["tensor_op"]))
    yield "tensor ops forbidden", forbidden
    yield "tensor ops permitted", ~forbidden
    yield "low alignment", _flags(pc.less(cases["alignment"], FULL_ALIGNMENT))
    yield "strides of its own", _flags(pc.match_substring(cases["case_spec"], "put_stride="))


def _geometry(cases: pa.Table) -> Iterator[tuple[str, Flags]]:
    rank = pc.list_value_length(cases["pad"]).fill_null(0).to_numpy()
    input, filter = (_matrix(cases[name], 2 + _AXES, 1) for name in ("input_dims", "filter_dims"))
    pad, pad_post = (_matrix(cases[name], _AXES, 0) for name in ("pad", "pad_post"))
    stride, dilation = (_matrix(cases[name], _AXES, 1) for name in ("stride", "dilation"))
    groups = cases["groups"].fill_null(1).to_numpy()
    taps, real = filter[:, 2:], np.arange(_AXES) < rank[:, None]
    widest_pad = np.maximum(pad, pad_post)

    for axes in range(1, _AXES + 1):
        yield f"{axes}-D", rank == axes
    for having, lacking, flags in (
        ("strided", "stride 1", (stride > 1).any(axis=1)),
        ("dilated", "no dilation", (dilation > 1).any(axis=1)),
        ("padded", "no padding", (widest_pad > 0).any(axis=1)),
        ("grouped", "one group", groups > 1),
        ("batch 1", "batch above 1", input[:, 0] == 1),
        ("pointwise filter", "filter of several taps", (taps == 1).all(axis=1)),
        (f"C a multiple of {_VECTOR}", f"C no multiple of {_VECTOR}", input[:, 1] % _VECTOR == 0),
        (f"K a multiple of {_VECTOR}", f"K no multiple of {_VECTOR}", filter[:, 0] % _VECTOR == 0),
    ):
        yield having, flags
        yield lacking, ~flags
    yield "depthwise", (groups > 1) & (filter[:, 1] == 1)
    yield "one input channel", input[:, 1] == 1
    yield "padding differs before and after", (pad != pad_post).any(axis=1)
    yield "padding beyond the filter", (widest_pad > dilation * (taps - 1)).any(axis=1)
    yield "filter of unequal sides", (real & (taps != taps[:, :1])).any(axis=1)
    yield "an input side of 1", (real & (input[:, 2:] == 1)).any(axis=1)


def _flags(column: pa.ChunkedArray) -> Flags:
    return np.asarray(column.fill_null(False).to_numpy(), dtype=np.bool_)


def _matrix(lists: pa.ChunkedArray, width: int, filler: int) -> NDArray[np.int64]:
    """Lists of unequal length as rows, filled up at the end."""
    matrix = np.full((len(lists), width), filler)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    matrix[np.arange(width) < lengths[:, None]] = pc.list_flatten(lists).to_numpy()
    return matrix
