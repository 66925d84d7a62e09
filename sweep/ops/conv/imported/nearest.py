"""The case that is nearest to a recorded call, and a sentence for each thing in which they differ."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sweep.cases.dtypes import WIDE_FLOATS
from sweep.cases.entry import Entry
from sweep.errors import UserError
from sweep.ops.conv.fields import PARSERS
from sweep.ops.conv.fusion import SIDE_INPUTS
from sweep.ops.conv.imported.operands import UINT8, Operand, convolution, dtype_of, input_roles
from sweep.ops.conv.imported.steps import FACTOR, Step, whole_tensor

WITHOUT_ZERO_POINTS = "kept without its zero points"
NOT_REORDERED = "kept with a filter in plain order, not one that was reordered beforehand"
_FAST_SUM = "FAST_FLOAT_FOR_FP8"
_PLAIN_FACTORS = {"alpha": 1.0, "beta": 0.0}


def nearest_convolution(
    x: Operand,
    w: Operand,
    y: Operand,
    steps: Sequence[Step] = (),
    *,
    derived: bool = False,
    compute_type: str | None = None,
    alpha: float = 1,
    beta: float = 0,
    **fields: object,
) -> tuple[Entry, list[str]]:
    """As `convolution`, but for a call that has steps or may have what a case lacks."""
    given = {"x": x, "w": w, "y": y}
    inputs = input_roles(fields["function"])
    roles = [*inputs, *(role for role in given if role not in inputs)]
    first, second, result, sentences = nearest_types(*(given[role].dtype for role in roles))
    types = dict(zip(roles, (first, second, result), strict=True))
    x, w, y = (replace(tensor, dtype=types[role]) for role, tensor in given.items())
    if compute_type and compute_type.endswith(_FAST_SUM):
        sentences.append(f"kept with sums in fp32, not {_FAST_SUM}")
        compute_type = "fp32"
    if compute_type is not None:
        fields["compute_type"] = dtype_of(compute_type)
    fusion, differences = fused(steps, first, result, alpha, beta)
    return convolution(x, w, y, derived=derived, **fields, **fusion), sentences + differences


def nearest_types(first: str, second: str, result: str) -> tuple[str, str, str, list[str]]:
    """For those of a call's two inputs and its result."""
    sentences = ["kept with int8, not uint8"] * (UINT8 in (first, second, result))
    if {first, second} == {"fp8_e4m3", "fp8_e5m2"}:
        sentences.append(f"kept with both inputs in {first}, though one is {second}")
        second = first
    return signed(first), signed(second), signed(result), sentences


def signed(dtype: str) -> str:
    return "int8" if dtype == UINT8 else dtype


def fused(
    steps: Sequence[Step], dtype: str, out_dtype: str, alpha: float = 1, beta: float = 0
) -> tuple[dict[str, object], list[str]]:
    """The `fusion`, `alpha` and `beta` of a case with these types, and the sentences."""
    names: list[str] = []
    sentences: list[str] = []
    for step in steps:
        if not names:
            alpha, beta = alpha * step.weight, beta * step.weight
        elif step.weight != 1 and step.name == FACTOR:
            step = whole_tensor("scale")
        elif step.weight != 1:
            sentences.append(f"kept without the weight {step.weight:g} before its step {step.name}")
        if step.name == FACTOR or (step.name in ("add", "bias") and step.side_weight == 0):
            continue
        sentences += _differences(step, dtype, out_dtype)
        if step.name == "add" and step.side_weight != 1 and not beta and set(names) <= {"bias"}:
            beta = step.side_weight
            continue
        if step.name in SIDE_INPUTS and step.side_weight != 1:
            sentences.append(f"kept without the weight {step.side_weight:g} of its {SIDE_INPUTS[step.name]}")
        names.append(step.name)
    factors = {"alpha": alpha, "beta": beta}
    for key, value in factors.items():
        try:
            PARSERS[key](value)
        except UserError:
            factors[key] = _PLAIN_FACTORS[key]
            sentences.append(f"kept without its {key} of {value:g}, which a case cannot have")
    # Stored runs have these two chains under the name with the bias first.
    is_plain = dtype == out_dtype and dtype in WIDE_FLOATS and factors == _PLAIN_FACTORS
    if is_plain and names in (["add", "bias"], ["add", "bias", "relu"]):
        names[:2] = "bias", "add"
    return {"fusion": "_".join(names) or "none", **factors}, list(dict.fromkeys(sentences))


def _differences(step: Step, dtype: str, out_dtype: str) -> Iterator[str]:
    if step.difference:
        yield step.difference
    is_wide = dtype in WIDE_FLOATS and out_dtype in WIDE_FLOATS
    ours = out_dtype if step.name == "add" or is_wide else "fp32"
    if step.dtype and signed(step.dtype) != ours:
        yield f"kept with a {SIDE_INPUTS[step.name]} in {ours}, not {step.dtype}"
