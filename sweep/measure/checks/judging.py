"""Turn what a launch did into a status."""

from collections.abc import Sequence
from dataclasses import replace

from sweep.measure.checks.check_data import Accuracy, CheckData, Observation, Stray
from sweep.measure.timing.stopwatch import Timed, extended, may_vary
from sweep.rows.outcome import Outcome
from sweep.rows.status import Status


def _where(stray: Stray) -> str:
    size = stray.buffer.total_bytes - 2 * stray.buffer.guard
    if stray.offset is None:
        return f"into the input {stray.role}"
    if stray.offset < 0:
        return f"before {stray.role}, at byte {stray.offset}"
    if stray.offset >= size:
        return f"past the end of {stray.role} ({size} bytes), at byte {stray.offset}"
    return f"at byte {stray.offset} of {stray.role}, into an input or a gap between elements"


def _strayed(outcome: Outcome, stray: Stray, more: str) -> Outcome:
    outcome = replace(outcome, fault_buffer=stray.role, fault_offset=stray.offset)
    return replace(outcome, status=Status.OUT_OF_BOUNDS, message=f"wrote {_where(stray)}{more}")


def judged(outcome: Outcome, seen: Observation, data: CheckData, is_last: bool) -> Outcome:
    """`outcome` as it stands after one more check. The last pass leaves its hash."""
    worst = max(outcome.max_error or 0.0, *(max(each.worst, each.norm) for each in seen.errors.values()))
    output_hash = f"{seen.output_hash:016x}" if is_last else None
    outcome = replace(outcome, mismatches=seen.mismatches, max_error=worst, output_hash=output_hash)
    wrong = [_inaccuracy(role, errors, data) for role, errors in seen.errors.items() if not errors.is_within]
    if seen.stray:
        return _strayed(outcome, seen.stray, f"; {wrong[0]}" if seen.mismatches else "")
    return replace(outcome, status=Status.WRONG, message="; ".join(wrong)) if wrong else outcome


def _inaccuracy(role: str, errors: Accuracy, data: CheckData) -> str:
    of, on, size = f" of {role}" * (len(data.outputs) > 1), data.rules.name, data.outputs[role].tensor.size
    if errors.beyond:
        return f"{errors.beyond} of {size} elements{of} are wrong on {on}: {errors.example}"
    return f"precision{of} is lost on {on}: the errors' root mean square is {errors.norm:.3g} times its bound"


def variation(outcome: Outcome, hashes: Sequence[str | None]) -> Outcome | None:
    """The finding, if runs on the same data differ against the plan's claim."""
    assert outcome.plan
    if (distinct := len(set(hashes))) == 1 or may_vary(outcome.plan.notes):
        return None
    message = f"{len(hashes)} runs on the same data gave {distinct} results, though it claims not to vary"
    return replace(outcome, status=Status.NONDETERMINISTIC, message=message)


def judged_repeats(outcome: Outcome, timed: Timed) -> Outcome:
    """`outcome` with its timing, unless the timed launches did what the checked ones did not."""
    untimed = replace(outcome, timing=None)
    if timed.stray:
        return _strayed(untimed, timed.stray, ", while being timed")
    if errors := next((each for each in timed.errors if each.beyond), None):
        message = f"{errors.beyond} elements are wrong in a timed launch, after a first launch that was right"
        return replace(
            untimed, status=Status.WRONG, message=message, mismatches=errors.beyond, max_error=errors.worst
        )
    hashes = [*filter(None, [outcome.output_hash]), *(f"{each:016x}" for each in timed.output_hashes)]
    if varied := variation(untimed, hashes):
        return varied
    return replace(outcome, timing=extended(outcome.timing, timed.timing) if outcome.timing else timed.timing)
