"""The tables that every view of a history receives."""

import pyarrow as pa

from sweep.analysis.stack import STACK

_TEXT, _INT, _REAL, _TIME = pa.string(), pa.int64(), pa.float64(), pa.timestamp("us", tz="UTC")

# One row a case, API, GPU model, series, version and run; ordered so, with versions and runs rising.
POINT_SCHEMA = pa.schema(
    {
        "case_id": _TEXT,
        "case_spec": _TEXT,
        "api": _TEXT,
        "gpu_name": _TEXT,
        "series": _TEXT,  # `default`, or the plan that is followed.
        "cudnn_label": _TEXT,
        "run_id": _TEXT,
        "started_at": _TIME,  # Of the run's first case.
        "driver_version": _TEXT,
        "plan": _TEXT,
        "status": _TEXT,
        "time_us": _REAL,
        "step": _TEXT,  # `slower`, `faster`, `broke`, `fixed`, `lost` or `gained`; null at no step.
        "ratio": _REAL,  # This and the rest: of a step, against the point that it was judged by.
        "ratio_low": _REAL,
        "ratio_high": _REAL,
        "base_run_id": _TEXT,
        "base_label": _TEXT,
        "reason": _TEXT,
        "exposure": _TEXT,
        **dict.fromkeys(STACK, _TEXT),
    }
)

# One row an API, GPU model, version and run, ordered so: all the cases together.
GROUP_SCHEMA = pa.schema(
    {
        "api": _TEXT,
        "gpu_name": _TEXT,
        "cudnn_label": _TEXT,
        "run_id": _TEXT,
        "started_at": _TIME,
        "cases": _INT,
        "passed": _INT,
        "failed": _INT,
        "relative_time": _REAL,  # The geometric mean of each case's time over its first.
        "worse": _INT,  # Steps that are `broke`, `lost` or `slower`.
        "better": _INT,
        **dict.fromkeys(STACK, _TEXT),
    }
)
