"""Seeded data. An element's value is a function of a key and of its index, in the order of the dims.

The generator is SplitMix64 used as a counter hash. All that follows it is integer arithmetic or a single
rounded operation, so `cuda/elements.cu` gives the same bits.
"""

import functools
import hashlib
from dataclasses import dataclass
from enum import IntEnum
from statistics import NormalDist

import numpy as np

from sweep.backends.host_memory import Array
from sweep.cases.distribution import Distribution

GOLDEN = 0x9E3779B97F4A7C15
CELL_BITS = 14


class SourceKind(IntEnum):
    NORMAL = 1
    UNIFORM = 2
    BERNOULLI = 3
    SIGNS = 4
    """-1, 0 or 1."""
    WHOLE = 5
    """`UNIFORM`, rounded down."""


@dataclass(frozen=True)
class Source:
    key: int
    kind: SourceKind
    offset: float
    scale: float
    """For `BERNOULLI` and `SIGNS`: how many of 2^53 draws are not zero."""
    factor: float = 1.0
    """Multiplies every value."""


def source_key(*names: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(names).encode()).digest()[:8])


def sign_source(key: int, density: float) -> Source:
    return Source(key, SourceKind.SIGNS, 0.0, density * 2**53)


def whole_source(key: int, lowest: int, highest: int) -> Source:
    return Source(key, SourceKind.WHOLE, float(lowest), (highest - lowest + 1) * 2.0**-53)


def real_source(key: int, distribution: Distribution) -> Source:
    first, last = distribution.parameters[0], distribution.parameters[-1]
    if distribution.kind == "normal":
        return Source(key, SourceKind.NORMAL, first, last * 2.0**-56)
    if distribution.kind == "uniform":
        return Source(key, SourceKind.UNIFORM, first, (last - first) * 2.0**-53)
    return Source(key, SourceKind.BERNOULLI, 0.0, first * 2**53)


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
    if source.kind is SourceKind.NORMAL:
        cell, table = random >> 64 - CELL_BITS, normal_quantiles().astype(np.int64)
        draw = (table[cell] << 32) + (table[cell + 1] - table[cell]) * (random & 0xFFFFFFFF).astype(np.int64)
    else:
        draw = random >> 11
    if source.kind in (SourceKind.BERNOULLI, SourceKind.SIGNS):
        sign = np.where(random & 1, -1.0, 1.0) if source.kind is SourceKind.SIGNS else 1.0
        return source.factor * np.where(draw < source.scale, sign, 0.0)
    values = source.offset + source.scale * draw.astype(np.float64)
    return source.factor * np.asarray(np.floor(values) if source.kind is SourceKind.WHOLE else values)


def hash_of(bits: Array) -> int:
    """A sum over the elements, so that a GPU can take them in any order."""
    return int(_mix(_counters(bits.size) + bits.reshape(-1).astype(np.uint64)).sum(dtype=np.uint64))
