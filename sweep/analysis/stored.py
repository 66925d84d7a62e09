"""Read from a store just the rows and columns that a comparison or a history needs."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis import compare, history
from sweep.analysis.accepted import Acceptance
from sweep.analysis.comparison import Comparison, Side
from sweep.analysis.sides import pair_sides
from sweep.analysis.speed import EFFECT
from sweep.analysis.timeline import History
from sweep.store.store import Store


def compare_stored(
    store: Store,
    base: str,
    new: str | None,
    *,
    effect: float = EFFECT,
    accepted: Sequence[Acceptance] = (),
    across_devices: bool = False,
) -> Comparison:
    """BASE and NEW as the user typed them. Without NEW, the versions of the run BASE."""
    compare.check_effect(effect)
    runs = store.runs()
    pairings, warnings = pair_sides(runs, base, new)
    parts = [
        compare.compare_rows(
            _rows(store, pairing.base),
            _rows(store, pairing.new),
            effect=effect,
            accepted=accepted,
            across_devices=across_devices,
            pairings=len(pairings),
        )
        for pairing in pairings
    ]
    own = {side.run_id for pairing in pairings for side in (pairing.base, pairing.new)}
    is_whole = not any(run.is_unfinished for run in runs if run.run_id in own)
    return replace(compare.combined(parts, warnings), is_whole=is_whole)


def history_stored(
    store: Store,
    run_ids: Sequence[str],
    *,
    where: pc.Expression | None = None,
    plan: str | None = None,
    effect: float = EFFECT,
) -> History:
    """Of the rows of these runs that fit `where`."""
    wanted = history.followed(plan)
    rows = store.read(run_ids, history.COLUMNS, wanted if where is None else wanted & where)
    return history.history(rows, plan=plan, effect=effect)


def _rows(store: Store, side: Side) -> pa.Table:
    return store.read([side.run_id], compare.COLUMNS, pc.field("cudnn_label") == side.label)
