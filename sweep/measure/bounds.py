"""How far a correct plan may be from the reference. `docs/checks.md` derives each term."""

import math

from sweep.cases.case import Case
from sweep.cases.dtypes import DTYPES
from sweep.measure.data import integer_density, reduction_length
from sweep.measure.device import Tolerance

TF32_STEP = 2.0**-10
WORST_OVER_RMS, TRANSFORM_WORST_OVER_RMS = 8, 16
"""A transform's errors have the longer tail: they are larger at the corners of its tiles."""
TRANSFORM_GROWTH, TRANSFORM_SUM_GROWTH, HALF_WINOGRAD_GROWTH = 64, 4, 8
LARGE_TILE_GROWTH = 128
"""Winograd on a filter wider than 3 takes tiles of 13 by 13, whose transforms are far worse conditioned."""
PARTIAL_SUMS_GROWTH = 2
QUARTER_OF_A_TERM = 0.25
INEXACT = "inexact"
"""Our own note, for an engine that turns out to work as a transform does and has no note that says so."""


def is_transform(notes: tuple[str, ...]) -> bool:
    return INEXACT in notes or "fft" in notes or _is_winograd(notes)


def _is_winograd(notes: tuple[str, ...]) -> bool:
    return any(note.startswith("winograd") for note in notes)


def sum_scale(case: Case, exact: bool) -> float:
    """The usual size of the largest partial sum."""
    length, sides = reduction_length(case), len(case.tensors) - 3
    if exact:
        return math.sqrt(length) * integer_density(case) + 1 + sides
    data = case.data
    return math.sqrt(length) * data.rms**2 + length * data.mean**2 + (data.rms + sides) * data.largest


def _summing_share(case: Case, notes: tuple[str, ...]) -> float:
    """The error of a direct sum of real values, over `sum_scale`."""
    length, unit = reduction_length(case), DTYPES[case.compute_type].roundoff
    share = unit * (math.sqrt(length) + 2)
    if case.data.mean:
        share += min(1.0, length * unit) ** 2
    if case.tensor_op is not False and case.dtype != "fp64":
        share += unit * length / 4 + (2 * TF32_STEP if case.dtype == "fp32" else 0)
    # Engines add up a few partial sums in the result's type without saying so, and many where they do.
    many = "reduced_precision_reduction" in notes or "nondeterministic" in notes
    partial_sums = PARTIAL_SUMS_GROWTH + (2 + math.sqrt(length) / 8 if many else 0)
    return share + partial_sums * DTYPES[case.dtype].roundoff


def tolerance(case: Case, notes: tuple[str, ...], exact: bool) -> Tolerance:
    """On integer data every plan is allowed a transform's noise here; `verdict` sees to exactness."""
    stored, compute = DTYPES[case.dtype], DTYPES[case.compute_type]
    scale, floor = sum_scale(case, exact), max(stored.smallest_normal, compute.smallest_normal)
    if not exact and not is_transform(notes):
        rms = _summing_share(case, notes) * scale + floor
        return Tolerance(2 * stored.roundoff, WORST_OVER_RMS * rms, rms)
    growth = TRANSFORM_GROWTH + TRANSFORM_SUM_GROWTH * math.sqrt(reduction_length(case))
    if _is_winograd(notes) and max(case.filter[2:]) > 3:
        growth *= LARGE_TILE_GROWTH
    share = growth * min(compute.roundoff, DTYPES["fp32"].roundoff)
    in_half = case.dtype == "fp16" and _is_winograd(notes)
    if in_half or (case.compute_type == "fp16" and is_transform(notes)):
        share += HALF_WINOGRAD_GROWTH * stored.roundoff
    if not exact:
        share += _summing_share(case, notes)
    rms = share * scale + floor
    worst = TRANSFORM_WORST_OVER_RMS * rms
    if exact:
        return Tolerance(0.0, worst if is_transform(notes) else min(worst, QUARTER_OF_A_TERM), rms)
    return Tolerance(2 * stored.roundoff, worst, rms)


def no_tolerance(case: Case) -> Tolerance:
    least = DTYPES[case.dtype].smallest_normal
    return Tolerance(0.0, least, least)
