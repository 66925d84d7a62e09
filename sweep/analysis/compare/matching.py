"""Decide which row of the base meets which row of the new, and in which scope."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import ABSENT, Flags, among, at, best_of_each, flags, numbered, reals
from sweep.analysis.correctness import NO_VERDICT, Extent, State, by_status, extents, passed_by_chance, states
from sweep.analysis.hunts import has_hunted
from sweep.analysis.speed import Ints
from sweep.analysis.verdict import CODE, SCOPE_CODE, Scope, Verdict
from sweep.cases.plan import NO_PLAN
from sweep.rows.status import Status


@dataclass(frozen=True)
class Pairs:
    """An element a comparison."""

    base: Ints
    new: Ints
    """Row numbers, or `ABSENT`."""
    unit: Ints
    """Equal for the pairs of one case on one API and GPU model."""
    scope: Ints
    verdict: Ints
    """By status alone."""

    def take(self, index: Ints | Flags) -> Self:
        return type(self)(*(part[index] for part in vars(self).values()))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


def pins(rows: pa.Table) -> Flags:
    """The rows that run in place of the heuristic's pick."""
    return flags(rows["is_pinned"]) & among(rows["plans"], ["default"])


def defaults(rows: pa.Table, unit: Ints, units: int) -> Ints:
    """Each unit's row for the heuristic's pick. Where several claim it, a plan that ran has it."""
    state = states(rows["status"])
    ran = (state == State.PASSED) | (state == State.FAILED)
    unfit = np.where(among(rows["plan"], [NO_PLAN]), 1, np.where(ran, 0, 2))
    return best_of_each(unit, np.flatnonzero(flags(rows["is_default"]) & ~pins(rows)), unfit, units)


class _Side:
    def __init__(self, rows: pa.Table, unit: Ints, units: int, plan: Ints, selection: Ints) -> None:
        self.rows, self.unit, self.units, self.plan = rows, unit, units, plan
        self.state, self.extent = states(rows["status"]), extents(rows)
        self.varies = among(rows["status"], [Status.NONDETERMINISTIC])
        self.default = defaults(rows, unit, units)
        if has_hunted(rows):  # The row of a default that was not compiled would hide that plan's counterpart.
            self.default[self.state_at(self.default) == State.SKIPPED] = ABSENT
        self.stands_for_case = pins(rows) | self.marked(self.default)
        self.selection = np.full(units, ABSENT)
        self.selection[unit] = selection

    def marked(self, rows: Ints) -> Flags:
        marks = np.zeros(len(self.unit), dtype=np.bool_)
        marks[rows[rows != ABSENT]] = True
        return marks

    def count(self, marks: Flags) -> Ints:
        return np.bincount(self.unit[marks], minlength=self.units)

    def state_at(self, rows: Ints) -> Ints:
        return at(self.state, rows, State.ABSENT)

    def best(self) -> Ints:
        """Each unit's fastest correct plan; without one, the row that says why."""
        by_state = np.select(
            [self.state == State.SKIPPED, self.state == State.DECLINED], [1e301, 1e302], np.inf
        )
        times = np.nan_to_num(reals(self.rows["time_us"]), nan=1e300)
        cost = np.where(self.state == State.PASSED, times, by_state)
        return best_of_each(self.unit, np.arange(len(cost)), cost, self.units)


def match(base_rows: pa.Table, new_rows: pa.Table) -> Pairs:
    both = (base_rows, new_rows)
    unit = numbered(both, "case_id", "api", "gpu_name")
    plan, selection = numbered(both, "plan"), numbered(both, "plans")
    units, cut = int(unit.max()) + 1, base_rows.num_rows
    plan += unit * (plan.max() + 1)
    base = _Side(base_rows, unit[:cut], units, plan[:cut], selection[:cut])
    new = _Side(new_rows, unit[cut:], units, plan[cut:], selection[cut:])

    picked = (base.default != ABSENT) & (new.default != ABSENT)
    default = _pairs(base, new, base.default[picked], new.default[picked], Scope.DEFAULT)
    hunted = has_hunted(*both)
    told = default + _plan_pairs(base, new, default, by_engine=not hunted)
    told = _allowing_for_luck(base, new, _allowing_for_untried(base, new, told) if hunted else told)
    pairs = told if hunted else told + _best_pairs(base, new, told)
    return pairs.take(pairs.verdict != NO_VERDICT)


def _pairs(base: _Side, new: _Side, base_row: Ints, new_row: Ints, scope: Scope) -> Pairs:
    unit = np.maximum(at(base.unit, base_row, ABSENT), at(new.unit, new_row, ABSENT))
    extent = at(base.extent, base_row, Extent.UNKNOWN), at(new.extent, new_row, Extent.UNKNOWN)
    whole_case = np.full(len(unit), scope != Scope.PLAN)
    verdict = by_status(base.state_at(base_row), new.state_at(new_row), whole_case, extent)
    return Pairs(base_row, new_row, unit, np.full(len(unit), SCOPE_CODE[scope]), verdict)


