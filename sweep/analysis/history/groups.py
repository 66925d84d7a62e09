"""Sum up the points of all cases, for each API, GPU model, version and run."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import among, best_of_each, flags, nullable, numbered, reals
from sweep.analysis.correctness import State, states
from sweep.analysis.history.run_points import SERIES
from sweep.analysis.history.schemas import GROUP_SCHEMA
from sweep.analysis.history.steps import Order
from sweep.analysis.stack import STACK
from sweep.analysis.verdict import REGRESSIONS

_KEYS = ["api", "gpu_name", "cudnn_label", "run_id", "started_at"]
_COUNTS = ("passed", "failed", "worse", "better")


def subtotals(points: pa.Table) -> pa.Table:
    """Of one slice of `POINT_SCHEMA`."""
    series, state, times = numbered([points], *SERIES), states(points["status"]), reals(points["time_us"])
    timed = np.flatnonzero((state == State.PASSED) & (times > 0))
    first = best_of_each(series, timed, np.arange(len(series)), int(series.max()) + 1)
    drift = np.full(len(series), np.nan)
    drift[timed] = np.log(times[timed] / times[first[series[timed]]])
    worse = among(points["step"], REGRESSIONS)
    counted = {
        "passed": state == State.PASSED,
        "failed": state == State.FAILED,
        "worse": worse,
        "better": flags(pc.is_valid(points["step"])) & ~worse,
    }
    columns = {name: points[name] for name in [*_KEYS, "case_id", *STACK]} | counted
    sums, stacks = [(name, "sum") for name in _COUNTS], [(name, "distinct") for name in STACK]
    return (
        pa.table(columns | {"drift": nullable(drift)})
        .group_by(_KEYS, use_threads=False)
        .aggregate([("case_id", "count_distinct"), ("drift", "sum"), ("drift", "count"), *sums, *stacks])
    )


def totals(parts: Sequence[pa.Table], order: Order) -> pa.Table:
    """From the `subtotals` of every slice, a table of `GROUP_SCHEMA`."""
    if not parts:
        return GROUP_SCHEMA.empty_table()
    every = pa.concat_tables(parts)
    for name in STACK:  # Arrow cannot gather lists.
        every = every.append_column(name, pc.binary_join(every[f"{name}_distinct"], "\n"))
    summed = ["case_id_count_distinct", "drift_sum", "drift_count", *(f"{name}_sum" for name in _COUNTS)]
    groups = every.group_by(_KEYS, use_threads=False).aggregate(
        [*((name, "sum") for name in summed), *((name, "distinct") for name in STACK)]
    )
    columns = {name: groups[name] for name in _KEYS} | {name: groups[f"{name}_sum_sum"] for name in _COUNTS}
    columns["cases"] = groups["case_id_count_distinct_sum"]
    columns["relative_time"] = pc.exp(pc.divide(groups["drift_sum_sum"], groups["drift_count_sum"]))
    for name in STACK:
        versions = ({*"\n".join(some).split("\n")} - {""} for some in groups[f"{name}_distinct"].to_pylist())
        columns[name] = pa.array([" and ".join(sorted(some)) or None for some in versions], pa.string())
    version, run = order.places(groups)
    in_time = pa.table(columns, schema=GROUP_SCHEMA).take(np.lexsort((run, version)))
    return in_time.sort_by([("api", "ascending"), ("gpu_name", "ascending")])
