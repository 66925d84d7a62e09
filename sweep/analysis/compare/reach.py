"""Whom each pair's verdict reaches, and whether it leaves a part of the base unjudged."""

import numpy as np
import pyarrow as pa

from sweep.analysis.arrays import ABSENT, Flags, at, numbered, reals
from sweep.analysis.compare.matching import Pairs
from sweep.analysis.correctness import State, states
from sweep.analysis.harm import EXPOSURE_CODE, exposure_codes
from sweep.analysis.hunts import has_hunted
from sweep.analysis.speed import Ints, Speeds
from sweep.analysis.verdict import CODE, SCOPE_CODE, Scope, Verdict
from sweep.rows.exposure import Exposure


def exposures(base: pa.Table, new: pa.Table, pairs: Pairs, verdict: Ints) -> Ints:
    """As `EXPOSURE_CODE`: the new plan's, unless the verdict is that the base's plan is gone."""
    before = at(exposure_codes(base["exposure"]), pairs.base, ABSENT)
    after = at(exposure_codes(new["exposure"]), pairs.new, ABSENT)
    best_slowed = (pairs.scope == SCOPE_CODE[Scope.BEST]) & (verdict == CODE[Verdict.SLOWER])
    exposure = np.where((pairs.new == ABSENT) | (verdict == CODE[Verdict.LOST]) | best_slowed, before, after)
    # A framework's user sees a change of speed only between the plans that it runs on both sides.
    unseen = (pairs.verdict == CODE[Verdict.SAME]) & (before != after)
    return np.where(unseen, np.maximum(exposure, EXPOSURE_CODE[Exposure.AUTOTUNE]), exposure)


def unjudged(base: pa.Table, new: pa.Table, pairs: Pairs, speeds: Speeds, effect: float) -> Flags:
    """The pairs whose plan ran in the base, and of which the new side leaves open whether it got worse."""
    before = at(states(base["status"]), pairs.base, State.ABSENT)
    after = at(states(new["status"]), pairs.new, State.ABSENT)
    base_selection, new_selection = np.split(numbered((base, new), "plans"), [base.num_rows])
    tried = (after != State.ABSENT) & (after != State.SKIPPED)
    selection = np.full(int(pairs.unit.max()) + 1, ABSENT)
    selection[pairs.unit[tried]] = new_selection[pairs.new[tried]]
    # A plan that the same search no longer finds is known to be gone. Two hunts are never the same search.
    withdrawn = (pairs.scope == SCOPE_CODE[Scope.PLAN]) & (after == State.ABSENT) & (not has_hunted(new))
    withdrawn &= selection[pairs.unit] == at(base_selection, pairs.base, ABSENT)
    times = at(reals(base["time_us"]), pairs.base, np.nan), at(reals(new["time_us"]), pairs.new, np.nan)
    never_timed = np.isnan(times[0]) & np.isnan(times[1])
    may_be_slower = (speeds.verdict == CODE[Verdict.UNCLEAR]) & ~(speeds.high < 1 + effect)
    not_timed_again = (pairs.verdict == CODE[Verdict.MISSING]) & (after == State.PASSED)
    is_open = (~tried & ~withdrawn) | not_timed_again | (may_be_slower & ~never_timed)
    return np.asarray(is_open & ((before == State.PASSED) | (before == State.FAILED)))
