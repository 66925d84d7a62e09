"""The Ray actor that holds one device: a short queue of cases, and a thread that works through it.

The actor itself never touches the device. Its worker processes do, so that a crash costs no more than one of
them, and `exchange` answers within moments whatever a plan does: silence means that the node is gone.
"""

import os
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

import pyarrow as pa

from sweep.cases.entry import Entry
from sweep.errors import CannotRun, OwnFault
from sweep.ops.one_line import parse_entry
from sweep.rows.outcome import Origin
from sweep.rows.row import Row
from sweep.store.schema import SCHEMA
from sweep.version import __version__
from sweep.workers.gpu_runner import GpuRunner, RunSpec
from sweep.workers.group import WorkerGroup
from sweep.workers.messages import DeviceUnusable

ANSWER_S = 0.25
QUEUE_S, LONGEST_QUEUE = 0.5, 256
LOW_S = 0.1
"""With less work than this in its queue, an actor asks for more at once."""
SLOW_CASE_S = 1.0
"""An actor that is on one case for this long hands its queue back, if others have nothing to do."""
TURN = 64
"""Cases that a version runs at a stretch where the device takes one process at a time."""
HOLD_S, IDLE_S = 120.0, 0.3
"""Cases that wait for fresh processes get them after this long, or when no case has come for this long."""


@dataclass(frozen=True)
class Trouble:
    kind: Literal["device", "library", "bug", "lost"]
    message: str


@dataclass(frozen=True)
class ActorUpdate:
    origins: tuple[Origin, ...] = ()
    """Empty until the workers are up."""
    done: list[str] = field(default_factory=list)
    rows: bytes = b""
    """All rows of the cases that are done, as an Arrow record batch."""
    returned: list[str] = field(default_factory=list)
    own_faults: dict[str, str] = field(default_factory=dict)
    """The cases that have no rows because of a fault of ours, with its message."""
    wanted: int = 0
    trouble: Trouble | None = None


class GpuActor:
    def __init__(self, run: RunSpec, assigned_gpus: Callable[[], Sequence[object]] = list) -> None:
        if gpus := assigned_gpus():  # Ray does not set this on nodes that tell it not to.
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, gpus))
        if home := os.environ.get("SWEEP_HOME"):
            os.environ["HOME"] = home  # An embedded Ray has a home of its own; caches belong in the user's.
        self._changed = threading.Condition()
        self._queue: deque[str] = deque()
        self._done: list[str] = []
        self._rows: list[Row] = []
        self._own_faults: dict[str, str] = {}
        self._begun: dict[str, str] = {}
        """The lines of the cases that have left the queue and are not done, by id."""
        self._release_at = 0.0
        self._origins: tuple[Origin, ...] = ()
        self._trouble: Trouble | None = None
        self._busy_since: float | None = None
        self._prebuild, self._is_retired = run.prebuild, False
        self._case_s, self._turn, self._is_news = QUEUE_S, 1, True
        threading.Thread(target=self._work, args=(run,), daemon=True).start()

    def exchange(self, lines: list[str], others_wait: bool = False) -> ActorUpdate:
        """Take cases, and tell what has happened since the last call."""
        with self._changed:
            self._queue += lines
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._is_news, ANSWER_S)
            done, rows, self._done, self._rows, self._is_news = self._done, self._rows, [], [], False
            returned, wanted = [], max(0, self._queue_length() - len(self._queue))
            is_slow = self._busy_since and time.monotonic() > self._busy_since + SLOW_CASE_S
            if others_wait and is_slow and self._turn == 1:
                returned, self._queue, wanted = list(self._queue), deque(), 0
            origins, trouble, faults, self._own_faults = self._origins, self._trouble, self._own_faults, {}
        packed = pa.RecordBatch.from_pylist(rows, SCHEMA).serialize().to_pybytes() if rows else b""
        return ActorUpdate(origins, done, packed, returned, faults, wanted, trouble)

    def retire(self) -> None:
        """End the workers. The actor stays, and with it Ray's reservation of the device."""
        with self._changed:
            self._is_retired = True
            self._changed.notify_all()

    def _queue_length(self) -> int:
        return max(self._turn, self._prebuild, min(LONGEST_QUEUE, 1 + int(QUEUE_S / self._case_s)))

    def _queued(self) -> list[Entry]:
        with self._changed:
            lines = list(islice(self._queue, self._prebuild))
        return [parse_entry(line) for line in lines]

    def _work(self, run: RunSpec) -> None:
        try:
            if run.sweep_version != __version__:
                raise CannotRun(f"it has cudnn-sweep {__version__}, and the driver {run.sweep_version}")
            with WorkerGroup(run.backend, run.libraries, run.options) as group:
                runner = GpuRunner(run, group)
                with self._changed:
                    self._turn = TURN if group.is_exclusive and len(group.labels) > 1 else 1
                    self._origins, self._is_news = tuple(group.origins), True
                    self._changed.notify_all()
                while not self._is_retired:
                    self._take_a_turn(runner)
            return
        except DeviceUnusable as error:
            trouble = Trouble("device", str(error))
        except CannotRun as error:
            trouble = Trouble("library", str(error))
        except (OSError, MemoryError) as error:  # such as a full /tmp: other nodes may be sound
            trouble = Trouble("device", f"{type(error).__name__}: {error}")
        except Exception:
            trouble = Trouble("bug", traceback.format_exc())
        with self._changed:
            self._trouble, self._is_news = trouble, True
            self._changed.notify_all()

    def _take_a_turn(self, runner: GpuRunner) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._is_retired, IDLE_S if self._begun else None)
            lines = [self._queue.popleft() for _ in range(min(self._turn, len(self._queue)))]
            start = self._busy_since = time.monotonic()
        if not self._begun:
            self._release_at = start + HOLD_S
        if lines:
            self._run_lines(runner, lines)
            self._case_s = 0.6 * self._case_s + 0.4 * (time.monotonic() - start) / len(lines)
        if self._begun and (not lines or time.monotonic() > self._release_at):
            try:
                self._hand_over(runner, runner.finish_held())
            except OwnFault as fault:
                self._give_up(list(self._begun), fault)
        with self._changed:
            self._busy_since = None
            if len(self._queue) <= min(self._queue_length() // 3, LOW_S / self._case_s):
                self._is_news = True
                self._changed.notify_all()

    def _run_lines(self, runner: GpuRunner, lines: list[str]) -> None:
        entries = [parse_entry(line) for line in lines]
        try:
            rows = runner.run_cases(entries, self._queued)
        except OwnFault as fault:
            if len(lines) == 1:
                self._begun[entries[0].case.id] = lines[0]
                self._give_up([entries[0].case.id], fault)
            for line in lines if len(lines) > 1 else ():
                self._run_lines(runner, [line])
            return
        self._begun |= {entry.case.id: line for entry, line in zip(entries, lines, strict=True)}
        self._hand_over(runner, rows)

    def _hand_over(self, runner: GpuRunner, rows: list[Row]) -> None:
        with self._changed:
            self._done += [self._begun.pop(id) for id in self._begun.keys() - runner.held]
            self._rows += rows

    def _give_up(self, ids: list[str], fault: OwnFault) -> None:
        with self._changed:
            self._own_faults |= {self._begun.pop(id): str(fault) for id in ids}
