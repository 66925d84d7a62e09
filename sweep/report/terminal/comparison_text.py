"""A comparison for the terminal: the answer first, then what it rests on."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import among, flags, replaced
from sweep.analysis.compare.comparison import Comparison
from sweep.analysis.findings.symptoms import symptoms_of
from sweep.analysis.harm import NOT_URGENT, exposure_codes, gravity, harm
from sweep.analysis.verdict import OTHER_FAILURES, REGRESSIONS, Scope, Verdict
from sweep.report.commands import Results, repro_command
from sweep.report.content.entries import varying_columns
from sweep.report.content.impact import who_runs
from sweep.report.content.kernel_words import changes_text
from sweep.report.content.known_words import known_text
from sweep.report.content.model_words import saving_lines
from sweep.report.content.names import NAMES_SHOWN, names_in, some_names
from sweep.report.tables import write_table
from sweep.report.terminal import overview
from sweep.report.terminal.overview import KNOWN
from sweep.rows.exposure import Exposure
from sweep.rows.status import Status
from sweep.wording import count, counts, either, one_line, printable

SHOWN = 10
"""Entries of a section of regressions or failures; the other sections show half as many."""

_GROUPED_BY = ["new_label", "gpu_name", "api", "function", "engine", "new_status", "exposure", "known_fault"]
_BY_SPEED = (Verdict.SLOWER, Verdict.FASTER, Verdict.UNCLEAR)
_SIDE_EFFECTS = {
    "workspace_grew": (
        "Workspace grew",
        "workspace_bytes",
        ": {base_workspace_bytes:,} -> {new_workspace_bytes:,} bytes",
    ),
    "build_grew": ("Build time grew", "build_ms", ": {base_build_ms:,.0f} -> {new_build_ms:,.0f} ms"),
    "bits_changed": ("Output bits changed, within the error bound", None, ""),
}


def lines(comparison: Comparison, results: Results = None, *, everything: bool = False) -> Iterator[str]:
    yield from (*overview.choice(comparison), "", *overview.answer(comparison))
    yield from (*overview.models(comparison, everything), *overview.not_covered(comparison, everything))
    varying = varying_columns(comparison.table, "new_label")
    yield from ("", *map(printable, _counts(comparison, varying)))
    for title, verdict, rows in _sections(comparison.table):
        limit = None if everything else SHOWN if verdict in (*REGRESSIONS, *KNOWN) else SHOWN // 2
        yield from ("", f"{title} ({rows.num_rows:,}):")
        if verdict in _BY_SPEED and (kernels := changes_text(rows["kernel_change"])):
            yield f"  {kernels}"
        yield from map(printable, _section(verdict, rows, limit, results, varying))
    yield from map(printable, _acceptances(comparison, None if everything else SHOWN))
    yield from map(printable, _workloads(comparison))
    yield from map(printable, _savings(comparison, None if everything else SHOWN))
    yield from map(printable, _side_effects(comparison.table, None if everything else SHOWN // 2, varying))


def aligned(table: pa.Table) -> list[str]:
    text = io.StringIO()
    write_table(table, "table", text)
    return text.getvalue().splitlines()


def change(ratio: float, low: float, high: float) -> str:
    return f"{ratio - 1:+.1%} [{low - 1:+.1%}, {high - 1:+.1%}]"


def _sections(table: pa.Table) -> Iterator[tuple[str, Verdict, pa.Table]]:
    """By harm. What is urgent has a section for each exposure."""
    ranks = harm(table["verdict"], table["exposure"])
    urgent = ranks < NOT_URGENT
    for rank in np.unique(ranks[urgent]):
        rows = table.filter(ranks == rank)
        verdict = Verdict(rows["verdict"][0].as_py())
        yield f"{verdict} in {who_runs(rows['exposure'][0].as_py())}", verdict, rows
    for verdict in Verdict:
        if verdict != Verdict.SAME and (marks := ~urgent & among(table["verdict"], [verdict])).any():
            yield verdict, verdict, table.filter(marks)


def _acceptances(comparison: Comparison, limit: int | None) -> Iterator[str]:
    if comparison.acceptances:
        yield from ("", f"Acceptances in use ({len(comparison.acceptances):,}):")
    for line, rows in comparison.acceptances[:limit]:
        yield f"  {line.cited}: {count(rows, 'row')}" + (f", until {line.expires}" if line.expires else "")
    if limit is not None and len(comparison.acceptances) > limit:
        yield f"  and {len(comparison.acceptances) - limit:,} more, which --all lists"


def _counts(comparison: Comparison, varying: list[str]) -> Iterator[str]:
    by_scope = {scope: seen for scope in Scope if (seen := comparison.counts(scope))}
    verdicts = [verdict for verdict in Verdict if any(seen[verdict] for seen in by_scope.values())]
    columns = {str(verdict): [seen[verdict] for seen in by_scope.values()] for verdict in verdicts}
    yield from aligned(pa.table({"scope": list(map(str, by_scope))} | columns))
    table = comparison.table
    is_other = ~among(table["exposure"], [Exposure.DEFAULT]) & flags(table["is_pinned"])
    if pinned := int((among(table["scope"], [Scope.DEFAULT]) & is_other).sum()):
        yield f"The scope `default` includes {count(pinned, 'pinned plan')} besides the default ones."
    yield f"A change of speed under {comparison.effect * 100:g}% counts as `same`."
    if "gpu_name" not in varying:
        yield f"The device is {comparison.table['gpu_name'][0].as_py()}."
    if comparison.not_run:
        yield f"Not run on the new side: {counts(dict(comparison.not_run))}."


def _section(
    verdict: Verdict, rows: pa.Table, limit: int | None, results: Results, varying: list[str]
) -> Iterator[str]:
    """Changes of speed by size; the rest by engine, since one fault fails many cases."""
    if limit is None or verdict in _BY_SPEED:
        size = pc.abs(pc.ln(rows["ratio"]))
        chosen = rows.take(pc.array_sort_indices(size, order="descending")[:limit])
        sizes, most = [1] * chosen.num_rows, limit and NAMES_SHOWN
        names = [some_names(own, most) if own else "" for own in chosen["names"].to_pylist()]
        kernels = [""] * chosen.num_rows
    else:
        # One fault may follow several statuses of the base, but those tell apart what was fixed.
        keys = [*_GROUPED_BY, *["base_status"] * (verdict not in (Verdict.BROKE, *OTHER_FAILURES))]
        numbered = rows.select([*_GROUPED_BY, "base_status"]).append_column(
            "row", pa.array(range(rows.num_rows))
        )
        failed = rows["base_status" if verdict == Verdict.FIXED else "new_status"]
        numbered = numbered.append_column("symptom", symptoms_of(failed, rows["reason"]))
        # The reason of a row that fails on both sides is untrue of one whose base passed by chance.
        was_lucky = among(rows["base_status"], [Status.PASSED]) & (verdict == Verdict.STILL_FAILING)
        numbered = numbered.append_column("was_lucky", pa.array(was_lucky))
        groups = numbered.group_by([*keys, "symptom", "was_lucky"], use_threads=False)
        groups = groups.aggregate([("row", "min"), ("row", "count"), ("row", "list")])
        statuses = np.array([gravity(status) for status in groups["new_status"].to_pylist()])
        ranks = (
            groups["row_min"],
            pc.negate(groups["row_count"]),
            statuses,
            exposure_codes(groups["exposure"]),
        )
        groups = groups.take(np.lexsort(ranks)[:limit])
        chosen, sizes = rows.take(groups["row_min"]), groups["row_count"].to_pylist()
        before = (pc.unique(rows["base_status"].take(members.values)) for members in groups["row_list"])
        words = [either(status or "no row" for status in some.to_pylist()) for some in before]
        chosen = replaced(chosen, "base_status", pa.array(words, pa.string()))
        names = [names_in(rows.select(["names"]).take(members.values)) for members in groups["row_list"]]
        kernels = [changes_text(rows["kernel_change"].take(members.values)) for members in groups["row_list"]]
    each = (row for batch in chosen.to_batches(1000) for row in batch.to_pylist())
    for row, alike, named, changes in zip(each, sizes, names, kernels, strict=True):
        yield f"  {_headline(row, varying)}{f'; {alike:,} alike, such as' if alike > 1 else ''}"
        yield f"    {row['case_id']}  {row['case_spec']}"
        if named:
            yield f"    {'these are ' * (alike > 1)}in {named}"
        yield f"    {one_line(row['reason'], 240)}"
        known = known_text(row["known_fault"], with_workaround=False)
        yield from (f"    {text}" for text in (row["kernel_detail"], changes, known) if text)
        if verdict in (*REGRESSIONS, *KNOWN):
            where = row["new_run_id"], row["new_label"], row["case_id"], row["new_plan"]
            yield f"    {repro_command(*where, api=row['api'], results=results)}"
    if rest := rows.num_rows - sum(sizes):
        yield f"  and {rest:,} more, which --all lists"


def _headline(row: dict[str, Any], varying: list[str]) -> str:
    if row["ratio"] is None:
        what = f"{row['base_status'] or 'no row'} -> {row['new_status'] or 'no row'}"
    else:
        times = f"{row['base_time_us']:,.1f} -> {row['new_time_us']:,.1f} us"
        what = f"{times}, {change(row['ratio'], row['ratio_low'], row['ratio_high'])}"
    return f"{_subject(row, varying)}: {what}"


def _subject(row: dict[str, Any], varying: list[str]) -> str:
    plans = " -> ".join(dict.fromkeys(plan for plan in (row["base_plan"], row["new_plan"]) if plan))
    role = "pinned" if row["scope"] == Scope.DEFAULT and row["is_pinned"] else row["scope"]
    scope = "" if role == Scope.PLAN else f" ({role})"
    exposure = "" if role == row["exposure"] else f", exposure {row['exposure']}"
    places = {"new_label": "in", "gpu_name": "on"}
    where = "".join(f" {word} {row[column]}" for column, word in places.items() if column in varying)
    return f"{row['function']} {plans}{scope}{where}{exposure}"


def _workloads(comparison: Comparison) -> Iterator[str]:
    if comparison.workloads:
        each = "each unnamed case's" if len(comparison.named) else "each case's"
        yield from ("", f"The workload's time in cuDNN ({each} default plan, times its calls):")
    for total in comparison.workloads:
        left_out = f"; {total.cases_left_out:,} not timed on both sides" if total.cases_left_out else ""
        times = f"{total.base_us / 1000:,.3f} -> {total.new_us / 1000:,.3f} ms"
        yield (
            f"  {total.pairing.new.label}, {total.api} API on {total.gpu_name}: "
            f"{times}, {total.ratio - 1:+.1%} ({count(total.cases, 'case')}{left_out})"
        )


def _savings(comparison: Comparison, limit: int | None) -> Iterator[str]:
    if savings := comparison.models.savings:
        yield from ("", "What a faster layout or type would save, on the new side:")
        yield from (f"  {line}" for line in saving_lines(savings, limit, "--all"))


def _side_effects(table: pa.Table, limit: int | None, varying: list[str]) -> Iterator[str]:
    for column, (title, measure, detail) in _SIDE_EFFECTS.items():
        # A best plan is in another scope too.
        marked = pc.indices_nonzero(pc.and_(table[column], pc.not_equal(table["scope"], str(Scope.BEST))))
        if len(marked):
            yield from ("", f"{title} ({len(marked):,}):")
            if measure:
                growth = pc.subtract(*(table[f"{side}_{measure}"].take(marked) for side in ("new", "base")))
                marked = marked.take(pc.array_sort_indices(growth.combine_chunks(), order="descending"))
            for row in table.take(marked[:limit]).to_pylist():
                yield f"  {_subject(row, varying)}{detail.format_map(row)}"
                yield f"    {row['case_id']}  {row['case_spec']}"
            if rest := len(marked) - len(marked[:limit]):
                yield f"  and {rest:,} more, which --all lists"
