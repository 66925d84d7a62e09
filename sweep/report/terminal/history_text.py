"""A history for the terminal: one case point by point, or a group run by run; then the steps."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import count_values, replaced
from sweep.analysis.harm import harm
from sweep.analysis.history.timeline import History
from sweep.analysis.stack import STACK, stack_text
from sweep.analysis.verdict import REGRESSIONS, Verdict
from sweep.report.commands import Results, repro_command
from sweep.report.tables import BATCH_ROWS
from sweep.report.terminal.comparison_text import aligned, change
from sweep.wording import count, counts, printable

SHOWN = 20
_OF_POINT = ["api", "gpu_name", "cudnn_label", "run_id", "started_at", "plan", "status", "time_us", "step"]


def lines(history: History, results: Results = None, *, steps_only: bool = False) -> Iterator[str]:
    if not steps_only:
        yield from _overview(history)
        yield ""
    yield from map(printable, _steps(history.steps, None if steps_only else SHOWN, results))


def _overview(history: History) -> Iterator[str]:
    cases, runs = history.case_count, history.run_count
    if cases == 1:
        points = history.points
        yield printable(f"{points['case_id'][0]}  {points['case_spec'][0]}")
        table = points.select([*_OF_POINT, *STACK])
    else:
        yield f"{count(cases, 'case')} in {count(runs, 'run')}. relative_time: a case's time over its first."
        table = replaced(history.groups, "relative_time", pc.round(history.groups["relative_time"], 3))
    varying = history.varying
    if alike := stack_text({name: "".join(history.stack[name]) for name in STACK if name not in varying}):
        yield printable(f"All ran with {alike}.")
    table = table.drop_columns([column for column in STACK if column not in varying])
    # In plain UTC, for which Arrow needs no database of time zones.
    started = pc.strftime(table["started_at"].cast(pa.timestamp("us")), "%Y-%m-%d %H:%M")
    yield from ("", *aligned(replaced(table, "started_at", started)))


def _steps(steps: pa.Table, limit: int | None, results: Results) -> Iterator[str]:
    if not steps.num_rows:
        yield "No step change."
        return
    seen = count_values(steps["step"])
    kinds = counts({verdict: seen[verdict] for verdict in Verdict})
    yield f"{count(steps.num_rows, 'step')}: {kinds}."
    ranked = steps.append_column("rank", pa.array(harm(steps["step"], steps["exposure"])))
    order = [("rank", "ascending"), ("started_at", "descending"), ("ratio", "descending")]
    shown = ranked.sort_by(order)[:limit].to_batches(BATCH_ROWS)
    for step in (step for batch in shown for step in batch.to_pylist()):
        ratios = step["ratio"], step["ratio_low"], step["ratio_high"]
        size = change(*ratios) if step["ratio"] else step["status"]
        yield (
            f"  {step['step']} in {step['run_id']}:{step['cudnn_label']} against "
            f"{step['base_run_id']}:{step['base_label']}: {step['plan']} {size} on {step['gpu_name']}"
            f" (exposure {step['exposure']})"
        )
        yield f"    {step['case_id']}  {step['case_spec']}"
        yield f"    with {step['reason']}"
        if step["step"] in REGRESSIONS:
            where = step["run_id"], step["cudnn_label"], step["case_id"], step["plan"]
            yield f"    {repro_command(*where, api=step['api'], results=results)}"
    if limit is not None and steps.num_rows > limit:
        yield f"  and {steps.num_rows - limit:,} more, which --steps lists"
