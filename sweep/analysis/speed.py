"""Say whether two sets of timed rounds differ. docs/statistics.md explains the method.

Workers import this module, so it needs NumPy alone. Times are in microseconds; all else is in
natural logarithms, where 0.01 is about 1%.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sweep.analysis.verdict import CODE, Verdict
from sweep.errors import UserError

EFFECT = 0.05
"""The smallest change of interest."""
RESOLUTION_US = 0.2
"""A change below this is of no interest either, however short the kernel."""
CONFIDENCE = 0.90
"""Of the interval. `same` needs both of its ends, so each is a one-sided test at 5%."""
FALSE_ALARMS = 0.05
"""The chance of any false `slower` or `faster`, shared among all comparisons."""
PRIOR_SPREAD = 0.012
PRIOR_ROUNDS = 3
"""Rounds are taken to scatter by `PRIOR_SPREAD`, as if this many had shown it, on top of what they show."""
POOLED_PLANS = 30
POOLED_FACTOR = 3.0
"""For noisy machines: with this many plans, that spread is at least this multiple of the median plan's."""
USUAL_OFFSET = 0.006
"""Standard deviation of the offset between two processes, which rounds cannot average out."""
TAIL_OFFSET = 0.015
TAIL_OFFSET_US = 0.04
"""That offset has heavy tails. An alarm must clear a normal offset as wide as these two together."""
SMALLEST_CALLED = 2 * TAIL_OFFSET
"""No smaller change is ever called `slower` or `faster`, however small the effect of interest."""
FEWEST_ROUNDS = 2
"""A side with fewer is never called `slower` or `faster`."""
CONFIRMING_ROUNDS = 8
"""Workers measure an apparent change until it rests on this many rounds a side."""
UNCONFIRMED_US = 0.9
"""Short kernels can hold a slow state through all of a few rounds, and it costs up to this."""
SECOND_SPEED = 0.3
"""A round that is up to this much slower than the median may show a second speed. Beyond it was disturbed."""

_INTERVAL_Z = statistics.NormalDist().inv_cdf((1 + CONFIDENCE) / 2)

Reals = NDArray[np.float64]
Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Rounds:
    """What the rounds of many plans come to: an element a plan. NaN where a plan has none."""

    count: Ints
    centre: Reals
    variance: Reals
    fast: Reals
    """The lower quartile; the fastest of up to four rounds."""
    slow: Reals
    """The upper quartile; the slowest of up to three rounds."""
    fastest: Reals
    """The fastest sample, or round where the samples are not given."""
    slowest: Reals
    """The slowest round that may show a second speed."""

    @classmethod
    def of(cls, plans: Sequence[Sequence[float]]) -> Self:
        values = np.array([value for rounds in plans for value in rounds], dtype=np.float64)
        return cls.of_flat(values, np.array([len(rounds) for rounds in plans], dtype=np.int64))

    @classmethod
    def of_flat(cls, values_us: Reals, counts: Ints) -> Self:
        """From every plan's rounds laid end to end. Values that are no time are left out."""
        usable = np.isfinite(values_us) & (values_us > 0)
        if not usable.all():
            owners = np.repeat(np.arange(len(counts)), counts)
            values_us, counts = values_us[usable], np.bincount(owners[usable], minlength=len(counts))
        starts = np.cumsum(counts) - counts
        figures = np.full((6, len(counts)), np.nan)
        for count in np.unique(counts[counts > 0]):
            plans = np.flatnonzero(counts == count)
            figures[:, plans] = _figures(np.log(values_us[starts[plans, None] + np.arange(count)]))
        return cls(counts, *figures)

    def with_fastest(self, samples_us: Reals) -> Self:
        """Given each plan's fastest sample, or NaN."""
        logs = np.log(np.where(samples_us > 0, samples_us, np.nan))
        return replace(self, fastest=np.fmin(self.fastest, logs))

    def take(self, index: Ints) -> Self:
        parts = (self.centre, self.variance, self.fast, self.slow, self.fastest, self.slowest)
        return type(self)(self.count[index], *(part[index] for part in parts))


@dataclass(frozen=True)
class Speeds:
    """New time over base, with its interval and its verdict's `CODE`. NaN where a side has no rounds."""

    ratio: Reals
    low: Reals
    high: Reals
    verdict: Ints


def check_effect(effect: float) -> None:
    if not 0 < effect < 1:
        raise UserError(f"the smallest effect must lie between 0 and 1, such as 0.05 for 5%; got {effect}")


