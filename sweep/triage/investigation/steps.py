"""The steps of one fault's investigation. They run in a process of their own: see `isolated.py`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from sweep.analysis.faults.evidence import FAILS, FAILS_ON_OTHERS, PASSES, Evidence
from sweep.analysis.faults.run_cases import ANY_ENGINE
from sweep.analysis.known_faults import KNOWN_FAULT_COLUMNS, known_faults_of
from sweep.analysis.versions import version_order
from sweep.errors import CannotRun, UserError
from sweep.ops.one_line import parse_entry
from sweep.rows.exposure import Exposure
from sweep.rows.outcome import Outcome
from sweep.rows.status import DEADLY, Status
from sweep.triage.investigation.assignment import (
    EXPOSURE,
    REPEAT,
    SCRIPT,
    SHRINK,
    VERSIONS,
    Assignment,
    seen_on,
    symptom_seen,
    why_no_script,
)
from sweep.triage.investigation.condition import condition_after
from sweep.triage.investigation.exposure import ExposureSearch
from sweep.triage.investigation.nearby import nearby_cases
from sweep.triage.investigation.script_run import script_failure
from sweep.triage.repro.script import script_for
from sweep.triage.shrink.probe_pool import ProbePool, usual_workers
from sweep.triage.shrink.shrinker import Shrinker, probe
from sweep.triage.shrink.variations import axes_in_words
from sweep.triage.target import Sighting, Target, described, outcome_text
from sweep.wording import one_line
from sweep.workers.process import Died

SHRUNK_BY, EXPOSED_BY, CONFIRMED_BY = 0.55, 0.65, 0.9
"""Shares of the time limit, by when each step must be over."""
LEAST_HANG_S, HANG_SHARE = 5.0, 0.1
"""Probes wait for a hang several times, so each gets only a share of the time limit."""
LEAST_BESIDE_HANG_S = 20.0
"""The script's wait for a hang is left out if the other steps would then have less."""


