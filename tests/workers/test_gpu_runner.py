from pathlib import Path

import psutil
import pytest

from sweep.analysis.speed import CONFIRMING_ROUNDS
from sweep.errors import OwnFault
from sweep.measure.options import Options
from sweep.measure.task import Task
from sweep.ops.one_line import parse_entry
from sweep.version import __version__
from sweep.workers.baseline import Baseline
from sweep.workers.gpu_runner import GpuRunner, RunSpec
from sweep.workers.gpus import DisturbanceWatch
from sweep.workers.group import WorkerGroup
from sweep.workers.messages import DeviceUnusable
from tests.made_rows import made_row, write_run
from tests.workers.deadly import process_id

ENTRIES = [parse_entry(f"fwd input={batch}x2x5x5 filter=2x2x3x3") for batch in (1, 2)]


def rows_of(group, backend, libraries):
    run = RunSpec("run", backend, libraries, ("graph",), Options(), len(ENTRIES), __version__)
    return GpuRunner(run, group).run_cases(ENTRIES)[0]


@pytest.mark.parametrize("is_exclusive", [False, True])
def test_a_suspected_slowdown_is_measured_again_on_both_sides(monkeypatch, is_exclusive):
    monkeypatch.setattr("sweep.workers.group.is_exclusive", lambda: is_exclusive)
    backend, libraries = "tests.workers.deadly:Paced", ("0.003", "0.009")
    with WorkerGroup(backend, libraries, Options()) as group:
        rows = rows_of(group, backend, libraries)
    assert [row["cudnn_label"] for row in rows] == ["cpu", "cpu#2"] * 2
    assert all(len(row["rounds_us"]) >= CONFIRMING_ROUNDS for row in rows)


def test_a_device_that_takes_one_process_is_left_before_the_next_version_enters(monkeypatch):
    monkeypatch.setattr("sweep.workers.group.is_exclusive", lambda: True)
    with WorkerGroup("cpu", [None, None], Options()) as group:
        first = group.supervisor(0).call(process_id)
        second = group.supervisor(1).call(process_id)
        assert not psutil.pid_exists(first) and psutil.pid_exists(second)


def test_a_spoiled_process_condemns_neither_the_device_nor_the_next_plan():
    backend, options = "tests.workers.deadly:Spoiling", Options(plans="engines", num_test=1)
    with WorkerGroup(backend, [None], options) as group:
        runner = GpuRunner(RunSpec("run", backend, (None,), ("graph",), options, 1, __version__), group)
        rows, _ = runner.run_cases(ENTRIES[:1])
    assert [row["status"] for row in rows] == ["passed", "passed", "flaky"]
    assert "some plan had spoiled" in rows[2]["message"]


def test_a_disturbance_during_the_deciding_rounds_is_noted(monkeypatch, tmp_path):
    seen = iter([(), (), (), ()])
    monkeypatch.setattr(DisturbanceWatch, "disturbances", lambda *_, **__: next(seen, ("throttled",)))
    backend, libraries = "tests.workers.deadly:Moody", (str(tmp_path / "0"), str(tmp_path / "9"))
    for folder in map(Path, libraries):
        folder.mkdir()
        (folder / "slow").write_text(folder.name)
    with WorkerGroup(backend, libraries, Options(num_in_step=1)) as group:
        assert [row["disturbances"] for row in rows_of(group, backend, libraries)] == [("throttled",)] * 4


@pytest.mark.parametrize(("batch", "words"), [(2, "KeyError: 'fp8'"), (3, "while computing the reference")])
def test_a_fault_of_our_own_is_no_finding(batch, words):
    backend = "tests.workers.deadly:Mistaken"
    with WorkerGroup(backend, [None], Options()) as group, pytest.raises(OwnFault, match=words):
        group.supervisor(0).measure(Task(parse_entry(f"fwd input={batch}x2x5x5 filter=2x2x3x3"), "cpu"))


@pytest.mark.parametrize(("slow", "processes", "time_us"), [(0, 1, 5000), (1, 2, 5000), (9, 4, 20_000)])
def test_a_time_unlike_the_bases_is_measured_in_fresh_processes_until_it_is_like_it(
    tmp_path, slow, processes, time_us
):
    (tmp_path / "slow").write_text(str(slow))
    store = write_run(tmp_path / "store", "base", [made_row(ENTRIES[0].case.spec, "cpu", time_us=5000)])
    backend, libraries = "tests.workers.deadly:Moody", (str(tmp_path),)
    options, baseline = Options(num_in_step=1), Baseline.read(store, "base", ["cpu"])
    with WorkerGroup(backend, libraries, options) as group:
        runner = GpuRunner(
            RunSpec("run", backend, libraries, ("graph",), options, 2, __version__, baseline), group
        )
        rows, held = runner.run_cases(ENTRIES)
        assert [each.task.entry for each in held] == (ENTRIES[:1] if slow else [])
        rows = {row["case_id"]: row for row in rows + runner.finish_held(held)}
    known, other = (rows[entry.case.id] for entry in ENTRIES)
    assert known["time_us"] == time_us and other["processes"] == 1
    assert processes <= known["processes"] <= processes + (slow == 1)


def test_a_device_on_which_even_our_own_kernels_fail_is_set_aside():
    backend = "tests.workers.deadly:OnSickDevice"
    with WorkerGroup(backend, [None], Options()) as group, pytest.raises(DeviceUnusable, match="known-good"):
        rows_of(group, backend, (None,))
