"""Compare the rows of two sides: correctness first, then speed, then what else changed."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis import arrays
from sweep.analysis.arrays import ABSENT, Flags, among, at, distinct, indices, speed_columns, texts
from sweep.analysis.compare.accepted import Acceptance
from sweep.analysis.compare.accepting import with_accepted
from sweep.analysis.compare.comparison import SCHEMA, Comparison, Pairing, Side
from sweep.analysis.compare.conditions import align_devices, differences
from sweep.analysis.compare.earlier_runs import Wander
from sweep.analysis.compare.kernel_changes import kernel_changes
from sweep.analysis.compare.matching import match
from sweep.analysis.compare.reach import exposures, unjudged
from sweep.analysis.compare.reasons import explain
from sweep.analysis.compare.side_effects import side_effects
from sweep.analysis.compare.speeds import SPEED_COLUMNS, pair_speeds
from sweep.analysis.compare.workload_time import workload_times
from sweep.analysis.correctness import EXTENT_COLUMNS
from sweep.analysis.findings.known import known_fault_ids
from sweep.analysis.harm import by_harm, harm
from sweep.analysis.hunts import has_hunted
from sweep.analysis.models.named_cases import named_cases, names_by_row
from sweep.analysis.speed import EFFECT, Ints, Speeds, check_effect
from sweep.analysis.stack import STACK, stack_of, stack_text
from sweep.analysis.verdict import CODE, Scope, Verdict
from sweep.errors import CannotRun, UserError
from sweep.rows.columns import CASE_SUMMARY
from sweep.rows.exposure import Exposure
from sweep.rows.status import NOT_RUN, Status

_SHARED = (*CASE_SUMMARY, "engine", "calls", "is_pinned")
_EACH = ("plan", "status", "time_us", "workspace_bytes", "build_ms")

COLUMNS = (
    *_SHARED,
    *_EACH,
    *("run_id", "cudnn_label", "is_default", "exposure", "plans", "notes", "message", *EXTENT_COLUMNS),
    *SPEED_COLUMNS,
    *("input_hash", "output_hash", "disturbances", "seed", "backend", *STACK, "names", "name_calls"),
    *("deterministic_mode", "kernels"),
)
"""The columns of a row that a comparison reads."""


def compare_rows(
    base: pa.Table,
    new: pa.Table,
    *,
    effect: float = EFFECT,
    accepted: Sequence[Acceptance] = (),
    across_devices: bool = False,
    pairings: float = 1,
    earlier: Wander | None = None,
) -> Comparison:
    """Each side is one version of one run. It gets one part in `pairings` of the chance of a false alarm."""
    check_effect(effect)
    pairing = Pairing(_side(base, "base"), _side(new, "new"))
    base_faults = known_fault_ids(base)  # While it names its own GPU.
    base, warnings = align_devices(base, new, across_devices)
    pairs = match(base, new)
    if not (_tried(base, pairs.base) & _tried(new, pairs.new)).any():
        advice = "Run both with the same matrix and settings."
        if has_hunted(base, new):
            advice = "A hunt tries only some plans; `report RUN` shows its findings."
        raise CannotRun(
            f"{pairing.base} and {pairing.new} have no case in common that ran on the same API and "
            f"plans, so nothing could be compared. {advice}"
        )
    pa.default_memory_pool().release_unused()  # What reading and matching left, before the peak.
    speeds = pair_speeds(base, new, pairs, effect, pairings, None if across_devices else earlier)
    exposure = texts(Exposure, exposures(base, new, pairs, speeds.verdict))
    size = np.nan_to_num(np.abs(np.log(speeds.ratio)))
    order = np.lexsort((pairs.unit, -size, pairs.scope, harm(texts(Verdict, speeds.verdict), exposure)))
    pairs, speeds = pairs.take(order), Speeds(*(part[order] for part in vars(speeds).values()))
    warnings += differences(base, new)
    statuses = arrays.count_values(new["status"])
    columns = {name: pa.array(marks) for name, marks in side_effects(base, new, pairs).items()}
    columns["exposure"] = exposure.take(order)
    columns["unjudged"] = pa.array(unjudged(base, new, pairs, speeds, effect))
    columns |= kernel_changes(base, new, pairs, speeds.verdict != CODE[Verdict.SAME])
    fixed = np.where(speeds.verdict == CODE[Verdict.FIXED], pairs.base, ABSENT)
    new_faults = known_fault_ids(new).take(indices(pairs.new))
    columns["known_fault"] = pc.coalesce(new_faults, base_faults.take(indices(fixed)))
    stacks = (pairing.base, stack_text(stack_of(base))), (pairing.new, stack_text(stack_of(new)))
    named = named_cases(new, base)

    # The result is as large as a side, so most of both is let go before it is made.
    unmatched = base.select(_SHARED).take(pairs.base[pairs.new == ABSENT])
    base, new = (
        base.select([*_EACH, "calls", "message", "replay_only"]),
        new.select([*_EACH, *_SHARED, "message"]),
    )
    pa.default_memory_pool().release_unused()
    columns |= _shared_columns(new, unmatched, pairs.new)
    columns["calls"] = pc.coalesce(columns["calls"], base["calls"].take(indices(pairs.base)))
    columns["names"] = names_by_row(columns["case_id"], named)
    columns |= _side_columns("base", pairing.base, base, pairs.base)
    columns |= _side_columns("new", pairing.new, new, pairs.new)
    columns |= {"scope": texts(Scope, pairs.scope)} | speed_columns(speeds, "verdict")
    columns |= explain(columns, pairs, speeds.verdict, base, new)
    table = pa.table(columns, schema=SCHEMA)
    comparison = Comparison(
        table,
        (pairing,),
        effect,
        warnings=tuple(warnings),
        workloads=workload_times(table, pairing),
        not_run=tuple(sorted((status, count) for status, count in statuses.items() if status in NOT_RUN)),
        stacks=stacks,
        named=named,
    )
    return with_accepted(comparison, accepted)


def combined(parts: Sequence[Comparison], warnings: Sequence[str] = ()) -> Comparison:
    """Several pairings as one comparison, with further warnings ahead of theirs."""
    not_run = sum((Counter(dict(part.not_run)) for part in parts), Counter())
    return Comparison(
        by_harm(pa.concat_tables(part.table for part in parts), "verdict"),
        tuple(pairing for part in parts for pairing in part.pairings),
        parts[0].effect,
        warnings=tuple(dict.fromkeys([*warnings, *(text for part in parts for text in part.warnings)])),
        workloads=tuple(workload for part in parts for workload in part.workloads),
        not_run=tuple(sorted(not_run.items())),
        stacks=tuple(dict.fromkeys(stack for part in parts for stack in part.stacks)),
        named=named_cases(*(part.named for part in parts)),
    )


def _side(rows: pa.Table, name: str) -> Side:
    if not rows.num_rows:
        raise CannotRun(f"the {name} side has no rows, so nothing could be compared")
    runs, labels = distinct(rows["run_id"]), distinct(rows["cudnn_label"])
    if len(runs) > 1 or len(labels) > 1:
        raise UserError(f"the {name} side must be one version of one run; it has {', '.join(runs + labels)}")
    return Side(runs[0], labels[0])


def _tried(rows: pa.Table, index: Ints) -> Flags:
    return at(~among(rows["status"], [Status.SKIPPED]), index, False)


def _shared_columns(new: pa.Table, unmatched: pa.Table, index: Ints) -> dict[str, pa.Array]:
    """From the new row; where there is none, from the next of the base's `unmatched` rows."""
    either = np.where(index == ABSENT, new.num_rows + np.cumsum(index == ABSENT) - 1, index)
    rows = pa.concat_tables([new.select(_SHARED), unmatched])
    return {name: rows[name].take(either) for name in _SHARED}


def _side_columns(prefix: str, side: Side, rows: pa.Table, index: Ints) -> dict[str, pa.Array]:
    columns = {name: rows[name].take(indices(index)) for name in _EACH}
    columns |= {"run_id": pa.repeat(side.run_id, len(index)), "label": pa.repeat(side.label, len(index))}
    return {f"{prefix}_{name}": column for name, column in columns.items()}
