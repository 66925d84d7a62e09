"""How far a correct plan may be from the reference. `docs/checks.md` derives each term."""

import math
from dataclasses import replace

from sweep.cases.dtypes import DTYPES, WIDE_FLOATS, NumberType
from sweep.measure.checks.passes import STEPWISE, Allowance
from sweep.measure.devices.device import Tolerance
from sweep.ops.conv.case import Convolution
from sweep.ops.conv.checks.data import FP8_SUM_PRECISION, Kind, PassData

TF32_STEP, TF32_USUAL_STEPS = 2.0**-10, 1.25
"""Cutting two operands costs up to two steps, and 0.8 on data that is spread over many powers of two."""
PARTIAL_SUMS_GROWTH = 2
WORST_OVER_RMS, TRANSFORM_WORST_OVER_RMS = 8, 16
"""A transform's errors have the longer tail: they are larger at the corners of its tiles."""
TRANSFORM_GROWTH, TRANSFORM_SUM_GROWTH, HALF_WINOGRAD_GROWTH = 64, 4, 8
LARGE_TILE_GROWTH, LARGE_TILE_WORST_OVER_RMS = 128, 32
"""Winograd on a filter of 5 by 5 takes tiles of 13 by 13, whose transforms are far worse conditioned."""
WIDESPREAD = 0.01
"""A transform leaves far more than this share of a result with fractions, if the type can show them."""
QUARTER_OF_A_TERM = 0.25
TF32 = replace(DTYPES["fp32"], precision=11)
FP8_STEP, FP8_USUAL_STEPS, FP8_STEPS_WITH_MEAN = 2.0**-FP8_SUM_PRECISION, 3, 10
"""Engines move a short fp8 sum into an fp32 one, so its error does not grow with the whole length."""
STEP_ROUNDINGS = 3
CURVE_ERRORS = {"sigmoid": 2.0**-20, "silu": 2.0**-20, "gelu": 2.0**-20, "tanh": 2.0**-14}
"""Over the usual size of the result. The GPU's own instruction for tanh is good to 2^-11."""
INEXACT = "inexact"
"""Our own note, for an engine that turns out to work as a transform does and has no note that says so."""


def is_transform(notes: tuple[str, ...]) -> bool:
    return INEXACT in notes or "fft" in notes or _is_winograd(notes)


def _is_winograd(notes: tuple[str, ...]) -> bool:
    return any(note.startswith("winograd") for note in notes)


def _summing_share(case: Convolution) -> float:
    """The error of a direct sum of real values, over its size."""
    length, unit = case.reduction_length, DTYPES[case.compute_type].roundoff
    share = unit * (math.sqrt(length) + 2)
    if case.data.mean:
        share += min(1.0, length * unit) ** 2
    if case.tensor_op is not False and case.dtype != "fp64":
        share += unit * length / 4
        if case.dtype == "fp32":
            share += TF32_STEP * (2 if case.data.mean else TF32_USUAL_STEPS)
        if case.dtype.startswith("fp8"):
            share += FP8_STEP * (FP8_STEPS_WITH_MEAN if case.data.mean else FP8_USUAL_STEPS)
    return share


def _stored_type(data: PassData) -> NumberType:
    """Some TF32 engines round their result to TF32 too. On real data, the operands' share covers that."""
    case = data.case
    is_tf32 = case.dtype == case.out_dtype == "fp32" and case.tensor_op is not False
    return TF32 if is_tf32 and data.kind is not Kind.REAL else DTYPES[case.out_dtype]


def _partial_sums_share(data: PassData, notes: tuple[str, ...]) -> float:
    """Engines add up a few partial sums in the result's type without saying so, and many where they do."""
    case, stored = data.case, _stored_type(data)
    sums = [stage for stage in data.stages if stage.kind in ("conv", "blend")]
    if stored.saturates or case.dtype == "int8" or sums[-1].is_exact_in(stored.precision):
        return 0.0
    many = "reduced_precision_reduction" in notes or "nondeterministic" in notes
    return stored.roundoff * (PARTIAL_SUMS_GROWTH + (2 + math.sqrt(case.reduction_length) / 8 if many else 0))


