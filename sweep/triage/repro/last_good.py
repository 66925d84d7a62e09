"""The newest earlier cuDNN on which a store saw a failing plan pass."""

from itertools import groupby
from operator import itemgetter

import pyarrow.compute as pc

from sweep.measure.options import HUNT
from sweep.rows.row import Row
from sweep.rows.status import NOT_RUN, Status
from sweep.store.store import Store
from sweep.triage.target import Sighting, Target

_COLUMNS = (
    *("run_id", "cudnn_version", "cudnn_version_number", "plan", "engine", "is_default", "status"),
    *("plans", "time_us"),
)
_VERSION = itemgetter("cudnn_version_number")


def last_good(store: Store, target: Target, failure: Sighting) -> str | None:
    """In words, for the same case, API and GPU model.

    Where a version did not run that very plan, its engine with other knobs stands in, and for a
    default plan that version's default.
    """
    plan, origin = failure.outcome.plan, failure.origin
    if plan is None or origin.cudnn_version_number is None:
        return None
    wanted = (pc.field("case_id") == target.case.id) & (pc.field("api") == target.api)
    wanted &= pc.field("gpu_name") == origin.gpu_name
    wanted &= pc.field("cudnn_version_number") <= origin.cudnn_version_number
    wanted &= ~pc.field("status").isin([str(status) for status in NOT_RUN])
    rows = store.read([run.run_id for run in store.runs()], _COLUMNS, wanted).to_pylist()
    rows = _earlier(rows, str(plan.name), failure)
    for _, of_version in groupby(sorted(rows, key=_VERSION, reverse=True), _VERSION):
        ran = list(of_version)
        alike = (
            [row for row in ran if row["plan"] == str(plan.name)]
            or [row for row in ran if row["engine"] is not None and row["engine"] == plan.name.engine]
            or [row for row in ran if row["is_default"] and plan.is_default]
        )
        if alike and all(row["status"] == Status.PASSED for row in alike):
            return "cuDNN {cudnn_version}, where {plan} passed in the run {run_id}".format_map(alike[-1])
    return None


def _earlier(rows: list[Row], plan: str, failure: Sighting) -> list[Row]:
    """A hunt counts only if it has the failure, and ran that very plan in a way that could show it."""
    version, outcome = failure.origin.cudnn_version_number, failure.outcome
    failed = (row for row in rows if row["plan"] == plan and row["status"] != Status.PASSED)
    own = {row["run_id"] for row in failed if _VERSION(row) == version}
    needs_timing = outcome.replay_only or outcome.status is Status.NONDETERMINISTIC

    def counts(row: Row) -> bool:
        is_blind = needs_timing and row["status"] == Status.PASSED and row["time_us"] is None
        return row["plans"] != HUNT or (row["run_id"] in own and row["plan"] == plan and not is_blind)

    return [row for row in rows if _VERSION(row) != version and counts(row)]
