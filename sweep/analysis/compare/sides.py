"""Work out which versions of which runs BASE and NEW mean."""

from collections.abc import Sequence
from dataclasses import dataclass

from sweep.analysis.compare.comparison import Pairing, Side
from sweep.analysis.hunts import hunts_left_out, is_hunt, without_hunts
from sweep.analysis.versions import is_version, names_version, pair_versions, version_order
from sweep.errors import CannotRun, UserError
from sweep.store.manifest import FINISHED, UNKNOWN, RunInfo
from sweep.wording import suggestion


@dataclass(frozen=True)
class ChosenRun:
    run: RunInfo
    labels: tuple[str, ...]


def choose(runs: Sequence[RunInfo], text: str) -> ChosenRun:
    """A run id, a tag, either of them with `:VERSION`, or a version, which names no hunt.

    `runs` are oldest first.
    """
    if run := run_named(runs, text):
        if not run.labels:
            raise CannotRun(f"the run {run.run_id} has no rows")
        return ChosenRun(run, run.labels)
    name, colon, version = text.rpartition(":")
    if colon and (run := run_named(runs, name)):
        if label := _label(run, version):
            return ChosenRun(run, (label,))
        raise UserError(f"the run {run.run_id} has no version {version!r}; it has {', '.join(run.labels)}")
    for run in _newest_first(without_hunts(runs)) if is_version(text) else ():
        if label := _label(run, text):
            return ChosenRun(run, (label,))
    raise _unknown(runs, name if colon else text)


def pair_sides(runs: Sequence[RunInfo], base: str, new: str | None) -> tuple[list[Pairing], list[str]]:
    """The pairings, and warnings. Without `new`, the first version of `base` meets each of its others."""
    before, after = _within(choose(runs, base)) if new is None else _choices(runs, base, new)
    pairings = [
        Pairing(Side(before.run.run_id, old), Side(after.run.run_id, label))
        for old, label in pair_versions(before.labels, after.labels)
    ]
    pairings = [pairing for pairing in pairings if pairing.base != pairing.new] or pairings
    warnings = [
        f"The run {run.run_id} is {run.state}: the cases that it lacks are `missing`."
        for run in (before.run, after.run)
        if run.is_unfinished
    ]
    if unused := [label for label in before.labels if all(label != one.base.label for one in pairings)]:
        warnings.append(f"Nothing was paired with {', '.join(unused)} of {before.run.run_id}.")
    if pairings[0].base == pairings[0].new:
        warnings.append("BASE and NEW name the same rows, so nothing can differ.")
    return pairings, warnings


def are_two_versions(runs: Sequence[RunInfo], base: str, new: str | None) -> bool:
    """Whether they name no run, and two different releases."""
    if new is None or not _are_versions(runs, base, new):
        return False
    return len({version_order(side.labels[0])[0] for side in _choices(runs, base, new)}) > 1


def notes_on_hunts(runs: Sequence[RunInfo], *texts: str | None) -> list[str]:
    """Of the hunts that have a version which was given without a run."""
    versions = [text for text in texts if text and _are_versions(runs, text)]
    hunts = _hunts_of(runs, *versions)
    return [f"{hunts_left_out(hunts)} `report {hunts[-1].run_id}` shows its findings."] if hunts else []


def _hunts_of(runs: Sequence[RunInfo], *versions: str) -> list[RunInfo]:
    hunts = filter(is_hunt, runs)
    return [run for run in hunts if any(names_version(v, label) for v in versions for label in run.labels)]


def _are_versions(runs: Sequence[RunInfo], *texts: str) -> bool:
    return all(is_version(text) and not run_named(runs, text) for text in texts)


def _within(choice: ChosenRun) -> tuple[ChosenRun, ChosenRun]:
    if len(choice.labels) < 2:
        raise UserError(f"{choice.run.run_id}:{choice.labels[0]} is one version; name NEW as well as BASE")
    return ChosenRun(choice.run, choice.labels[:1]), ChosenRun(choice.run, choice.labels[1:])


def _choices(runs: Sequence[RunInfo], base: str, new: str) -> tuple[ChosenRun, ChosenRun]:
    if _are_versions(runs, base, new):
        for run in _newest_first(without_hunts(runs)):
            if (old := _label(run, base)) and (label := _label(run, new, besides=old)):
                return ChosenRun(run, (old,)), ChosenRun(run, (label,))
    before, after = choose(runs, base), choose(runs, new)
    tag, tagged_at = before.run.tag, before.run.tagged_at
    if tagged_at and tag in (base, base.rpartition(":")[0]):  # The suites of a night get their tag together.
        wanted = tag, tagged_at, after.run.matrix
        if alike := [run for run in runs if (run.tag, run.tagged_at, run.matrix) == wanted]:
            before = choose(alike, base)
    return before, after


def _newest_first(runs: Sequence[RunInfo]) -> list[RunInfo]:
    """The finished runs; then those that lost their manifest, which may well be finished."""
    return [run for state in (FINISHED, UNKNOWN) for run in reversed(runs) if run.state == state]


def run_named(runs: Sequence[RunInfo], name: str) -> RunInfo | None:
    """By its id or its tag. Of runs that were tagged together, a hunt is the last choice."""
    by_tagging = sorted(runs, key=lambda run: (run.tagged_since, not is_hunt(run)))
    tagged = (run for run in _newest_first(by_tagging) if run.tag == name)
    return next((run for run in runs if run.run_id == name), None) or next(tagged, None)


def _label(run: RunInfo, version: str, besides: str | None = None) -> str | None:
    fitting = [label for label in run.labels if label != besides and names_version(version, label)]
    if version in fitting:
        return version
    if len({version_order(label)[0] for label in fitting}) > 1:
        raise UserError(f"{version} fits {' and '.join(fitting)} in the run {run.run_id}; name one in full")
    return min(fitting, key=version_order, default=None)


def _unknown(runs: Sequence[RunInfo], text: str) -> UserError:
    for run in reversed(runs):
        if run.tag == text or (is_version(text) and not is_hunt(run) and _label(run, text)):
            return UserError(
                f"no finished run has {text!r}. {run.run_id} has, but is {run.state}: name it by id"
            )
    if is_version(text) and (hunts := _hunts_of(runs, text)):
        return UserError(
            f"only hunts have run {text}, and a version alone names no hunt, since a hunt tries only some "
            f"plans. Sweep that version, or name the hunt: {hunts[-1].run_id}:{text}"
        )
    if any(text in run.labels for run in runs):
        return UserError(f"{text!r} is not a cuDNN version, so name its run too: RUN_ID:{text}")
    known = {name for run in runs for name in (run.run_id, run.tag, *run.labels) if name}
    hint = suggestion(text, known) or "`python -m sweep runs` lists them."
    return UserError(f"{text!r} is no run id, tag or cuDNN version in this store. {hint}")
