"""Run each step of a night in its own process, so that a crash costs one step and each Ray is fresh."""

import os
import re
import selectors
import signal
import subprocess
from typing import Protocol

from sweep.errors import Exit
from sweep.jobs.nightly import webhook
from sweep.wording import one_line
from sweep.workers.child_environment import child_environment
from sweep.workers.tied import tied_command

_POLL_S = 0.2
_TAIL_BYTES = 2**16
_LONGEST_CAUSE = 1000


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
        self._stderr = b""
        """The end of the last step's."""

    def stop(self, *_: object) -> None:
        self.is_stopped = True
        if self._child:
            self._child.terminate()

    def call(self, *words: str) -> Exit:
        """`python -m sweep WORDS`."""
        if self.is_stopped:
            return Exit.UNFINISHED
        env = {name: value for name, value in child_environment().items() if name != webhook.VARIABLE}
        pipe, self._stderr = subprocess.PIPE, b""
        with subprocess.Popen(
            tied_command(["-m", "sweep", *words]), stdout=pipe, stderr=pipe, env=env
        ) as self._child:
            if self.is_stopped:  # the signal came while it was starting
                self.stop()
            self._relay(self._child)
        if self._child.returncode in list(Exit):
            return Exit(self._child.returncode)
        return Exit.UNFINISHED if self.is_stopped else Exit.CANNOT_RUN

    def cause_of_failure(self) -> str:
        """Of the last step, on one line."""
        code = self._child.returncode if self._child else 0
        if -code in list(signal.Signals):
            return f"it was killed by {signal.Signals(-code).name}"
        _, has_error, error = f"\n{self._stderr.decode(errors='replace')}".rpartition("\nerror: ")
        joined = re.sub(r"(?<![:.])\n", "; ", error.strip())
        return one_line(joined, _LONGEST_CAUSE) if has_error else f"it exited {code}"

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
                        if key.fileobj is child.stderr:
                            self._stderr = (self._stderr + output)[-_TAIL_BYTES:]
                    else:
                        pipes.unregister(key.fileobj)
