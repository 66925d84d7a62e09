"""Print, though the disk may be full, the terminal gone or the pipe closed.

A log that cannot be written is dropped, and the command goes on. Standard error is always a log. Standard
output holds a command's result, whose loss raises `OutputLost`, except where it is printed by `log`.
"""

import io
import os
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TextIO

from sweep.wording import printable

_IS_LOGGING = ContextVar("is_logging", default=False)
_STDOUT, _STDERR = 1, 2


class OutputLost(Exception):
    """It is no OSError, which the code around a `print` would take for a failure of its own files."""


def say(text: str) -> None:
    """A line of the result, which may hold foreign text."""
    print(printable(text), flush=True)


@contextmanager
def _logging() -> Iterator[None]:
    sys.stdout.flush()
    before = _IS_LOGGING.set(True)
    try:
        yield
    finally:
        _IS_LOGGING.reset(before)


@_logging()
def log(text: str) -> None:
    """On standard output, for a command whose answer is in the store and in its exit code."""
    for line in text.split("\n"):
        say(line)


@_logging()
def relay(output: bytes, is_stderr: bool) -> None:
    """A child process's log, as it is."""
    stream = (sys.stderr if is_stderr else sys.stdout).buffer
    stream.write(output)
    stream.flush()


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def guard_standard_streams() -> None:
    """Replace them, so that the rules hold for what libraries print too."""
    sys.stdout, sys.stderr = _guarded(sys.stdout, _STDOUT), _guarded(sys.stderr, _STDERR)


def _guarded(stream: TextIO | None, descriptor: int) -> TextIO:
    if stream is None:
        # It was closed, so the next file to be opened would get its number, and with it all that is printed.
        os.dup2(os.open(os.devnull, os.O_RDONLY), descriptor)
        os.set_inheritable(descriptor, True)
    old = stream if isinstance(stream, io.TextIOWrapper) else None
    return io.TextIOWrapper(
        io.BufferedWriter(_Output(descriptor, "w", closefd=False)),
        encoding=old.encoding if old else "utf-8",
        errors=old.errors if old and old.errors != "strict" else "backslashreplace",
        line_buffering=old is None or old.line_buffering or old.write_through,
    )


class _Output(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            while (written := super().write(data)) is None:  # A pipe that someone made non-blocking is full.
                select.select([], [self], [])
        except OSError as error:
            if self.fileno() == _STDERR or _IS_LOGGING.get():
                return len(data)
            raise OutputLost(f"cannot write to standard output: {error.strerror}") from error
        return written
