"""How many calls, samples and rounds a timing takes. Sees only numbers."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from sweep.measure.options import Options

SAMPLE_US = 120.0
"""A sample should last this long, so that the few microseconds between two events hardly count."""
MOST_CALLS = 12
OVERHEAD_US, MOST_BIAS = 3.0, 0.005
"""What a sample costs besides its calls, and the share of a time that a wrong count of calls may add."""
CHECK_OVERHEAD_US = 5.0
"""How much longer a checked launch takes than a call in a sample."""
SHORT_US, LONG_US, VERY_LONG_US = 250.0, 1000.0, 3000.0
FIRST_ROUNDS, MOST_ROUNDS = 3, 7
SHORT_ROUNDS = 4
"""Many short kernels have two speeds, and three rounds are too often all of the same one."""
AGREEMENT = 0.015


@dataclass(frozen=True)
class Schedule:
    calls: int
    warm_up: int
    samples: tuple[int, ...]
    """For each of the first rounds."""
    is_fixed: bool


def schedule(call_us: float, options: Options) -> Schedule:
    calls = options.num_in_step or min(MOST_CALLS, math.ceil(SAMPLE_US / max(call_us, 1.0)))
    warm_up = int(call_us < LONG_US) if options.warm_up is None else options.warm_up
    if options.num_test:
        rounds = min(options.num_test, FIRST_ROUNDS)
        samples = tuple(len(range(i, options.num_test, rounds)) for i in range(rounds))
        return Schedule(calls, warm_up, samples, True)
    if call_us < SHORT_US:
        return Schedule(calls, warm_up, (2,) * SHORT_ROUNDS, False)
    return Schedule(calls, warm_up, (1,) * (FIRST_ROUNDS if call_us < VERY_LONG_US else 2), False)


def further_rounds(done: int) -> range:
    """Their numbers. They make the count odd, so that the median is a round."""
    return range(done, done + 3 - done % 2)


def suits(used: Schedule, time_us: float, options: Options) -> bool:
    """Whether a schedule that rested on a guess gave the time that the right one would have."""
    right = schedule(time_us, options)
    bias_us = OVERHEAD_US * abs(1 / used.calls - 1 / right.calls)
    is_near = abs(used.calls - right.calls) <= 1 or bias_us <= MOST_BIAS * time_us
    return is_near and (used.warm_up >= right.warm_up or time_us > LONG_US / 2)


def is_settled(rounds_us: Sequence[float]) -> bool:
    """Whether the median is known: the rounds on either side of it agree."""
    ordered, middle = sorted(rounds_us), len(rounds_us) // 2
    spread = ordered[min(middle + 1, len(ordered) - 1)] - ordered[middle - 1]
    return len(ordered) >= MOST_ROUNDS or spread <= AGREEMENT * statistics.median(ordered)
