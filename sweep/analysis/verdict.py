"""What a comparison can conclude, and of which plans."""

from enum import StrEnum


class Verdict(StrEnum):
    """In the order in which a reader wants them."""

    BROKE = "broke"
    LOST = "lost"
    SLOWER = "slower"
    ACCEPTED = "accepted"
    STILL_FAILING = "still_failing"
    FOUND = "found"
    FIXED = "fixed"
    GAINED = "gained"
    FASTER = "faster"
    UNCLEAR = "unclear"
    MISSING = "missing"
    SAME = "same"


class Scope(StrEnum):
    DEFAULT = "default"
    BEST = "best"
    PLAN = "plan"


REGRESSIONS = (Verdict.BROKE, Verdict.LOST, Verdict.SLOWER)
OTHER_FAILURES = (Verdict.STILL_FAILING, Verdict.FOUND)
"""The new side fails, and nothing shows that the base did better."""

# Arrays hold a verdict or a scope as its place in the enum.
CODE = {verdict: code for code, verdict in enumerate(Verdict)}
SCOPE_CODE = {scope: code for code, scope in enumerate(Scope)}
