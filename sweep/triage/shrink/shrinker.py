"""Reduce a failing case on a device, within a time limit."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sweep.analysis.findings.symptoms import symptom_of
from sweep.cases.case import Case
from sweep.errors import CannotRun
from sweep.measure.case_runner import CaseRunner
from sweep.rows.outcome import Outcome
from sweep.rows.status import DEADLY, Status
from sweep.triage.shrink.probe_pool import ProbePool
from sweep.triage.shrink.search import Search
from sweep.triage.shrink.variations import VariationResult, varied_targets
from sweep.triage.target import Sighting, Target, outcome_text, worst_outcome
from sweep.workers.process import Died
from sweep.workers.supervisor import Supervisor

SEARCH_SHARE, VARIATION_SHARE = 0.75, 0.92
"""Of the time limit, by when each must be over. What remains is for confirming and for closing."""
PROBE_LIMIT_S, PROBE_LIMIT_FACTOR = 15.0, 5
"""A smaller case gets so long, or so many times the first one's time, unless a hang is what is sought."""


@dataclass(frozen=True)
class Shrunk:
    target: Target
    outcome: Outcome
    """Of `target`, in a fresh process."""
    probes: int
    is_minimal: bool
    """No single step from it fails the same way."""
    is_late: bool
    answers: list[VariationResult]


def probe(target: Target, timed: bool, supervisor: Supervisor) -> Outcome:
    """Like `Target.measure`, but a crash costs one death: neither it nor its `replay_only` is confirmed."""
    try:
        return worst_outcome(supervisor.call(CaseRunner.measure, replace(target.task(timed), careful=True)))
    except Died as death:
        if death.from_outside:
            return target.measure(supervisor, timed)
        return Outcome(death.step.plan, death.status, str(death), replay_only=death.step.replays or None)


def _marks(outcome: Outcome, in_replay: bool) -> tuple[object, ...]:
    """What two outcomes of one fault share."""
    if in_replay:  # It may crash, hang or be wrong. But after an `error` the result may well have been right.
        return outcome.plan_name, outcome.replay_only, outcome.status is Status.ERROR
    return (
        outcome.plan_name,
        outcome.status,
        outcome.fault_buffer,
        symptom_of(outcome.status, outcome.message),
    )


def _afresh(target: Target, timed: bool, supervisor: Supervisor) -> Outcome:
    """An earlier probe may have left the worker's memory in any state."""
    supervisor.stop_worker()
    return probe(target, timed, supervisor)


class Shrinker:
    def __init__(
        self,
        target: Target,
        pool: ProbePool,
        limit_s: float,
        start: float,
        mark: Callable[[Outcome], object] = lambda _: None,
    ) -> None:
        """`mark` gives something more that a smaller case must share with the first."""
        self._target, self._pool, self._limit_s, self._start = target, pool, limit_s, start
        self._mark = mark
        self.first, self.timed, seconds = pool.submit(self._first).result()
        """What the case does before it is reduced."""
        self._target = target = target.pinned(self.first.outcome)
        timeout_s = target.options.timeout_s
        if self.first.outcome.status is not Status.TIMEOUT:
            timeout_s = min(timeout_s, max(PROBE_LIMIT_S, PROBE_LIMIT_FACTOR * seconds))
        self._options = replace(target.options, timeout_s=timeout_s)

    def _first(self, supervisor: Supervisor) -> tuple[Sighting, bool, float]:
        """Probes are timed only if it takes the repeats of a timing to show the failure."""
        origin, start = supervisor.origin(), time.monotonic()
        outcome = probe(self._target, False, supervisor)
        if timed := outcome.status is Status.PASSED:
            outcome = probe(self._target, True, supervisor)
        seconds = time.monotonic() - start
        if outcome.replay_only and outcome.status in DEADLY:
            outcome = self._target.pinned(outcome).measure(supervisor)  # Plain repeats may die too.
        return Sighting(outcome, origin), timed, seconds

    def _is_same(self, outcome: Outcome) -> bool:
        first = self.first.outcome
        is_alike = _marks(outcome, bool(first.replay_only)) == _marks(first, bool(first.replay_only))
        return is_alike and self._mark(outcome) == self._mark(first)

    def _is_alike(self, varied: Outcome | None) -> bool:
        """A variation may have another plan."""
        return varied is not None and self._is_same(replace(varied, plan=self.first.outcome.plan))

    def _probe(self, targets: Sequence[Target], share: float) -> list[Outcome | None]:
        works = [partial(probe, replace(each, options=self._options), self.timed) for each in targets]
        return self._pool.run(works, self._start + share * self._limit_s)

    def _fails(self, cases: Sequence[Case]) -> list[bool | None]:
        outcomes = self._probe([replace(self._target, case=case) for case in cases], SEARCH_SHARE)
        return [None if outcome is None else self._is_same(outcome) for outcome in outcomes]

    def run(self, reached: Callable[[Case], None]) -> Shrunk:
        if self.first.outcome.status is Status.FLAKY:
            raise CannotRun(
                "a case that fails only now and then cannot be shrunk: a pass would prove nothing"
            )
        search = Search(self._target.case, self._fails, reached)
        is_done = search.run()
        for case in reversed(search.trail):
            target = replace(self._target, case=case)
            confirming = self._pool.submit(partial(_afresh, target, self.timed))
            variations = varied_targets(target)
            outcomes = self._probe([varied for _, varied in variations], VARIATION_SHARE)
            if self._is_same(outcome := confirming.result()):
                answers = [
                    VariationResult(variation, seen.status if seen else None, self._is_alike(seen))
                    for (variation, _), seen in zip(variations, outcomes, strict=True)
                ]
                is_minimal = is_done and case == search.trail[-1]
                return Shrunk(target, outcome, len(search.known) - 1, is_minimal, not is_done, answers)
        raise CannotRun(f"the case did not fail the same way in a fresh process: {outcome_text(outcome)}")
