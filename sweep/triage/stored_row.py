"""Find the row that a run, a case id and a plan name."""

import pyarrow.compute as pc

from sweep.analysis.compare.sides import ChosenRun
from sweep.analysis.correctness import EXTENT_COLUMNS
from sweep.analysis.stack import STACK
from sweep.analysis.versions import version_order
from sweep.cases.plan import NO_PLAN, parse_plan
from sweep.errors import UserError
from sweep.report.commands import repro_command
from sweep.rows.outcome import Origin, Outcome, Plan
from sweep.rows.row import Row
from sweep.rows.status import FINDINGS, Status
from sweep.store.store import Store
from sweep.triage.target import Sighting
from sweep.wording import one_line

COLUMNS = (
    *("run_id", "case_id", "case_spec", "api", "gpu_name", "cudnn_label", "plan", "notes", "is_default"),
    *("heuristic_rank", "status", "message", "output_hash", "fault_buffer", "seed", "backend"),
    *("cudnn_version", "cudnn_version_number", "gpu_uuid", "host", "kernels", *STACK, *EXTENT_COLUMNS),
)
MOST_LISTED = 10
Wanted = dict[str, str | None]
"""By column; None for any value."""


def find_row(store: Store, choice: ChosenRun, case: str | None, wanted: Wanted, verb: str) -> Row:
    """`case` is a case id or its beginning.

    Of several rows: the finding, else the default plan's; of several versions, the newest.
    """
    rows, run_id = _rows(store, choice, case, wanted), choice.run.run_id
    findings = [row for row in rows if row["status"] in FINDINGS]
    if case is None and not findings:
        raise UserError(f"the run {run_id} has no finding; name a case id after it")
    rows = findings or [row for row in rows if row["is_default"]] or rows
    if case:  # A printed command leaves out the plan `none` and the graph API.
        rows = [row for row in rows if row["plan"] == NO_PLAN and findings] or rows
        rows = [row for row in rows if row["api"] != "legacy"] or rows
    rows.sort(key=lambda row: version_order(row["cudnn_label"]))
    distinct = list({(row["case_id"], row["plan"] if findings else None): row for row in rows}.values())
    if len(distinct) > 1:
        commands = [_command(store, row, verb) for row in distinct[:MOST_LISTED]]
        more = ["..."] * (len(distinct) > MOST_LISTED)
        head = f"{len(distinct)} findings of {run_id} fit; choose one:"
        raise UserError("\n  ".join([head, *commands, *more]))
    return distinct[0]


def _rows(store: Store, choice: ChosenRun, case: str | None, wanted: Wanted) -> list[Row]:
    run_id, fits = choice.run.run_id, pc.field("cudnn_label").isin(choice.labels)
    if case is None:
        fits &= pc.field("status").isin([str(status) for status in FINDINGS])
    else:
        fits &= pc.starts_with(pc.field("case_id"), case.lower())
    rows: list[Row] = store.read([run_id], COLUMNS, fits).to_pylist()
    if case is not None:
        ids = sorted({row["case_id"] for row in rows})
        if not ids:
            raise UserError(f"the run {run_id} has no case whose id starts with {case!r}")
        if len(ids) > 1:
            some = ", ".join(ids[:MOST_LISTED])
            raise UserError(f"{len(ids)} cases of {run_id} start with {case!r}; type more of one: {some}")
    for column, value in wanted.items():
        if value is not None and rows:
            present = sorted({row[column] for row in rows})
            if not (rows := _narrowed(rows, column, value)):
                has = one_line(", ".join(present), 300)
                raise UserError(f"no row of {run_id} fits and has the {column} {value}; there are: {has}")
    return rows


def _narrowed(rows: list[Row], column: str, value: str) -> list[Row]:
    """`eng5` also names that engine with knobs, and a part of a GPU's name will do."""
    exact = [row for row in rows if row[column] == value]
    if column == "gpu_name":
        return exact or [row for row in rows if value.lower() in row[column].lower()]
    return exact or [row for row in rows if row[column].startswith(f"{value}_")]


def _command(store: Store, row: Row, verb: str) -> str:
    key = row["run_id"], row["cudnn_label"], row["case_id"], row["plan"]
    return repro_command(*key, api=row["api"], results=store.location, verb=verb)


def sighting_of(row: Row) -> Sighting:
    plan = None
    if row["plan"] != NO_PLAN:
        plan = Plan(
            parse_plan(row["plan"]),
            tuple(row["notes"] or ()),
            heuristic_rank=row["heuristic_rank"],
            is_default=bool(row["is_default"]),
            kernels=tuple(row.get("kernels") or ()) or None,
        )
    try:
        status = Status(row["status"])
    except ValueError:
        raise UserError(f"the status {row['status']!r} is of a later cudnn-sweep; upgrade") from None
    seen = {name: row[name] for name in ("message", "output_hash", "fault_buffer", *EXTENT_COLUMNS)}
    outcome = Outcome(plan, status, **seen)
    version = row["cudnn_version"], row["cudnn_version_number"], None
    device = row["gpu_name"], row["gpu_uuid"], row["host"]
    return Sighting(outcome, Origin(row["backend"], *version, *device, **{name: row[name] for name in STACK}))
