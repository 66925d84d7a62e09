"""Exit codes."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FINDINGS = 1
    BAD_INPUT = 2
    UNFINISHED = 3
    CANNOT_RUN = 4