def _allowing_for_untried(base: _Side, new: _Side, pairs: Pairs) -> Pairs:
    """With a hunt, a failure is a change only if the other side had the chance to show it."""

    def untried(side: _Side, rows: Ints, other: _Side, others: Ints) -> Flags:
        state = side.state_at(rows)
        untimed = (state == State.PASSED) & np.isnan(at(reals(side.rows["time_us"]), rows, np.nan))
        needs_timing = at(other.varies | (other.extent == Extent.IN_REPLAY), others, False)
        return np.asarray((state == State.ABSENT) | (state == State.SKIPPED) | (untimed & needs_timing))

    found = (pairs.verdict == CODE[Verdict.BROKE]) & untried(base, pairs.base, new, pairs.new)
    missing = (pairs.verdict == CODE[Verdict.FIXED]) & untried(new, pairs.new, base, pairs.base)
    verdict = np.select([found, missing], [CODE[Verdict.FOUND], CODE[Verdict.MISSING]], pairs.verdict)
    return replace(pairs, verdict=verdict)


def _allowing_for_luck(base: _Side, new: _Side, pairs: Pairs) -> Pairs:
    began_to_vary = at(new.varies, pairs.new, False) & (base.state_at(pairs.base) == State.PASSED)
    began_to_vary &= pairs.verdict != CODE[Verdict.FOUND]
    if not began_to_vary.any():
        return pairs
    was_lucky = began_to_vary & np.isin(pairs.base, passed_by_chance(base.rows, pairs.base[began_to_vary]))
    return replace(pairs, verdict=np.where(was_lucky, CODE[Verdict.STILL_FAILING], pairs.verdict))


def _plan_pairs(base: _Side, new: _Side, default: Pairs, by_engine: bool) -> Pairs:
    """Each plan with its counterpart, less what the default scope has told."""
    base_row, new_row = _counterparts(base, new, by_engine)
    base_told, new_told = at(base.marked(default.base), base_row, 0), at(new.marked(default.new), new_row, 0)
    base_failed, new_failed = base.state_at(base_row) == State.FAILED, new.state_at(new_row) == State.FAILED
    told = (
        ((base_told | (base_row == ABSENT)) & (new_told | (new_row == ABSENT)))
        | (new_told & new_failed)
        | (base_told & base_failed & ~new_failed)
    )
    # Pins, and a default that only one side has, are matched by name and speak for their case.
    standing = at(base.stands_for_case, base_row, 0) | at(new.stands_for_case, new_row, 0)
    standing &= ~base_told & ~new_told
    rest = ~standing & ~told
    return _pairs(base, new, base_row[standing], new_row[standing], Scope.DEFAULT) + _pairs(
        base, new, base_row[rest], new_row[rest], Scope.PLAN
    )


def _counterparts(base: _Side, new: _Side, by_engine: bool) -> tuple[Ints, Ints]:
    """Every row once: with the plan of its name, else under `plans=engines` of its engine, else alone."""
    partner = np.full(len(base.unit), ABSENT)
    _, base_row, new_row = np.intersect1d(base.plan, new.plan, return_indices=True)
    partner[base_row] = new_row
    if by_engine and any(among(side.rows["plans"], ["engines"]).any() for side in (base, new)):
        engine = numbered((base.rows, new.rows), "engine")
        engine += np.concatenate([base.unit, new.unit]) * (engine.max() + 1)
        base_engine, new_engine = np.split(engine, [len(partner)])
        while True:  # An engine may have several rows: the default's, a blocked one, its own.
            base_left, new_left = _left(base, partner != ABSENT), _left(new, new.marked(partner))
            _, base_row, new_row = np.intersect1d(
                base_engine[base_left], new_engine[new_left], return_indices=True
            )
            if not len(base_row):
                break
            partner[base_left[base_row]] = new_left[new_row]
    alone = np.flatnonzero(~new.marked(partner))
    return np.append(np.arange(len(partner)), np.full(len(alone), ABSENT)), np.append(partner, alone)


def _left(side: _Side, taken: Flags) -> Ints:
    """The rows of engines that still lack a counterpart: those that ran first, led by the default."""
    rows = np.flatnonzero(~taken & flags(pc.is_valid(side.rows["engine"])))
    return rows[np.lexsort((~side.stands_for_case[rows], side.state[rows] >= State.DECLINED))]


def _best_pairs(base: _Side, new: _Side, told: Pairs) -> Pairs:
    """The fastest correct plans, where both sides had the same choice and this says something more."""
    units = np.flatnonzero(base.selection == new.selection)
    best = _pairs(base, new, base.best()[units], new.best()[units], Scope.BEST)
    base_passed, new_passed = base.state == State.PASSED, new.state == State.PASSED
    others = base.count(base_passed & ~base.stands_for_case) + new.count(new_passed & ~new.stands_for_case)
    one_plan = (base.count(base_passed) + new.count(new_passed))[units] == 2
    one_plan &= base.plan[best.base] == new.plan[best.new]

    def untold(verdict: Verdict, alike: Verdict) -> Flags:
        elsewhere = told.unit[np.isin(told.verdict, [CODE[verdict], CODE[alike]])]
        return np.asarray((best.verdict == CODE[verdict]) & ~np.isin(units, elsewhere))

    timed = (best.verdict == CODE[Verdict.SAME]) & (others[units] > 0) & ~one_plan
    return best.take(timed | untold(Verdict.LOST, Verdict.BROKE) | untold(Verdict.GAINED, Verdict.FIXED))
