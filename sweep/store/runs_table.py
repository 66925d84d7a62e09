"""Runs as a table: what `runs` prints and SQL sees."""

import json
from collections.abc import Sequence

import pyarrow as pa

from sweep.store.manifest import RunInfo

_MOMENT = pa.timestamp("us", tz="UTC")
RUNS_SCHEMA = pa.schema(
    {
        "run_id": pa.string(),
        "tag": pa.string(),
        "matrix": pa.string(),
        "state": pa.string(),
        "started_at": _MOMENT,
        "finished_at": _MOMENT,
        "cases_expected": pa.int64(),
        "cases_done": pa.int64(),
        "labels": pa.list_(pa.string()),
        "config": pa.string(),
        "sweep_version": pa.string(),
        "tagged_at": _MOMENT,
    }
)


def runs_table(runs: Sequence[RunInfo]) -> pa.Table:
    rows = [
        vars(run) | {"config": json.dumps(run.config, default=str) if run.config else None} for run in runs
    ]
    return pa.Table.from_pylist(rows, RUNS_SCHEMA)
