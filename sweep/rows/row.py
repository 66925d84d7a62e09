"""Flatten a case, an outcome and their origin into the columns of a row."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from sweep.cases.entry import Entry
from sweep.rows.outcome import Origin, Outcome, Plan

Row = dict[str, Any]


@dataclass(frozen=True)
class Context:
    """What all rows of one case share on one API and one version."""

    run_id: str
    api: str
    cudnn_label: str
    origin: Origin
    started_at: datetime
    seed: int
    plans: str
    disturbances: tuple[str, ...] = ()


def case_columns(entry: Entry) -> Row:
    case = entry.case
    return {
        "case_id": case.id,
        "case_spec": case.spec,
        "function": case.function,
        "input_dims": case.input,
        "filter_dims": case.filter,
        "output_dims": case.output,
        "input_stride": case.input_stride,
        "output_stride": case.output_stride,
        "pad": case.pad,
        "pad_post": case.pad_post,
        "stride": case.stride,
        "dilation": case.dilation,
        "groups": case.groups,
        "mode": case.mode,
        "dtype": case.dtype,
        "compute_type": case.compute_type,
        "tensor_op": case.tensor_op,
        "layout": case.layout,
        "alignment": case.alignment,
        "fusion": case.fusion,
        "data": str(case.data),
        "calls": entry.calls,
    }


def make_row(entry: Entry, context: Context, outcome: Outcome) -> Row:
    """Columns that the row lacks are null."""
    origin = context.origin
    return {
        "run_id": context.run_id,
        "api": context.api,
        "gpu_name": origin.gpu_name,
        "cudnn_label": context.cudnn_label,
        "plan": outcome.plan_name,
        **case_columns(entry),
        **_plan_columns(outcome.plan),
        "workspace_bytes": outcome.workspace_bytes,
        "build_ms": outcome.build_ms,
        "status": str(outcome.status),
        "message": outcome.message,
        "mismatches": outcome.mismatches,
        "max_error": outcome.max_error,
        "input_hash": outcome.input_hash,
        "output_hash": outcome.output_hash,
        "fault_buffer": outcome.fault_buffer,
        "fault_offset": outcome.fault_offset,
        **_time_columns(entry, context, outcome),
        "started_at": context.started_at,
        "seed": context.seed,
        "backend": origin.backend,
        "plans": context.plans,
        "cudnn_version": origin.cudnn_version,
        "cudnn_version_number": origin.cudnn_version_number,
        "gpu_uuid": origin.gpu_uuid,
        "host": origin.host,
        "driver_version": origin.driver_version,
    }


def _plan_columns(plan: Plan | None) -> Row:
    if plan is None:
        return {"is_default": True, "is_pinned": False}
    return {
        "engine": plan.name.engine,
        "algo": plan.name.algo,
        "knobs": [(name, value) for name, (_, value) in zip(plan.knob_names, plan.name.knobs, strict=False)],
        "knob_numbers": list(plan.name.knobs),
        "knob_ranges": [asdict(knob) for knob in plan.knob_ranges] or None,
        "notes": plan.notes,
        "is_default": plan.is_default,
        "is_pinned": plan.is_pinned,
        "heuristic_rank": plan.heuristic_rank,
    }


def _time_columns(entry: Entry, context: Context, outcome: Outcome) -> Row:
    timing, unfused = outcome.timing, outcome.unfused_time_us
    if timing is None:
        return {}
    time_us = timing.time_us
    return {
        "time_us": time_us,
        "rounds_us": timing.rounds_us,
        "samples_us": timing.samples_us,
        "calls_per_sample": timing.calls_per_sample,
        "host_us": timing.host_us,
        "tflops": entry.case.flops / time_us / 1e6,
        "unfused_time_us": unfused,
        "fusion_gain": unfused / time_us if unfused else None,
        "disturbances": context.disturbances,
    }
