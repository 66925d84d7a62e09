"""Seeded data. An element's value is a function of a key and of its index in N, C, spatial order.

The generator is SplitMix64 used as a counter hash. All that follows it is integer arithmetic or a single
rounded operation, so `cuda/elements.cu` gives the same bits.
"""

import functools
import hashlib
import math
from dataclasses import dataclass
from enum import IntEnum
from statistics import NormalDist

import numpy as np

from sweep.backends.host_memory import Array
from sweep.cases.case import Case
from sweep.cases.dtypes import DTYPES

GOLDEN = 0x9E3779B97F4A7C15
CELL_BITS = 14
LARGEST_INTEGER_SPREAD = 64


class Shape(IntEnum):
    NORMAL = 1
    UNIFORM = 2
    BERNOULLI = 3
    SIGNS = 4
    """-1, 0 or 1."""


@dataclass(frozen=True)
class Source:
    key: int
    shape: Shape
    offset: float
    scale: float
    """For `BERNOULLI` and `SIGNS`: how many of 2^53 draws are not zero."""


def reduction_length(case: Case) -> int:
    """The most products that one element of the result sums, not counting those with padding."""
    axes = list(
        zip(case.input[2:], case.filter[2:], case.output[2:], case.stride, case.dilation, strict=True)
    )
    if case.function == "fwd":
        return case.filter[1] * math.prod(min(f, -(-i // d)) for i, f, _, _, d in axes)
    if case.function == "wgrad":
        return case.input[0] * math.prod(min(o, -(-i // s)) for i, _, o, s, _ in axes)
    taps = (min(o, -(-f * math.gcd(s, d) // s)) for _, f, o, s, d in axes)
    return case.filter[0] // case.groups * math.prod(taps)


def integer_density(case: Case) -> float:
    """The share of nonzeros at which sums stay exact: the type's first gap is 11 standard deviations away."""
    precision = min(DTYPES[case.dtype].precision, DTYPES[case.compute_type].precision)
    spread = min(LARGEST_INTEGER_SPREAD, 2**precision / 11)
    return min(0.9, spread / math.sqrt(reduction_length(case)))


def source_of(case: Case, seed: int, role: str, exact: bool) -> Source:
    problem = case.function, case.input, case.filter, case.pad, case.pad_post, case.stride, case.dilation
    key = int.from_bytes(hashlib.sha256(repr((seed, problem, role, exact)).encode()).digest()[:8])
    if exact:
        return Source(key, Shape.SIGNS, 0.0, (integer_density(case) if role in "xwy" else 0.9) * 2**53)
    first, last = case.data.parameters[0], case.data.parameters[-1]
    if case.data.kind == "normal":
        return Source(key, Shape.NORMAL, first, last * 2.0**-56)
    if case.data.kind == "uniform":
        return Source(key, Shape.UNIFORM, first, (last - first) * 2.0**-53)
    return Source(key, Shape.BERNOULLI, 0.0, first * 2**53)


@functools.cache
def normal_quantiles() -> Array:
    """Evenly spaced quantiles times 2^24. Interpolating spares a logarithm, which GPUs round otherwise."""
    count, quantile = 2**CELL_BITS + 1, NormalDist().inv_cdf
    return np.array([round(quantile((i + 0.5) / count) * 2**24) for i in range(count)], np.int32)


def _mix(state: Array) -> Array:
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9
    state = (state ^ state >> 27) * 0x94D049BB133111EB
    return state ^ state >> 31


def _counters(count: int) -> Array:
    return np.arange(1, count + 1, dtype=np.uint64) * GOLDEN


def generate(source: Source, count: int) -> Array:
    random = _mix(_counters(count) + source.key)
    if source.shape is Shape.NORMAL:
        cell, table = random >> 64 - CELL_BITS, normal_quantiles().astype(np.int64)
        draw = (table[cell] << 32) + (table[cell + 1] - table[cell]) * (random & 0xFFFFFFFF).astype(np.int64)
    else:
        draw = random >> 11
    if source.shape in (Shape.NORMAL, Shape.UNIFORM):
        return np.asarray(source.offset + source.scale * draw.astype(np.float64))
    sign = np.where(random & 1, -1.0, 1.0) if source.shape is Shape.SIGNS else 1.0
    return np.where(draw < source.scale, sign, 0.0)


def hash_of(bits: Array) -> int:
    """A sum over the elements, so that a GPU can take them in any order."""
    return int(_mix(_counters(bits.size) + bits.reshape(-1).astype(np.uint64)).sum(dtype=np.uint64))
