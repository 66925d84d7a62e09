"""How `shrink` lowers, varies and describes a convolution."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sweep.cases.distribution import STANDARD_NORMAL
from sweep.cases.dtypes import WIDE_FLOATS, default_compute_type
from sweep.cases.shrinking import Counts, Key, Move, Variation, lower_values
from sweep.cases.tensor import FULL_ALIGNMENT, Dims, dims_text
from sweep.errors import UserError
from sweep.ops.conv.case import Convolution, output_dims
from sweep.ops.conv.fusion import steps_of
from sweep.ops.conv.layouts import LANES, LAYOUTS, PACKINGS, result_layout, strides_of

_WINDOW = ("filter", "pad", "pad_post", "stride", "dilation")
_USUAL: dict[str, Any] = {
    "alignment": FULL_ALIGNMENT,
    "mode": "cross_correlation",
    "data": STANDARD_NORMAL,
    "alpha": 1.0,
    "beta": 0.0,
}
_MAY_BE_ZERO = ("axis", "pad", "pad_post", "gaps", "step", *_USUAL)


def counts_of(case: Convolution) -> Counts:
    """`axis` and `step` are 1 while kept; `gaps` and the keys of `_USUAL`, while they are unusual."""
    packed = strides_of(case.input, case.layout), strides_of(case.output, case.output_layout)
    whole = {
        "batch": case.input[0],
        "groups": case.groups,
        "channels": case.filter[1] // case.lanes("x"),
        "filters": case.filter[0] // case.groups // case.lanes("y"),
        "gaps": (case.input_stride, case.output_stride) != packed,
        **{name: getattr(case, name) != usual for name, usual in _USUAL.items()},
    }
    counts = {(name, 0): int(value) for name, value in whole.items()}
    counts |= {("step", place): 1 for place in range(len(steps_of(case.fusion)))}
    window = case.filter[2:], case.pad, case.pad_post, case.stride, case.dilation
    for axis, values in enumerate(zip(case.input[2:], *window, strict=True)):
        named = zip(("axis", "extent", *_WINDOW), (1, *values), strict=True)
        counts |= {(name, axis): value for name, value in named}
    return counts


def case_of(original: Convolution, counts: Counts) -> Convolution | None:
    """None where the counts make no convolution."""
    axes = [axis for axis in range(len(original.pad)) if counts["axis", axis]]
    if not axes:
        return None
    extent, taps, *window = (tuple(counts[name, axis] for axis in axes) for name in ("extent", *_WINDOW))
    groups, channels = counts["groups", 0], counts["channels", 0] * original.lanes("x")
    input = counts["batch", 0], groups * channels, *extent
    filter = groups * counts["filters", 0] * original.lanes("y"), channels, *taps
    output, kept = output_dims(input, filter, *window), (0, 1, *(axis + 2 for axis in axes))
    if min(output) < 1:
        return None

    def strides(role: str, dims: Dims) -> Dims:
        if counts["gaps", 0]:
            return _strides_like(original, role, kept, dims)
        return strides_of(dims, original.layout if role == "x" else original.output_layout)

    changes = {name: value for name, value in _USUAL.items() if not counts[name, 0]}
    changes |= zip(_WINDOW[1:], window, strict=True)
    changes |= {"input_stride": strides("x", input), "output_stride": strides("y", output)}
    steps = (step for place, step in enumerate(steps_of(original.fusion)) if counts["step", place])
    changes["fusion"] = "_".join(steps) or "none"
    try:
        return replace(original, input=input, filter=filter, **changes)
    except UserError:
        return None


def _strides_like(original: Convolution, role: str, kept: Dims, dims: Dims) -> Dims:
    """Strides in the original's order and with its gaps, for `dims` on its `kept` axes."""
    tensor = original.operands[role]
    for packing in PACKINGS:
        if tensor.strides == strides_of(tensor.dims, original.layout, packing):
            return strides_of(dims, original.layout, packing)
    strides, old_reach, reach = {}, 1, 1
    for axis in sorted(range(len(tensor.dims)), key=lambda axis: (tensor.strides[axis], tensor.dims[axis])):
        if axis in kept:
            strides[axis] = reach + max(0, tensor.strides[axis] - old_reach)
            reach = strides[axis] * dims[kept.index(axis)]
        old_reach = tensor.strides[axis] * tensor.dims[axis]
    return tuple(strides[axis] for axis in kept)


def moves_of(counts: Counts) -> Iterator[list[Move]]:
    """For each count, the moves that lower it, the largest first."""
    for key, value in counts.items():
        name, axis = key
        if name in ("extent", *_WINDOW) and not counts["axis", axis]:
            continue
        least = 0 if name in _MAY_BE_ZERO else 1
        if name == "extent":
            least = max(1, _extent_for(counts, axis, outputs=1))
        yield [move for lower in lower_values(value, least) for move in _moves(counts, key, lower)]


