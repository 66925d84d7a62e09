"""Write a run as it goes, so that a driver may die at any moment."""

import io
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Self

import pyarrow as pa

from sweep.errors import CannotRun, UserError
from sweep.store import manifest as files
from sweep.store import recovery
from sweep.store.case_list import load_cases, save_cases
from sweep.store.compaction import compact
from sweep.store.listing import list_rows, part_name, run_folder
from sweep.store.lock import Lock, lock_run
from sweep.store.manifest import FINISHED, RUNNING, UNFINISHED, NoManifest, RunInfo
from sweep.store.parquet import Damaged, conform, units_of, write_rows
from sweep.store.run_id import check_run_id, new_run_id
from sweep.store.store import Store
from sweep.store.volume import TEMPORARY
from sweep.version import __version__

FLUSH_S = 2.0
FLUSH_ROWS = 50_000


class RunWriter:
    """Holds the run's lock until it is closed. Made by `create_run` or `resume_run`."""

    def __init__(self, store: Store, lock: Lock, info: RunInfo, environment: dict[str, Any]) -> None:
        self.info, self.environment = info, environment
        self._store, self._volume, self._lock = store, store.volume, lock
        self._last_part = list_rows(self._volume, info.run_id).next_part - 1
        self._buffer: list[pa.Table] = []
        self._buffered_rows, self._flush_at = 0, 0.0
        self._closed = self._repairing = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        # A full disk fails the last flush too; the first failure is the one to report.
        with suppress(CannotRun) if isinstance(error, Exception) else ExitStack():
            self.close(finished=False)

    def case_lines(self) -> Iterator[str]:
        return load_cases(self._volume, self.info.run_id)

    def record(self, *, environment: dict[str, Any] | None = None, **changes: Any) -> None:
        """`changes` are fields of `info`."""
        with self._changing():
            if environment is not None:
                files.save_json(self._volume, self.info.run_id, files.ENVIRONMENT, environment)
                self.environment = environment
            self.info = replace(self.info, **changes)
            self._save()

    def stored(self) -> dict[str, set[str]]:
        """The ids of the cases stored whole, by GPU model. All other rows leave the run's files."""
        self.flush()
        with self._changing():
            for file, name in recovery.set_aside_copies(self._volume, self.info.run_id).items():
                self._store.warn(f"{self._volume.show(file.path)} is a stray copy; it is set aside as {name}")
            found = recovery.survey(self._volume, self.info.run_id, self.info.labels)
            done = sum(map(len, found.whole.values()))
            if found.damage or found.broken:
                self._begin_repair(found.damage)
            if found.broken:
                recovery.drop_units(self._volume, self.info.run_id, found.broken, self._lock.confirm)
            if done < self.info.cases_done:
                self._reopen()
            self.info, self._repairing = replace(self.info, cases_done=done), False
            self._save()
        return found.whole

    def append(self, rows: pa.Table) -> None:
        """Takes all the rows of one or more pairs of case and GPU model. They go into one file."""
        self._require_open()
        if not len(rows):
            return
        if not self._buffer:
            self._flush_at = time.monotonic() + FLUSH_S
        self._buffer.append(conform(rows))
        self._buffered_rows += len(rows)
        if self._buffered_rows >= FLUSH_ROWS or time.monotonic() >= self._flush_at:
            self.flush()

    def tick(self) -> None:
        with self._changing():
            if time.monotonic() >= self._flush_at:
                self.flush()

    def close(self, finished: bool) -> None:
        if self._closed:
            return
        try:
            self.flush()
            with self._changing():
                if finished:
                    # Before the state changes, so that a resume completes a merge that was cut short.
                    self._compact()
                    now = self.info.finished_at or datetime.now(UTC)
                    self.info = replace(self.info, state=FINISHED, finished_at=now)
                elif self.info.state == RUNNING and not self._repairing:  # Else readers count the rows anew.
                    self.info = replace(self.info, state=UNFINISHED)
                self._save()
        finally:
            self._release()

    def discard(self) -> None:
        """Remove the run if it has no rows; else leave it unfinished."""
        if self._closed:
            return
        with self._changing():
            if not self._buffer and not list_rows(self._volume, self.info.run_id).live:
                self._volume.delete_folder(run_folder(self.info.run_id))
                self._release()
        self.close(finished=False)

    def flush(self) -> None:
        if not self._buffer:
            return
        rows, content, part = pa.concat_tables(self._buffer), io.BytesIO(), self._last_part + 1
        write_rows(content, [rows])
        with self._changing():
            self._reopen()
            info = replace(self.info, cases_done=self.info.cases_done + len(set(units_of(rows))))
            self._volume.write(f"{run_folder(info.run_id)}/{part_name(part, part)}", content.getvalue())
            # One statement: a flush that Ctrl-C cuts short before it is repeated under the same name.
            self._last_part, self._buffer, self._buffered_rows, self.info = part, [], 0, info
            self._save()

    def _compact(self) -> None:
        try:
            compact(self._volume, self.info.run_id, self._lock.confirm)
        except Damaged as error:
            self._begin_repair([error])
            raise CannotRun(f"{error}; run its cases again with resume={self.info.run_id}") from error

    def _begin_repair(self, damage: list[Damaged]) -> None:
        self._repairing = True
        self._reopen()
        self._save()
        for error in damage:
            name = recovery.set_aside(self._volume, error.file)
            self._store.warn(f"{error}; it is set aside as {name}, and its cases run again")

    def _reopen(self) -> None:
        """A finished run stays finished until its rows change."""
        if self.info.state != RUNNING:
            self.info = replace(self.info, state=RUNNING, finished_at=None)
            self._save()

    def _save(self) -> None:
        files.save_manifest(self._volume, self.info, None if self._repairing else self._last_part)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self._require_open()
        with self._volume.trying_to(f"write the run {self.info.run_id}"):
            self._lock.confirm()
            yield

    def _require_open(self) -> None:
        if self._closed:
            raise ValueError(f"the writer of the run {self.info.run_id} is closed")

    def _release(self) -> None:
        self._closed = True
        self._lock.release()


