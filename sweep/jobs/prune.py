"""Remove a store's old runs, and the reports of the nights that have no run left."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from sweep.errors import CannotRun, UserError
from sweep.jobs.nightly.open_findings import newest_open
from sweep.jobs.nightly.reports_folder import ReportsFolder, nights_of
from sweep.jobs.nightly.suites import kind_of, night_of, reference
from sweep.report.nights.record import NightRecord
from sweep.store.manifest import FINISHED, RUNNING, UNKNOWN, RunInfo
from sweep.store.nights import delete_night, has_job, lock_night
from sweep.store.removal import remove_run
from sweep.store.store import Store

T = TypeVar("T")


@dataclass(frozen=True)
class Removed:
    """In a dry run, it would be."""

    run_id: str | None = None
    reports: Path | None = None


@dataclass(frozen=True)
class Spared:
    """An old run that stays."""

    run_id: str
    reason: str


@dataclass(frozen=True)
class Elsewhere:
    """An old night whose reports are in another folder. Its record stays, so that they can still be found."""

    night: str
    reports: Path


def prune(
    store: Store, reports: ReportsFolder, keep: int, dry_run: bool
) -> Iterator[Removed | Spared | Elsewhere]:
    """Works as it is read, so that a caller can tell what was done before an error."""
    runs = store.runs()
    nights = nights_of(store, runs)
    has_page = reports.has_page_of(nights)
    live = {night.name for night in nights if has_job(store.volume, night.name)}
    newest, reasons = _kept(store, runs, keep, live)
    left = {night_of(run) for run in runs if run.run_id in newest}
    for run in (run for run in runs if run.run_id not in newest):
        if run.run_id not in reasons and (dry_run or remove_run(store.volume, run)):
            yield Removed(run_id=run.run_id)
        else:
            yield Spared(run.run_id, reasons.get(run.run_id, "it was resumed or tagged just now"))
            left.add(night_of(run))
    had_runs = set(map(night_of, runs))
    recent = {night.name for night in _last(nights, keep)} - had_runs  # Their sweeps could not start.
    old = [night for night in nights if night.name not in left | live | recent]
    for night in old:
        has_reports = bool(reports.files_of(night))
        if not has_reports and (folder := _own_folder(night)):
            yield Elsewhere(night.name, folder)
            continue
        if not dry_run:
            try:
                lock = lock_night(store.volume, night.name)
            except UserError:  # Its job has started again.
                continue
            try:
                reports.remove(night)
                delete_night(store.volume, night.name)
            finally:
                lock.release()
        if has_reports:
            yield Removed(reports=reports.path / night.name)
    if not dry_run and has_page:
        reports.write_page(store)


def _own_folder(night: NightRecord) -> Path | None:
    """The folder that its job wrote to, if its reports are still there."""
    with suppress(CannotRun):
        if night.reports and ReportsFolder(Path(night.reports)).files_of(night):
            return Path(night.reports)
    return None


def _kept(
    store: Store, runs: Sequence[RunInfo], keep: int, live: set[str]
) -> tuple[set[str], dict[str, str]]:
    """The ids of the newest runs of each kind, and why each of some others must stay."""
    series: dict[tuple[object, ...], list[RunInfo]] = {}
    for run in runs:
        series.setdefault((kind_of(run), night_of(run) is None), []).append(run)
    newest = {run.run_id for some in series.values() for run in _last(some, keep)}
    reasons = {run.run_id: reason for run in runs if (reason := _own_reason(run, live))}
    for some in series.values():
        finished = [run for run in some if run.state == FINISHED]
        if finished and (keep or night_of(some[-1]) in live):
            reasons.setdefault(finished[-1].run_id, "it is the newest finished run of its kind")
            # A job that is running still needs what the night before it noted.
            settled = [run for run in finished if night_of(run) not in live]
            for noted in filter(None, (newest_open(store.volume, each) for each in (finished, settled))):
                for side in {seen.base for seen in noted[1].values() if seen.base}:
                    reasons.setdefault(side.partition(":")[0], "an open regression is judged against it")
                    reasons.setdefault(noted[0].run_id, "it has the newest list of open regressions")
    for run in [run for run in runs if run.run_id in newest or run.run_id in reasons]:
        if run.is_unfinished or night_of(run) in live:
            base = reference(runs, run) if night_of(run) else None
            if base_id := (base.run_id if base else run.config.get("against_run")):
                reasons.setdefault(base_id, f"{run.run_id} is still to be judged against it")
    return newest, reasons


def _own_reason(run: RunInfo, live: set[str]) -> str | None:
    if run.tag is not None:
        return f"it is tagged {run.tag}"
    if run.state == RUNNING:
        return "it is running"
    if run.state == UNKNOWN:
        return "its manifest cannot be read, so it may be tagged"
    return "its night's job is running" if night_of(run) in live else None


def _last(items: Sequence[T], number: int) -> Sequence[T]:
    return items[max(0, len(items) - number) :]
