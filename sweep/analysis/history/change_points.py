"""Find where series of measurements change for good. Sees only numbers."""

from dataclasses import dataclass

import numpy as np

from sweep.analysis.arrays import ABSENT, Flags
from sweep.analysis.correctness import State, by_status
from sweep.analysis.speed import Ints, Reals, Rounds, Speeds, judge
from sweep.analysis.verdict import CODE, Verdict

_OF_STATUS = [CODE[verdict] for verdict in (Verdict.BROKE, Verdict.FIXED, Verdict.LOST, Verdict.GAINED)]
_OF_SPEED = [CODE[Verdict.SLOWER], CODE[Verdict.FASTER]]


@dataclass(frozen=True)
class ChangePoints:
    """An element a point; `ABSENT` or NaN at a point that is no step."""

    base: Ints
    """The point that it was judged against."""
    judged: Speeds


@dataclass(frozen=True)
class Measurements:
    """An element a point."""

    state: Ints
    extent: Ints
    rounds: Rounds
    prior: Reals
    """The `prior_variance` of its run."""


def count_comparisons(series: Ints, state: Ints) -> int:
    """Every point that was tried is compared with another, but for the first of each series."""
    tried = series[state != State.SKIPPED]
    return len(tried) - len(np.unique(tried))


def find_change_points(
    series: Ints, version: Ints, run: Ints, measured: Measurements, comparisons: int, effect: float
) -> ChangePoints:
    """The points come sorted by series, version and run. `comparisons` counts those of the whole history.

    A version is followed from run to run. Its first point meets the version before it in the nearest
    run, so that two versions that run side by side every night make one step and not one a night.
    """
    size, state, extent, rounds = len(series), measured.state, measured.extent, measured.rounds
    ratio, low, high = np.full((3, size), np.nan)
    steps = ChangePoints(np.full(size, ABSENT), Speeds(ratio, low, high, np.full(size, ABSENT)))
    tried = np.flatnonzero(state != State.SKIPPED)
    if not len(tried):
        return steps
    opens = _changes(series[tried]) | _changes(version[tried])
    chain, starts = np.cumsum(opens) - 1, np.flatnonzero(opens)
    lengths = np.diff(starts, append=len(tried))

    later = starts[~_changes(series[tried])[starts]]
    moment = chain * (run.max() + 1) + run[tried]
    nearest = np.searchsorted(moment, moment[later] - (run.max() + 1), side="right") - 1
    before = np.where(opens, ABSENT, np.roll(tried, 1))
    before[later] = tried[np.maximum(nearest, starts[chain[later] - 1])]

    extents = extent[before], extent[tried]
    verdict = by_status(state[before], state[tried], np.ones(len(tried), dtype=np.bool_), extents)
    stepped = (before != ABSENT) & np.isin(verdict, _OF_STATUS)
    steps.base[tried[stepped]], steps.judged.verdict[tried[stepped]] = before[stepped], verdict[stepped]

    def speeds(base: Ints, new: Ints) -> Speeds:
        priors = measured.prior[base], measured.prior[new]
        return judge(rounds.take(base), rounds.take(new), comparisons, effect, priors=priors)

    def mark(base: Ints, new: Ints, lasting: Flags | bool) -> Flags:
        judged = speeds(base, new)
        found: Flags = np.isin(judged.verdict, _OF_SPEED) & lasting
        steps.base[new[found]] = base[found]
        for kept, part in zip(vars(steps.judged).values(), vars(judged).values(), strict=True):
            kept[new[found]] = part[found]
        return found

    both = later[verdict[later] == CODE[Verdict.SAME]]
    mark(before[both], tried[both], True)

    # Against the point that began the present level and not the last one, so that a slow drift adds up.
    level = np.full(len(starts), ABSENT)
    for place in range(lengths.max()):
        chains = np.flatnonzero(lengths > place)
        chains = chains[state[tried[starts[chains] + place]] == State.PASSED]
        points = tried[starts[chains] + place]
        following = tried[starts[chains] + np.minimum(place + 1, lengths[chains] - 1)]
        level[chains] = np.where(level[chains] == ABSENT, points, level[chains])
        goes_back = speeds(level[chains], following).verdict == CODE[Verdict.SAME]
        moved = mark(level[chains], points, ~goes_back & (steps.base[points] == ABSENT))
        level[chains[moved]] = points[moved]
    return steps


def _changes(values: Ints) -> Flags:
    return np.asarray(np.diff(values, prepend=values[0] - 1) != 0)
