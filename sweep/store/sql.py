"""SQL over a store. DuckDB gets Arrow data and no access to files, so it can change and fetch nothing."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from sweep.errors import CannotRun, UserError
from sweep.store import scan
from sweep.store.derived import DERIVED_SQL
from sweep.store.listing import RowFile, list_rows
from sweep.store.manifest import UNKNOWN, NoManifest, RunInfo, load_manifest
from sweep.store.paced_dataset import PacedDataset
from sweep.store.parquet import Damaged, is_server_failure, verify
from sweep.store.run_copies import without_copies
from sweep.store.runs_table import runs_table
from sweep.store.spool import Spool
from sweep.store.store import Store

BATCH_ROWS = 16_384
MOST_THREADS = 4
"""Each of DuckDB's threads holds rows of its own: with 16, an export took 1.5 GB."""


def query(store: Store, sql: str) -> pa.Table:
    """`spooled_query`'s result, in memory."""
    result = spooled_query(store, sql)
    return pa.concat_tables([*result] or [pa.Table.from_batches([], result.schema)])


def spooled_query(store: Store, sql: str) -> Spool:
    """The result of the last statement, over the tables `results` and `runs`.

    No row is handed on before the last is there, since a damaged file or a merge makes the query start anew.
    """
    if sql.encode(errors="replace").decode() != sql:
        raise UserError("the query is not valid UTF-8")
    runs = without_copies(store, store.runs())
    for run in runs:
        if _has_gap_in_parts(store, run):
            store.check_whole(run)
    run_ids, table = sorted(run.run_id for run in runs), runs_table(runs)
    return store.with_rows(run_ids, lambda files: _query_files(store, files, table, sql))


def _has_gap_in_parts(store: Store, run: RunInfo) -> bool:
    """By the names alone: counting the cases of every run would slow each query by seconds."""
    if run.state == UNKNOWN:
        return False
    with store.volume.trying_to(f"read the run {run.run_id}"):
        try:
            _, counted = load_manifest(store.volume, run.run_id)
        except NoManifest:  # The run has been deleted just now.
            return False
        files = list_rows(store.volume, run.run_id)
    return sum(len(file.parts) for file in files.live) < max(counted or 0, files.next_part - 1)


def _query_files(store: Store, files: list[RowFile], runs: pa.Table, sql: str) -> tuple[Spool, list[Damaged]]:
    volume, fragments, damage = store.volume, {}, []
    for file in files:
        try:
            fragments[file] = scan.open_fragment(volume, file)
        except Damaged as error:
            damage.append(error)
    while True:
        rows = PacedDataset(volume, fragments)
        try:
            return _execute(sql, rows, runs), damage
        except _QueryFailed as failure:
            # Bad pages show only once they are read.
            found = [bad for file in dict.fromkeys(rows.suspects) if (bad := verify(volume, file))]
            if not found and is_server_failure(failure):
                raise OSError(str(failure)) from failure
            if not found:
                raise UserError(f"the query failed: {failure}") from failure
            damage += found
            for each in found:
                del fragments[each.file]


class _QueryFailed(Exception):
    """While it ran, so that the query or a file may be at fault."""


def _execute(sql: str, rows: PacedDataset, runs: pa.Table) -> Spool:
    """On another thread, because DuckDB may not look for Ctrl-C until a scan has ended."""
    with _connection() as connection, ThreadPoolExecutor(1) as thread:
        connection.register("results", connection.from_arrow(rows).select(f"* REPLACE ({DERIVED_SQL})"))
        connection.register("runs", runs)
        work = thread.submit(_spool_result, connection, sql)
        try:
            return work.result()
        finally:
            while not work.done():
                connection.interrupt()
                wait([work], 0.1)


def _spool_result(connection: duckdb.DuckDBPyConnection, sql: str) -> Spool:
    try:
        if not connection.extract_statements(sql):
            raise UserError("the query is empty; try: SELECT status, count(*) FROM results GROUP BY ALL")
        result = connection.sql(sql)
        if result is None:
            raise UserError("the query gives no rows: end it with a SELECT. The store cannot be changed")
        with result.to_arrow_reader(BATCH_ROWS) as batches:
            spool = Spool(batches.schema)
            for batch in batches:
                spool.append(batch)
        return spool
    except duckdb.PermissionException as error:
        raise UserError(
            f"a query sees the tables `results` and `runs` and no files ({error}); "
            "to save its result, use --format csv and redirect the output"
        ) from error
    except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException) as error:
        raise UserError(f"the query failed: {error}") from error
    except (duckdb.Error, pa.ArrowException, OSError, MemoryError) as error:
        # Once rows flow, DuckDB's errors arrive as an OSError with their text.
        if isinstance(error, MemoryError) or str(error).startswith("Out of Memory Error"):
            raise CannotRun(f"the query ran out of memory; select fewer rows or columns ({error})") from error
        raise _QueryFailed(error) from error


@contextmanager
def _connection() -> Iterator[duckdb.DuckDBPyConnection]:
    offline: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    threads = min(pa.cpu_count(), MOST_THREADS)
    # Left alone, a large sort would spill into `.tmp` in the working folder.
    with (
        tempfile.TemporaryDirectory() as spill,
        duckdb.connect(config=offline | {"temp_directory": spill, "threads": threads}) as db,
    ):
        db.execute(
            "SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET python_enable_replacements = false;"
            "SET enable_external_access = false; SET lock_configuration = true"
        )
        yield db
