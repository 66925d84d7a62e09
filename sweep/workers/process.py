"""The owner's end of a worker process: calls with deadlines, and an account of how it died."""

import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from sweep.backends.protocol import DeviceLost
from sweep.errors import CannotRun
from sweep.measure.task import Step, Task
from sweep.rows.outcome import Outcome
from sweep.rows.status import Status
from sweep.workers.child_environment import child_environment
from sweep.workers.deadline import GLANCE_S, Deadline
from sweep.workers.messages import Reply, StepFile, WorkerSpec

FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
START_LIMIT_S = 1800.0
"""Long, because starting may include installing a cuDNN release."""
EXIT_LIMIT_S = 20.0


class Died(Exception):
    def __init__(self, step: Step, status: Status, cause: str, from_outside: bool = False) -> None:
        super().__init__(f"{cause} while {step.what}")
        self.step, self.status, self.from_outside = step, status, from_outside
        self.cause = cause
        self.compiling: list[Task] = []
        """Tasks whose plans other threads of the worker were compiling, if that could have killed it."""


class BrokeDevice(Died):
    """Only a kernel can do that."""


def worker_environment() -> dict[str, str]:
    return child_environment() | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class WorkerProcess:
    """Starts at once and loads its backend; `open` puts it on the device.

    Linux kills the process when the *thread* that made this object ends.
    """

    def __init__(self, spec: WorkerSpec) -> None:
        ours, theirs = socket.socketpair()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._step_file = StepFile()
        shared = theirs.fileno(), self._step_file.file.fileno()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sweep.workers.worker_main", *map(str, (*shared, os.getpid()))],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[
                    each for each in (*shared, spec.turn_file, spec.sightings_file) if each is not None
                ],
                env=worker_environment(),
                start_new_session=True,
            )
        self._connection = Connection(ours.detach())
        self._poll = select.poll()
        self._poll.register(self._connection, select.POLLIN)
        self.was_paused = False
        """Whether it may have been paused during the last wait, so that its own clock misled it."""
        self._send(spec)

    def open(self) -> None:
        self._step_file.post(Step("starting", START_LIMIT_S))
        self._send(None)

    def begin(self, function: Callable[..., Any], arguments: tuple[Any, ...], limit_s: float) -> None:
        """Have the worker run `function(runner, *arguments)`. The limit holds until it tells of a step."""
        self._step_file.post(Step("taking a task", limit_s))
        self._send((function, arguments))

    def _send(self, message: object) -> None:
        with suppress(OSError):  # The wait for the answer tells why it is gone.
            self._connection.send(message)

    def result(self, heard: Callable[[Outcome], None] | None = None) -> Any:
        """Wait for what was begun, or for the `Origin` after `open`. Raises Died, and is then closed."""
        deadline = Deadline(self._process.pid)
        try:
            while True:
                if not self._poll.poll(1000 * GLANCE_S):
                    since, step = self._step_file.read()
                    if deadline.has_passed(since, step.limit_s):
                        raise Died(step, Status.TIMEOUT, f"no answer in {step.limit_s:.3g} s")
                    if deadline.is_left_stopped:
                        raise Died(step, Status.TIMEOUT, "was stopped and not continued", from_outside=True)
                    continue
                deadline.glance()
                match message := self._connection.recv():
                    case Reply(value):
                        self.was_paused = deadline.saw_pause
                        return value
                    case Outcome() if heard:
                        heard(message)
                    case DeviceLost():
                        step = self._step_file.read()[1]
                        raise BrokeDevice(step, Status.CRASHED, f"broke its device context ({message})")
                    case CannotRun():
                        raise message
        except (EOFError, ConnectionError):
            death = self._death(self._step_file.read()[1])
            self.close()
            raise death from None
        except BaseException:
            self.close()
            raise

    def _death(self, step: Step) -> Died:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_LIMIT_S)
        code = self._process.returncode or 0
        cause = f"exited with code {code}"
        if code < 0:
            cause = f"died of signal {-code} ({signal.strsignal(-code)})"
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 300))
        if lines := self._log.read().decode(errors="replace").strip().splitlines():
            cause += f" after printing {lines[-1]!r}"
        return Died(step, Status.CRASHED, cause, from_outside=-code in FROM_OUTSIDE)

    def close(self) -> None:
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_LIMIT_S)
        self._connection.close()
        self._log.close()
        self._step_file.file.close()
