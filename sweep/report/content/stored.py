"""Read from a store what a report needs."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.compare.comparison import Comparison, Side
from sweep.analysis.compare.criteria import Criteria
from sweep.analysis.compare.stored import RowsLost, blaming_losses, gaps_of, side_rows
from sweep.analysis.history.points import history_stored
from sweep.analysis.hunts import is_hunt, without_hunts
from sweep.analysis.narrowing import left_out_of_imports
from sweep.analysis.speed import EFFECT
from sweep.errors import CannotRun
from sweep.report.content.kernel_counts import workers_of
from sweep.report.content.listings import SIDE_COLUMNS
from sweep.report.content.report import COLUMNS, Report
from sweep.store.manifest import RunInfo
from sweep.store.run_copies import without_copies
from sweep.store.store import Store

HISTORY_POINTS = 2_000_000
"""Earlier runs are read until they hold this many pairs of case and version, which bounds the memory."""


def report_on(
    store: Store,
    subject: Comparison | Side | list[Side],
    *,
    history_runs: int = 0,
    notes: Sequence[str] = (),
    criteria: Criteria | None = None,
) -> Report:
    """`history_runs` counts earlier runs of the same matrix; at 0 there is no history.

    A comparison brings its own `criteria`. Several sides are the versions of one run.
    """
    if isinstance(subject, Comparison):
        comparison, new = subject, [pairing.new for pairing in subject.pairings]
    else:
        comparison, new = None, [subject] if isinstance(subject, Side) else subject
    base = [pairing.base for pairing in comparison.pairings] if comparison else []
    runs = store.runs()
    own = [run for run in runs if any(side.run_id == run.run_id for side in (*base, *new))]
    rows = _rows(store, new, COLUMNS)
    if not len(rows):
        raise blaming_losses(CannotRun(f"{new[0]} has no rows, so there is nothing to report"), store, own)
    base_rows = _rows(store, base, SIDE_COLUMNS) if base else None
    # Before the history is read, whose damage takes nothing from the answer.
    gaps = gaps_of(store, own)
    if comparison:
        # A report reads more columns. A file damaged in those would leave verdicts without their rows.
        if damage := [loss for loss in gaps.lost if loss not in comparison.gaps.lost]:
            raise RowsLost(f"the report cannot be made: {'; '.join(damage)}")
        gaps, criteria = comparison.gaps, comparison.criteria
    history = None
    if history_runs and not any(map(is_hunt, own)):
        run_ids = _with_earlier(store, without_hunts(runs), own, history_runs)
        cases, devices = (pc.field(name).isin(pc.unique(rows[name])) for name in ("case_id", "gpu_name"))
        effect = comparison.effect if comparison else EFFECT
        history = history_stored(store, run_ids, where=cases & devices, effect=effect)
    selection = new[0].selection
    if comparison:
        unread, uncovered = comparison.unread, comparison.uncovered
    else:
        wanted = selection.narrowing.wanted if selection else None
        unread, uncovered = (wanted or own[0]).unread, left_out_of_imports(own, selection)
        notes = [*notes, *(selection.notes if selection else ())]
    return Report(
        rows,
        comparison,
        base_rows,
        history,
        store.location,
        gaps,
        tuple(notes),
        unread,
        criteria or Criteria(),
        uncovered,
        selection,
        workers_of(store, (run.run_id for run in own)),
    )


def _rows(store: Store, sides: Sequence[Side], columns: Sequence[str]) -> pa.Table:
    """A side that is in several pairings is read once, with the cases of them all."""
    whole: dict[Side, Side] = {}
    for side in sides:
        known = whole.setdefault(side, side)
        if known is not side and known.where is not None:
            whole[side] = replace(side, where=known.where | side.where)
    return pa.concat_tables(side_rows(store, side, columns) for side in whole.values())


def _with_earlier(store: Store, runs: Sequence[RunInfo], own: Sequence[RunInfo], most: int) -> list[str]:
    chosen, points = [run.run_id for run in own], 0
    earlier = [run for run in runs[: runs.index(own[-1])] if run.matrix == own[-1].matrix and run not in own]
    originals = without_copies(store, [*own, *earlier])
    for run in [each for each in earlier[::-1] if each in originals][:most]:
        points += run.cases_done * len(run.labels)
        if points <= HISTORY_POINTS:
            chosen.append(run.run_id)
    return [run.run_id for run in runs if run.run_id in chosen]
