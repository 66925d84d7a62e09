"""A report's small tables, as text that the page and Markdown both lay out."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import count_values, distinct
from sweep.analysis.compare.comparison import Comparison
from sweep.analysis.findings.breakdown import breakdown
from sweep.analysis.findings.heuristic import FAR, heuristic_gaps
from sweep.analysis.stack import STACK
from sweep.analysis.verdict import Scope
from sweep.report.content.entries import varying_columns, worst_first
from sweep.wording import count, figure, times

LONGEST = 15
_MOST_ACCEPTANCES = 50
_ORIGINS = {"gpu_name": "device", **STACK, "plans": "plans", "seed": "seed"}
SIDE_COLUMNS = ("run_id", "cudnn_label", "case_id", "started_at", "status", "kernels", *_ORIGINS)


@dataclass(frozen=True)
class Listing:
    title: str
    columns: dict[str, str]
    """Each heading, with its kind: `text`, `code` or `number`."""
    rows: list[list[str]]
    note: str = ""
    left_out: int = 0


def sides(roles: dict[str, pa.Table]) -> Listing:
    """Each role's rows have `SIDE_COLUMNS`."""
    lines = []
    shown = {
        name: title
        for name, title in _ORIGINS.items()
        if any(distinct(rows[name]) for rows in roles.values())
    }
    aggregates = [("case_id", "count_distinct"), ([], "count_all"), ("started_at", "min")]
    for role, rows in roles.items():
        found = rows.group_by(["run_id", "cudnn_label"], use_threads=False)
        for side in found.aggregate([*aggregates, *((name, "distinct") for name in shown)]).to_pylist():
            origins = (", ".join(map(str, sorted(side[f"{name}_distinct"]))) for name in shown)
            started = f"{side['started_at_min']:%Y-%m-%d %H:%M}" if side["started_at_min"] else ""
            sizes = f"{side['case_id_count_distinct']:,}", f"{side['count_all']:,}"
            lines.append([role, side["cudnn_label"], side["run_id"], started, *origins, *sizes])
    texts = dict.fromkeys(("started (UTC)", *shown.values()), "text")
    columns = {"": "text", "version": "text", "run": "code", **texts, "cases": "number", "rows": "number"}
    return Listing("What ran", columns, lines)


def breakdowns(entries: pa.Table) -> Iterator[Listing]:
    compared = "ratio" in entries.column_names
    outcomes = worst_first(count_values(entries["outcome"]))
    by_default = pc.equal(entries["scope"], str(Scope.DEFAULT))
    figures = pc.if_else(by_default, entries["ratio" if compared else "tflops"], None)
    typical = "new / base" if compared else "TFLOP/s"
    for by in ("function", "dtype", "layout"):
        lines = [
            [
                part.value,
                *(f"{part.outcomes[outcome]:,}" if part.outcomes[outcome] else "" for outcome in outcomes),
                times(part.figure) if compared else figure(part.figure),
            ]
            for part in breakdown(entries, by, figures)
        ]
        yield Listing(f"By {by}", {by: "text", **dict.fromkeys([*outcomes, typical], "number")}, lines)


def heuristic(rows: pa.Table) -> Listing:
    gaps, title = heuristic_gaps(rows), "The heuristic's pick against the best plan"
    if not gaps.cases:
        return Listing(
            title, {}, [], "No case timed a second plan: `plans=heuristic` or `plans=engines` does."
        )
    varying = varying_columns(rows, "cudnn_label")
    lines = [
        [
            *(gap["case_spec"], *(gap[name] for name in varying)),
            *(gap["plan"], figure(gap["time_us"]), gap["best_plan"], figure(gap["best_time_us"])),
            times(gap["ratio"]),
        ]
        for gap in gaps.far.slice(0, LONGEST).to_pylist()
    ]
    columns = {"case": "code", **dict.fromkeys(varying, "text"), "default": "code", "default µs": "number"}
    columns |= {"best": "code", "best µs": "number", "default / best": "number"}
    note = (
        f"The default plan takes over {FAR - 1:.0%} longer than the best correct one in {len(gaps.far):,} of "
        f"{count(gaps.cases, 'case')}; the geometric mean of all is {times(gaps.typical)}."
    )
    return Listing(title, columns, lines, note, len(gaps.far) - len(lines))


def acceptances(comparison: Comparison) -> Iterator[Listing]:
    lines = [
        [line.origin, line.comment, str(line.expires or ""), times(line.max_ratio), f"{rows:,}"]
        for line, rows in comparison.acceptances[:_MOST_ACCEPTANCES]
    ]
    if lines:
        columns = {"line": "code", "comment": "text", "expires": "text", "up to": "number", "rows": "number"}
        yield Listing("Accepted findings", columns, lines, "", len(comparison.acceptances) - len(lines))


def workloads(comparison: Comparison) -> Iterator[Listing]:
    lines = [
        [
            *(f"{time.pairing.base.label} → {time.pairing.new.label}", time.api, time.gpu_name),
            *(f"{time.cases:,}", f"{time.cases_left_out:,}"),
            *(figure(time.base_us / 1e3), figure(time.new_us / 1e3), times(time.ratio)),
        ]
        for time in comparison.workloads
    ]
    if lines:
        numbers = dict.fromkeys(("cases", "not timed", "base ms", "new ms", "new / base"), "number")
        columns = dict.fromkeys(("versions", "api", "device"), "text") | numbers
        note = "Each case's default plan, times how often the workload calls it."
        yield Listing("The workload's time in cuDNN", columns, lines, note)


def side_effects(comparison: Comparison) -> Iterator[Listing]:
    varying = varying_columns(comparison.table, "new_label")
    for flag, title, measure, unit, scale in (
        ("workspace_grew", "Workspace grew", "workspace_bytes", "MiB", 2**20),
        ("build_grew", "Build time grew", "build_ms", "ms", 1),
        ("bits_changed", "Output bits changed, and are still right", None, "", 1),
    ):
        # A best plan is in another scope too.
        marked = comparison.table.filter(pc.field(flag) & (pc.field("scope") != str(Scope.BEST)))
        if not len(marked):
            continue
        figures = {f"{side} {unit}": f"{side}_{measure}" for side in ("base", "new") if measure}
        if measure:
            growth = pc.subtract(marked[f"new_{measure}"], marked[f"base_{measure}"])
            marked = marked.take(pc.array_sort_indices(growth, order="descending"))
        names = ("case_spec", *varying, "base_plan", "new_plan")
        lines = [
            [*(row[name] for name in names), *(figure(row[name] / scale) for name in figures.values())]
            for row in marked.slice(0, LONGEST).to_pylist()
        ]
        columns = {"case": "code", **dict.fromkeys(varying, "text")}
        columns |= {"base plan": "code", "new plan": "code", **dict.fromkeys(figures, "number")}
        yield Listing(title, columns, lines, f"In {count(len(marked), 'row')}.", len(marked) - len(lines))
