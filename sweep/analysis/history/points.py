"""Make a history from rows, or from the runs of a store."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.history.run_points import COLUMNS, followed, points_of_run
from sweep.analysis.history.timeline import History
from sweep.analysis.speed import EFFECT, check_effect
from sweep.store.store import Store


def history(rows: pa.Table, *, plan: str | None = None, effect: float = EFFECT) -> History:
    """Of each case's default plan and pins, or of the plan named."""
    rows = rows.select(COLUMNS).filter(followed(plan))
    runs = (rows.filter(pc.field("run_id") == run_id) for run_id in pc.unique(rows["run_id"]))
    return _of_runs(runs, plan, effect)


def history_stored(
    store: Store,
    run_ids: Sequence[str],
    *,
    where: pc.Expression | None = None,
    plan: str | None = None,
    effect: float = EFFECT,
) -> History:
    """Of the rows of these runs that fit `where`."""
    wanted = followed(plan) if where is None else followed(plan) & where
    return _of_runs(
        (store.read([run_id], COLUMNS, wanted) for run_id in dict.fromkeys(run_ids)), plan, effect
    )


def _of_runs(runs: Iterable[pa.Table], plan: str | None, effect: float) -> History:
    check_effect(effect)
    return History(filter(len, (points_of_run(rows, plan) for rows in runs if len(rows))), effect)
