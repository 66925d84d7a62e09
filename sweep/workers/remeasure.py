"""Measure again the plans whose times may differ between versions, or from those of a stored run."""

import itertools
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from sweep.analysis.speed import may_have_changed, needs_more_rounds
from sweep.measure.case_runner import CaseRunner
from sweep.measure.task import Task
from sweep.rows.outcome import Outcome
from sweep.rows.status import Status
from sweep.workers.group import WorkerGroup
from sweep.workers.process import Died

ROUNDS_A_TURN, MOST_ROUNDS = 3, 21
BUDGET_S = 3.0
"""For each case, and for each lane that it waits for: no further turn starts after it."""
FRESH_PROCESSES = 3


@dataclass
class Measured:
    task: Task
    outcomes: list[list[Outcome]]
    """By version."""
    base: list[list[Outcome]] = field(default_factory=list)
    """By version, what the run of `against=` has."""
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    disturbances: defaultdict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By version."""


def _counterparts(outcomes: list[Outcome], by_engine: bool) -> dict[Hashable, Outcome]:
    """The timed plans of one version, under the keys by which a comparison pairs them with another's."""
    timed = [(each, each.plan, each.timing) for each in outcomes if each.plan and each.timing]
    keyed: dict[Hashable, Outcome] = {}
    for outcome, plan, _ in timed:
        keyed[replace(plan.name, knobs=()) if by_engine else plan.name] = outcome
        if plan.is_default:
            keyed["default"] = outcome
    if timed:
        keyed["best"] = min(timed, key=lambda item: item[2].time_us)[0]
    return keyed


def _doubtful(measured: Measured, comparisons: int, by_engine: bool) -> Iterator[tuple[int, Outcome]]:
    versions = [_counterparts(outcomes, by_engine) for outcomes in measured.outcomes]
    for (first, ours), (second, theirs) in itertools.combinations(enumerate(versions), 2):
        for key in ours.keys() & theirs.keys():
            base, new = ours[key].timing, theirs[key].timing
            assert base and new
            has_room = max(len(base.rounds_us), len(new.rounds_us)) < MOST_ROUNDS
            if has_room and needs_more_rounds(base.rounds_us, new.rounds_us, comparisons):
                yield from ((first, ours[key]), (second, theirs[key]))


def remeasure(group: WorkerGroup, batch: list[Measured], comparisons: int, by_engine: bool) -> None:
    deadline = time.monotonic() + BUDGET_S * len(batch) * group.sharing.lanes
    for turn in range(MOST_ROUNDS // ROUNDS_A_TURN):
        by_case = [(each, list(_doubtful(each, comparisons, by_engine))) for each in batch]
        # Going first and going second in turn cancels a drift of the clocks.
        for version in range(len(group.labels))[:: 1 if turn % 2 else -1]:
            for measured, doubtful in by_case:
                if outcomes := [outcome for index, outcome in doubtful if index == version]:
                    _add_rounds(group, version, measured, outcomes)
        if not any(doubtful for _, doubtful in by_case) or time.monotonic() > deadline:
            return


def unlike_base(measured: Measured, version: int, by_engine: bool) -> list[Outcome]:
    bases, news = (_counterparts(side[version], by_engine) for side in (measured.base, measured.outcomes))
    timings = ((new, bases[key].timing, new.timing) for key, new in news.items() if key in bases)
    return [
        each
        for each, base, new in timings
        if base and new and may_have_changed(base.rounds_us, new.rounds_us)
    ]


def remeasure_afresh(group: WorkerGroup, batch: list[Measured], by_engine: bool) -> None:
    """Add rounds from one fresh process after another, for as long as a time is unlike the base's."""
    for _, version in itertools.product(range(FRESH_PROCESSES), range(len(group.labels))):
        due = [(each, outcomes) for each in batch if (outcomes := unlike_base(each, version, by_engine))]
        if due:
            group.supervisor(version).stop_worker()
        for measured, outcomes in due:
            _add_rounds(group, version, measured, outcomes, processes=1)


def _add_rounds(
    group: WorkerGroup, version: int, measured: Measured, doubtful: list[Outcome], processes: int = 0
) -> None:
    """`processes` is 1 in a process that has not timed these plans before."""
    distinct = list({each.plan_name: each for each in doubtful}.values())
    try:
        again = group.supervisor(version).call(CaseRunner.time_again, measured.task, distinct, ROUNDS_A_TURN)
    except Died as death:
        is_excused = death.from_outside or group.supervisor(version).builds.are_deadly(death.compiling)
        culprit = death.step.plan and str(death.step.plan.name)  # A step may have lost its kernels.
        blamed = [each for each in distinct if each.plan_name == culprit and not is_excused]
        message = f"passed, and then {death}" + ", and other plans were being compiled" * bool(
            death.compiling
        )
        again = [replace(each, status=Status.FLAKY, message=message, timing=None) for each in blamed]
    measured.disturbances[version].update(group.disturbances(at_once=True))
    changed, outcomes = {each.plan_name: each for each in again}, measured.outcomes[version]
    for place, earlier in enumerate(outcomes):
        later = outcomes[place] = changed.get(earlier.plan_name, earlier)
        if later.timing and later.timing != earlier.timing:
            timing = replace(later.timing, processes=later.timing.processes + processes)
            outcomes[place] = replace(later, timing=timing)
