"""One suite of a night: sweep it, compare it with its reference, and write its reports."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from sweep.cluster.environment import devices_set_aside
from sweep.errors import CannotRun, Exit, OwnFault, UserError
from sweep.jobs.nightly.judging import Judging
from sweep.jobs.nightly.review import Review
from sweep.jobs.nightly.steps import Log, Steps
from sweep.jobs.nightly.suites import Suite, reference, reference_before, runs_in
from sweep.jobs.request import Request
from sweep.report.ci.junit import read_properties
from sweep.report.nights.summary import REPORTS, Findings, SuiteOutcome, worst
from sweep.store.manifest import ENVIRONMENT, FINISHED, NoManifest, RunInfo, load_json
from sweep.store.store import Store


@dataclass(frozen=True)
class SuiteJob:
    suite: Suite
    run_id: str
    request: Request
    settings: Sequence[str]
    """The words that go to every sweep of the night."""
    judging: Judging
    folder: Path
    steps: Steps
    log: Log
    _errors: list[str] = field(default_factory=list, init=False)

    def run(self) -> SuiteOutcome:
        try:
            outcome = self._outcome()
        except CannotRun as error:  # The store is out of reach, which the summary must tell.
            self.log.warn(str(error))
            self._errors.append(str(error))
            outcome = SuiteOutcome(Exit.CANNOT_RUN, ["not compared"])
        return replace(outcome, errors=self._errors)

    def _outcome(self) -> SuiteOutcome:
        run_id, swept = self.run_id, self._sweep()
        store = Store(self._results)
        run = next((run for run in runs_in(store) if run.run_id == run_id and run.cases_done), None)
        if self.steps.is_stopped or not run or swept == Exit.BAD_INPUT:
            cut_short = self.steps.is_stopped or swept == Exit.UNFINISHED
            code = worst([swept, Exit.UNFINISHED if cut_short else Exit.CANNOT_RUN])
            return SuiteOutcome(code, ["not compared"], run_id=run.run_id if run else None)
        # A finding is bad news only if it is new, which the comparison says.
        codes: list[Exit] = [Exit.OK if swept == Exit.FINDINGS else swept]
        if run.state != FINISHED:  # whatever the exit said: a process that crashes exits 1 too
            codes.append(Exit.UNFINISHED)
        return self._judged(store, run, codes, has_findings=swept == Exit.FINDINGS)

    def _judged(self, store: Store, run: RunInfo, codes: list[Exit], has_findings: bool) -> SuiteOutcome:
        """`codes` are those of its steps so far."""
        run_id = run.run_id
        if base := reference(runs_in(store), run):
            sides, against = [base.run_id, run_id], f"against {base.run_id}"
        elif len(run.labels) > 1:
            sides, against = [run_id], f"no earlier run, so against {run.labels[0]}"
        else:
            sides, against = [], "no earlier run to compare with"
        answer: dict[str, str] = {}
        if sides:
            codes.append(self._call("compare", *sides, *self.judging.flags))
            if codes[-1] not in (Exit.BAD_INPUT, Exit.CANNOT_RUN):
                code, answer = self._report(*sides, *self.judging.flags)
                codes.append(code)
        remarks = [against, *(["it has findings"] if has_findings else [])]
        is_compared = bool(answer)
        if not answer:  # The night's own rows still get a report.
            code, answer = self._report(run_id, self.judging.fail_on_flag)
            codes.append(code)
            remarks += ["not compared, so the report is of this run alone"] if sides else []
        losses = [loss for side in (base, run) if side for loss in store.check_whole(side)]
        is_swept = run.state == FINISHED and not self.steps.is_stopped
        findings = None
        if answer and not self.steps.is_stopped:
            is_whole = is_swept and not losses and (is_compared or not sides)
            findings = self._review(run, *((base, sides) if is_compared else (None, [])), is_whole=is_whole)
            remarks += [] if findings else ["its worst cases could not be listed; see the log"]
        compared_with = (base.run_id if base else f"{run_id}:{run.labels[0]}") if is_compared else None
        remarks += self._set_aside(store)
        return SuiteOutcome(worst(codes), remarks, is_swept, answer, losses, run_id, compared_with, findings)

    @property
    def _results(self) -> str:
        return self.request.settings.results

    def _call(self, *words: str) -> Exit:
        return self._step(words[0], *words, f"--results={self._results}")

    def _step(self, name: str, *words: str) -> Exit:
        code = self.steps.call(*words)
        if code in (Exit.BAD_INPUT, Exit.CANNOT_RUN):
            self._errors.append(f"{name} failed: {self.steps.cause_of_failure()}")
        return code

    def _sweep(self) -> Exit:
        """A resumed run keeps its own settings, among them its base."""
        runs, words = runs_in(Store(self._results)), [*self.settings, *self.suite.settings]
        if any(run.run_id == self.run_id for run in runs):
            return self._step("the sweep", *words, f"resume={self.run_id}")
        base = self._base()
        against = [f"against='{base.run_id}'"] if base else []  # Quoted, or 1.10 would be a number.
        return self._step("the sweep", *words, f"run_id={self.run_id}", *against)

    def _base(self) -> RunInfo | None:
        return reference_before(runs_in(Store(self._results)), self.request, datetime.now(UTC))

    def _report(self, *words: str) -> tuple[Exit, dict[str, str]]:
        """The exit code, and the report's answer if it was written."""
        files = {format: self.folder / f"{self.suite.name}.{ending}" for format, ending in REPORTS.items()}
        if self.steps.is_stopped:
            return Exit.UNFINISHED, {}
        for file in files.values():  # An earlier attempt's report must not pass for this one's.
            with suppress(OSError):
                file.unlink()
        code = self._call("report", *words, *(f"--output={file}" for file in files.values()))
        return code, read_properties(files["junit"])

    def _review(
        self, run: RunInfo, base: RunInfo | None, sides: list[str], is_whole: bool
    ) -> Findings | None:
        """The verdict stands without it, and the later suites must still run."""
        findings = None
        try:
            review = Review(Store(self._results), run, self.judging, self.log.warn)
            findings = review.findings(base, sides)
            if is_whole:  # Else the next night would take the findings that it missed for fixed.
                review.save()
        except Exception as error:
            cause = error if isinstance(error, UserError | CannotRun) else OwnFault.of(error)
            self.log.warn(f"summing up {run.run_id}: {cause}")
        return findings

    def _set_aside(self, store: Store) -> list[str]:
        try:
            environment = load_json(store.volume, self.run_id, ENVIRONMENT)
        except NoManifest:
            return []
        return ["set aside `" + line.replace("`", "'") + "`" for line in devices_set_aside(environment)]
