"""A case as named counts that can each be lowered, and the steps by which `shrink` lowers them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sweep.cases.case import FULL_ALIGNMENT, Case, output_dims
from sweep.cases.distribution import STANDARD_NORMAL
from sweep.cases.strides import PACKINGS, Dims, strides_of
from sweep.errors import UserError

Key = tuple[str, int]
"""A count's name, and its spatial axis in the original case (0 for the others)."""
Counts = Mapping[Key, int]

VECTOR = 8
"""Many engines take only channel counts that are multiples of this."""
_WINDOW = ("filter", "pad", "pad_post", "stride", "dilation")
_MAY_BE_ZERO = ("axis", "pad", "pad_post", "gaps", "alignment", "mode", "data")


@dataclass(frozen=True)
class Step:
    name: tuple[Key, int, bool]
    """The count, its new value, and whether another count makes up for it."""
    counts: Counts


def elements(case: Case) -> int:
    return sum(tensor.size for tensor in case.tensors.values())


def counts_of(case: Case) -> Counts:
    """`axis` is 1 while a spatial axis is kept; `gaps`, `alignment`, `mode` and `data` while unusual."""
    packed = strides_of(case.input, case.layout), strides_of(case.output, case.layout)
    whole = {
        "batch": case.input[0],
        "groups": case.groups,
        "channels": case.filter[1],
        "filters": case.filter[0] // case.groups,
        "gaps": (case.input_stride, case.output_stride) != packed,
        "alignment": case.alignment != FULL_ALIGNMENT,
        "mode": case.mode != "cross_correlation",
        "data": case.data != STANDARD_NORMAL,
    }
    counts = {(name, 0): int(value) for name, value in whole.items()}
    window = case.filter[2:], case.pad, case.pad_post, case.stride, case.dilation
    for axis, values in enumerate(zip(case.input[2:], *window, strict=True)):
        named = zip(("axis", "extent", *_WINDOW), (1, *values), strict=True)
        counts |= {(name, axis): value for name, value in named}
    return counts


def case_of(original: Case, counts: Counts) -> Case | None:
    """None where the counts make no convolution."""
    axes = [axis for axis in range(len(original.pad)) if counts["axis", axis]]
    if not axes:
        return None
    extent, taps, *window = (tuple(counts[name, axis] for axis in axes) for name in ("extent", *_WINDOW))
    groups, channels = counts["groups", 0], counts["channels", 0]
    input, filter = (
        (counts["batch", 0], groups * channels, *extent),
        (groups * counts["filters", 0], channels, *taps),
    )
    output, kept = output_dims(input, filter, *window), (0, 1, *(axis + 2 for axis in axes))
    if min(output) < 1:
        return None

    def strides(role: str, dims: Dims) -> Dims:
        return (
            _strides_like(original, role, kept, dims)
            if counts["gaps", 0]
            else strides_of(dims, original.layout)
        )

    usual: dict[str, Any] = {
        "alignment": FULL_ALIGNMENT,
        "mode": "cross_correlation",
        "data": STANDARD_NORMAL,
    }
    changes = {name: value for name, value in usual.items() if not counts[name, 0]}
    changes |= zip(_WINDOW[1:], window, strict=True)
    changes |= {"input_stride": strides("x", input), "output_stride": strides("y", output)}
    try:
        return replace(original, input=input, filter=filter, **changes)
    except UserError:
        return None


def _strides_like(original: Case, role: str, kept: Dims, dims: Dims) -> Dims:
    """Strides in the original's order and with its gaps, for `dims` on its `kept` axes."""
    tensor = original.tensors[role]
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


def merged(first: Counts, second: Counts) -> Counts:
    return {key: min(value, second[key]) for key, value in first.items()}


def ladders(counts: Counts) -> Iterator[list[Step]]:
    """For each count, the steps that lower it, the largest first."""
    for key, value in counts.items():
        name, axis = key
        if name in ("extent", *_WINDOW) and not counts["axis", axis]:
            continue
        least = 0 if name in _MAY_BE_ZERO else 1
        if name == "extent":
            least = max(1, _extent_for(counts, axis, outputs=1))
        yield [step for lower in _lower_values(value, least) for step in _steps(counts, key, lower)]


def _lower_values(value: int, least: int) -> list[int]:
    halving = (value - (value >> shift) for shift in range(1, value.bit_length()))
    vectors = VECTOR, value // 2 // VECTOR * VECTOR, value - VECTOR if value % VECTOR == 0 else 0
    return sorted(lower for lower in {least, 2, 3, value - 2, *halving, *vectors} if least <= lower < value)


def _steps(counts: Counts, key: Key, lower: int) -> Iterator[Step]:
    name, axis = key
    changed = {**counts, key: lower}
    if name == "pad":
        changed["pad_post", axis] = min(lower, counts["pad_post", axis])
    if name == "pad_post" and lower < counts["pad", axis] <= counts[key]:
        return  # Few engines take uneven padding, so none is brought in.
    if name == "groups" and lower == 1:
        yield Step((key, lower, True), {**changed, ("channels", 0): counts[key] * counts["channels", 0]})
    if name in _WINDOW:
        spare = counts["extent", axis] - _extent_for(counts, axis, outputs=1)
        extent = _extent_for(changed, axis, outputs=spare // counts["stride", axis] + 1)
        if 1 <= extent < counts["extent", axis]:
            yield Step((key, lower, True), {**changed, ("extent", axis): extent})
    yield Step((key, lower, False), changed)


def _extent_for(counts: Counts, axis: int, outputs: int) -> int:
    taps, pad, pad_post, stride, dilation = (counts[name, axis] for name in _WINDOW)
    return (outputs - 1) * stride + (taps - 1) * dilation + 1 - pad - pad_post
