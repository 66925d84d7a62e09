"""Turn what a launch did into a status."""

from dataclasses import replace

from sweep.measure.trial import Observation, Stray, Trial
from sweep.rows.outcome import Outcome
from sweep.rows.status import Status


def _where(stray: Stray) -> str:
    size = stray.buffer.total_bytes - 2 * stray.buffer.guard
    if stray.offset < 0:
        return f"{-stray.offset} bytes before {stray.role}"
    if stray.offset >= size:
        return f"{stray.offset - size} bytes past the end of {stray.role} ({size} bytes)"
    return f"at byte {stray.offset} of {stray.role}, into an input or a gap between elements"


def judged(outcome: Outcome, seen: Observation, trial: Trial) -> Outcome:
    """`outcome` as it stands after one more check."""
    exact, elements = trial.exact, trial.result.tensor.size
    data = "integer data" if exact else "real-valued data"
    outcome = replace(
        outcome,
        mismatches=seen.beyond,
        max_error=max(outcome.max_error or 0.0, seen.worst, seen.norm),
        output_hash=None if exact else f"{seen.output_hash:016x}",
    )
    wrong = (
        f"{seen.beyond} of {elements} elements are wrong on {data}: {seen.example}" if seen.beyond else None
    )
    if stray := seen.stray:
        message = f"wrote {_where(stray)}" + (f"; {wrong}" if wrong else "")
        return replace(
            outcome,
            status=Status.OUT_OF_BOUNDS,
            message=message,
            fault_buffer=stray.role,
            fault_offset=stray.offset,
        )
    if seen.norm > 1 and not wrong:
        wrong = (
            f"precision is lost on {data}: the errors' root mean square is {seen.norm:.3g} times its bound"
        )
    return replace(outcome, status=Status.WRONG, message=wrong) if wrong else outcome


def judged_repeats(outcome: Outcome, output_hashes: tuple[int, ...]) -> Outcome:
    distinct = len(set(output_hashes))
    if distinct == 1 or (outcome.plan and "nondeterministic" in outcome.plan.notes):
        return outcome
    message = (
        f"{len(output_hashes)} runs on the same data gave {distinct} results, though it claims not to vary"
    )
    return replace(outcome, status=Status.NONDETERMINISTIC, message=message, timing=None)
