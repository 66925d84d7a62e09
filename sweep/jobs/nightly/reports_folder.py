"""The folder of reports: a folder for each night, and the page that lists the nights."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from sweep.errors import CannotRun
from sweep.jobs.nightly.suites import night_of, suite_of
from sweep.report.nights.page import is_nights_page, nights_page
from sweep.report.nights.record import NightRecord, SuiteRecord, read_record
from sweep.report.nights.summary import INDEX, REPORTS, SUMMARY_JSON, SUMMARY_MD
from sweep.store.manifest import RunInfo
from sweep.store.nights import load_night, recorded_nights
from sweep.store.store import Store
from sweep.store.volume import Disk


def recorded(store: Store, name: str) -> NightRecord | None:
    content = load_night(store.volume, name)
    return None if content is None else read_record(name, content)


def nights_of(store: Store, runs: Sequence[RunInfo]) -> list[NightRecord]:
    """Oldest first. A night or a suite that has no summary in the store is described from its runs."""
    own: dict[str, list[RunInfo]] = {}
    for run in runs:
        if name := night_of(run):
            own.setdefault(name, []).append(run)
    nights = {
        name: NightRecord(name, some[0].started_at, tuple(SuiteRecord(suite_of(run)) for run in some))
        for name, some in own.items()
    }
    for night in filter(None, (recorded(store, name) for name in recorded_nights(store.volume))):
        told = {suite.name for suite in night.suites}
        others = [SuiteRecord(suite_of(run)) for run in own.get(night.name, ()) if suite_of(run) not in told]
        nights[night.name] = replace(night, suites=(*night.suites, *others))
    return sorted(nights.values(), key=lambda night: (night.started_at, night.name))


class ReportsFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()

    def make_night(self, night: str) -> Path:
        with _trying_to(f"make {self.path / night} for the reports"):
            (self.path / night).mkdir(parents=True, exist_ok=True)
        return self.path / night

    def write_summary(self, night: str, text: str, summary: object) -> None:
        self._write(f"{night}/{SUMMARY_MD}", text)
        self._write(f"{night}/{SUMMARY_JSON}", json.dumps(summary, indent=2) + "\n")

    def write_page(self, store: Store) -> None:
        if self._has_other_index():
            raise CannotRun(f"{self.path / INDEX} is not a page of nights, so it stays; move it to get one")
        nights = nights_of(store, store.runs())
        # Unlike pathlib's, this call never raises, whatever a damaged summary calls a suite.
        self._write(INDEX, nights_page(nights, lambda path: os.path.isfile(self.path / path)))  # noqa: PTH113

    def has_page_of(self, nights: Sequence[NightRecord]) -> bool:
        """Whether it has a page of nights, and the reports of any of these."""
        has_page = (self.path / INDEX).is_file() and not self._has_other_index()
        return has_page and any(map(self.files_of, reversed(nights)))

    def _has_other_index(self) -> bool:
        path = self.path / INDEX
        with _trying_to(f"read {path}"):
            return path.exists() and not is_nights_page(path.read_bytes())

    def files_of(self, night: NightRecord) -> list[Path]:
        """Those that the job wrote. None, if the folder is that of another store's night of this name."""
        folder = self.path / night.name
        with _trying_to(f"read {folder}"):
            names = {file.name for file in folder.iterdir() if file.is_file()} if folder.is_dir() else set()
            theirs = SUMMARY_JSON in names and read_record(night.name, (folder / SUMMARY_JSON).read_bytes())
        if theirs and theirs.started_at != night.started_at:
            return []
        suites = {one.name for one in night.suites}
        if night.code is None:  # It is known only from its runs, and some of those may be gone.
            stems = {name.rpartition(".")[0] for name in names}
            suites |= {stem for stem in stems if _reports_of(stem) <= names}
        ours = names & {SUMMARY_MD}.union(*map(_reports_of, suites))
        return [folder / name for name in (*sorted(ours), *names & {SUMMARY_JSON})]

    def remove(self, night: NightRecord) -> None:
        folder = self.path / night.name
        with _trying_to(f"remove the reports in {folder}"):
            files = self.files_of(night)
            for file in (
                [folder] if files and folder.is_symlink() else files
            ):  # A link may lead to an archive.
                file.unlink(missing_ok=True)
            if folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir()):
                folder.rmdir()

    def _write(self, name: str, text: str) -> None:
        """Whole or not at all."""
        path = self.path / name
        with _trying_to(f"write {path}"):
            Disk(str(path.parent)).write(path.name, text.encode(errors="backslashreplace"))


def _reports_of(suite: str) -> set[str]:
    return {f"{suite}.{ending}" for ending in REPORTS.values()}


@contextmanager
def _trying_to(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotRun(f"cannot {action}: {error.strerror or error}") from error
