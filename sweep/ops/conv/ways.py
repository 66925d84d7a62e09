"""What a hunt tells convolutions apart by."""

import math

from sweep.cases.shrinking import VECTOR
from sweep.cases.tensor import FULL_ALIGNMENT
from sweep.ops.conv.case import Convolution
from sweep.ops.conv.fusion import steps_of
from sweep.ops.conv.layouts import PACKINGS, strides_of

TILE, LONG_SUM = 128, 8192


def kind_of(case: Convolution) -> tuple[str, ...]:
    words = case.function, case.dtype, case.layout
    return (*words, "fused") if case.fusion != "none" else words


def packing_of(case: Convolution) -> str | None:
    """None for strides that no packing gives."""
    packings = (each for each in PACKINGS if case.input_stride == strides_of(case.input, case.layout, each))
    return next(packings, None)


def ways_of(case: Convolution) -> list[str]:
    (batch, _, *sizes), (outputs, per_group, *taps) = case.input, case.filter
    outputs, pixels = outputs // case.groups, batch * math.prod(case.output[2:])
    reach = [step * (extent - 1) + 1 for extent, step in zip(taps, case.dilation, strict=True)]
    pads = list(map(max, case.pad, case.pad_post))
    ways = {
        f"{len(taps)}-D": len(taps) != 2,
        "padding": any(pads),
        "more padding before": any(a > b for a, b in zip(case.pad, case.pad_post, strict=True)),
        "more padding after": any(a < b for a, b in zip(case.pad, case.pad_post, strict=True)),
        "padding beyond the filter": any(pad >= far for pad, far in zip(pads, reach, strict=True)),
        "stride 2": 2 in case.stride,
        "stride over 2": max(case.stride) > 2,
        "dilation": max(case.dilation) > 1,
        "pointwise": max(taps) == 1,
        "several taps": max(taps) > 1,
        "even filter": any(extent % 2 == 0 for extent in taps),
        "filter beyond the input": any(far > size for far, size in zip(reach, sizes, strict=True)),
        "flipped filter": case.mode == "convolution",
        "grouped": case.groups > 1 and per_group > 1,
        "depthwise": case.groups > 1 and per_group == 1,
        "one input channel": case.input[1] == 1,
        "ragged input channels": per_group % VECTOR,
        "ragged output channels": outputs % VECTOR,
        "several tiles of channels": max(per_group, outputs) > TILE,
        "several tiles of pixels": pixels > 2 * TILE,
        "ragged tile of pixels" if pixels % TILE else "whole tiles of pixels": True,
        "batch 1" if batch == 1 else "batch above 1": True,
        "long sum": case.reduction_length >= LONG_SUM,
        f"gaps: {packing_of(case)}": packing_of(case) != "packed",
        "alignment under 16" if case.alignment < 16 else "low alignment": case.alignment < FULL_ALIGNMENT,
        f"to {case.out_dtype}": case.out_dtype != case.dtype,
        "alpha": case.alpha != 1,
        "beta": case.beta,
    }
    return [way for way, has in ways.items() if has] + list(steps_of(case.fusion))
