"""Reduce one run's rows to the points that a history follows."""

from dataclasses import fields

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis import arrays
from sweep.analysis.arrays import ABSENT, numbered, reals
from sweep.analysis.compare.matching import defaults, pins
from sweep.analysis.correctness import EXTENT_COLUMNS, State, extents, states
from sweep.analysis.history.change_points import Measurements
from sweep.analysis.speed import Rounds, prior_variance
from sweep.analysis.stack import STACK
from sweep.cases.plan import parse_plan

_CASE = ("case_id", "api", "gpu_name")
SERIES = (*_CASE, "series")
COPIED = (*_CASE, "case_spec", "cudnn_label", "run_id", *STACK, "plan", "exposure", "status", "time_us")

COLUMNS = (
    *COPIED,
    "started_at",
    "is_default",
    "is_pinned",
    "plans",
    "engine",
    "rounds_us",
    *EXTENT_COLUMNS,
    "gpu_uuid",
)
"""The columns of a row that a history reads."""


def followed(plan: str | None) -> pc.Expression:
    """The rows that a history may use. An engine named without knobs stands for all its configurations."""
    if plan is None:
        return pc.field("is_default") | pc.field("is_pinned")
    name = parse_plan(plan)
    if name.engine is not None and not name.knobs:
        return pc.field("engine") == name.engine
    return pc.field("plan") == str(name)


def points_of_run(rows: pa.Table, plan: str | None) -> pa.Table:
    """Of the rows that are `followed`. Besides `COPIED`, it has what `measurements` reads back."""
    rows = _one_a_point(rows, plan)
    rounds = arrays.rounds_of(rows)
    figures = {f"rounds_{name}": values for name, values in vars(rounds).items()}
    figures |= {"state": states(rows["status"]), "extent": extents(rows)}
    figures["prior"] = np.full(len(rows), prior_variance(rounds))
    columns = {name: rows[name] for name in (*COPIED, "series", "gpu_uuid")}
    return pa.table(columns | figures | {"started_at": pa.repeat(pc.min(rows["started_at"]), len(rows))})


def measurements(points: pa.Table) -> Measurements:
    rounds = Rounds(*(np.asarray(points[f"rounds_{field.name}"]) for field in fields(Rounds)))
    state, extent, prior = (np.asarray(points[name]) for name in ("state", "extent", "prior"))
    return Measurements(state, extent, rounds, prior)


def _one_a_point(rows: pa.Table, plan: str | None) -> pa.Table:
    """With the column `series`."""
    unit = numbered([rows], *_CASE, "cudnn_label")
    units = int(unit.max(initial=-1)) + 1
    if plan is None:
        pinned, default = np.flatnonzero(pins(rows)), defaults(rows, unit, units)
        rows = rows.take(np.concatenate([default[default != ABSENT], pinned]))
        return rows.append_column("series", pc.if_else(pins(rows), rows["plan"], "default"))
    # Of an engine's configurations, one that fails speaks for it; else the fastest.
    failed = states(rows["status"]) == State.FAILED
    cost = np.where(failed, 0, np.nan_to_num(reals(rows["time_us"]), nan=np.inf))
    rows = rows.take(arrays.best_of_each(unit, np.arange(len(unit)), cost, units))
    return rows.append_column("series", pa.repeat(str(parse_plan(plan)), units))
