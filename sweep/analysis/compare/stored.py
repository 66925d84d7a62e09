"""Read from a store just the rows and columns that a comparison needs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import with_fastest_sample
from sweep.analysis.compare.accepted import Acceptance
from sweep.analysis.compare.accepting import with_accepted
from sweep.analysis.compare.comparison import Comparison, Gaps, Pairing, Side
from sweep.analysis.compare.criteria import Criteria
from sweep.analysis.compare.earlier_runs import earlier_times
from sweep.analysis.compare.newest import Newest, newest_results, without_superseded
from sweep.analysis.compare.rows import COLUMNS, combined, compare_rows
from sweep.analysis.compare.sides import are_two_versions, notes_on_hunts, pair_sides
from sweep.analysis.compare.unfinished import without_made_up_for
from sweep.analysis.hunts import without_hunts
from sweep.analysis.kernel_lists import with_packed_kernels
from sweep.analysis.models.named_cases import are_named, laid_over, named_cases, without_extras
from sweep.analysis.narrowing import Narrowing, NothingMatches, Selection, left_out_of_imports, select
from sweep.analysis.speed import EFFECT, check_effect
from sweep.analysis.wanted_cases import WantedCases
from sweep.cases.case import Case
from sweep.cases.entry import Entry
from sweep.errors import CannotRun
from sweep.rows.status import Status
from sweep.store.batchwise import read_reduced
from sweep.store.manifest import RunInfo
from sweep.store.store import Store


class RowsLost(CannotRun):
    """Nothing can be said, and rows that were stored are damaged or gone."""


def compare_stored(
    store: Store,
    base: str,
    new: str | None,
    *,
    effect: float = EFFECT,
    accepted: Sequence[Acceptance] = (),
    across_devices: bool = False,
    criteria: Criteria | None = None,
    cases: WantedCases | Iterable[Entry | Case] | None = None,
    where: Iterable[str] = (),
) -> Comparison:
    """BASE and NEW as the user typed them. Without NEW, the versions of the run BASE.

    `cases` and `where` narrow it as `--cases` and `--where` do; `read_wanted` makes the former from files.
    The result has `exit_code`, `table` and `models.answers`, and `sweep.report.terminal.overview.headline`
    gives the headline that `compare` prints. `RowsLost` stands for the exit code 3.
    """
    check_effect(effect)
    runs = store.runs()
    pairings, warnings = pair_sides(runs, base, new)
    labels = [side.label for pairing in pairings for side in (pairing.base, pairing.new)]
    is_search = are_two_versions(runs, base, new)
    # Each run searched counts, since its lost files may have held newer results.
    searched = [run for run in without_hunts(runs) if set(labels) & set(run.labels)]
    own = (searched if is_search else _runs_of(pairings, runs))[::-1]
    wanted = cases if cases is None or isinstance(cases, WantedCases) else WantedCases(list(cases))
    narrowing = Narrowing(wanted, (where,) if isinstance(where, str) else tuple(where))
    # A result of a model's case may be in a run that does not name it.
    selection = selection_of(store, own, labels, narrowing) if narrowing or len(own) > 1 else None
    newest = Newest(pairings)
    if is_search:
        newest = _across_runs(store, own, pairings[0], across_devices, selection)
    pairings = [
        Pairing(replace(one.base, selection=selection), replace(one.new, selection=selection))
        for one in newest.pairings
    ]
    try:
        parts, refusals = _compare_each(store, runs, pairings, effect, across_devices)
    except CannotRun as error:
        raise blaming_losses(error, store, own) from None
    if len(parts) > 1 and newest.pairings[0].new.where is not None:
        tables = without_superseded([part.table for part in parts])
        parts = [replace(part, table=table) for part, table in zip(parts, tables, strict=True) if len(table)]
    uncovered = left_out_of_imports(own[::-1], selection)
    new_runs = {one.new.run_id for one in pairings}
    unread = wanted.unread if wanted else sum(run.unread for run in own if run.run_id in new_runs)
    if is_search:
        own = without_made_up_for(store, own, parts, selection)
    comparison = replace(
        with_accepted(combined(parts, [*warnings, *refusals]), accepted, is_narrowed=bool(narrowing)),
        notes=(*newest.notes, *notes_on_hunts(runs, base, new), *(selection.notes if selection else ())),
        unpaired=0 if wanted else newest.unpaired,  # They are among the wanted cases that it lacks.
        failing_left_out=newest.failing_left_out,
        gaps=gaps_of(store, own[::-1]),
        criteria=criteria or Criteria(),
        uncovered=uncovered,
        unread=unread,
    )
    return (
        _with_selection(comparison, selection, () if wanted else newest.harmless) if selection else comparison
    )


def selection_of(
    store: Store, runs: Sequence[RunInfo], labels: Sequence[str], narrowing: Narrowing
) -> Selection:
    """Among runs that are newest first. If nothing matches and rows are lost, the loss is the error."""
    try:
        return select(store, [run.run_id for run in runs], labels, narrowing)
    except NothingMatches as error:
        blamed = blaming_losses(CannotRun(str(error)), store, runs)
        raise blamed if isinstance(blamed, RowsLost) else error from None


def _with_selection(comparison: Comparison, selection: Selection, extras: Sequence[str]) -> Comparison:
    """So that the cases which no row tells of count against the totals too."""
    counted = without_extras(selection.cases, extras, comparison.named)
    comparison = replace(comparison, selection=selection, named=named_cases(counted, comparison.named))
    absent = selection.lacking(comparison.table["case_id"])
    unnamed = len(absent.filter(pc.invert(are_named(absent)))["calls"].drop_null())
    totals = (replace(one, cases_left_out=one.cases_left_out + unnamed) for one in comparison.workloads)
    return replace(comparison, workloads=tuple(totals))


def _across_runs(
    store: Store, runs: Sequence[RunInfo], pairing: Pairing, across_devices: bool, selection: Selection | None
) -> Newest:
    """Of the pairing's versions, in runs that are newest first."""
    labels, wanted = (pairing.base.label, pairing.new.label), selection.rows if selection else pc.scalar(True)
    has_choice = sum(label in run.labels for run in runs for label in labels) > len(labels)
    return (has_choice and newest_results(store, runs, labels, across_devices, wanted)) or Newest([pairing])


