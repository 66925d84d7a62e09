"""What a comparison can conclude, and of which plans."""

from enum import StrEnum


class Verdict(StrEnum):
    """In the order in which a reader wants them."""

    BROKE = "broke"
    LOST = "lost"
    SLOWER = "slower"
    ACCEPTED = "accepted"
    STILL_FAILING = "still_failing"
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

# Arrays hold a verdict or a scope as its place in the enum.
CODE = {verdict: code for code, verdict in enumerate(Verdict)}
SCOPE_CODE = {scope: code for code, scope in enumerate(Scope)}
