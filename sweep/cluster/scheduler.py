"""Feed the fleet's actors on demand, and store what they finish."""

import time
from collections.abc import Callable
from typing import Protocol

import pyarrow as pa

from sweep.cluster.actor import Report, Trouble
from sweep.cluster.backlog import Backlog
from sweep.cluster.environment import Environment
from sweep.cluster.fleet import Fleet, Lost, Post
from sweep.cluster.settings import Settings
from sweep.errors import CannotRun
from sweep.rows.schema import SCHEMA
from sweep.store.writer import RunWriter

SLOW_START_S = 30.0


class Listener(Protocol):
    def note(self, text: str) -> None: ...

    def stored(self, rows: pa.Table | None, done: int, expected: int) -> None: ...


class Scheduler:
    def __init__(
        self,
        fleet: Fleet,
        writer: RunWriter,
        cases: int,
        stored: dict[str, set[str]],
        settings: Settings,
        listener: Listener,
    ) -> None:
        self._fleet, self._writer, self._settings, self._listener = fleet, writer, settings, listener
        self._cases, self._environment = cases, Environment(writer)
        self._backlogs = {model: Backlog(writer.case_lines(), cases, ids) for model, ids in stored.items()}
        self._causes: list[str] = []
        self._needed_at, self._told_at = time.monotonic(), 0.0
        self._remind_at = time.monotonic() + SLOW_START_S
        self.began_at: float | None = None
        """When all the first workers were up, and cases began."""

    @property
    def done(self) -> int:
        return sum(backlog.done for backlog in self._backlogs.values())

    def run(self, stop: Callable[[], bool]) -> bool:
        """Whether every case is done. Raises CannotRun where there is nothing to run on."""
        while not stop():
            for post, answer in self._fleet.answers():
                if isinstance(answer, Lost):
                    self._lose(post, answer.cause)
                else:
                    self._hear(post, answer)
            self._writer.tick()
            self._report(None)
            starting = [post for post in self._fleet.posts if post.is_placed and not post.origins]
            if self.began_at is None:
                self._await_the_first(starting)
            if self._unserved() or not self._backlogs:
                self._require_a_device(starting)
            # A device that is starting may be of a model that has yet to run the matrix.
            elif not starting or time.monotonic() > self._needed_at + self._settings.gpu_wait_s:
                abandoned = [line for backlog in self._backlogs.values() for line in backlog.abandoned]
                for line in abandoned:
                    self._listener.note(f"gave up on a case that took its actor down again and again: {line}")
                return not abandoned
        return False

    def _unserved(self) -> list[str]:
        return [model for model, backlog in self._backlogs.items() if backlog.left]

    def _await_the_first(self, starting: list[Post]) -> None:
        """No case runs until every node has loaded every version, so that one which cannot stops the run."""
        now = time.monotonic()
        if not starting and any(post.origins for post in self._fleet.posts):
            self.began_at = now
        elif starting and now > self._remind_at:
            self._remind_at = now + SLOW_START_S
            hosts = ", ".join(sorted({post.host for post in starting}))
            self._listener.note(f"workers are still starting on {hosts}; a first start may install cuDNN")

    def _lose(self, post: Post, cause: str) -> None:
        self._tell(f"lost {post}: {cause.rstrip('.')}{'; its cases go elsewhere' * bool(post.lines)}")
        self._take_back(post, were_lost=True)
        if not self._fleet.replace(post):
            self._name_as_sick(f"the node {post.host}", f"its workers do not start: {cause}")

    def _name_as_sick(self, device: str, cause: str) -> None:
        self._tell(f"set aside {device}: {cause}")
        self._environment.set_aside(device, cause)

    def _tell(self, text: str) -> None:
        self._causes = [*self._causes[-7:], text]
        self._listener.note(text)

    def _report(self, rows: pa.Table | None) -> None:
        self._listener.stored(rows, self.done, self._cases * max(1, len(self._backlogs)))

    def _hear(self, post: Post, report: Report) -> None:
        if report.origins and not post.origins:
            post.origins = report.origins
            if not self._admit(post):
                return
        if post.origins:
            backlog = self._backlogs[post.origins[0].gpu_name]
            post.lines.difference_update(report.done, report.returned)
            backlog.put_back(report.returned)
            if report.done:
                rows = pa.Table.from_batches([pa.ipc.read_record_batch(pa.py_buffer(report.rows), SCHEMA)])
                self._writer.append(rows)
                backlog.done += len(report.done)
                self._report(rows)
        if report.trouble:
            self._set_aside(post, report.trouble)
        elif post.origins and not backlog.left and self._unserved():
            self._fleet.decline(post)
        elif post.origins and self.began_at:
            share = -(-backlog.left // (2 * len(self._fleet.posts)))  # so that the last cases spread evenly
            self._fleet.ask(post, backlog.take(min(report.wanted, share), post.lines))
        else:
            self._fleet.ask(post, [])

    def _admit(self, post: Post) -> bool:
        model, wanted = post.origins[0].gpu_name, self._settings.gpu
        if wanted and wanted.casefold() not in model.casefold():
            self._tell(f"not using {post}: gpu={wanted}")
            self._fleet.decline(post)
            return False
        if difference := self._environment.admit(post.origins):
            self._set_aside(post, Trouble("library", difference))
            return False
        if model not in self._backlogs:
            self._backlogs[model] = Backlog(self._writer.case_lines(), self._cases, set())
        self._writer.record(cases_expected=self._cases * len(self._backlogs))
        self._listener.note(f"{post} is ready with {', '.join(self._writer.info.labels)}")
        return True

    def _set_aside(self, post: Post, trouble: Trouble) -> None:
        if trouble.kind == "bug":
            raise RuntimeError(f"{post} failed:\n{trouble.message}")
        if trouble.kind == "library" and not self.began_at:
            raise CannotRun(f"on {post.host}: {trouble.message}")
        self._name_as_sick(str(post), trouble.message)
        self._take_back(post, were_lost=False)
        self._fleet.set_aside(post)

    def _take_back(self, post: Post, were_lost: bool) -> None:
        if post.lines:
            self._backlogs[post.origins[0].gpu_name].put_back(sorted(post.lines), were_lost)

    def _require_a_device(self, starting: list[Post]) -> None:
        unserved, posts, now = self._unserved(), self._fleet.posts, time.monotonic()
        if any(post.origins[0].gpu_name in unserved if post.origins else post.has_answered for post in posts):
            self._needed_at = now
            return
        what = " or ".join(unserved) or self._settings.gpu or "GPU"
        # Nobody joins an embedded cluster.
        is_hopeless = self._settings.ray_address is None and self._fleet.is_exhausted
        is_trying = bool(starting) or self._fleet.has_changed
        if is_hopeless or (now > self._needed_at + self._settings.gpu_wait_s and not is_trying):
            waited = "" if is_hopeless else f" after {self._settings.gpu_wait_s:g} s (gpu_wait_s)"
            raise CannotRun("\n  ".join([f"no usable {what} is to be had{waited}", *self._causes]))
        if not is_trying and self._told_at != self._needed_at:
            self._told_at = self._needed_at
            self._listener.note(f"no {what} is free; waiting up to {self._settings.gpu_wait_s:g} s for one")
