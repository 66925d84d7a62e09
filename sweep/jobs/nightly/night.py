"""One night: run each suite under the night's lock, and publish what became of them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from sweep.errors import CannotRun, Exit
from sweep.jobs.nightly.hunt_job import HuntJob
from sweep.jobs.nightly.judging import Judging
from sweep.jobs.nightly.reports_folder import ReportsFolder, recorded
from sweep.jobs.nightly.steps import Log, Steps
from sweep.jobs.nightly.suite_job import SuiteJob
from sweep.jobs.nightly.suites import Suite, check_night, runs_in, tonight
from sweep.jobs.nightly.webhook import Webhook
from sweep.jobs.request import Request
from sweep.measure.options import HUNT
from sweep.report.nights.markdown import summary_lines
from sweep.report.nights.record import record_of
from sweep.report.nights.summary import NightSummary, SuiteOutcome, as_json
from sweep.store.nights import load_night, lock_night, save_night
from sweep.store.store import Store

GROUPS_IN_JSON = 100


@dataclass(frozen=True)
class Outlets:
    """Where a night's results go."""

    log: Log
    reports: ReportsFolder
    reports_url: str | None = None
    webhook: Webhook | None = None


class Night:
    def __init__(
        self,
        requests: Mapping[Suite, Request],
        settings: Sequence[str],
        judging: Judging,
        outlets: Outlets,
        name: str | None,
    ) -> None:
        """`settings` go to every sweep."""
        self._requests, self._settings, self._judging, self._outlets = requests, settings, judging, outlets
        self._store = Store(next(iter(requests.values())).settings.results)
        self._warned: set[str] = set()
        self.steps = Steps(outlets.log)
        self.name = name or tonight(runs_in(self._store), list(requests), datetime.now(UTC))
        check_night(self.name, list(requests))

    def run(self) -> Exit:
        lock = lock_night(self._store.volume, self.name, self._outlets.log.warn)
        try:
            log, folder = self._outlets.log, self._outlets.reports.make_night(self.name)
            summary = self._beginning()
            for suite, request in self._requests.items():
                if not self.steps.is_stopped:  # So that a job which is killed leaves a trace on the page.
                    self._record(summary)
                run_id = suite.run_id(self.name)
                log.say(f"== {run_id}")
                kind = HuntJob if suite.plans == HUNT else SuiteJob
                job = kind(suite, run_id, request, self._settings, self._judging, folder, self.steps, log)
                with self._store.volume.trying_to(f"keep the lock of the night {self.name}"):
                    lock.confirm()
                summary = replace(summary, suites={**summary.suites, suite.name: job.run()})
            self._publish(summary)
            log.say(f"The reports are in {folder}")
            return summary.code
        finally:
            lock.release()

    def _beginning(self) -> NightSummary:
        earlier = recorded(self._store, self.name)
        waiting = {suite.name: SuiteOutcome(Exit.UNFINISHED, ["not compared"]) for suite in self._requests}
        started_at = earlier.started_at if earlier else datetime.now(UTC)
        return NightSummary(self.name, started_at, waiting, self._outlets.reports_url)

    def _publish(self, summary: NightSummary) -> None:
        """Each outlet is tried, whichever others fail."""
        outlets, lines = self._outlets, summary_lines(summary)
        text, values = "\n".join(lines) + "\n", as_json(summary, GROUPS_IN_JSON)
        try:
            outlets.reports.write_summary(self.name, text, values)
        finally:
            self._record(summary)
            for line in (*lines, ""):
                outlets.log.say(line)
            if outlets.webhook:
                with self._warning_on_failure():
                    outlets.webhook.post(values, text)

    def _record(self, summary: NightSummary) -> None:
        volume, reports = self._store.volume, self._outlets.reports
        with self._warning_on_failure():
            earlier = load_night(volume, self.name)
            save_night(volume, self.name, record_of(summary, str(reports.path), earlier))
            reports.write_page(self._store)

    @contextmanager
    def _warning_on_failure(self) -> Iterator[None]:
        try:
            yield
        except CannotRun as error:
            if str(error) not in self._warned:
                self._warned.add(str(error))
                self._outlets.log.warn(str(error))
