"""Two versions across a whole store: which runs hold the newest results of each case."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import among, best_of_each, distinct, flags, numbered
from sweep.analysis.compare.comparison import Pairing, Side
from sweep.analysis.verdict import Scope, Verdict
from sweep.rows.exposure import Exposure
from sweep.rows.status import NOT_RUN, Status
from sweep.store.manifest import RunInfo
from sweep.store.store import Store
from sweep.wording import count

_CASE = ("case_id", "api", "gpu_name")
_RUNS_NAMED = 5


@dataclass(frozen=True)
class Newest:
    pairings: Sequence[Pairing]
    """The newest first, each narrowed to its cases."""
    notes: Sequence[str] = ()
    unpaired: int = 0
    failing_left_out: int = 0
    """These two are as in `Comparison`."""
    harmless: Sequence[str] = ()
    """The ids of the cases left out that only the new version ran, and without a finding."""


def newest_results(
    store: Store,
    runs: Sequence[RunInfo],
    labels: tuple[str, str],
    across_devices: bool,
    wanted: pc.Expression,
) -> Newest | None:
    """Among the `wanted` rows of `runs`, which are newest first. None if no case has run on both versions."""
    identity = ("case_id",) if across_devices else _CASE
    base, new = (_results(store, runs, label, identity, wanted) for label in labels)
    chosen = _matched(base, new)
    if not len(chosen):
        return None
    places = (
        chosen.group_by(["new", "base"]).aggregate([]).sort_by([("new", "ascending"), ("base", "ascending")])
    )
    key = _joined([pc.field(name) for name in identity])

    def sides(role: str, label: str, results: pa.Table) -> Iterator[Side]:
        # A run's cases that the other version never ran join its first pairing, to be `missing` or `broke`.
        alone = _without(results, "case", chosen)
        for pair in places.to_pylist():
            shared = chosen.filter((pc.field("base") == pair["base"]) & (pc.field("new") == pair["new"]))
            own = alone.filter(pc.field("run") == pair[role])
            alone = _without(alone, "case", own)
            cases = pa.concat_arrays(shared["case"].chunks + own["case"].chunks)
            yield Side(runs[pair[role]].run_id, label, key.isin(cases))

    pairings = list(map(Pairing, sides("base", labels[0], base), sides("new", labels[1], new)))
    left_new = pa.concat_tables([_left_out(new, chosen, "new"), _failed_with_other_plans(new, chosen)])
    left, failing = (_left_out(base, chosen, "base"), left_new), left_new.filter(pc.field("fails"))
    notes = [_note(left[0], runs, *labels), _note(left[1], runs, *labels[::-1], failing)]
    unpaired = _cases(_without(left[0], "case", chosen))
    harmless = _without(_without(left_new, "case_id", base), "case_id", new.filter(pc.field("fails")))
    return Newest(
        pairings, list(filter(None, notes)), unpaired, _cases(failing), distinct(harmless["case_id"])
    )


def _results(
    store: Store, runs: Sequence[RunInfo], label: str, identity: Sequence[str], wanted: pc.Expression
) -> pa.Table:
    """For each `trial`, the place in `runs` of the newest `run` that has it, and whether it `fails` there.

    A `choice` is a `case` with the plans asked for, and a `trial` is that with a seed. So a check of one
    plan does not hide what an earlier run found in the others.
    """
    texts = dict.fromkeys(("case_id", "case", "choice", "trial"), pa.string())
    found = pa.schema({**texts, "run": pa.int64(), "fails": pa.bool_()})
    results = found.empty_table()
    tried = (pc.field("cudnn_label") == label) & (pc.field("status") != str(Status.SKIPPED)) & wanted
    for place, run in enumerate(runs):
        if label not in run.labels:
            continue
        asked = "plans", "seed", "deterministic_mode", "is_pinned", "plan"
        rows = store.read([run.run_id], [*identity, *asked, "status"], tried)
        mode = pc.if_else(flags(rows["deterministic_mode"]), "deterministic", "")
        pin = pc.if_else(flags(rows["is_pinned"]), rows["plan"], mode)
        fails = pa.array(~among(rows["status"], [Status.PASSED, *NOT_RUN]))
        rows = rows.append_column("pin", pin).append_column("fails", fails)
        rows = rows.group_by([*identity, "plans", "seed", "pin"]).aggregate([("fails", "any")])
        case = _joined([rows[name] for name in identity])
        choice = _joined([case, rows["plans"], rows["pin"]])
        trial = _joined([choice, rows["seed"].cast(pa.string())])
        own = pa.table(
            [rows["case_id"], case, choice, trial, np.full(len(rows), place), rows["fails_any"]], schema=found
        )
        results = pa.concat_tables([results, _without(own, "trial", results)])
    return results


def _matched(base: pa.Table, new: pa.Table) -> pa.Table:
    """Each `case`, with the places of a `base` run and a `new` one: of like trials, where there are any."""

    def newest(key: str, by: str, before: pa.Table, after: pa.Table) -> pa.Table:
        at = pc.index_in(after[key], before[key])  # The first, so the newest.
        both = after.rename_columns({"run": "new"}).append_column("base", before["run"].take(at)).drop_null()
        return both.take(pc.index_in(pc.unique(both[by]), both[by]))

    alike = newest("trial", "choice", base, new)
    return pa.concat_tables([alike, newest("case", "case", base, _without(new, "case", alike))])


def _left_out(results: pa.Table, chosen: pa.Table, role: str) -> pa.Table:
    """The results newer than any that is used for their case, and the unpaired cases of unused runs."""
    chosen = chosen.sort_by(role)
    used = chosen[role].take(pc.index_in(results["case"], chosen["case"]))
    in_unused_run = pc.invert(pc.is_in(results["run"], chosen[role]))
    return results.filter(pc.coalesce(pc.less(results["run"], used), in_unused_run))


def _failed_with_other_plans(new: pa.Table, chosen: pa.Table) -> pa.Table:
    """The findings in unused results of compared cases, whose plans no newer result asked for again."""
    newest = new.take(pc.index_in(pc.unique(new["choice"]), new["choice"]))
    failed = newest.filter(pc.field("fails") & pc.field("case").isin(chosen["case"]))
    used = _joined([chosen["case"], chosen["new"].cast(pa.string())])
    return failed.filter(
        pc.invert(pc.is_in(_joined([failed["case"], failed["run"].cast(pa.string())]), used))
    )


def _note(
    left: pa.Table, runs: Sequence[RunInfo], label: str, other: str, failing: pa.Table | None = None
) -> str | None:
    if not len(left):
        return None
    why = f"{other} has no result for the same GPU model, plans and seed"
    note = f"Left out: {count(_cases(left), 'case')} of {label} in {_named(left, runs)}, since {why}."
    if failing is None or not (number := _cases(failing)):
        return note
    verb = "fails" if number == 1 else "fail"
    return f"{note} Of these, {number:,} {verb} on {label}: see the report of {_named(failing, runs)}."


def _named(results: pa.Table, runs: Sequence[RunInfo]) -> str:
    names = [runs[place].run_id for place in pc.unique(results["run"]).to_pylist()]
    return ", ".join(names[:_RUNS_NAMED]) + (" and others" if len(names) > _RUNS_NAMED else "")


def _cases(results: pa.Table) -> int:
    return int(pc.count_distinct(results["case"]).as_py())


def without_superseded(parts: Sequence[pa.Table]) -> list[pa.Table]:
    """The pairings' tables, newest first, with each plan of a case left only in the first that judges it.

    Two pairings share a case where it ran with different plans, which may overlap.
    """
    names = [*_CASE, "scope", "exposure", "base_plan", "new_plan", "verdict"]
    rows, sizes = pa.concat_tables(part.select(names) for part in parts), [len(part) for part in parts]
    is_pick = among(rows["scope"], [Scope.DEFAULT]) & among(rows["exposure"], [Exposure.DEFAULT])
    by_scope = is_pick | among(rows["scope"], [Scope.BEST])
    slot = pc.if_else(by_scope, rows["scope"], pc.coalesce(rows["new_plan"], rows["base_plan"]))
    slots = numbered([rows.append_column("slot", slot)], *_CASE, "slot")
    part = np.repeat(np.arange(len(parts)), sizes)
    one_sided = among(rows["verdict"], [Verdict.MISSING]) | flags(pc.is_null(rows["base_plan"]))
    first = best_of_each(slots, np.arange(len(rows)), part + one_sided * len(parts), len(rows))
    kept = np.split(part == part[first[slots]], np.cumsum(sizes)[:-1])
    return [table if some.all() else table.filter(some) for table, some in zip(parts, kept, strict=True)]


def _joined(columns: Sequence[object]) -> pa.ChunkedArray:
    """An expression, if they are."""
    return pc.binary_join_element_wise(*columns, "\n", null_handling="replace")


def _without(table: pa.Table, column: str, other: pa.Table) -> pa.Table:
    return table.filter(pc.invert(pc.is_in(table[column], other[column])))
