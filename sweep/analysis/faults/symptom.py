"""What a finding shows, in words that two findings of one fault mostly share."""

import re

from sweep.rows.status import Status

IN_REPLAY, CRASH, HANG, VARYING = "fails from a CUDA graph", "crashes", "hangs", "results that vary"
NAMED_STATUS = "fails with"
_STRAY = re.compile(
    r"wrote (?:into the input (\w+)|at byte \d+ of (\w+)|(?:\d+ bytes )?(?:before|past the end of) (\w+))"
)
_WRONG = re.compile(
    r"(?:elements|precision)(?: of (\w+))? (?:are wrong|is lost) on ([^:]+): (?:\[.*?\] is (\w+))?"
)
_VALUES = {"nan": "NaN", "unwritten": "unwritten elements"}


def kind_of(symptom: str) -> str:
    """Without the data: one fault spoils one set for some cases, and only the next set for others."""
    return symptom.partition(" on ")[0]


def fault_symptom(status: str, message: str | None, replay_only: bool | None) -> str:
    """It goes by the message first, so that a `flaky` finding has the symptom that it showed once."""
    message = message or ""
    if replay_only:
        return IN_REPLAY
    if stray := _STRAY.search(message):
        place = ("into the input", "into the gaps of", "outside")[(stray.lastindex or 1) - 1]
        return f"writes {place} {stray[stray.lastindex or 1]}"
    if wrong := _WRONG.findall(message):
        _, data, value = wrong[0]
        if outputs := " and ".join(output for output, _, _ in wrong if output):
            return f"wrong {outputs} on {data}"
        return f"{_VALUES.get(value, 'wrong numbers')} on {data}"
    if status == Status.TIMEOUT or "no answer in" in message:
        return HANG
    if status == Status.CRASHED or re.search("EXECUTION_FAILED|died of signal|broke its device", message):
        return CRASH
    if status == Status.NONDETERMINISTIC:
        return VARYING
    if named := re.search(r"CUDNN_STATUS_\w+", message):
        return f"{NAMED_STATUS} {named[0]}"
    return {"wrong": "wrong numbers", "out_of_bounds": "writes out of bounds"}.get(status, f"is {status}")