def _has_large_tiles(case: Convolution, notes: tuple[str, ...]) -> bool:
    if _is_winograd(notes):
        return max(case.filter[2:]) > 3
    return INEXACT in notes and case.filter[2:] == (5, 5) and max(case.stride + case.dilation) == 1


def _transform_share(case: Convolution, notes: tuple[str, ...]) -> float:
    growth = TRANSFORM_GROWTH + TRANSFORM_SUM_GROWTH * math.sqrt(case.reduction_length)
    if _has_large_tiles(case, notes):
        growth *= LARGE_TILE_GROWTH
    share = growth * min(DTYPES[case.compute_type].roundoff, DTYPES["fp32"].roundoff)
    if case.compute_type == "fp16" or (case.dtype == "fp16" and _is_winograd(notes)):
        share += HALF_WINOGRAD_GROWTH * DTYPES["fp16"].roundoff
    return share


def _error_before_storing(data: PassData, notes: tuple[str, ...]) -> float:
    """The limit for the root mean square, carried through the stages."""
    case, is_real = data.case, data.kind is Kind.REAL
    share = _summing_share(case) if is_real and case.dtype != "int8" else 0.0
    share += _partial_sums_share(data, notes) + (_transform_share(case, notes) if is_transform(notes) else 0)
    # Some engines round a bias for TF32 by adding half a step, and then use it uncut.
    is_cut = not is_real and is_transform(notes) and case.tensor_op is not False and case.dtype != "fp64"
    between = DTYPES[case.out_dtype if STEPWISE in notes else case.step_type]
    error = share * data.stages[0].size
    for stage in data.stages:
        error = error * stage.gain + (share + TF32_STEP * is_cut) * stage.added
        if not stage.is_exact_in(between.precision):
            error = max(error, STEP_ROUNDINGS * between.roundoff * stage.size)
        error += CURVE_ERRORS.get(stage.kind, 0.0) * stage.size
    return error


def tolerance(data: PassData, notes: tuple[str, ...]) -> Tolerance:
    case, stored, tail = data.case, _stored_type(data), WORST_OVER_RMS
    if is_transform(notes):
        tail = LARGE_TILE_WORST_OVER_RMS if _has_large_tiles(case, notes) else TRANSFORM_WORST_OVER_RMS
    error = _error_before_storing(data, notes)
    floats = (DTYPES[name] for name in (case.out_dtype, case.step_type) if name in WIDE_FLOATS)
    rms = error + max(number.smallest_normal for number in floats)
    if not stored.saturates:
        is_held = data.is_exact and data.stages[-1].is_exact_in(stored.precision)
        return Tolerance(0.0 if is_held else 2 * stored.roundoff, tail * rms, rms)
    # The reference of exact data is rounded too. Then a result is the same, or a whole step away.
    halves = (2 if error else 0) if data.is_exact else 1
    relative = 0.0 if stored.is_integer else halves * stored.roundoff
    least = halves / 2 if stored.is_integer else relative * stored.smallest_normal
    return Tolerance(relative, tail * rms + least, rms + least)


def noise_allowances(data: PassData) -> list[Allowance]:
    """For a plan with no transform's note: what it is allowed on integer data, from so many fractions on.

    A sum with a term too few or too many is still whole. Only noise leaves fractions, and nearly everywhere;
    but a 16-bit result rounds slight noise away except at its zeros. Where alpha, beta or a step makes
    fractions, they prove nothing, and only slight noise is allowed.
    """
    case, allowed = data.case, []
    if case.is_quantized:
        return []
    is_whole, noisy = data.stages[-1].unit >= 1, tolerance(data, (INEXACT,))
    if is_whole:
        allowed.append(Allowance(1 + int(WIDESPREAD * case.tensors[case.result_role].size), noisy, INEXACT))
    if DTYPES[case.out_dtype].size == 2 or not is_whole:
        slight = tolerance(data, ("fft",)) if is_whole else noisy
        term = data.stages[0].unit * math.prod(stage.gain for stage in data.stages)
        capped = replace(slight, absolute=min(slight.absolute, QUARTER_OF_A_TERM * term))
        allowed.append(Allowance(1, capped, INEXACT))
    return allowed
