import errno
import json
import os
import time
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from sweep.errors import CannotRun, UserError
from sweep.store import lease, lock
from sweep.store.nights import lock_night
from sweep.store.writer import resume_run
from tests.made_rows import start_run
from tests.store.parts import add_part, keys, keys_of, open_run, stored_as, unit


def test_a_live_run_is_refused_and_a_killed_one_resumes_at_once(store, driver):
    process = driver("hang", store.location)
    assert process.stdout.readline() == "stored\n"
    assert store.run("run").state == "running"
    with pytest.raises(UserError, match="still running"):
        resume_run(store, "run")
    process.kill()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # Dead, and not yet reaped.
    assert (store.run("run").state, store.run("run").cases_done) == ("unfinished", 3)
    with resume_run(store, "run") as writer:
        assert (writer.info.cases_done, writer.stored()) == (3, stored_as(range(3)))


def test_runs_do_not_block_each_other(store):
    with start_run(store, "a"), start_run(store, "a1"):
        assert [run.state for run in store.runs()] == ["running", "running"]
    assert store.volume.entries("_locks") == {}


def test_the_lease_of_another_host_holds_until_it_runs_out(bucket, monkeypatch):
    open_run(bucket, 1).close(finished=False)
    holder = {"host": "node-7", "pid": 2**22 + 1, "system": "elsewhere", "born": 1}
    bucket.volume.write("_locks/run@other", json.dumps(holder).encode())
    with pytest.raises(UserError, match="on node-7 holds it"):
        resume_run(bucket, "run")
    time.sleep(1.1)
    monkeypatch.setattr(lease, "LEASE_S", 0.9)
    resume_run(bucket, "run").close(finished=True)
    assert bucket.volume.entries("_locks") == {}


def test_a_driver_whose_lease_was_taken_writes_nothing_more(bucket, monkeypatch):
    with pytest.raises(CannotRun, match="taken over"), open_run(bucket, 1) as writer:
        (name,) = bucket.volume.entries("_locks")
        bucket.volume.delete(f"_locks/{name}")
        monkeypatch.setattr(lease, "LEASE_S", 0.0)
        add_part(writer, unit(1))
    assert keys(bucket.read()) == keys_of([0])


def test_a_disk_without_locks_gets_a_lease_that_renews_itself(disk, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOSYS, "as on Lustre without flock")

    monkeypatch.setattr(lock.fcntl, "flock", no_locks)
    monkeypatch.setattr(lease, "RENEW_S", 0.02)
    with start_run(disk, "run"):
        with pytest.raises(UserError, match="still running"):
            resume_run(disk, "run")
        (path,) = disk.volume.path("_locks").glob("run@*")
        first, deadline = path.stat().st_mtime_ns, time.monotonic() + 20
        while path.stat().st_mtime_ns == first:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        assert disk.run("run").state == "running"


@pytest.fixture
def move_to_another_node(monkeypatch):
    """From then on this process sees neither the file locks nor the processes that there were."""

    def move():
        monkeypatch.setattr(lock.fcntl, "flock", lambda *_: None)
        monkeypatch.setattr(lease, "_system", lambda: "another node")
        monkeypatch.setattr(lease, "RETRY_S", 0.05)

    return move


def test_a_driver_is_seen_from_a_node_that_its_file_lock_does_not_reach(disk, move_to_another_node):
    with open_run(disk, 1) as writer:
        move_to_another_node()
        assert disk.run("run").state == "running"
        with pytest.raises(UserError, match=f"still running: process {os.getpid()}"):
            resume_run(disk, "run")
        add_part(writer, unit(1))
    assert (keys(disk.read()), disk.volume.entries("_locks")) == (keys_of([0, 1]), {})


def test_a_resume_waits_until_it_sees_another_nodes_lease_renewed(disk, move_to_another_node):
    told = []
    with open_run(disk, 1):
        (path,) = disk.volume.path("_locks").glob("run@*")
        move_to_another_node()

        def renew(text):
            told.append(text)
            os.utime(path, (time.time() + 1,) * 2)

        with pytest.raises(UserError, match="still running"):
            resume_run(disk, "run", renew)
    assert len(told) == 1 and "waiting up to 60 s" in told[0]


def test_a_resume_outwaits_a_driver_that_died_on_another_node(disk, driver, move_to_another_node):
    process = driver("hang", disk.location)
    assert process.stdout.readline() == "stored\n"
    process.kill()
    process.wait()
    (path,) = disk.volume.path("_locks").glob("run@*")
    move_to_another_node()
    told = []
    os.utime(path, (time.time() - lease.LEASE_S + 1,) * 2)
    with resume_run(disk, "run", told.append) as writer:
        assert writer.stored() == stored_as(range(3))
    assert len(told) == 1 and disk.volume.entries("_locks") == {}


def test_a_paused_driver_keeps_its_run_from_others_on_its_node(disk, monkeypatch):
    with open_run(disk, 1), monkeypatch.context() as patch:
        patch.setattr(lease, "LEASE_S", -1.0)
        with pytest.raises(UserError, match="still running"):
            resume_run(disk, "run")


@contextmanager
def full(volume):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with patch.object(volume, "write", no_room):
        yield


def test_a_run_can_be_locked_on_a_full_disk(disk):
    with full(disk.volume):
        held = lock.lock_run(disk.volume, "run")
        assert lock.has_driver(disk.volume, "run")
        held.release()
    assert not lock.has_driver(disk.volume, "run")


def test_a_night_keeps_its_lock_when_the_disk_fills_unless_another_node_takes_it(disk, monkeypatch):
    held = lock_night(disk.volume, "night")
    monkeypatch.setattr(lease, "LEASE_S", 0.0)
    with full(disk.volume):
        held.confirm()
        (path,) = disk.volume.path("_locks").glob("*@*")
        path.unlink()
        with pytest.raises(CannotRun, match="taken over"):
            held.confirm()
    held.release()


def test_a_lock_taken_on_a_full_disk_reaches_other_nodes_once_there_is_room(disk, move_to_another_node):
    with full(disk.volume):
        first = lock.lock_run(disk.volume, "run")
        move_to_another_node()
        second = lock.lock_run(disk.volume, "run")
    first.confirm()
    with pytest.raises(CannotRun, match="taken over"):
        second.confirm()
    second.release()
    assert lock.has_driver(disk.volume, "run")
    first.release()
    assert disk.volume.entries("_locks") == {}
