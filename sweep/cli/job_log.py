"""The output of a job that runs unattended. What cannot be written is dropped, and the job goes on."""

import os
import sys
from contextlib import suppress
from typing import TextIO

from sweep.wording import printable


class JobLog:
    def say(self, line: str) -> None:
        _write_line(sys.__stdout__, line)

    def note(self, line: str) -> None:
        _write_line(sys.__stderr__, line)

    def warn(self, message: str) -> None:
        self.note(f"warning: {message}")

    def relay(self, output: bytes, is_stderr: bool) -> None:
        _write(sys.__stderr__ if is_stderr else sys.__stdout__, output)


def _write_line(stream: TextIO | None, line: str) -> None:
    if stream:
        _write(stream, f"{printable(line)}\n".encode(stream.encoding, "backslashreplace"))


def _write(stream: TextIO | None, output: bytes) -> None:
    """Past the stream's buffer, where a failed write would stay and fail again at exit."""
    with suppress(OSError):
        while stream and output:
            output = output[os.write(stream.fileno(), output) :]
