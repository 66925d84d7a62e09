"""Small irregular cases, and their results by SciPy."""

import itertools
import random
from dataclasses import replace

import numpy as np
import scipy.signal

from sweep.cases.case import ImpossibleCase
from sweep.ops.conv.checks.data import Kind, PassData
from sweep.ops.conv.fusion import PLAIN_FUSIONS, SIDE_INPUTS, STEPS
from sweep.ops.conv.layouts import LANES, LAYOUTS
from sweep.ops.registry import make_case


def drawn_cases(count, seed=0):
    draw, cases = random.Random(seed), []
    while len(cases) < count:
        rank, groups = draw.choice([1, 2, 2, 3]), draw.choice([1, 1, 2, 3])
        function = draw.choice(["fwd", "dgrad", "wgrad"])
        channels, outputs = draw.choice([1, 3, 8]), draw.choice([1, 2, 5, 9])
        limits = {"pad": (0, 3), "pad_post": (0, 3), "stride": (1, 3), "dilation": (1, 2)}
        try:
            case = make_case(
                function=function,
                input=[
                    draw.randint(1, 3),
                    groups * channels,
                    *(draw.randint(1, 20 // rank) for _ in range(rank)),
                ],
                filter=[groups * outputs, channels, *(draw.randint(1, 3) for _ in range(rank))],
                **{key: [draw.randint(*limit) for _ in range(rank)] for key, limit in limits.items()},
                mode=draw.choice(["cross_correlation", "convolution"]),
                dtype=draw.choice(["fp16", "bf16", "fp32", "fp64"]),
                tensor_op=False,
                layout=draw.choice(["channels_first", "channels_last"]),
                packing=draw.choice(["packed", "packed", "padded_rows", "channel_slice"]),
                alignment=draw.choice([8, 256]),
                fusion=draw.choice(PLAIN_FUSIONS) if function == "fwd" else "none",
                data=draw.choice(["normal", "normal:1:3", "uniform:0:1", "bernoulli"]),
            )
        except ImpossibleCase:
            continue
        cases.append(case)
    return cases


def scipy_forward(case, x, w):
    x = np.pad(x, [(0, 0), (0, 0), *zip(case.pad, case.pad_post, strict=True)])
    dilated = np.zeros(
        (*w.shape[:2], *((f - 1) * d + 1 for f, d in zip(w.shape[2:], case.dilation, strict=True)))
    )
    dilated[..., *(slice(None, None, d) for d in case.dilation)] = w
    slide = scipy.signal.convolve if case.mode == "convolution" else scipy.signal.correlate
    y, (outputs, channels) = np.zeros(case.output), case.filter[:2]
    for n, k, c in itertools.product(range(len(x)), range(outputs), range(channels)):
        plane = x[n, k // (outputs // case.groups) * channels + c]
        y[n, k] += slide(plane, dilated[k, c], "valid", "direct")[
            *(slice(None, None, s) for s in case.stride)
        ]
    return y


def source_of(case, seed, role, exact):
    if role == case.result_role:
        case = replace(case, function="dgrad" if role != "x" else "fwd", fusion="none")
    return PassData(case, seed, Kind.SPARSE if exact else Kind.REAL).sources[role]


TYPE_PAIRS = [
    *(("int8", out) for out in ("int8", "int8", "int8", "int32", "fp32", "fp16")),
    *((dtype, out) for dtype in ("fp8_e4m3", "fp8_e5m2") for out in (dtype, "fp16", "bf16", "fp32")),
    *((dtype, dtype) for dtype in ("fp16", "bf16", "fp32", "fp64")),
    *(("fp16", "fp32"), ("fp16", "int8"), ("bf16", "fp8_e4m3")),
]


def drawn_chains(count, seed=0):
    """Cases of every pair of types, with any steps, alpha and beta."""
    draw, cases = random.Random(seed), []
    while len(cases) < count:
        (dtype, out_dtype), function = draw.choice(TYPE_PAIRS), draw.choice(["fwd"] * 4 + ["dgrad", "wgrad"])
        rank, groups = draw.choice([1, 2, 2, 3]), draw.choice([1, 1, 2])
        channels, outputs = draw.choice([1, 4, 4, 32]), draw.choice([3, 4, 8, 32])
        steps = draw.choices([*STEPS, *SIDE_INPUTS], k=draw.randint(0, 5) * (function == "fwd"))
        try:
            case = make_case(
                function=function,
                input=[
                    draw.randint(1, 2),
                    groups * channels,
                    *(draw.randint(3, 12 // rank) for _ in range(rank)),
                ],
                filter=[groups * outputs, channels, *(draw.randint(1, 3) for _ in range(rank))],
                pad=draw.randint(0, 1),
                stride=draw.randint(1, 2),
                dtype=dtype,
                out_dtype=out_dtype,
                layout=draw.choice([*LAYOUTS, *(LANES if dtype == "int8" else ())]),
                packing=draw.choice(["packed", "packed", "packed", "channel_slice"]),
                fusion="_".join(steps) or "none",
                alpha=draw.choice([1, 1, 1, 0.5, -2, 0.3, 0.001, 100]),
                beta=draw.choice([0, 0, 0, 1, 0.25, -0.7]),
                data=draw.choice(["normal", "normal", "normal:1:3", "uniform:0:1", "bernoulli"]),
            )
        except ImpossibleCase:
            continue
        cases.append(case)
    return cases
