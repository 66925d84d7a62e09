"""The lines of a report: a comparison's verdicts or one run's rows, in the same columns."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import ABSENT, among, flags, texts
from sweep.analysis.compare.comparison import Comparison
from sweep.analysis.compare.matching import pins
from sweep.analysis.findings.known import known_fault_ids
from sweep.analysis.harm import by_harm
from sweep.analysis.kernel_lists import kernel_lists
from sweep.analysis.verdict import OTHER_FAILURES, REGRESSIONS, Scope, Verdict
from sweep.report.commands import Results, repro_command
from sweep.rows.columns import CASE_SUMMARY
from sweep.rows.kernel_names import listed, main_kernels, readable
from sweep.rows.status import FINDINGS, NOT_RUN, Status

_OF_ROW = ("run_id", "cudnn_label", "plan", "status", "time_us")
_OF_PAIR = ("scope", "base_plan", "base_status", "base_time_us", "ratio", "ratio_low", "ratio_high")
ENTRY_COLUMNS = (
    *CASE_SUMMARY,
    *_OF_ROW,
    "exposure",
    "is_default",
    "is_pinned",
    "plans",
    "message",
    "tflops",
    "names",
    "kernels",
)
"""What `of_rows` reads."""

_STATUSES = sorted(Status, key=lambda status: (status not in FINDINGS, status == Status.PASSED))
_ORDER = [str(outcome) for outcome in (*Verdict, *_STATUSES)]
_TONES: dict[str, str] = {
    **dict.fromkeys((*REGRESSIONS, *FINDINGS), "bad"),
    **dict.fromkeys((Verdict.ACCEPTED, *OTHER_FAILURES, Verdict.UNCLEAR, Verdict.MISSING), "warn"),
    **dict.fromkeys(NOT_RUN, "warn"),
    **dict.fromkeys((Verdict.FIXED, Verdict.GAINED, Verdict.FASTER), "good"),
    **dict.fromkeys((Verdict.SAME, Status.PASSED), "calm"),
}


def tone(outcome: str) -> str:
    """`bad` fails a job; `warn` was not judged or is known; then `good` and `calm`.

    A status from a later release is bad, so that it is seen.
    """
    return _TONES.get(outcome, "bad")


def worst_first(outcomes: Iterable[str]) -> list[str]:
    return sorted(outcomes, key=lambda outcome: (_ORDER.index(outcome) if outcome in _ORDER else -1, outcome))


def varying_columns(table: pa.Table, label: str) -> list[str]:
    """Of the version's column `label`, the API and the device: those that a reader needs to be told."""
    return [name for name in (label, "api", "gpu_name") if len(pc.unique(table[name])) > 1]


def of_comparison(comparison: Comparison) -> pa.Table:
    """`plan`, `status` and `time_us` are the new side's, and null where it has no row.

    `place` is the row of the comparison's table.
    """
    table = comparison.table
    columns = {
        name: table[name]
        for name in (*CASE_SUMMARY, *_OF_PAIR, "exposure", "base_run_id", "base_label", "names")
    }
    columns |= {name: table[f"new_{name.removeprefix('cudnn_')}"] for name in _OF_ROW}
    columns |= {name: table[name] for name in ("kernel_change", "kernel_detail", "known_fault")}
    columns |= {"outcome": table["verdict"], "detail": table["reason"], "place": np.arange(len(table))}
    return ordered(pa.table(columns))


def of_rows(rows: pa.Table) -> pa.Table:
    columns = {name: rows[name] for name in (*CASE_SUMMARY, *_OF_ROW, "exposure", "tflops", "names")}
    columns |= {"kernel_detail": _kernels_of_findings(rows), "known_fault": known_fault_ids(rows)}
    scope = pc.if_else(flags(rows["is_default"]) | pins(rows), str(Scope.DEFAULT), str(Scope.PLAN))
    return ordered(pa.table(columns | {"outcome": rows["status"], "detail": rows["message"], "scope": scope}))


def _kernels_of_findings(rows: pa.Table) -> pa.Array:
    marks, codes = among(rows["status"], FINDINGS), np.full(len(rows), ABSENT)
    kernels = kernel_lists(rows["kernels"].filter(marks))
    codes[marks] = kernels.codes
    return texts((f"runs {listed(map(readable, main_kernels(each)))}" for each in kernels.lists), codes)


def commands_of(entries: pa.Table, results: Results) -> list[str]:
    """For each entry, the command that repeats its row: the base's where the new side has none."""
    run_id, label, plan = entries["run_id"], entries["cudnn_label"], entries["plan"]
    if plan.null_count:
        run_id = pc.if_else(pc.is_null(plan), entries["base_run_id"], run_id)
        label = pc.if_else(pc.is_null(plan), entries["base_label"], label)
        plan = pc.coalesce(plan, entries["base_plan"])
    columns = (column.to_pylist() for column in (run_id, label, entries["case_id"], plan, entries["api"]))
    return [repro_command(*row, api=api, results=results) for *row, api in zip(*columns, strict=True)]


def ordered(entries: pa.Table) -> pa.Table:
    """The most harmful first, and otherwise as they were."""
    return by_harm(entries, "outcome")
