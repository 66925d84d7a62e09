"""How far a correct plan may be from the reference. `docs/checks.md` derives each term."""

import math

from sweep.cases.case import Case
from sweep.cases.dtypes import DTYPES
from sweep.measure.data import integer_density, reduction_length
from sweep.measure.device import Tolerance

TF32_STEP = 2.0**-10
WORST_OVER_RMS = 8
FFT_GROWTH = 16
WINOGRAD_GROWTH = 64


def is_transform(notes: tuple[str, ...]) -> bool:
    return any(note == "fft" or note.startswith("winograd") for note in notes)


def sum_scale(case: Case, exact: bool) -> float:
    """The usual size of the largest partial sum."""
    length, sides = reduction_length(case), len(case.tensors) - 3
    if exact:
        return math.sqrt(length) * integer_density(case) + 1 + sides
    data = case.data
    return math.sqrt(length) * data.rms**2 + length * data.mean**2 + (data.rms + sides) * data.largest


def tolerance(case: Case, notes: tuple[str, ...], exact: bool) -> Tolerance:
    stored, compute = DTYPES[case.dtype], DTYPES[case.compute_type]
    length, unit = reduction_length(case), compute.roundoff
    share = 0.0
    if not exact:
        share += unit * (math.sqrt(length) + 2)
        if case.data.mean:
            share += min(1.0, length * unit) ** 2
        if case.tensor_op is not False and case.dtype != "fp64":
            share += unit * length / 4 + (2 * TF32_STEP if case.dtype == "fp32" else 0)
        if "reduced_precision_reduction" in notes:
            share += 4 * stored.roundoff
    if is_transform(notes):
        share += WINOGRAD_GROWTH * stored.roundoff
    elif exact:
        share += FFT_GROWTH * unit
    rms = share * sum_scale(case, exact) + max(stored.smallest_normal, compute.smallest_normal)
    return Tolerance(0.0 if exact else 2 * stored.roundoff, WORST_OVER_RMS * rms, rms)
