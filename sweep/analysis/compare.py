"""Compare the rows of two sides: correctness first, then speed, then what else changed."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.accepted import Acceptance, apply_accepted
from sweep.analysis.arrays import ABSENT, Flags, among, at, distinct, indices, nullable, rounds_of, texts
from sweep.analysis.comparison import SCHEMA, Comparison, Pairing, Side
from sweep.analysis.conditions import align_devices, differences
from sweep.analysis.matching import Pairs, match
from sweep.analysis.reasons import explain
from sweep.analysis.side_effects import side_effects
from sweep.analysis.speed import EFFECT, Ints, Speeds, judge
from sweep.analysis.verdict import CODE, Scope, Verdict
from sweep.analysis.workload import workload_times
from sweep.errors import CannotRun, UserError
from sweep.rows.status import NOT_RUN, Status

_SHARED = ("case_id", "case_spec", "api", "gpu_name", "function", "dtype", "layout", "engine", "calls")
_EACH = ("plan", "status", "time_us", "workspace_bytes", "build_ms")

COLUMNS = (
    *_SHARED,
    *_EACH,
    *("run_id", "cudnn_label", "is_default", "is_pinned", "plans", "notes", "message", "rounds_us"),
    *("input_hash", "output_hash", "disturbances", "seed", "backend", "driver_version"),
)
"""The columns of a row that a comparison reads."""


def check_effect(effect: float) -> None:
    if not 0 < effect < 1:
        raise UserError(f"the smallest effect must lie between 0 and 1, such as 0.05 for 5%; got {effect}")


def compare_rows(
    base: pa.Table,
    new: pa.Table,
    *,
    effect: float = EFFECT,
    accepted: Sequence[Acceptance] = (),
    across_devices: bool = False,
    pairings: int = 1,
) -> Comparison:
    """Each side is one version of one run. `pairings` such comparisons share the chance of a false alarm."""
    check_effect(effect)
    pairing = Pairing(_side(base, "base"), _side(new, "new"))
    base, warnings = align_devices(base, new, across_devices)
    pairs = match(base, new)
    if not (_tried(base, pairs.base) & _tried(new, pairs.new)).any():
        raise CannotRun(
            f"{pairing.base} and {pairing.new} have no case in common that ran on the same API and "
            "plans, so nothing could be compared. Run both with the same matrix and settings."
        )
    speeds = _speeds(base, new, pairs, effect, pairings)
    order = np.lexsort(
        (pairs.unit, -np.nan_to_num(np.abs(np.log(speeds.ratio))), pairs.scope, speeds.verdict)
    )
    speeds = Speeds(*(part[order] for part in vars(speeds).values()))
    table = _table(base, new, pairing, pairs.take(order), speeds)
    if accepted:
        table = apply_accepted(table, accepted)
    statuses = {count["values"]: count["counts"] for count in pc.value_counts(new["status"]).to_pylist()}
    return Comparison(
        table,
        (pairing,),
        effect,
        warnings=(*warnings, *differences(base, new)),
        workloads=workload_times(table, pairing),
        not_run=tuple(sorted((status, count) for status, count in statuses.items() if status in NOT_RUN)),
    )


def combined(parts: Sequence[Comparison], warnings: Sequence[str] = ()) -> Comparison:
    """Several pairings as one comparison, with further warnings ahead of theirs."""
    not_run = sum((Counter(dict(part.not_run)) for part in parts), Counter())
    return Comparison(
        pa.concat_tables(part.table for part in parts),
        tuple(pairing for part in parts for pairing in part.pairings),
        parts[0].effect,
        warnings=tuple(dict.fromkeys([*warnings, *(text for part in parts for text in part.warnings)])),
        workloads=tuple(workload for part in parts for workload in part.workloads),
        not_run=tuple(sorted(not_run.items())),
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


def _speeds(base: pa.Table, new: pa.Table, pairs: Pairs, effect: float, pairings: int) -> Speeds:
    """Of every pair. One that did not pass on both sides keeps its verdict and has no ratio."""
    passed = np.flatnonzero(pairs.verdict == CODE[Verdict.SAME])
    before, after = rounds_of(base).take(pairs.base[passed]), rounds_of(new).take(pairs.new[passed])
    judged = judge(before, after, len(passed) * pairings, effect)
    place = np.full(len(pairs.verdict), ABSENT)
    place[passed] = np.arange(len(passed))
    ratio, low, high = (at(part, place, np.nan) for part in (judged.ratio, judged.low, judged.high))
    return Speeds(ratio, low, high, np.where(place == ABSENT, pairs.verdict, at(judged.verdict, place, 0)))


def _table(base: pa.Table, new: pa.Table, pairing: Pairing, pairs: Pairs, speeds: Speeds) -> pa.Table:
    columns = {name: pa.array(marks) for name, marks in side_effects(base, new, pairs).items()}
    lost_rows = pairs.base[pairs.new == ABSENT]
    either = pairs.new.copy()
    either[pairs.new == ABSENT] = new.num_rows + np.arange(len(lost_rows))
    for name in _SHARED:
        columns[name] = pa.concat_tables([new.select([name]), base.select([name]).take(lost_rows)])[0].take(
            either
        )
    columns["calls"] = pc.coalesce(columns["calls"], base["calls"].take(indices(pairs.base)))
    for prefix, side, rows, index in (
        ("base", pairing.base, base, pairs.base),
        ("new", pairing.new, new, pairs.new),
    ):
        columns |= {f"{prefix}_{name}": rows[name].take(indices(index)) for name in _EACH}
        columns[f"{prefix}_run_id"] = pa.repeat(side.run_id, len(index))
        columns[f"{prefix}_label"] = pa.repeat(side.label, len(index))
    columns |= {
        "scope": texts(Scope, pairs.scope),
        "verdict": texts(Verdict, speeds.verdict),
        "ratio": nullable(speeds.ratio),
        "ratio_low": nullable(speeds.low),
        "ratio_high": nullable(speeds.high),
    }
    columns |= explain(columns, pairs, speeds.verdict, base["message"], new["message"])
    return pa.table(columns, schema=SCHEMA)
