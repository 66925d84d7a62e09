"""Look for a case on which the heuristic lists a failing plan, or defaults to one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from sweep.analysis.faults.evidence import Evidence, pinned_line
from sweep.analysis.harm import EXPOSURE_CODE
from sweep.backends.protocol import Declined, Failed
from sweep.cases.case import Case
from sweep.cases.entry import Entry
from sweep.cases.plan import PlanName
from sweep.errors import CannotRun
from sweep.measure.case_runner import CaseRunner
from sweep.measure.task import Task
from sweep.rows.exposure import Exposure
from sweep.rows.outcome import Outcome
from sweep.rows.status import NOT_RUN
from sweep.triage.shrink.probe_pool import ProbePool
from sweep.triage.target import Target
from sweep.workers.process import Died
from sweep.workers.supervisor import Supervisor

MOST_RUNS, ROUND, FIRST_PLANS = 24, 6, 2


@dataclass(frozen=True)
class Listed:
    case: Case
    plans: tuple[PlanName, ...]
    """A few that the heuristic lists, of the fault's engines."""
    behind: int
    """How many plans that a framework might run come before them."""


class ExposureSearch:
    """Only a plan that was run, and failed as the fault does, raises the exposure."""

    def __init__(
        self, target: Target, engines: set[str], pool: ProbePool, is_fault: Callable[[Outcome], bool]
    ) -> None:
        """With no `engines`, any engine may have the fault."""
        self._target, self._engines, self._pool, self._is_fault = target, engines, pool, is_fault

    def run(
        self, evidence: Evidence, cases: Sequence[Case], timed: bool, deadline: float
    ) -> Iterator[Evidence]:
        """The evidence after each round. Raises CannotRun if the time runs out."""
        answers = self._pool.run([partial(self._ask, case) for case in cases], deadline)
        evidence = replace(evidence, nearby_asked=sum(each is not None for each in answers), nearby_run=0)
        listed = sorted(
            (each for each in answers if each and each.plans), key=lambda each: (each.behind, each.case.flops)
        )
        is_late = None in answers
        for start in range(0, min(len(listed), MOST_RUNS), ROUND):
            some = listed[start : start + ROUND]
            results = self._pool.run([partial(self._measure, each, timed) for each in some], deadline)
            for each, outcomes in zip(some, results, strict=True):
                is_late |= outcomes is None
                has_run = any(outcome.status not in NOT_RUN for outcome in outcomes or ())
                evidence = replace(evidence, nearby_run=evidence.nearby_run + has_run)
                for outcome in filter(self._is_fault, outcomes or ()):
                    evidence = _raised(evidence, each.case, outcome)
            yield evidence
            if evidence.exposure == Exposure.DEFAULT:
                return
        yield evidence
        if is_late:
            raise CannotRun("the time ran out")

    def _ask(self, case: Case, supervisor: Supervisor) -> Listed:
        try:
            return supervisor.call(listed_plans, replace(self._target, case=case), self._engines)
        except Died:
            return Listed(case, (), 0)

    def _measure(self, listed: Listed, timed: bool, supervisor: Supervisor) -> list[Outcome]:
        options = replace(self._target.options, plans=listed.plans)
        return supervisor.measure(Task(Entry(listed.case), self._target.api, timed=timed, options=options))


def listed_plans(runner: CaseRunner, target: Target, engines: set[str]) -> Listed:
    """Runs in the worker. A fault may need a knob, so the plan most like the failing one is taken too."""
    case, names, behind = target.case, list[PlanName](), 0
    with suppress(Declined, Failed):
        builder = runner.context.builder(case, target.api)
        for name in builder.suggested():
            if not engines or str(replace(name, knobs=())) in engines:
                names.append(name)
            elif not names:
                with suppress(Declined):
                    notes = builder.problem.describe(name).notes
                    behind += target.options.shunned_notes.isdisjoint(notes) and not case.objection_to(notes)
    knobs = set(target.plan.name.knobs if target.plan else ())
    likest = sorted(names, key=lambda name: -len(knobs.intersection(name.knobs)))
    return Listed(case, tuple(dict.fromkeys([*names[:FIRST_PLANS], *likest[:1]])), behind)


def _raised(evidence: Evidence, case: Case, outcome: Outcome) -> Evidence:
    if (plan := outcome.plan) is None:
        return evidence
    before = EXPOSURE_CODE.get(evidence.exposure, 0), evidence.exposed_rank or 0
    if (EXPOSURE_CODE[plan.exposure], plan.heuristic_rank or 0) >= before:
        return evidence
    line = pinned_line(case.spec, outcome.plan_name)
    return replace(evidence, exposure=str(plan.exposure), exposed_case=line, exposed_rank=plan.heuristic_rank)
