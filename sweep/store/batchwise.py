"""Read a run's rows a batch at a time, so that a large column is made smaller before all of it is held."""

from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from sweep.store.derived import field
from sweep.store.listing import RowFile
from sweep.store.parquet import GROUP_ROWS, Damaged, noticing_damage
from sweep.store.scan import dataset_of, open_fragment
from sweep.store.store import Store


def read_reduced(
    store: Store,
    run_id: str,
    columns: Sequence[str],
    filter: pc.Expression,
    reduce: Callable[[pa.Table], pa.Table],
) -> pa.Table:
    """What `Store.read` gives, with each batch passed through `reduce`."""
    no_rows, volume = reduce(store.read([], columns, filter)), store.volume
    options = {"filter": filter, "batch_size": GROUP_ROWS, "batch_readahead": 1, "use_threads": False}

    def read(files: list[RowFile]) -> tuple[list[pa.Table], list[Damaged]]:
        tables, damage = list[pa.Table](), []
        for file in files:
            try:
                dataset = dataset_of(volume, [open_fragment(volume, file)])
                with noticing_damage(volume, file):
                    batches = dataset.to_batches({name: field(name) for name in columns}, **options)
                    # Not `pa.table(batch)`, any column of which keeps all the others in memory.
                    tables += [reduce(pa.Table.from_batches([batch])) for batch in batches if len(batch)]
            except Damaged as error:
                damage.append(error)
        return tables, damage

    return pa.concat_tables(store.with_rows([run_id], read) or [no_rows])
