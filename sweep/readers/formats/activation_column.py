"""A table's `activation`, which is fused into the layer's forward pass."""

import re
from collections.abc import Mapping
from dataclasses import replace

from sweep.cases.entry import Entry
from sweep.cases.values import Choice
from sweep.errors import UserError
from sweep.ops.conv.case import Convolution
from sweep.ops.conv.fields import PARSERS
from sweep.ops.conv.fusion import ACTIVATIONS, steps_of

_ACTIVATION = Choice("activation", dict.fromkeys(ACTIVATIONS, "") | {"silu": "swish", "sigmoid": "logistic"})
_WITH_ALPHA = re.compile(r"leaky|prelu|lrelu|\b[cs]?elu", re.IGNORECASE)
_YES = ("true", "yes", "on", "1")


def is_slope(row: Mapping[str, object]) -> bool:
    """Beside a leaky ReLU, Keras and ONNX mean its slope by `alpha`."""
    return "alpha" in row and _WITH_ALPHA.search(str(row.get("activation"))) is not None


def with_activation(
    entries: list[Entry], row: Mapping[str, object], fields: Mapping[str, object]
) -> tuple[list[Entry], set[str]]:
    """Also gives those of the keys `activation` and `has_bias` that were not taken."""
    keys = row.keys() & {"activation", "has_bias"}
    try:
        activation = _ACTIVATION(str(row.get("activation")).removesuffix("()").rpartition(".")[2])
    except UserError:
        return entries, keys
    steps = steps_of(PARSERS["fusion"](fields.get("fusion", "none")))
    if activation in steps:
        return entries, keys - {"activation"}
    if set(steps) & set(ACTIVATIONS) or PARSERS["transposed"](fields.get("transposed", False)):
        return entries, keys
    if str(row.get("has_bias")).lower() in _YES and "bias" not in steps:
        steps += ("bias",)
    fusion = PARSERS["fusion"]("_".join((*steps, activation)))
    return [_fused(entry, fusion) for entry in entries], keys - {"activation"}


def _fused(entry: Entry, fusion: str) -> Entry:
    assert isinstance(entry.case, Convolution)
    return replace(entry, case=replace(entry.case, fusion=fusion)) if entry.case.function == "fwd" else entry