def _runs_of(pairings: Sequence[Pairing], runs: Sequence[RunInfo]) -> list[RunInfo]:
    named = {side.run_id for pairing in pairings for side in (pairing.base, pairing.new)}
    return [run for run in runs if run.run_id in named]


def _compare_each(
    store: Store, runs: Sequence[RunInfo], pairings: Sequence[Pairing], effect: float, across_devices: bool
) -> tuple[list[Comparison], list[str]]:
    """The comparisons, and why a few cases of one pairing could not be compared where others could."""
    sizes = [_passed(store, pairing) for pairing in pairings] if len(pairings) > 1 else [1]
    parts, refusals = list[Comparison](), list[str]()
    for pairing, size in zip(pairings, sizes, strict=True):
        try:
            _require_cases(store, pairing)
            part = compare_rows(
                side_rows(store, pairing.base),
                side_rows(store, pairing.new),
                effect=effect,
                across_devices=across_devices,
                pairings=sum(sizes) / size,
                earlier=earlier_times(store, runs, pairing),
            )
        except CannotRun as error:
            if pairing.new.where is None or len(refusals) + 1 == len(pairings):
                raise
            refusals.append(str(error))
        else:
            parts.append(replace(part, pairings=(pairing,)))
    return parts, refusals


def _require_cases(store: Store, pairing: Pairing) -> None:
    for side in (pairing.base, pairing.new):
        if side.selection and side.selection.narrowing and not len(side_rows(store, side, ["status"])):
            raise CannotRun(f"{side} has none of {side.selection.narrowing}, so nothing could be compared")


def _passed(store: Store, pairing: Pairing) -> int:
    """About how many timed comparisons it has, which sets its share of the chance of a false alarm."""
    statuses = (side_rows(store, side, ["status"]) for side in (pairing.base, pairing.new))
    return max(1, min(len(rows.filter(pc.field("status") == str(Status.PASSED))) for rows in statuses))


def side_rows(store: Store, side: Side, columns: Sequence[str] = COLUMNS) -> pa.Table:
    wanted = pc.field("cudnn_label") == side.label
    wanted = wanted if side.where is None else wanted & side.where
    wanted = wanted if side.selection is None else wanted & side.selection.rows
    rows = read_reduced(store, side.run_id, columns, wanted, _smaller).unify_dictionaries()
    return rows if side.selection is None else laid_over(rows, side.selection.cases)


def _smaller(rows: pa.Table) -> pa.Table:
    return with_packed_kernels(with_fastest_sample(rows))


def gaps_of(store: Store, runs: Sequence[RunInfo]) -> Gaps:
    """Ask once their rows have been read, since damage shows only then."""
    unfinished = (
        f"The run {run.run_id} is {run.state}, with {run.cases_done:,}"
        + (f" of {run.cases_expected:,}" if run.cases_expected else "")
        + " cases done."
        for run in runs
        if run.is_unfinished
    )
    return Gaps(tuple(unfinished), tuple(loss for run in runs for loss in store.check_whole(run)))


def blaming_losses(error: CannotRun, store: Store, runs: Iterable[RunInfo]) -> CannotRun:
    """The error to raise in its place."""
    losses = [loss for run in runs for loss in store.check_whole(run)]
    return RowsLost(f"too few rows are left to judge: {'; '.join(losses)}") if losses else error