def judge(
    base: Rounds,
    new: Rounds,
    comparisons: int,
    effect: float = EFFECT,
    wander: Reals | float = 0.0,
    priors: tuple[Reals, Reals] | None = None,
) -> Speeds:
    """Judge each plan of `new` against the one at the same place in `base`.

    `wander` is how far its time is known to move from run to run with nothing changed. `priors` give
    each plan's `prior_variance`, for sides that hold plans of several runs or only some plans of a run.
    """
    change = new.centre - base.centre
    size = np.abs(change)
    shorter_us = np.exp(np.minimum(base.centre, new.centre))
    margin = np.log1p(np.maximum(effect, RESOLUTION_US / shorter_us))
    base_count, new_count = np.maximum(base.count, 1), np.maximum(new.count, 1)
    seen = _of_median(base.variance, base_count) + _of_median(new.variance, new_count)
    base_prior, new_prior = priors or (prior_variance(base), prior_variance(new))
    unseen = _unseen(base_prior, base_count) + _unseen(new_prior, new_count)
    reach = _reach(seen + unseen)

    z = -statistics.NormalDist().inv_cdf(FALSE_ALARMS / 2 / max(comparisons, 1))
    # Student's t over z, to first order: a scatter seen in a few rounds may be far too small.
    widening = 1 + (z * z + 1) / (4 * (base_count + new_count))
    offset = np.hypot(TAIL_OFFSET, TAIL_OFFSET_US / shorter_us)
    noise = z * np.sqrt(seen * widening**2 + unseen + offset**2)
    gap = np.minimum(np.where(change > 0, _gap(base, new), _gap(new, base)), size - wander)
    is_confirmed = np.where(change > 0, new.count, base.count) >= CONFIRMING_ROUNDS
    enough = np.minimum(base.count, new.count) >= FEWEST_ROUNDS
    enough &= is_confirmed | (shorter_us * np.expm1(size) > UNCONFIRMED_US)
    changed = enough & (size >= np.maximum(margin, noise)) & (gap > margin / 2)

    verdict = np.select(
        [changed & (change > 0), changed, size + reach < margin],
        [CODE[Verdict.SLOWER], CODE[Verdict.FASTER], CODE[Verdict.SAME]],
        CODE[Verdict.UNCLEAR],
    )
    return Speeds(np.exp(change), np.exp(change - reach), np.exp(change + reach), verdict)


def needs_more_rounds(base: Sequence[float], new: Sequence[float], comparisons: int) -> bool:
    """Whether the verdict is `unclear`, or is a change that rests on few rounds. The caller sets a limit."""
    verdict = _verdict(base, new, comparisons)
    if verdict == CODE[Verdict.SAME]:
        return False
    return verdict == CODE[Verdict.UNCLEAR] or min(len(base), len(new)) < CONFIRMING_ROUNDS


def may_have_changed(base: Sequence[float], new: Sequence[float]) -> bool:
    """Whether the medians lie apart, and the rounds do not rule a change out."""
    is_apart = abs(math.log(statistics.median(new) / statistics.median(base))) >= SMALLEST_CALLED
    return is_apart and _verdict(base, new, 1) != CODE[Verdict.SAME]


def _verdict(base: Sequence[float], new: Sequence[float], comparisons: int) -> int:
    if _plainly_same(base, new):
        return CODE[Verdict.SAME]
    return int(judge(Rounds.of([base]), Rounds.of([new]), comparisons).verdict[0])


def _gap(faster: Rounds, slower: Rounds) -> Reals:
    """The medians of a plan with two speeds can differ by luck, and then the rounds overlap.

    A side with few rounds may have had nothing but luck, so the other must not have matched it even once.
    Until the slower side has been measured again, the other's slowest round must not have that very speed.
    """
    from_slowest = np.where(slower.count < CONFIRMING_ROUNDS, np.abs(slower.centre - faster.slowest), np.inf)
    to_fastest = np.where(faster.count < CONFIRMING_ROUNDS, slower.fastest - faster.centre, np.inf)
    return np.minimum(slower.fast - faster.slow, np.minimum(to_fastest, from_slowest))


def _figures(logs: Reals) -> tuple[Reals, ...]:
    """The fields of `Rounds` after `count`, for plans that have equally many."""
    logs = np.sort(logs, axis=1)
    count = logs.shape[1]
    centre = (logs[:, (count - 1) // 2] + logs[:, count // 2]) / 2
    squares = np.sort((logs - centre[:, None]) ** 2, axis=1)
    # The furthest round, and one in eight, count as no further out than the next.
    kept = max(count - max(1, count // 8), 1)
    variance = np.minimum(squares, squares[:, kept - 1 : kept]).sum(axis=1) / max(count - 1, 1)
    slowest = np.where(logs <= centre[:, None] + SECOND_SPEED, logs, -np.inf).max(axis=1)
    return centre, variance, logs[:, (count - 1) // 4], logs[:, count - 1 - count // 4], logs[:, 0], slowest


def _of_median(variance: Any, count: Any) -> Any:
    """From that of one round. A median of two is a mean; one of many varies pi/2 times as much."""
    return variance / count * (1 + (count > 2) * (math.pi / 2 - 1))


def prior_variance(rounds: Rounds) -> float:
    """The variance to expect of a plan's rounds, whatever they show."""
    shown = rounds.variance[rounds.count > 1]
    pooled = POOLED_FACTOR**2 * float(np.median(shown)) if len(shown) >= POOLED_PLANS else 0.0
    return max(PRIOR_SPREAD**2, pooled)


def _unseen(prior: Any, count: Any) -> Any:
    """The variance of a median that is due to scatter which so few rounds may have missed."""
    return _of_median(prior * PRIOR_ROUNDS / (PRIOR_ROUNDS + count - 1), count)


def _reach(variance: Any) -> Any:
    """Half the interval's width."""
    return _INTERVAL_Z * (variance + USUAL_OFFSET**2) ** 0.5


def _plainly_same(base: Sequence[float], new: Sequence[float]) -> bool:
    """The test for `same` without NumPy's overhead. It forgives no stray round, so it is the stricter."""
    centres, variance = [], 0.0
    for rounds in (base, new):
        count = len(rounds)
        if count < FEWEST_ROUNDS or min(rounds) <= 0:
            return False
        logs = [math.log(value) for value in rounds]
        centre = statistics.median(logs)
        centres.append(centre)
        variance += _of_median(sum((log - centre) ** 2 for log in logs) / (count - 1), count)
        variance += _unseen(PRIOR_SPREAD**2, count)
    return bool(abs(centres[1] - centres[0]) + _reach(variance) < math.log1p(EFFECT))
