"""Feed the pool's actors on demand, and store what they finish."""

import time
from collections.abc import Callable

import pyarrow as pa

from sweep.cluster.actor_pool import ActorHandle, ActorPool
from sweep.cluster.backlog import Backlog, CaseSource
from sweep.cluster.environment import Environment
from sweep.cluster.settings import Settings
from sweep.cluster.update import ActorUpdate, Trouble
from sweep.errors import CannotRun, OwnFault
from sweep.measure.options import HUNT
from sweep.store.schema import SCHEMA
from sweep.store.writer import RunWriter
from sweep.wording import count

SLOW_START_S = 30.0
MOST_OWN_FAULTS = 20
"""After so many cases lost to faults of ours, the rest are not worth the GPU's time."""


class Scheduler:
    def __init__(
        self,
        pool: ActorPool,
        writer: RunWriter,
        cases: CaseSource,
        stored: dict[str, set[str]],
        settings: Settings,
        note: Callable[[str], None],
        on_stored: Callable[[pa.Table | None, int, int], None],
    ) -> None:
        self._pool, self._writer, self._settings = pool, writer, settings
        self._note, self._on_stored = note, on_stored
        self._cases, self._environment = cases, Environment(writer)
        self._backlogs = {
            model: Backlog(cases.lines(model), cases.count, ids) for model, ids in stored.items()
        }
        self._causes: list[str] = []
        self.own_faults: dict[str, str] = {}
        self._needed_at, self._told_at = time.monotonic(), 0.0
        self._remind_at = time.monotonic() + SLOW_START_S
        self.began_at: float | None = None
        """When all the first workers were up, and cases began."""

    @property
    def done(self) -> int:
        return sum(backlog.done for backlog in self._backlogs.values())

    @property
    def is_running_cases(self) -> bool:
        return any(handle.lines for handle in self._pool.handles)

    def run(self, stop: Callable[[], bool]) -> bool:
        """Whether every case is done. Raises CannotRun where there is nothing to run on."""
        while not stop():
            for handle, answer in self._pool.answers():
                if answer.trouble and answer.trouble.kind == "lost":
                    self._lose(handle, answer.trouble.message)
                else:
                    self._take_update(handle, answer)
            self._writer.tick()
            self._report_progress(None)
            self._require_fewer_own_faults(MOST_OWN_FAULTS)
            starting = [handle for handle in self._pool.handles if handle.is_placed and not handle.origins]
            if self.began_at is None:
                self._await_the_first(starting)
            if self._unserved() or not self._backlogs:
                self._require_a_device(starting)
            # A device that is starting may be of a model that has yet to run the matrix.
            elif not starting or time.monotonic() > self._needed_at + self._settings.gpu_wait_s:
                self._require_fewer_own_faults(1)
                abandoned = [line for backlog in self._backlogs.values() for line in backlog.abandoned]
                for line in abandoned:
                    self._note(f"gave up on a case whose actor died every time: {line}")
                return not abandoned
        return False

    def _require_fewer_own_faults(self, limit: int) -> None:
        if len(self.own_faults) >= limit:
            raise OwnFault.in_cases(self.own_faults)

    def _unserved(self) -> list[str]:
        return [model for model, backlog in self._backlogs.items() if backlog.left]

    def _await_the_first(self, starting: list[ActorHandle]) -> None:
        """No case runs until every node has loaded every version, so that one which cannot stops the run."""
        now = time.monotonic()
        if not starting and any(handle.origins for handle in self._pool.handles):
            self.began_at = now
        elif starting and now > self._remind_at:
            self._remind_at = now + SLOW_START_S
            hosts = ", ".join(sorted({handle.host for handle in starting}))
            self._note(f"workers are still starting on {hosts}; a first start may install cuDNN")

    def _lose(self, handle: ActorHandle, cause: str) -> None:
        moved = "; its cases go elsewhere" if handle.lines else ""
        self._note_cause(f"lost {handle}: {cause.rstrip('.')}{moved}")
        self._take_back(handle, were_lost=True)
        if not self._pool.replace(handle):
            self._record_set_aside(f"the node {handle.host}", f"its workers do not start: {cause}")

    def _record_set_aside(self, device: str, cause: str) -> None:
        self._note_cause(f"set aside {device}: {cause}")
        self._environment.set_aside(device, cause)

    def _note_cause(self, text: str) -> None:
        self._causes = [*self._causes[-7:], text]
        self._note(text)

    def _report_progress(self, rows: pa.Table | None) -> None:
        self._on_stored(rows, self.done, self._cases.count * max(1, len(self._backlogs)))

    def _take_update(self, handle: ActorHandle, update: ActorUpdate) -> None:
        if update.origins and not handle.origins:
            handle.origins = update.origins
            if not self._admit(handle, update.lanes):
                return
        if handle.origins:
            backlog = self._backlogs[handle.origins[0].gpu_name]
            handle.lines.difference_update(update.done, update.returned, update.own_faults)
            backlog.abandoned += update.own_faults
            self.own_faults |= update.own_faults
            backlog.put_back(update.returned)
            if update.done:
                rows = pa.Table.from_batches([pa.ipc.read_record_batch(pa.py_buffer(update.rows), SCHEMA)])
                self._writer.append(rows)
                backlog.done += len(update.done)
                self._report_progress(rows)
        if update.trouble:
            self._set_aside(handle, update.trouble)
        elif handle.origins and not backlog.left and self._unserved():
            self._pool.decline(handle)
        elif handle.origins and self.began_at:
            share = -(-backlog.left // (2 * len(self._pool.handles)))  # so that the last cases spread evenly
            news = self._cases.news(handle.origins[0].gpu_name, handle.heard)
            self._pool.ask(handle, backlog.take(min(update.wanted, share), handle.lines), news)
        else:
            self._pool.ask(handle, [])

    def _admit(self, handle: ActorHandle, lanes: int) -> bool:
        model, wanted = handle.origins[0].gpu_name, self._settings.gpu
        if wanted and wanted.casefold() not in model.casefold():
            self._note_cause(f"not using {handle}: gpu={wanted}")
            self._pool.decline(handle)
            return False
        if twin := next(filter(handle.shares_a_gpu_with, self._pool.handles), None):
            cause = f"Ray offers this GPU twice, and the run already has an actor on it, on {twin.host}"
            self._set_aside(handle, Trouble("device", cause))
            return False
        if difference := self._environment.admit(handle.origins):
            self._set_aside(handle, Trouble("library", difference))
            return False
        if model not in self._backlogs:
            self._backlogs[model] = Backlog(self._cases.lines(model), self._cases.count, set())
        if self._settings.options.plans != HUNT:
            self._writer.record(cases_expected=self._cases.count * len(self._backlogs))
        self._environment.record_lanes(str(handle), lanes)
        self._note(f"{handle} is ready with {', '.join(self._writer.info.labels)}, in {count(lanes, 'lane')}")
        return True

    def _set_aside(self, handle: ActorHandle, trouble: Trouble) -> None:
        if trouble.kind == "bug":
            raise RuntimeError(f"{handle} failed:\n{trouble.message}")
        if trouble.kind == "library" and not self.began_at:
            raise CannotRun(f"on {handle.host}: {trouble.message}")
        self._record_set_aside(str(handle), trouble.message)
        self._take_back(handle, were_lost=False)
        self._pool.set_aside(handle)

    def _take_back(self, handle: ActorHandle, were_lost: bool) -> None:
        if handle.lines:
            self._backlogs[handle.origins[0].gpu_name].put_back(sorted(handle.lines), were_lost)

    def _require_a_device(self, starting: list[ActorHandle]) -> None:
        unserved, handles, now = self._unserved(), self._pool.handles, time.monotonic()
        if any(
            handle.origins[0].gpu_name in unserved if handle.origins else handle.has_answered
            for handle in handles
        ):
            self._needed_at = now
            return
        needs_gpus, is_embedded = self._pool.needs_gpus, self._settings.ray_address is None
        what = (" or ".join(unserved) or self._settings.gpu or "GPU") if needs_gpus else "worker"
        is_hopeless = is_embedded and self._pool.is_exhausted  # Nobody joins an embedded cluster.
        is_trying = bool(starting) or self._pool.has_changed
        if is_hopeless or (now > self._needed_at + self._settings.gpu_wait_s and not is_trying):
            waited = "" if is_hopeless else f" after {self._settings.gpu_wait_s:g} s (gpu_wait_s)"
            raise CannotRun("\n  ".join([f"no usable {what} is available{waited}", *self._causes]))
        if not is_trying and self._told_at != self._needed_at:
            self._told_at = self._needed_at
            lack = f"no {what} is free" if needs_gpus and not is_embedded else "no worker is up"
            self._note(f"{lack}; waiting up to {self._settings.gpu_wait_s:g} s for one")
