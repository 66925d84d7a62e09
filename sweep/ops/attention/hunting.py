"""What a hunt tells attention cases apart by, and how it varies them."""

import random
from dataclasses import asdict
from typing import Any

from sweep.ops.attention.case import Attention
from sweep.ops.attention.fuzz import draw_fields

_TOGETHER = (
    ("function", "stats", "deterministic", "bias_grad"),
    ("q", "kv", "d_v", "lengths", "q_lengths", "packed", "bias"),
    ("lengths", "q_lengths", "packed"),
    ("bias", "bias_grad"),
    ("mask", "window"),
    ("dtype",),
    ("layout",),
    ("scale",),
)


def ways_of(case: Attention) -> list[str]:
    import pyarrow as pa

    traits = case.operation.traits(pa.Table.from_pylist([case.columns()]))
    return [*(name for name, _ in traits), case.layout]


def varied_fields(case: Attention, rng: random.Random) -> dict[str, Any]:
    """One group of fields comes from a case that the fuzzer draws, which may leave them at their defaults."""
    keys, other = rng.choice(_TOGETHER), draw_fields(rng)
    kept = {key: value for key, value in asdict(case).items() if key not in keys}
    return kept | {key: other[key] for key in keys if key in other}