class Investigation:
    def __init__(self, assignment: Assignment, limit_s: float, keep: Callable[[Evidence], None]) -> None:
        """`keep` is given the evidence whenever it has grown."""
        self._has_time_for_hang = limit_s - assignment.hang_wait_s >= LEAST_BESIDE_HANG_S
        limit_s -= assignment.hang_wait_s if self._has_time_for_hang else 0
        self._assignment, self._limit_s, self._keep = assignment, limit_s, keep
        self._start, self._evidence = time.monotonic(), assignment.evidence
        self._target = assignment.target
        self._sighting: Sighting | None = None
        self._symptoms, self._timed = set(assignment.signature.symptoms), False
        if self._evidence.status == Status.TIMEOUT:
            timeout_s = min(self._target.options.timeout_s, max(LEAST_HANG_S, HANG_SHARE * limit_s))
            self._target = replace(self._target, options=replace(self._target.options, timeout_s=timeout_s))

    def run(self) -> None:
        with ProbePool(self._target, usual_workers(self._target)) as pool:
            shrinker = None
            with self._step(REPEAT):
                shrinker = self._repeat(pool)
            if shrinker:
                with self._step(SHRINK):
                    self._shrink(shrinker, pool)
                with self._step(EXPOSURE):
                    self._expose(pool)
        if not shrinker:
            self._know(left=dict.fromkeys(self._evidence.left, self._evidence.left[REPEAT]))
            return
        with self._step(SCRIPT):
            self._confirm()
        with self._step(VERSIONS):
            self._try_versions()

    def _know(self, **changes: Any) -> None:
        self._evidence = replace(self._evidence, **changes)
        self._keep(self._evidence)

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        try:
            yield
        except (CannotRun, UserError, Died) as error:
            self._know(left=self._evidence.left | {name: one_line(str(error), 400)})
        else:
            self._know(left={step: why for step, why in self._evidence.left.items() if step != name})

    def _by(self, share: float) -> float:
        return self._start + share * self._limit_s

    def _scripted(self) -> Target:
        """Without the probes' short wait for a hang."""
        return replace(self._target, options=self._assignment.target.options)

    def _is_fault(self, outcome: Outcome) -> bool:
        return symptom_seen(outcome) in self._symptoms

    def _adopt(self, sighting: Sighting, pool: ProbePool) -> None:
        target, outcome = self._target.pinned(sighting.outcome), sighting.outcome
        if outcome.plan and outcome.status in DEADLY:
            with suppress(Died):
                plan = pool.submit(lambda supervisor: supervisor.call(described, target)).result()
                target = replace(target, plan=plan or target.plan)
        self._target, self._sighting = target, sighting
        versions = dict(self._evidence.versions)
        if target.case.spec != self._evidence.case:
            versions = {
                label: FAILS_ON_OTHERS for label, was in versions.items() if was in (FAILS, FAILS_ON_OTHERS)
            }
        self._evidence = seen_on(self._evidence, self._scripted(), sighting)
        self._know(
            is_repeated=True, did_not_repeat=False, versions=versions | {self._assignment.label: FAILS}
        )

    def _repeat(self, pool: ProbePool) -> Shrinker:
        shrinker = Shrinker(self._target, pool, SHRUNK_BY * self._limit_s, self._start, symptom_seen)
        outcome, self._timed = shrinker.first.outcome, shrinker.timed
        if not self._is_fault(outcome):
            self._know(did_not_repeat=True)
            raise CannotRun(f"it did not fail that way in a fresh process ({outcome_text(outcome)})")
        self._adopt(shrinker.first, pool)
        return shrinker

    def _shrink(self, shrinker: Shrinker, pool: ProbePool) -> None:
        if shrinker.first.outcome.status is Status.FLAKY:  # A pass would prove nothing, tonight or later.
            return
        shrunk = shrinker.run(lambda _: None)
        case = shrunk.target.case
        self._target = replace(self._target, case=case)
        self._adopt(Sighting(shrunk.outcome, shrinker.first.origin), pool)
        self._know(
            is_minimal=shrunk.is_minimal,
            needs=tuple(case.operation.needs(case)),
            axes=tuple(axes_in_words(shrunk.answers)),
            condition=condition_after(shrunk, self._assignment.signature),
            resembles=self._catalogue_entry(),
        )
        if shrunk.is_late:
            raise CannotRun("the time ran out")

    def _catalogue_entry(self) -> str | None:
        known = vars(self._evidence) | {
            "case_spec": self._evidence.case,
            "cudnn_label": self._assignment.label,
        }
        [entry] = known_faults_of(pa.table({name: [known[name]] for name in KNOWN_FAULT_COLUMNS}))
        return entry.id if entry else None

    def _expose(self, pool: ProbePool) -> None:
        evidence, engines = self._evidence, self._assignment.signature.engines
        if evidence.exposure == Exposure.DEFAULT:
            return
        failing = [self._target.case, self._assignment.target.case, parse_entry(evidence.exposed_case).case]
        cases = nearby_cases(failing, evidence.condition, self._target.api)
        wanted = {engine.split()[-1] for engine in engines if engine != ANY_ENGINE}
        search = ExposureSearch(self._target, wanted, pool, self._is_fault)
        for grown in search.run(evidence, cases, self._timed, self._by(EXPOSED_BY)):
            self._know(**vars(grown))

    def _confirm(self) -> None:
        if reason := why_no_script(self._target):
            raise CannotRun(reason)
        assert self._evidence.script and self._sighting
        if (wait_s := self._assignment.hang_wait_s) and not self._has_time_for_hang:
            raise CannotRun(
                f"there was no time to wait {wait_s:g} s (timeout_s), so the plan may just be slow"
            )
        self._start += wait_s  # The shares leave this wait out.
        limit_s = self._by(CONFIRMED_BY) - time.monotonic()
        self._know(script_failure=script_failure(self._evidence.script, self._sighting, limit_s))

    def _try_versions(self) -> None:
        untried = []
        for label, library in self._assignment.others.items():
            try:
                result = self._result_on(library)
            except CannotRun as error:
                untried.append(f"{label}: {error}")
                continue
            if result == FAILS or self._evidence.versions.get(label) not in (FAILS, FAILS_ON_OTHERS):
                self._know(versions=self._evidence.versions | {label: result})
        self._name_last_good()
        if untried:
            raise CannotRun("; ".join(untried))

    def _result_on(self, library: str | None) -> str:
        """The original case is tried too, since the smallest may be too small for that version's fault."""
        target = replace(self._target, library=library)
        if target.case.operation.uses_frontend:  # Its engines have other numbers there.
            target = replace(target, plan=None, options=replace(target.options, plans="default"))
        cases = dict.fromkeys([target.case, self._assignment.target.case])
        with ProbePool(target, 1) as pool:
            works = [partial(probe, replace(target, case=case), self._timed) for case in cases]
            outcomes = [each for each in pool.run(works, self._by(1.0)) if each]
        if len(outcomes) < len(works):
            raise CannotRun("the time ran out")
        if any(map(self._is_fault, outcomes)):
            return FAILS if self._is_fault(outcomes[0]) else FAILS_ON_OTHERS
        other = next((each for each in outcomes if each.is_finding), outcomes[0])
        if other.status is not Status.PASSED:
            return one_line(outcome_text(other), 200)
        return (
            "its default plan passes"
            if target.plan is None and self._evidence.exposure != Exposure.DEFAULT
            else PASSES
        )

    def _name_last_good(self) -> None:
        good = [label for label, result in self._evidence.versions.items() if result == PASSES]
        earlier = [
            label for label in good if version_order(label)[0] < version_order(self._assignment.label)[0]
        ]
        if earlier and self._evidence.script and self._sighting:
            last = f"cuDNN {max(earlier, key=version_order)}"
            self._know(script=script_for(self._scripted(), [self._sighting], last))
