"""Flatten a case, an outcome and their origin into the columns of a row."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from sweep.cases.entry import Entry
from sweep.rows.exposure import Exposure
from sweep.rows.outcome import Origin, Outcome, Plan

Row = dict[str, Any]
_NO_COLUMNS = ("origin", "cudnn_path", "compute_capability", "timing", "unfused_time_us", "disturbances")
"""Fields that are no column, or only one of a timed row."""


@dataclass(frozen=True)
class RowContext:
    """What all rows of one case share on one API and one version."""

    run_id: str
    api: str
    cudnn_label: str
    origin: Origin
    started_at: datetime
    seed: int
    plans: str
    disturbances: tuple[str, ...] = ()
    deterministic_mode: bool = False


def case_columns(entry: Entry) -> Row:
    case = entry.case
    return {
        "case_id": case.id,
        "case_spec": case.spec,
        "op": case.operation.name,
        "function": case.function,
        **case.columns(),
        "dtype": case.dtype,
        "calls": entry.calls,
        "names": [name for name, _ in entry.names] or None,
        "name_calls": [calls for _, calls in entry.names] or None,
    }


def make_row(entry: Entry, context: RowContext, outcome: Outcome) -> Row:
    """Columns that the row lacks are null."""
    named = vars(context.origin) | vars(context) | vars(outcome)
    return {
        **{name: value for name, value in named.items() if name not in _NO_COLUMNS},
        "plan": outcome.plan_name,
        "status": str(outcome.status),
        "frontend_version": context.origin.frontend_version if entry.case.operation.uses_frontend else None,
        **case_columns(entry),
        **_plan_columns(outcome.plan),
        **_time_columns(entry, context, outcome),
    }


def _plan_columns(plan: Plan | None) -> Row:
    if plan is None:
        return {"is_default": True, "is_pinned": False, "exposure": str(Exposure.DEFAULT)}
    return {
        "engine": plan.name.engine,
        "algo": plan.name.algo,
        "knobs": list(plan.named_knobs.items()),
        "knob_numbers": list(plan.name.knobs),
        "knob_ranges": [asdict(knob) for knob in plan.knob_ranges] or None,
        "notes": plan.notes,
        "kernels": plan.kernels,
        "is_default": plan.is_default,
        "is_pinned": plan.is_pinned,
        "heuristic_rank": plan.heuristic_rank,
        "exposure": str(plan.exposure),
    }


def _time_columns(entry: Entry, context: RowContext, outcome: Outcome) -> Row:
    timing, unfused = outcome.timing, outcome.unfused_time_us
    if timing is None:
        return {}
    time_us = timing.time_us
    return {
        **vars(timing),
        "time_us": time_us,
        "tflops": entry.case.flops / time_us / 1e6,
        "unfused_time_us": unfused,
        "fusion_gain": unfused / time_us if unfused else None,
        "disturbances": context.disturbances,
    }