def _moves(counts: Counts, key: Key, lower: int) -> Iterator[Move]:
    name, axis = key
    changed = {**counts, key: lower}
    if name == "pad":
        changed["pad_post", axis] = min(lower, counts["pad_post", axis])
    if name == "pad_post" and lower < counts["pad", axis] <= counts[key]:
        return  # Few engines take uneven padding, so none is brought in.
    if name == "groups" and lower == 1:
        yield Move((key, lower, True), {**changed, ("channels", 0): counts[key] * counts["channels", 0]})
    if name in _WINDOW:
        spare = counts["extent", axis] - _extent_for(counts, axis, outputs=1)
        extent = _extent_for(changed, axis, outputs=spare // counts["stride", axis] + 1)
        if 1 <= extent < counts["extent", axis]:
            yield Move((key, lower, True), {**changed, ("extent", axis): extent})
    yield Move((key, lower, False), changed)


def _extent_for(counts: Counts, axis: int, outputs: int) -> int:
    taps, pad, pad_post, stride, dilation = (counts[name, axis] for name in _WINDOW)
    return (outputs - 1) * stride + (taps - 1) * dilation + 1 - pad - pad_post


def variations_of(case: Convolution, api: str) -> Iterator[Variation]:
    packing = "padded_rows" if counts_of(case)["gaps", 0] else "packed"

    def laid_out(layout: str, out_dtype: str) -> dict[str, Any]:
        output = strides_of(case.output, result_layout(layout, out_dtype), packing)
        return {
            "layout": layout,
            "input_stride": strides_of(case.input, layout, packing),
            "output_stride": output,
        }

    for layout in LAYOUTS:
        if layout != case.layout:
            words = case.layout.replace("_", " "), layout.replace("_", " ")
            yield Variation("layout", *words, laid_out(layout, case.out_dtype))
    for dtype in WIDE_FLOATS if case.dtype in WIDE_FLOATS else ("fp16", "int8", "fp8_e4m3", "fp8_e5m2"):
        if dtype != case.dtype:
            out_dtype = dtype if case.out_dtype in (case.dtype, "int32") else case.out_dtype
            changes = {"dtype": dtype, "out_dtype": out_dtype, "compute_type": default_compute_type(dtype)}
            plain = laid_out("channels_last", out_dtype) if case.layout in LANES else {}
            yield Variation("dtype", case.dtype, dtype, changes | plain)
    for out_dtype in (
        dict.fromkeys((case.dtype, "fp32")) if case.is_quantized or case.out_dtype != case.dtype else ()
    ):
        if out_dtype != case.out_dtype:
            changes = {"out_dtype": out_dtype} | (
                laid_out(case.layout, out_dtype) if case.layout in LANES else {}
            )
            yield Variation("result type", f"{case.out_dtype} results", f"{out_dtype} results", changes)
    if case.compute_type != (usual := default_compute_type(case.dtype)):
        yield Variation("compute type", f"{case.compute_type} sums", f"{usual} sums", {"compute_type": usual})
    if api == "legacy" and case.tensor_op is not False:  # On the graph API it only bars engines.
        yield Variation("math type", "tensor cores permitted", "tensor cores forbidden", {"tensor_op": False})
    if case.fusion != "none":
        yield Variation("fusion", case.fusion, "no fusion", {"fusion": "none"})


def needs_of(case: Convolution) -> Iterator[str]:
    """What a minimal case still has beyond the plainest convolution."""
    sizes = {"batch": case.input[0], "groups": case.groups, "input channels": case.input[1]}
    sizes["output channels"] = case.filter[0]
    yield from (f"{name} {size}" for name, size in sizes.items() if size > 1)
    if len(case.pad) > 1:
        yield f"{len(case.pad)}-D"
    window = case.input[2:], case.filter[2:], case.stride, case.dilation
    named = zip(("extent", "filter", "stride", "dilation"), window, strict=True)
    yield from (f"{name} {dims_text(each)}" for name, each in named if max(each) > 1)
    flags = {
        "padding" if case.pad == case.pad_post else "uneven padding": any(case.pad + case.pad_post),
        "gaps in memory": counts_of(case)["gaps", 0],
        f"alignment {case.alignment}": case.alignment != FULL_ALIGNMENT,
        "a flipped filter": case.mode == "convolution",
        f"data {case.data}": case.data != STANDARD_NORMAL,
        f"alpha {case.alpha:g}": case.alpha != 1,
        f"beta {case.beta:g}": case.beta,
        f"fusion {case.fusion}": case.fusion != "none",
    }
    yield from (name for name, is_there in flags.items() if is_there)
