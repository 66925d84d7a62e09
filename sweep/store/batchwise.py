"""Read a run's rows a batch at a time, so that a large column is made smaller before all of it is held."""

from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from sweep.store.derived import field
from sweep.store.parquet import GROUP_ROWS
from sweep.store.scan import read_each
from sweep.store.store import Store


def read_reduced(
    store: Store,
    run_id: str,
    columns: Sequence[str],
    filter: pc.Expression,
    reduce: Callable[[pa.Table], pa.Table],
) -> pa.Table:
    """What `Store.read` gives, with each batch passed through `reduce`."""
    no_rows = reduce(store.read([], columns, filter))
    options = {"filter": filter, "batch_size": GROUP_ROWS, "batch_readahead": 1, "use_threads": False}

    def read(file: ds.Dataset) -> list[pa.Table]:
        batches = file.to_batches({name: field(name) for name in columns}, **options)
        # Not `pa.table(batch)`, any column of which keeps all the others in memory.
        return [reduce(pa.Table.from_batches([batch])) for batch in batches if len(batch)]

    tables = store.with_rows([run_id], lambda files: read_each(store.volume, files, read))
    return pa.concat_tables(tables or [no_rows])