def create_run(
    store: Store,
    *,
    run_id: str | None,
    tag: str | None,
    matrix: str,
    config: dict[str, Any],
    case_lines: Iterable[str],
    cases_expected: int,
) -> RunWriter:
    volume, now = store.volume, datetime.now(UTC)
    run_id = new_run_id(now) if run_id is None else check_run_id(run_id)
    info = RunInfo(run_id, tag, matrix, RUNNING, now, None, cases_expected, 0, (), config, __version__)
    with volume.trying_to(f"start the run {run_id}"), ExitStack() as undo:
        lock = lock_run(volume, run_id)
        undo.callback(lock.release)
        # A driver killed before it wrote the manifest leaves nothing worth keeping.
        beginnings = (TEMPORARY, files.CASES, files.CONFIG, files.ENVIRONMENT)
        if any(not name.startswith(beginnings) for name in volume.entries(run_folder(run_id))):
            raise UserError(
                f"there is already a run {run_id} in {volume.show()}; "
                f"choose another run_id, or finish that run with resume={run_id}"
            )
        volume.make_folder(run_folder(run_id))
        undo.callback(volume.delete_folder, run_folder(run_id))
        recovery.clear_leftovers(volume, run_id)
        save_cases(volume, run_id, case_lines)
        files.save_json(volume, run_id, files.CONFIG, config)
        files.save_json(volume, run_id, files.ENVIRONMENT, {})
        files.save_manifest(volume, info, 0)
        writer = RunWriter(store, lock, info, {})
        undo.pop_all()
    return writer


def resume_run(store: Store, run_id: str, on_wait: Callable[[str], None] | None = None) -> RunWriter:
    """A finished run may be opened too: its state stays `finished` unless its rows change.

    `on_wait` is as for `lock_run`.
    """
    volume = store.volume
    store.run(run_id)
    with volume.trying_to(f"resume the run {run_id}"), ExitStack() as undo:
        lock = lock_run(volume, run_id, on_wait)
        undo.callback(lock.release)
        try:
            found, counted = files.load_manifest(volume, run_id)
            environment = files.load_json(volume, run_id, files.ENVIRONMENT)
        except NoManifest as error:
            raise UserError(
                f"the run {run_id} cannot be resumed: {error}. Its rows can still be read"
            ) from error
        recovery.clear_leftovers(volume, run_id)
        state = FINISHED if found.state == FINISHED else RUNNING
        info = replace(found, state=state, cases_done=store.cases_done(found, counted))
        writer = RunWriter(store, lock, info, environment)
        writer.record()
        undo.pop_all()
    return writer
