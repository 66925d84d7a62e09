"""What became of each named case, in one form for a comparison and for the rows of a run."""

import statistics
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import among, flags
from sweep.analysis.compare.criteria import Criteria
from sweep.analysis.compare.matching import pins
from sweep.analysis.harm import EXPOSURE_CODE
from sweep.analysis.models import named_cases
from sweep.analysis.verdict import OTHER_FAILURES, REGRESSIONS, Scope, Verdict
from sweep.rows.exposure import Exposure
from sweep.rows.status import NOT_RUN, Status

ROW_COLUMNS = (
    *named_cases.COLUMNS,
    *("cudnn_label", "api", "gpu_name", "status", "exposure", "is_default", "is_pinned", "plans", "time_us"),
)
"""What `of_rows` reads."""


class Place(NamedTuple):
    """Times are added up only within one of these."""

    base_label: str = ""
    label: str = ""
    api: str = ""
    gpu_name: str = ""


class Trouble(NamedTuple):
    outcome: str
    exposure: str
    fails_job: bool


@dataclass
class CaseResult:
    troubles: dict[str, Trouble] = field(default_factory=dict)
    """By outcome, in the most exposed plan that has it."""
    has_result: bool = False
    """Whether its default plan, or a pin in its place, has a verdict or was checked."""
    is_open: bool = False
    """Whether that plan may have got worse, for all that its rows show."""
    times: list[tuple[float, float]] = field(default_factory=list)
    """Of the base, or 0, and of the new side. A case with several pins has several."""
    default_us: float | None = None
    """Of the plan that a framework would run on the new side, if it passed."""

    @property
    def mean_times(self) -> tuple[float, float]:
        base, new = map(statistics.fmean, zip(*self.times, strict=True))
        return base, new


Results = dict[Place, dict[str, CaseResult]]


def of_comparison(table: pa.Table, criteria: Criteria) -> Results:
    is_default = among(table["scope"], [Scope.DEFAULT])
    is_known = among(table["verdict"], OTHER_FAILURES) & is_default
    is_worse = among(table["verdict"], REGRESSIONS)
    is_timed = pc.is_valid(table["ratio"])
    columns = {
        "base_label": table["base_label"],
        "label": table["new_label"],
        "outcome": table["verdict"],
        "status": table["new_status"],
        "is_trouble": is_worse | is_known | among(table["verdict"], [Verdict.ACCEPTED]),
        "fails_job": is_worse & criteria.is_exposed(table),
        "has_result": is_default & ~among(table["verdict"], [Verdict.MISSING, Verdict.FOUND]),
        "is_open": is_default & flags(table["unjudged"]),
        "base_us": pc.if_else(is_timed, table["base_time_us"], None),
        "time_us": table["new_time_us"],
    }
    return _results(table, columns, is_default)


def of_rows(rows: pa.Table, criteria: Criteria) -> Results:
    is_default = flags(rows["is_default"]) | pins(rows)
    has_run = ~among(rows["status"], NOT_RUN)
    is_finding = has_run & ~among(rows["status"], [Status.PASSED])
    columns = {
        "base_label": pa.repeat("", len(rows)),
        "label": rows["cudnn_label"],
        "outcome": rows["status"],
        "status": rows["status"],
        "is_trouble": is_finding,
        "fails_job": is_finding & criteria.is_exposed(rows),
        "has_result": is_default & has_run,
        "is_open": np.zeros(len(rows), np.bool_),
        "base_us": np.zeros(len(rows)),
        "time_us": rows["time_us"],
    }
    return _results(rows, columns, is_default)


def _results(table: pa.Table, columns: dict[str, object], is_default: np.ndarray) -> Results:
    shared = {name: table[name] for name in ("case_id", "api", "gpu_name", "exposure")}
    rows = pa.table(columns | shared | {"is_default": is_default})
    rows = rows.filter(flags(named_cases.are_named(table)) & (is_default | flags(rows["is_trouble"])))
    results = defaultdict[Place, defaultdict[str, CaseResult]](lambda: defaultdict(CaseResult))
    for row in (row for batch in rows.to_batches(10_000) for row in batch.to_pylist()):
        result = results[Place(*(row[name] for name in Place._fields))][row["case_id"]]
        result.has_result |= row["has_result"]
        result.is_open |= row["is_open"]
        if row["is_trouble"]:
            trouble = Trouble(row["outcome"], row["exposure"], row["fails_job"])
            known = result.troubles.get(trouble.outcome, trouble)
            result.troubles[trouble.outcome] = min(known, trouble, key=_reach)
        if row["is_default"] and row["status"] == Status.PASSED and row["time_us"]:
            if row["base_us"] is not None:
                result.times.append((row["base_us"], row["time_us"]))
            if row["exposure"] == Exposure.DEFAULT:
                result.default_us = row["time_us"]
    return {place: dict(results[place]) for place in sorted(results)}


def _reach(trouble: Trouble) -> int:
    return EXPOSURE_CODE.get(trouble.exposure, 0)
