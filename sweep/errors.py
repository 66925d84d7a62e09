"""The exit codes, and the failures that reach a user as a few lines with no traceback."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from pathlib import PurePath


class UserError(ValueError):
    """Bad input. The message names the cause and the fix."""


class CannotRun(RuntimeError):
    """The input is fine but the job cannot be done: no GPU, a library that will not load, a full disk."""


class OwnFault(CannotRun):
    """A fault of cudnn-sweep itself, met on one case. It says nothing about the library under test."""

    @classmethod
    def of(cls, error: Exception) -> "OwnFault":
        place = traceback.extract_tb(error.__traceback__)[-1]
        return cls(f"{type(error).__name__}: {error} ({PurePath(place.filename).name}, line {place.lineno})")

    @classmethod
    def in_cases(cls, messages: Mapping[str, str]) -> "OwnFault":
        """From the message of each case's line."""
        line, message = next(iter(messages.items()))
        cases = "1 case" if len(messages) == 1 else f"{len(messages):,} cases"
        return cls(
            f"a fault of cudnn-sweep itself, not of cuDNN, left {cases} "
            f"unchecked; please report it. The first:\n  {line}\n  {message}"
        )


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where an error was found."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


class Exit(IntEnum):
    OK = 0
    FINDINGS = 1
    BAD_INPUT = 2
    UNFINISHED = 3
    CANNOT_RUN = 4
