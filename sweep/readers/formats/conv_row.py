"""The fields of a convolution from a row, which gives its dims as lists or as one column a size."""

import re
from collections.abc import Iterator, Mapping

from sweep.cases.case import Case
from sweep.cases.tensor import Dims, Tensor
from sweep.cases.values import integer, integers
from sweep.errors import UserError
from sweep.ops.conv.case import Convolution
from sweep.ops.conv.fields import PARSERS
from sweep.ops.conv.imported.operands import lies_like
from sweep.ops.conv.layouts import LANES, result_layout, strides_of
from sweep.ops.conv.operation import CONV
from sweep.ops.registry import make_case
from sweep.readers.formats.column_names import AXES, FORMAT_KEYS, WINDOW
from sweep.readers.records import required

_ORDINARY = re.compile(r"(?:[\w.]*\.)?(?:conv|convolution)(?:[123]d)?", re.IGNORECASE)
_TRANSPOSED = re.compile(
    r"(?:[\w.]*\.)?(?:conv(?:[123]d)?[ _]?transposed?|transposed?[ _]?conv|deconv)(?:olution)?(?:[123]d)?",
    re.IGNORECASE,
)
_FILTER_FORMATS = {"kcrs": "nchw", "oihw": "nchw", "krsc": "nhwc", "ohwi": "nhwc"}


def conv_fields(row: Mapping[str, object]) -> dict[str, object]:
    fields = {key: value for key, value in row.items() if key in PARSERS}
    if _TRANSPOSED.fullmatch(str(row.get("layer_type"))):
        fields.setdefault("transposed", True)
    if "input" not in row and "filter" not in row:
        fields |= _shape_from_sizes(row, _is_transposed(fields))
    shape = integers("input", required(fields, "input"), low=1)
    if "batch" in row:
        fields["input"] = (row["batch"], *shape[1:])
    axes = list(AXES)[-max(1, len(shape) - 2) :]
    for key, plain in WINDOW.items():
        if any(f"{key}_{axis}" in row for axis in axes):
            values = [row.get(f"{key}_{axis}", row.get(key, plain)) for axis in axes]
            fields[key] = values[0] if values.count(values[0]) == len(values) else values
    return fields | _layouts(row, fields) if row.keys() & FORMAT_KEYS else fields


def _is_transposed(fields: Mapping[str, object]) -> bool:
    return bool(PARSERS["transposed"](fields.get("transposed", False)))


