"""What can become of a plan."""

from enum import StrEnum


class Status(StrEnum):
    PASSED = "passed"
    UNSUPPORTED = "unsupported"
    BLOCKED = "blocked"
    OUT_OF_MEMORY = "out_of_memory"
    SKIPPED = "skipped"
    WRONG = "wrong"
    OUT_OF_BOUNDS = "out_of_bounds"
    NONDETERMINISTIC = "nondeterministic"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    ERROR = "error"
    FLAKY = "flaky"


NOT_RUN = frozenset({Status.UNSUPPORTED, Status.BLOCKED, Status.OUT_OF_MEMORY, Status.SKIPPED})
DEADLY = frozenset({Status.CRASHED, Status.TIMEOUT})
"""The worker did not survive."""
FINDINGS = frozenset(Status) - NOT_RUN - {Status.PASSED}
