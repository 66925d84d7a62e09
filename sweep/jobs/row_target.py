"""How a stored row is run again: with its run's backend, library and limits."""

from pathlib import Path
from typing import Any

from sweep.cases.plan import NO_PLAN
from sweep.measure.options import HUNT
from sweep.rows.row import Row
from sweep.store.manifest import RunInfo


def config_of_row(run: RunInfo, row: Row) -> dict[str, Any]:
    kept = {key: run.config.get(key) for key in ("timeout_s", "plan_budget_s", "max_workspace")}
    if row["plan"] == NO_PLAN:  # Which plans are looked at may be what went wrong.
        kept |= {
            key: run.config.get(key) for key in ("plans", "knob_samples", "deterministic", "errata_rules")
        }
        kept |= {"plans": "engines"} if kept["plans"] == HUNT else {}
    backend = run.config.get("backend") or row["backend"]
    return kept | {"backend": backend, "cudnn": _library(run, row, backend), "seed": row["seed"]}


def _library(run: RunInfo, row: Row, backend: str) -> str | None:
    """The run's folder, if it is here too; else the row's release, for `wheel` may have changed since."""
    given = run.config.get("cudnn") or []
    typed = dict(zip(run.labels, given if isinstance(given, list) else [given], strict=False))
    library: str | None = typed.get(row["cudnn_label"])
    if backend != "cudnn" or (library and "/" in library and Path(library).expanduser().exists()):
        return library
    return row["cudnn_version"] or library
