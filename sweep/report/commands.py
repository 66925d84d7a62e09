"""Commands that a reader can paste into a shell."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from sweep.analysis.versions import is_version
from sweep.cases.plan import NO_PLAN

PROGRAM = "python -m sweep"
DEFAULT_RESULTS = "results"

Results = str | Path | None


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
    before, after = _around_case(verb, run_id, cudnn_label, plan, api, results)
    return f"{before} {shlex.quote(case_id)}{after}"


@lru_cache(maxsize=4096)  # A report asks for a command a row, and rows differ mostly in their case.
def _around_case(
    verb: str, run_id: str, cudnn_label: str, plan: str, api: str | None, results: Results
) -> tuple[str, str]:
    flags = [] if plan == NO_PLAN else ["--plan", plan]
    flags += ["--api", api] if api == "legacy" else []
    after = "".join(f" {shlex.quote(word)}" for word in [*flags, *_store_flag(results)])
    return verb_command(verb, f"{run_id}:{cudnn_label}"), after


def verb_command(verb: str, *words: str, results: Results = None) -> str:
    return f"{PROGRAM} {shlex.join([verb, *words, *_store_flag(results)])}"


def resume_command(run_id: str, results: Results = None, *verb: str) -> str:
    store = _other_store(results)
    return f"{PROGRAM} {shlex.join([*verb, f'resume={run_id}', *([f'results={store}'] if store else [])])}"


def sweep_command(
    sources: Sequence[str], free_dims: Mapping[str, int], labels: Iterable[str], results: Results
) -> str:
    """The sweep that runs the cases of these files on these versions."""
    versions = [label.partition("#")[0] for label in dict.fromkeys(labels) if is_version(label)]
    settings = {
        "cases": _listed(sources),
        "free_dims": free_dims
        and _hydra_text(",".join(f"{name}:{size}" for name, size in free_dims.items())),
        "cudnn": versions and _listed(versions),
        "results": (store := _other_store(results)) and _hydra_text(store),
    }
    return f"{PROGRAM} {shlex.join(f'{key}={value}' for key, value in settings.items() if value)}"


def _listed(values: Sequence[str]) -> str:
    joined = ",".join(map(_hydra_text, values))
    return joined if len(values) == 1 else f"[{joined}]"


def _hydra_text(text: str) -> str:
    """Hydra would read commas, brackets and `${` as its own syntax."""
    if re.fullmatch(r"[\w./:*-]+", text, re.ASCII):
        return text
    escaped = text.replace('"', '\\"').replace("${", "\\${")
    return f'"{escaped}"'


def _store_flag(results: Results) -> list[str]:
    store = _other_store(results)
    return ["--results", store] if store else []


def _other_store(results: Results) -> str | None:
    """The store as it must be typed, or None where it is the default one."""
    if results is None or Path(results) == Path(DEFAULT_RESULTS):
        return None
    store = str(results)
    # A leading dash would be read as a flag.
    return f"./{store}" if store.startswith("-") else store
