"""The public functions. Every command imports this module, so each imports what it needs when called."""

import os
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sweep.errors import Exit, UserError
from sweep.judgement import Judgement

if TYPE_CHECKING:
    import pyarrow as pa

    from sweep.analysis.compare.comparison import Comparison
    from sweep.cases.captured import Captured
    from sweep.store.store import Store


def capture(
    model: Any, /, *inputs: Any, name: str | None = None, autocast: Any = None, **keyword_inputs: Any
) -> "Captured":
    """The one-line cases that a step of the PyTorch module `model(*inputs, **keyword_inputs)` gives to cuDNN.

    It needs no GPU. The backward pass is left out under `torch.no_grad()`. `name` is the model's name, by
    default that of its class. `autocast` is `torch.float16`, `torch.bfloat16` or `False`, by default as in
    the enclosing `torch.autocast`. What is not covered, or is not sent to cuDNN, is a `UserWarning`.
    """
    if "torch" not in sys.modules:
        raise UserError(f"capture takes a torch.nn.Module, not {type(model).__name__}")
    from sweep.capture_torch.step import capture_lines

    lines, notes = capture_lines(model, inputs, keyword_inputs, name, autocast)
    _warn(notes)
    return lines


def list_cases(*arguments: object, **settings: object) -> list[str]:
    """The one-line cases that `run` would run with the same arguments. Its notes are `UserWarning`s."""
    from sweep.jobs import child_process, python_arguments

    notes: list[str] = []
    with python_arguments.command_words(arguments, settings) as words:
        lines = child_process.list_cases(words, notes.append)
    _warn(notes)
    return lines


def run(*arguments: object, **settings: object) -> str:
    """Run a sweep, and give its run id. Findings raise nothing: ask `judge`.

    Each argument is a word of the command line, a one-line case, a path, or a list of cases and paths.
    Each keyword is a setting, such as `cudnn`, `cases` or `matrix`, or an axis, such as `dtype`.
    Progress goes to standard error. A run that stops early gives a `UserWarning`.
    """
    from sweep.jobs import child_process, python_arguments

    def show(line: str) -> None:
        with suppress(OSError):  # A full log must not stop the sweep.
            sys.stderr.write(f"{line}\n")

    with python_arguments.command_words(arguments, settings) as words:
        run_id, code = child_process.run_sweep(words, show)
    if code is Exit.UNFINISHED:
        _warn([f"the run {run_id} is unfinished; resume={run_id!r} finishes it"])
    return run_id


def load(
    runs: str | Sequence[str] | None = None,
    *,
    results: str | os.PathLike[str] = "results",
    columns: Sequence[str] | None = None,
) -> "pa.Table":
    """The rows of some runs, or of the whole store.

    Each of `runs` is a run id, a tag, `RUN_ID:VERSION` or a cuDNN version. A damaged file is left
    out, with a `UserWarning` that names it.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    from sweep.analysis.compare.sides import choose
    from sweep.store.run_copies import without_copies

    store = _open(results)
    names = [columns] if isinstance(columns, str) else columns
    try:
        known = store.runs()
        if runs is None:
            return store.read(sorted(run.run_id for run in without_copies(store, known)), names)
        labels: dict[str, list[str]] = {}
        for text in runs if isinstance(runs, Iterable) and not isinstance(runs, str) else [runs]:
            choice = choose(known, _name(text))
            labels.setdefault(choice.run.run_id, []).extend(choice.labels)
        parts = [store.read([run], names, pc.field("cudnn_label").isin(some)) for run, some in labels.items()]
        for run in known:
            if run.run_id in labels:
                store.check_whole(run)
        return pa.concat_tables(parts or [store.read([], names)])
    finally:
        _warn(store.warnings)


def compare(
    base: str,
    new: str | None = None,
    *,
    results: str | os.PathLike[str] = "results",
    effect: float | None = None,
    accept: str | os.PathLike[str] | None = None,
    across_devices: bool = False,
) -> "pa.Table":
    """The verdicts on `new` against `base`, with the columns of `python -m sweep compare --format json`.

    `effect` is the smallest change of speed that is of interest: 0.05 if not given. `accept` names a
    file of known findings. What the command prints as a warning is a `UserWarning` here.
    """
    return _compared(base, new, results, effect, accept, across_devices=across_devices).table


def judge(
    base: str,
    new: str | None = None,
    *,
    results: str | os.PathLike[str] = "results",
    cases: object = None,
    free_dims: Mapping[str, int] | None = None,
    where: str | Sequence[str] | Mapping[str, object] | None = None,
    fail_on: str = "any",
    min_coverage: float | None = None,
    effect: float | None = None,
    accept: str | os.PathLike[str] | None = None,
    across_devices: bool = False,
) -> Judgement:
    """The answer of `python -m sweep compare`, whose flags these are. `cases` is as for `run`.

    With `cases`, `min_coverage` is 0.95 unless given, so that cases which never ran cannot pass.
    """
    from sweep.analysis.compare.criteria import GOOD_COVERAGE, Criteria
    from sweep.analysis.wanted_cases import read_wanted
    from sweep.jobs.config_values import free_dims_of
    from sweep.jobs.python_arguments import case_files, conditions
    from sweep.report.terminal import comparison_text, overview

    wanted = None
    if cases is not None:
        with case_files(cases) as files:
            wanted = read_wanted(files, free_dims_of({"free_dims": free_dims}))
        # The file of the one-line cases is gone, so no message may name it.
        wanted = replace(wanted, sources=tuple(filter(os.path.exists, wanted.sources)))
        _warn(wanted.notes)
    least = GOOD_COVERAGE * (cases is not None) if min_coverage is None else min_coverage
    options = {"criteria": Criteria(fail_on, least), "cases": wanted, "where": conditions(where)}
    comparison = _compared(base, new, results, effect, accept, across_devices=across_devices, **options)
    headline = " ".join(map(str.strip, overview.answer(comparison)))
    summary = "\n".join(comparison_text.lines(comparison, os.fspath(results)))
    return Judgement(int(comparison.exit_code), headline, summary, comparison.table)


def _compared(
    base: str,
    new: str | None,
    results: str | os.PathLike[str],
    effect: float | None,
    accept: str | os.PathLike[str] | None,
    **options: Any,
) -> "Comparison":
    from sweep.analysis.compare.accepted import read_accepted
    from sweep.analysis.compare.stored import compare_stored
    from sweep.analysis.speed import EFFECT

    store = _open(results)
    try:
        comparison = compare_stored(
            store,
            _name(base),
            None if new is None else _name(new),
            effect=EFFECT if effect is None else effect,
            accepted=() if accept is None else read_accepted(accept),
            **options,
        )
    finally:
        _warn(store.warnings, depth=2)
    _warn(comparison.warnings, depth=2)
    return comparison


def _name(value: object) -> str:
    if not isinstance(value, str):
        raise UserError(f"name a run or a version as text, not as {value!r}: as a number 9.10 would be 9.1")
    return value


def _open(results: str | os.PathLike[str]) -> "Store":
    from sweep.store.store import Store

    store = Store(os.fspath(results))
    if not store.exists():
        raise UserError(f"there is no store at {store.location}; name one with `results=`")
    return store


def _warn(messages: Iterable[str], depth: int = 1) -> None:
    """`depth` is how many calls of ours lie between this one and the user's code."""
    for message in messages:
        warnings.warn(message, stacklevel=2 + depth)
