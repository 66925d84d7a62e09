"""Commands that a reader can paste into a shell."""

import os
import shlex
from pathlib import Path

from sweep.cases.plan import NO_PLAN

PROGRAM = "python -m sweep"
DEFAULT_RESULTS = "results"

Results = str | os.PathLike[str] | None


def repro_command(
    run_id: str,
    cudnn_label: str,
    case_id: str,
    plan: str,
    *,
    api: str | None = None,
    results: Results = None,
    verb: str = "repro",
) -> str:
    """The command that repeats one row; `shrink` takes the same arguments."""
    words = [f"{run_id}:{cudnn_label}", case_id]
    if plan != NO_PLAN:
        words += ["--plan", plan]
    if api == "legacy":
        words += ["--api", api]
    return verb_command(verb, *words, results=results)


def verb_command(verb: str, *words: str, results: Results = None) -> str:
    store = _other_store(results)
    return f"{PROGRAM} {shlex.join([verb, *words, *(['--results', store] if store else [])])}"


def resume_command(run_id: str, results: Results = None) -> str:
    store = _other_store(results)
    return f"{PROGRAM} {shlex.join([f'resume={run_id}', *([f'results={store}'] if store else [])])}"


def _other_store(results: Results) -> str | None:
    """The store as it must be typed, or None where it is the default one."""
    if results is None:
        return None
    store = os.fspath(results)
    if Path(store) == Path(DEFAULT_RESULTS):
        return None
    # A leading dash would be read as a flag.
    return f"./{store}" if store.startswith("-") else store
