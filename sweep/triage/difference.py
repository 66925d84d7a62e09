"""Where a wrong result differs from the reference."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sweep.backends.host_memory import Array
from sweep.cases.case import Case
from sweep.measure.check import check
from sweep.measure.device import Tolerance
from sweep.measure.runner import Runner
from sweep.measure.trial import workspace_for
from sweep.report.wording import count
from sweep.triage.target import Target

MOST_EXAMPLES, MOST_RUNS = 6, 8


@dataclass(frozen=True)
class Difference:
    exact: bool
    dims: tuple[int, ...]
    wrong: int
    nans: int
    indices: tuple[str, ...]
    """For each axis: the positions that hold a wrong element."""
    examples: tuple[tuple[tuple[int, ...], float, float], ...]
    """Index, result and reference."""


def find_difference(runner: Runner, target: Target) -> Difference | None:
    """Runs in the worker. None if no element is wrong, or if the result is too large to hold."""
    assert target.plan
    rig, case = replace(runner.rig, options=target.options), target.case
    with rig.memory.scope():
        builder = rig.builder(case, target.api)
        builder.recall(target.plan)
        if (executable := builder.build(target.plan.name).executable) is None:
            return None
        trials, workspace = rig.trials(case, True, False), workspace_for(executable, rig.memory)
        notes = target.plan.notes
        for trial in trials:
            checked = check(trial, executable, workspace, notes)
            if checked.seen.errors.beyond:
                arrays = trial.download()
                return difference_of(*arrays, checked.allowed, trial.exact) if arrays else None
            notes = checked.notes
    return None


def difference_of(got: Array, expected: Array, allowed: Tolerance, exact: bool) -> Difference:
    wrong = ~(np.abs(got - expected) <= allowed.relative * np.abs(expected) + allowed.absolute)
    axes = range(wrong.ndim)
    hit = [wrong.any(axis=tuple(other for other in axes if other != axis)) for axis in axes]
    first = [np.unravel_index(place, wrong.shape) for place in np.flatnonzero(wrong)[:MOST_EXAMPLES]]
    return Difference(
        exact=exact,
        dims=wrong.shape,
        wrong=int(wrong.sum()),
        nans=int(np.isnan(got).sum()),
        indices=tuple(map(_runs, hit)),
        examples=tuple((tuple(map(int, at)), float(got[at]), float(expected[at])) for at in first),
    )


def _runs(hit: Array) -> str:
    if hit.all():
        return "all"
    edges = np.flatnonzero(np.diff(hit, prepend=False, append=False)).reshape(-1, 2)
    runs = [str(start) if end == start + 1 else f"{start}-{end - 1}" for start, end in edges[:MOST_RUNS]]
    return ", ".join(runs) + (f", ... ({hit.sum()} in all)" if len(edges) > MOST_RUNS else "")


def difference_lines(case: Case, difference: Difference) -> Iterator[str]:
    name, letters = {"fwd": ("y", "nk"), "dgrad": ("dx", "nc"), "wgrad": ("dw", "kc")}[case.function]
    letters += ("trs" if case.function == "wgrad" else "dhw")[-len(case.pad) :]
    data = "integer" if difference.exact else "real-valued"
    yield f"On {data} data, {name} differs in {count(difference.wrong, 'element')}, at:"
    for letter, extent, indices in zip(letters, difference.dims, difference.indices, strict=True):
        yield f"  {letter} (of {extent}): {indices}"
    for index, got, expected in difference.examples:
        yield f"  {name}{list(index)} = {got:.9g}, not {expected:.9g}"
    if difference.nans:
        yield (
            f"{difference.nans:,} are NaN: never written, or computed from memory outside the inputs. "
            "The result, the workspace and the guard bands start as NaN."
        )
