"""The owner's end of a worker process: calls with deadlines, and an account of how it died."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from sweep.cluster.messages import Broken, Recipe, Refusal, Reply
from sweep.errors import CannotRun
from sweep.measure.task import Step
from sweep.rows.outcome import Origin, Outcome
from sweep.rows.status import Status

FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
START_LIMIT_S = 1800.0
"""Long, because starting may include installing a cuDNN release."""
EXIT_LIMIT_S = 20.0


class Died(Exception):
    def __init__(self, step: Step, status: Status, cause: str, from_outside: bool = False) -> None:
        super().__init__(f"{cause} while {step.what}")
        self.step, self.status, self.from_outside = step, status, from_outside


class DeviceUnusable(CannotRun):
    """The backend loads, but this device does not work."""


class Worker:
    """Starts at once and loads its backend; `open` puts it on the device.

    Linux kills the process when the *thread* that made this object ends.
    """

    def __init__(self, recipe: Recipe) -> None:
        ours, theirs = socket.socketpair()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        settings = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        settings |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        with theirs:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "sweep.cluster.worker_main",
                    str(theirs.fileno()),
                    str(os.getpid()),
                ],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                env=os.environ | settings,
                start_new_session=True,
            )
        self._connection = Connection(ours.detach())
        self._send(recipe)

    def open(self) -> None:
        self._send(None)

    def origin(self) -> Origin:
        """Wait for `open` to finish."""
        origin: Origin = self._await(Step("starting", START_LIMIT_S), None)
        return origin

    def begin(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        """Have the worker run `function(runner, *arguments)`."""
        self._send((function, arguments))

    def result(self, limit_s: float, heard: Callable[[Outcome], None] | None = None) -> Any:
        """Wait for what was begun. Raises Died, and the worker is then closed."""
        return self._await(Step("taking a task", limit_s), heard)

    def _send(self, message: object) -> None:
        with suppress(OSError):  # The wait for the answer tells why it is gone.
            self._connection.send(message)

    def _await(self, step: Step, heard: Callable[[Outcome], None] | None) -> Any:
        try:
            while self._connection.poll(min(step.limit_s, 86400)):
                match message := self._connection.recv():
                    case Reply(value):
                        return value
                    case Step():
                        step = message
                    case Outcome() if heard:
                        heard(message)
                    case Broken(cause):
                        raise Died(step, Status.CRASHED, f"broke its device context ({cause})")
                    case Refusal(cause, by_device):
                        raise (DeviceUnusable if by_device else CannotRun)(cause)
            raise Died(step, Status.TIMEOUT, f"no answer in {step.limit_s:.3g} s")
        except (EOFError, ConnectionError):
            death = self._death(step)
            self.close()
            raise death from None
        except BaseException:
            self.close()
            raise

    def _death(self, step: Step) -> Died:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_LIMIT_S)
        code = self._process.returncode or 0
        cause = (
            f"died of signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
        )
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 300))
        if lines := self._log.read().decode(errors="replace").strip().splitlines():
            cause += f", last saying {lines[-1]!r},"
        return Died(step, Status.CRASHED, cause, from_outside=-code in FROM_OUTSIDE)

    def close(self) -> None:
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_LIMIT_S)
        self._connection.close()
        self._log.close()
