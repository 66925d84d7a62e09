import subprocess
import time

import pandas as pd
import pyarrow as pa
import pytest

from sweep.errors import CannotRun, UserError
from sweep.store import writer as writing
from sweep.store.store import Store
from sweep.store.writer import create_run, resume_run
from tests.made_rows import start_run
from tests.store.parts import LABELS, add_part, files, keys, keys_of, open_run, stored_as, unit


def test_rows_are_buffered_until_the_oldest_is_two_seconds_old(disk, monkeypatch):
    now = time.monotonic()
    with start_run(disk, "run", LABELS) as writer:
        monkeypatch.setattr(writing.time, "monotonic", lambda: now)
        writer.append(unit(0))
        now += 1.9
        writer.append(pa.concat_tables([unit(1), unit(1, gpu_name="another")]))
        writer.tick()
        assert files(disk) == []
        now += 0.2
        writer.tick()
        assert len(files(disk)) == 1
        assert (disk.run("run").state, disk.run("run").cases_done, len(disk.read())) == ("running", 3, 6)


def test_leaving_by_an_exception_flushes_and_leaves_the_run_unfinished(store):
    with pytest.raises(KeyboardInterrupt), start_run(store, "run", LABELS) as writer:
        writer.append(unit(0))
        raise KeyboardInterrupt
    assert (store.run("run").state, keys(store.read())) == ("unfinished", keys_of([0]))


def test_a_flush_that_is_interrupted_after_its_write_doubles_nothing(disk, monkeypatch):
    def interrupted(path, content):
        monkeypatch.undo()
        disk.volume.write(path, content)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), open_run(disk, 1) as writer:
        monkeypatch.setattr(disk.volume, "write", interrupted)
        add_part(writer, unit(1))
    assert (disk.run("run").cases_done, keys(disk.read())) == (2, keys_of([0, 1]))


def test_a_resume_has_all_that_the_run_was_given(store):
    lines = [f"case {number} é\r" for number in range(5000)]
    with start_run(store, "run", LABELS, specs=lines, config={"cudnn": ["9.10"]}) as writer:
        writer.record(environment={"python": "3.11"}, cases_expected=10_000)
        writer.append(unit(0))
    with resume_run(Store(store.location), "run") as writer:
        assert list(writer.case_lines()) == lines
        assert (writer.environment, writer.info.config) == ({"python": "3.11"}, {"cudnn": ["9.10"]})
        assert (writer.info.labels, writer.info.cases_expected) == (LABELS, 10_000)
        assert (writer.stored(), store.run("run").state) == (stored_as([0]), "running")
        writer.append(unit(1))
        writer.close(finished=True)
    assert (store.run("run").state, store.run("run").cases_done) == ("finished", 2)
    assert (keys(store.read()), len(files(store))) == (keys_of([0, 1]), 1)


def test_a_damaged_case_list_is_an_error_and_not_a_shorter_run(disk):
    with open_run(disk, 2) as writer:
        disk.volume.write("runs/run/_cases.txt.gz", disk.volume.read("runs/run/_cases.txt.gz")[:-6])
        with pytest.raises(CannotRun, match=r"_cases\.txt\.gz"):
            list(writer.case_lines())


def test_opening_a_finished_run_leaves_it_as_it_was(disk):
    open_run(disk, 2).close(finished=True)
    before = disk.run("run")
    with resume_run(disk, "run") as writer:
        assert writer.stored() == stored_as([0, 1])
    assert disk.run("run") == before


def test_a_used_name_is_refused_and_its_run_untouched(store):
    open_run(store, 1).close(finished=True)
    with pytest.raises(UserError, match=r"already a run.*resume=run"):
        start_run(store, "run")
    assert (store.run("run").state, keys(store.read())) == ("finished", keys_of([0]))


@pytest.mark.parametrize(
    "name",
    ["", "_a", ".a", "..", "a/b", "a=b", "a:b", "a b", "a*", "-a", "a\n", "a@b", "a.parquet", "a" * 129],
)
def test_a_name_that_would_trip_a_reader_is_refused(disk, name):
    with pytest.raises(UserError, match="cannot name a run"):
        start_run(disk, name)
    assert not disk.exists()


def test_pandas_reads_runs_under_ordinary_and_generated_names(disk):
    names = []
    for name in ("20261225_0300", "été-9.19+1", None, None):
        with start_run(disk, name) as writer:
            names.append(writer.info.run_id)
            writer.append(unit(0, names[-1]))
    assert sorted(pd.read_parquet(disk.volume.path("runs")).run_id.unique()) == sorted(names)


def test_a_start_that_fails_leaves_the_name_free(store):
    def lines():
        yield "fwd"
        raise UserError("a bad case")

    with pytest.raises(UserError, match="a bad case"):
        create_run(store, run_id="run", tag=None, matrix="m", config={}, case_lines=lines(), cases_expected=2)
    with start_run(store, "run") as writer:
        writer.discard()
    assert store.run_ids() == []


def test_discard_keeps_a_run_that_has_rows(disk):
    open_run(disk, 1).discard()
    assert (disk.run("run").state, keys(disk.read())) == ("unfinished", keys_of([0]))


@pytest.mark.parametrize("limit", ["tmpfs", "file size"])
def test_a_full_disk_is_a_clear_error_and_the_run_resumes(tmp_path, driver, limit):
    small, prefix = tmp_path / "small", ()
    small.mkdir()
    if limit == "tmpfs":
        prefix = ("unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=200k tmpfs "$0" && exec "$@"', small)
        if subprocess.run(["env", *prefix, "true"], capture_output=True).returncode:
            pytest.skip("mounting is not permitted here")
    message = driver("fill", small, tmp_path / "copy", limit, prefix=prefix).communicate()[0]
    assert "cannot write the run run" in message
    assert ("the disk is full" if limit == "tmpfs" else "File too large") in message
    store = Store(str(tmp_path / "copy"))
    run = store.run("run")
    assert run.state == "unfinished"
    assert len(pd.read_parquet(tmp_path / "copy/runs")) == 2 * run.cases_done > 0
    with resume_run(store, "run") as writer:
        assert writer.stored() == stored_as(range(run.cases_done))
    assert store.warnings == []
