"""A convolution with one thing changed, for a hunt. A change may also take an oddity away."""

import random
from collections.abc import Callable
from typing import Any

from sweep.cases.dtypes import DTYPES, WIDE_FLOATS
from sweep.cases.tensor import FULL_ALIGNMENT
from sweep.ops.conv.case import FUNCTIONS, MODES, Convolution
from sweep.ops.conv.fusion import ACTIVATIONS
from sweep.ops.conv.fuzz import draw_fields
from sweep.ops.conv.layouts import LANES, LAYOUTS, PACKINGS
from sweep.ops.conv.ways import packing_of

Fields = dict[str, Any]
Change = Callable[[Convolution, random.Random], Fields]

_KEPT = (
    *("function", "input", "filter", "pad", "pad_post", "stride", "dilation", "mode", "dtype", "out_dtype"),
    *("compute_type", "tensor_op", "layout", "alignment", "fusion", "alpha", "beta"),
)
_WIDTHS = (8, 16, 24, 32, 64, 96, 128, 144, 256, 320)
_OTHER_RESULTS = ("fp32", "fp32", "fp16", "bf16", "int8", "fp8_e4m3")
_NARROW_RESULTS = {
    "int8": ("int8", "int8", "fp32", "fp16", "int32"),
    "fp8_e4m3": ("fp8_e4m3", "fp16", "bf16", "fp32"),
    "fp8_e5m2": ("fp8_e5m2", "bf16", "fp32"),
}


def _with_channels(case: Convolution, groups: int, inputs: int, outputs: int) -> Fields:
    """The channels are those of one group."""
    return {
        "input": (case.input[0], groups * inputs, *case.input[2:]),
        "filter": (groups * outputs, inputs, *case.filter[2:]),
    }


def _channels(case: Convolution, rng: random.Random) -> Fields:
    sizes = [case.filter[1], case.filter[0] // case.groups]
    sizes[rng.randrange(2)] = rng.choice((rng.choice(_WIDTHS), rng.randint(1, 4), rng.randint(5, 70)))
    return _with_channels(case, case.groups, *sizes)


def _groups(case: Convolution, rng: random.Random) -> Fields:
    groups, width = rng.choice((2, 3, 4, 8, 32)), rng.choice((2, 4, 8, 16, 32))
    dense, depthwise = (1, rng.choice(_WIDTHS), rng.choice(_WIDTHS)), (rng.choice(_WIDTHS), 1, 1)
    return _with_channels(case, *rng.choice((dense, depthwise, (groups, width, width))))


def _size(case: Convolution, rng: random.Random) -> Fields:
    sizes = [case.input[0], *case.input[2:]]
    place = rng.randrange(len(sizes))
    sizes[place] = rng.choice(
        (1, sizes[place] + 1, 2 * sizes[place], 8 * sizes[place], 2 ** rng.randrange(7))
    )
    return {"input": (sizes[0], case.input[1], *sizes[1:])}


def _window(case: Convolution, rng: random.Random) -> Fields:
    """Irregular, as the fuzzer draws it."""
    other = draw_fields(rng)
    return {key: other[key] for key in ("pad", "pad_post", "stride", "dilation")} | {
        key: getattr(case, key)[:2] + other[key][2:] for key in ("input", "filter")
    }


def _layer(case: Convolution, rng: random.Random) -> Fields:
    """As in a network. Many kernels take only square filters of the usual sizes."""
    rank, taps = rng.choice((2, 2, 2, 2, 3)), rng.choice((1, 1, 3, 3, 3, 5, 7))
    side = rng.choice((7, 14, 16, 28, 32, 56, 64) if rank == 2 else (4, 8, 16))
    return {
        "input": (rng.choice((1, 2, 8, 32)), case.input[1], *[side] * rank),
        "filter": (*case.filter[:2], *[taps] * rank),
        **dict.fromkeys(("pad", "pad_post"), (taps // 2,)),
        **{"stride": (rng.choice((1, 1, 2)),), "dilation": (1,)},
    }


def _padding(case: Convolution, rng: random.Random) -> Fields:
    def drawn() -> tuple[int, ...]:
        pads = [rng.randint(0, taps + 1) for taps in case.filter[2:]]
        return tuple(pads[:1] if rng.random() < 0.5 else pads)

    pad = drawn()
    return rng.choice(({"pad": pad, "pad_post": pad}, {"pad": pad}, {"pad_post": pad}))


def _step(case: Convolution, rng: random.Random) -> Fields:
    steps = [rng.randint(1, 4) for _ in case.pad]
    return {rng.choice(("stride", "dilation")): tuple(steps[:1] if rng.random() < 0.5 else steps)}


def _wide_type(case: Convolution, rng: random.Random) -> Fields:
    dtype = rng.choice(sorted(WIDE_FLOATS))
    layout = case.layout if case.layout in LAYOUTS else rng.choice(LAYOUTS)
    return {"dtype": dtype, "out_dtype": dtype, "compute_type": None, "layout": layout}


def _narrow_type(case: Convolution, rng: random.Random) -> Fields:
    """With channels and a layout that its engines are likely to take."""
    dtype = rng.choice(("int8", "int8", "fp8_e4m3", "fp8_e5m2"))
    types = {"dtype": dtype, "out_dtype": rng.choice(_NARROW_RESULTS[dtype]), "compute_type": None}
    own: Fields = {"layout": "channels_last", "tensor_op": True}
    if dtype == "int8":
        own |= {"function": "fwd", "layout": rng.choice(("channels_last", "channels_last", *LANES))}
    return types | own | _with_channels(case, 1, 32 * rng.randint(1, 5), 32 * rng.randint(1, 5))


def _fusion(case: Convolution, rng: random.Random) -> Fields:
    steps = [step for step, share in (("scale", 0.3), ("add", 0.25), ("bias", 0.7)) if rng.random() < share]
    steps += rng.choice(([], ["relu"], [rng.choice(ACTIVATIONS)]))
    return {"function": "fwd", "fusion": "_".join(steps) or "none"}


_CHANGES: dict[Change, float] = {
    _channels: 3,
    _groups: 2,
    _size: 2,
    _window: 2,
    _layer: 3,
    _padding: 3,
    _step: 1.5,
    _wide_type: 1.5,
    _narrow_type: 1.5,
    lambda case, rng: {"out_dtype": rng.choice(_NARROW_RESULTS.get(case.dtype, _OTHER_RESULTS))}: 0.7,
    _fusion: 1.5,
    lambda _, rng: {"function": rng.choice(FUNCTIONS), "fusion": "none"}: 1,
    lambda _, rng: {"layout": rng.choice(LAYOUTS)}: 1,
    lambda _, rng: {"packing": rng.choice(PACKINGS)}: 2,
    lambda case, rng: {"alignment": rng.choice((DTYPES[case.dtype].size, 8, 16, FULL_ALIGNMENT))}: 1.5,
    lambda _, rng: {"mode": rng.choice(MODES)}: 0.7,
    lambda _, rng: {"alpha": rng.choice((1.0, 0.5, 2.0)), "beta": rng.choice((0.0, 1.0, 0.5))}: 0.7,
    lambda case, _: {"tensor_op": not case.tensor_op}: 0.2,
}


def varied_fields(case: Convolution, rng: random.Random) -> Fields:
    [change] = rng.choices(list(_CHANGES), list(_CHANGES.values()))
    own = {key: getattr(case, key) for key in _KEPT} | {"packing": packing_of(case) or "packed"}
    return own | change(case, rng)
