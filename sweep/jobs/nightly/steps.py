"""Run each step of a night in its own process, so that a crash costs one step and each Ray is fresh."""

import os
import selectors
import subprocess
from typing import Protocol

from sweep.errors import Exit
from sweep.jobs.nightly import webhook
from sweep.jobs.tied import tied_command

_POLL_S = 0.2


class Log(Protocol):
    """No method raises if the text cannot be written."""

    def say(self, line: str) -> None: ...

    def warn(self, message: str) -> None: ...

    def relay(self, output: bytes, is_stderr: bool) -> None: ...


class Steps:
    """A step prints into pipes, so that its exit code is the same whatever becomes of the job's log."""

    def __init__(self, log: Log) -> None:
        self.is_stopped = False
        self._log = log
        self._child: subprocess.Popen[bytes] | None = None

    def stop(self, *_: object) -> None:
        self.is_stopped = True
        if self._child:
            self._child.terminate()

    def call(self, *words: str) -> Exit:
        """`python -m sweep WORDS`."""
        if self.is_stopped:
            return Exit.UNFINISHED
        env = {name: value for name, value in os.environ.items() if name != webhook.VARIABLE}
        pipe = subprocess.PIPE
        with subprocess.Popen(tied_command(words), stdout=pipe, stderr=pipe, env=env) as self._child:
            if self.is_stopped:  # the signal came while it was starting
                self.stop()
            self._relay(self._child)
        if self._child.returncode in list(Exit):
            return Exit(self._child.returncode)
        return Exit.UNFINISHED if self.is_stopped else Exit.CANNOT_RUN

    def _relay(self, child: subprocess.Popen[bytes]) -> None:
        """The pipes may not end with the child, since a process below it may hold them open."""
        assert child.stdout and child.stderr
        with selectors.DefaultSelector() as pipes:
            for pipe in (child.stderr, child.stdout):
                pipes.register(pipe, selectors.EVENT_READ)
            while pipes.get_map():
                has_ended = child.poll() is not None
                ready = pipes.select(0 if has_ended else _POLL_S)
                if has_ended and not ready:
                    return
                for key, _ in ready:
                    if output := os.read(key.fd, 2**16):
                        self._log.relay(output, key.fileobj is child.stderr)
                    else:
                        pipes.unregister(key.fileobj)
