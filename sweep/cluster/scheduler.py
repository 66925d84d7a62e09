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


class Listener(Protocol):
    def note(self, text: str) -> None: ...

    def stored(self, rows: pa.Table | None, done: int, expected: int) -> None: ...


class Scheduler:
    def __init__(
        self, fleet: Fleet, writer: RunWriter, cases: int, settings: Settings, listener: Listener
    ) -> None:
        self._fleet, self._writer, self._settings, self._listener = fleet, writer, settings, listener
        self._cases, self._environment = cases, Environment(writer)
        self._backlogs = {
            model: Backlog(writer.case_lines(), cases, stored) for model, stored in writer.stored().items()
        }
        self._causes: list[str] = []
        self._needed_at, self._told_at = time.monotonic(), 0.0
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
                    self._tell(f"lost {post}: {answer.cause}; its cases go elsewhere")
                    self._take_back(post, were_lost=True)
                    self._fleet.replace(post)
                else:
                    self._hear(post, answer)
            self._writer.tick()
            self._report(None)
            is_starting = any(post.is_placed and not post.origins for post in self._fleet.posts)
            if not is_starting and self.began_at is None and any(post.origins for post in self._fleet.posts):
                self.began_at = time.monotonic()
            if self._backlogs and not is_starting and not any(each.left for each in self._backlogs.values()):
                abandoned = [line for backlog in self._backlogs.values() for line in backlog.abandoned]
                for line in abandoned:
                    self._listener.note(f"gave up on a case that took its actor down again and again: {line}")
                return not abandoned
            self._require_a_device()
        return False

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
        elif post.origins and self.began_at:
            share = -(-backlog.left // (2 * len(self._fleet.posts)))  # so that the last cases spread evenly
            self._fleet.ask(post, backlog.take(min(report.wanted, share)))
        else:
            self._fleet.ask(post, [])

    def _admit(self, post: Post) -> bool:
        model, wanted = post.origins[0].gpu_name, self._settings.gpu
        if wanted and wanted.casefold() not in model.casefold():
            self._tell(f"not using {post}: gpu={wanted}")
            self._fleet.give_up(post, keep_reserved=False)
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
        self._tell(f"set aside {post}: {trouble.message}")
        self._environment.set_aside(str(post), trouble.message)
        self._take_back(post, were_lost=False)
        self._fleet.give_up(post, keep_reserved=True)

    def _take_back(self, post: Post, were_lost: bool) -> None:
        if post.lines:
            self._backlogs[post.origins[0].gpu_name].put_back(post.lines, were_lost)

    def _require_a_device(self) -> None:
        unserved = [model for model, backlog in self._backlogs.items() if backlog.left]
        posts, now = self._fleet.posts, time.monotonic()
        if any(post.origins[0].gpu_name in unserved if post.origins else post.has_answered for post in posts):
            self._needed_at = now
            return
        what = " or ".join(unserved) or self._settings.gpu or "GPU"
        # Nobody joins an embedded cluster.
        is_hopeless = self._settings.ray_address is None and self._fleet.is_exhausted
        is_trying = any(post.is_placed and not post.origins for post in posts)
        if is_hopeless or (now > self._needed_at + self._settings.gpu_wait_s and not is_trying):
            waited = "" if is_hopeless else f" after {self._settings.gpu_wait_s:g} s (gpu_wait_s)"
            raise CannotRun("\n  ".join([f"no usable {what} is to be had{waited}", *self._causes]))
        if not is_trying and self._told_at != self._needed_at:
            self._told_at = self._needed_at
            self._listener.note(f"no {what} is free; waiting up to {self._settings.gpu_wait_s:g} s for one")
