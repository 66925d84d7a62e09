import signal
import tempfile
import threading

import pyarrow as pa
import pytest

from sweep.errors import CannotRun
from sweep.store import paced_dataset, scan, spool, sql
from tests.store.parts import files, keys, keys_of, open_run, spoil_page


@pytest.fixture
def in_small_steps(monkeypatch):
    monkeypatch.setattr(paced_dataset, "CELLS_AT_ONCE", 1)
    monkeypatch.setattr(sql, "BATCH_ROWS", 2)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 1)


def test_a_result_comes_in_pieces_without_the_file_that_was_found_damaged_late(disk, in_small_steps):
    open_run(disk, 4).close(finished=False)
    spoil_page(disk, files(disk)[3])
    pieces = list(sql.spooled_query(disk, "FROM results"))
    assert [len(piece) for piece in pieces] == [2, 2, 2]
    assert keys(pa.concat_tables(pieces)) == keys_of(range(3))
    assert "part-000004.parquet is damaged" in disk.warnings[0]


def test_duckdb_reads_a_few_row_groups_at_a_time_and_anew_for_each_scan(disk, in_small_steps, monkeypatch):
    open_run(disk, 3).close(finished=False)
    sizes, dataset_of = [], scan.dataset_of

    def counting(volume, groups):
        sizes.append(len(groups))
        return dataset_of(volume, groups)

    monkeypatch.setattr(scan, "dataset_of", counting)
    assert len(sql.query(disk, "SELECT plan FROM results UNION ALL SELECT status FROM results")) == 12
    assert (max(sizes), sum(sizes)) == (1, 6)


def test_ctrl_c_ends_a_query_that_would_take_days(disk, monkeypatch):
    def interrupting(volume, groups):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        monkeypatch.undo()
        return scan.dataset_of(volume, groups)

    open_run(disk, 1).close(finished=True)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    monkeypatch.setattr(scan, "dataset_of", interrupting)
    with pytest.raises(KeyboardInterrupt):
        sql.query(disk, "SELECT sum(hash(i, plan)) FROM results, range(1e15::bigint) AS numbers(i)")
    signal.signal(signal.SIGINT, before)


def test_no_room_for_a_large_result_is_told_with_its_fix(in_small_steps, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    table = pa.table({"a": [1]})
    with pytest.raises(CannotRun, match="Set TMPDIR"):
        spool.Spool(table.schema).append(table)