def _shape_from_sizes(row: Mapping[str, object], is_transposed: bool) -> dict[str, object]:
    """DeepBench's form. `c` and `k` are the layer's own input and output channels."""
    lists = {
        key: integers(key, row[key], low=1)
        for key, single in (("resolution", AXES.keys()), ("kernel_size", AXES.values()))
        if key in row and row.keys().isdisjoint(single)
    }
    named = [len(AXES) - i for i, (a, f) in enumerate(AXES.items()) if a in row or f in row]
    if _has_stray_depth(row):
        named = named[1:]
    rank = max(named or [2 if lists else 1, *map(len, lists.values())])
    axes = list(AXES)[-rank:]

    def size(key: str) -> int:
        return integer(key, required(row, key), low=1)

    def sizes(keys: list[str], together: str) -> Dims:
        if together not in lists:
            return tuple(map(size, keys))
        return lists[together] * rank if len(lists[together]) == 1 else lists[together]

    whole, split = ("c", "k") if is_transposed else ("k", "c")
    groups = size("groups") if "groups" in row else 1
    if size(split) % groups:
        raise UserError(f"groups {groups} does not divide {split} {size(split)}")
    return {
        "input": [size("batch" if "batch" in row else "n"), size("c"), *sizes(axes, "resolution")],
        "filter": [size(whole), size(split) // groups, *sizes([AXES[a] for a in axes], "kernel_size")],
    }


def _has_stray_depth(row: Mapping[str, object]) -> bool:
    """A table of 2-D layers may have one of the two columns for depth."""
    if "d" in row:
        return row.keys().isdisjoint({"t", "kernel_size"}) and agrees(row["d"], (1,))
    return "t" in row and ("resolution" not in row or "w" in row)


def replaced_sizes(row: Mapping[str, object], case: Case) -> str | None:
    """The input's spatial dims as the row gives them, if its `resolution` says otherwise."""
    if "resolution" not in row or "case_spec" in row or not isinstance(case, Convolution):
        return None
    if "input" in row:
        sizes = integers("input", row["input"])[2:]
    else:
        sizes = tuple(integer(axis, row[axis]) for axis in AXES if axis in row)
    return "x".join(map(str, sizes)) if sizes and not agrees(row["resolution"], sizes) else None


def _layer_dims(case: Convolution, fields: Mapping[str, object]) -> tuple[Dims, Dims]:
    """Of the layer's input and output."""
    return (case.output, case.input) if _is_transposed(fields) else (case.input, case.output)


def _layouts(row: Mapping[str, object], fields: Mapping[str, object]) -> dict[str, object]:
    """A case has its filter's layout, and strides for a tensor that lies otherwise."""
    given = {
        key: PARSERS["layout"](_FILTER_FORMATS.get(str(row[key]).lower(), row[key]))
        for key in ("layout", "input_format", "output_format", "filter_format")
        if key in row
    }
    usual = next(iter(given.values()))
    result: dict[str, object] = {"layout": (layout := given.get("filter_format", usual))}
    case = make_case(**{**fields, "function": "fwd", "fusion": "none"})
    assert isinstance(case, Convolution)
    if LANES.keys() & given.values():
        expected = dict.fromkeys(given, layout) | {"output_format": result_layout(layout, case.out_dtype)}
        if layout not in LANES or any(given[key] != expected[key] for key in given):
            raise UserError("with vectors of channels, every int8 tensor has one layout, and others are nchw")
        return result
    packing = PARSERS["packing"](fields.get("packing", "packed"))
    for side, dims in zip(("input", "output"), _layer_dims(case, fields), strict=True):
        own = Tensor(dims, strides_of(dims, given.get(f"{side}_format", usual), packing), case.dtype)
        if f"{side}_stride" not in fields and not lies_like(own, strides_of(dims, layout, packing)):
            result[f"{side}_stride"] = own.strides
    return result


def contradictions(
    row: Mapping[str, object], fields: Mapping[str, object], case: Convolution
) -> Iterator[tuple[str, object]]:
    """Each column that only repeats what the case has, yet says otherwise, with what the case has."""
    x, y = _layer_dims(case, fields)
    axes = list(AXES)[-len(x[2:]) :]
    have: dict[str, Dims] = {"c": x[1:2], "k": y[1:2], "kernel_size": case.filter[2:]}
    have |= {f"{key}_{axis}": (plain,) for key, plain in WINDOW.items() for axis in AXES if axis not in axes}
    have |= dict.fromkeys([*AXES, *AXES.values(), "output_h"], (1,))
    for axis, size, taps, result in zip(axes, x[2:], case.filter[2:], y[2:], strict=True):
        have |= {axis: (size,), AXES[axis]: (taps,), f"output_{axis}": (result,)}
    have |= {"n": x[:1], "output": y}
    replaced = {"batch": ["n", "output"], "resolution": [*AXES, "output", "output_h", "output_w"]}
    for key in row:
        if key in have and not any(key in keys for by, keys in replaced.items() if by in row):
            if not agrees(row[key], have[key]):
                yield key, have[key]
        elif key == "layer_type":
            pattern = _TRANSPOSED if _is_transposed(fields) else _ORDINARY
            if not (pattern.fullmatch(str(row[key])) or row[key] == CONV.name):
                yield key, None


def agrees(value: object, dims: Dims) -> bool:
    try:
        given = integers("dims", value, high=2**62)
    except UserError:
        return False
    return dims in (given, given * len(dims))
