"""Tell which runs are copies of another run's folder, and would count its rows twice."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime

from sweep.store.listing import RowFile
from sweep.store.manifest import RunInfo
from sweep.store.parquet import Damaged, read_batches
from sweep.store.store import Store


def without_copies(store: Store, runs: Sequence[RunInfo]) -> list[RunInfo]:
    """A copy began at the same microsecond as another run, and has no rows that this one lacks."""
    by_start: dict[datetime, list[str]] = defaultdict(list)
    for run in runs:
        by_start[run.started_at].append(run.run_id)
    copies = set()
    for run_ids in filter(lambda some: len(some) > 1, by_start.values()):
        written = {run_id: _rows_by_writer(store, run_id) for run_id in run_ids}
        kept: list[str] = []
        # The fullest comes first, and of equals the one that has kept its name.
        for run_id in sorted(run_ids, key=lambda name: (-written[name].total(), name not in written[name])):
            original = next((other for other in kept if written[run_id] <= written[other]), None)
            if original and written[run_id]:
                store.warn(f"the run {run_id} only repeats rows of the run {original}; it is left out")
                copies.add(run_id)
            else:
                kept.append(run_id)
    return [run for run in runs if run.run_id not in copies]


def _rows_by_writer(store: Store, run_id: str) -> Counter[str]:
    """By the `run_id` in the files, which stays when a folder is copied."""

    def count(files: list[RowFile]) -> tuple[Counter[str], list[Damaged]]:
        rows, damage = Counter[str](), []
        for file in files:
            try:
                for batch in read_batches(store.volume, file, ["run_id"]):
                    rows.update(batch["run_id"].to_pylist())
            except Damaged as error:
                damage.append(error)
        return rows, damage

    return store.with_rows([run_id], count)
