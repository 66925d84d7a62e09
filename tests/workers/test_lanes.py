import shutil
from contextlib import contextmanager

import pytest

from sweep.measure.devices.cuda.arguments import ELEMENTS
from sweep.measure.options import Options
from sweep.ops.conv.checks.kernel_calls import REFERENCE
from sweep.version import __version__
from sweep.workers.baseline import Baseline
from sweep.workers.gpu_runner import RunSpec
from sweep.workers.group import WorkerGroup
from sweep.workers.lanes import Lanes
from tests.cluster.driving import until
from tests.made_rows import made_row, write_run
from tests.measure.cuda.emulation import compile_kernels
from tests.workers import queued


def line_of(batch):
    return f"fwd input={batch}x2x5x5 filter=2x2x3x3"


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    folder = tmp_path_factory.mktemp("kernels")
    for file in (ELEMENTS, REFERENCE):
        compile_kernels(file, folder)
    return folder


@pytest.fixture
def orders(kernels, tmp_path):
    (folder := kernels / tmp_path.name).mkdir()
    return folder


@contextmanager
def running(backend, folder, count, batches, baseline=None, **options):
    options = Options(**{"num_test": 3, "num_in_step": 1} | options)
    run = RunSpec(
        "run", f"tests.workers.{backend}", (str(folder),), ("graph",), options, 9, __version__, baseline
    )
    lanes = Lanes(run, count, int)
    lanes.start(warms_up=False)
    try:
        until(lambda: lanes.origins or lanes.error)
        with lanes.changed:
            lanes.queue.add([line_of(batch) for batch in batches])
            lanes.changed.notify_all()
        yield lanes
    finally:
        with lanes.changed:
            lanes.stop()


def rows_by_batch(lanes, count):
    until(lambda: len(lanes.finished.lines) >= count or lanes.error)
    assert not lanes.error and len(lanes.finished.rows) == count
    return {row["input_dims"][0]: row for row in lanes.finished.rows}


def test_lanes_share_the_cases_and_never_run_plans_at_the_same_time(orders):
    with running("queued:Queued", orders, 3, range(10, 22)) as lanes:
        assert {row["status"] for row in rows_by_batch(lanes, 12).values()} == {"passed"}
    calls = (orders / "calls").read_text().split()
    assert calls[::2] == calls[1::2] and len(set(calls)) == 3


def test_a_crash_or_a_hang_is_laid_on_its_own_plan_and_not_on_those_that_wait(orders):
    with running("queued:Queued", orders, 2, range(1, 9), timeout_s=2) as lanes:
        rows = rows_by_batch(lanes, 8)
    faults = {queued.CRASH: "crashed", queued.HANG: "timeout", queued.WRONG_THEN_CRASH: "wrong"}
    assert {batch: row["status"] for batch, row in rows.items()} == dict.fromkeys(rows, "passed") | faults
    assert {row["plan"] for row in rows.values()} == {"eng0"}


@pytest.mark.parametrize("count", [1, 2])
def test_a_case_that_compiles_keeps_no_other_waiting(orders, count):
    with running("queued:Queued", orders, count, [queued.COMPILED, 1, 2, 4]) as lanes:
        assert sorted(rows_by_batch(lanes, 3)) == [1, 2, 4]
        (orders / "compiled").touch()
        assert rows_by_batch(lanes, 4)[queued.COMPILED]["status"] == "passed"


@pytest.mark.parametrize(
    ("batch", "status"), [(queued.COMPILER_CRASH, "crashed"), (queued.COMPILER_HANG, "timeout")]
)
def test_a_compilers_fault_is_laid_on_its_own_plan_and_not_on_the_one_that_runs(orders, batch, status):
    other = queued.BYSTANDER if batch == queued.COMPILER_CRASH else 1
    with running("queued:Queued", orders, 1, [batch, other], timeout_s=1.5) as lanes:
        rows = rows_by_batch(lanes, 2)
    assert [(rows[each]["plan"], rows[each]["status"]) for each in (batch, other)] == [
        ("eng0", status),
        ("eng0", "passed"),
    ]


@pytest.mark.parametrize(
    ("fault", "findings"),
    [("crashes once", [(2, "none", "flaky")]), ("hangs with a lock", [(queued.COMPILED, "eng0", "timeout")])],
)
def test_a_plan_that_passes_alone_is_not_blamed_for_a_death_while_others_compile(tmp_path, fault, findings):
    (folder := tmp_path / fault).mkdir()
    with running("queued:Compiling", folder, 1, [queued.COMPILED, 2], timeout_s=1) as lanes:
        until(lambda: len(lanes.finished.lines) == 2)
    told = [(row["input_dims"][0], row["plan"], row["status"]) for row in lanes.finished.rows]
    assert [each for each in told if each[2] != "passed"] == findings and (2, "eng0", "passed") in told


def test_each_build_of_a_case_has_the_whole_time_limit(tmp_path):
    with running("queued:SlowBuilds", tmp_path, 1, [1], plans="engines", timeout_s=1) as lanes:
        until(lambda: lanes.finished.lines)
    assert [row["status"] for row in lanes.finished.rows] == ["passed"] * 8


def test_one_lane_has_the_plans_of_attention_built_ahead_too(monkeypatch):
    later = []
    monkeypatch.setattr(
        WorkerGroup, "prebuild", lambda group, versions, due, tasks: later.append(len(tasks()))
    )
    with running("queued:Plain", 0, 1, []) as lanes:
        with lanes.changed:
            lanes.queue.add([f"sdpa_fwd q={batch}x1x4x8" for batch in (1, 2, 3)])
            lanes.changed.notify_all()
        until(lambda: len(lanes.finished.lines) == 3)
    assert later == [2, 1, 0]


def test_a_lane_that_finds_no_room_is_done_without(tmp_path):
    with running("queued:RoomForOne", tmp_path, 2, [1, 2]) as lanes:
        assert len(rows_by_batch(lanes, 2)) == 2 and len(lanes.queue.lanes) == 1
    with running("queued:RoomForOne", tmp_path, 2, []) as lanes:
        assert "the GPU is full" in str(lanes.error)


def test_the_cases_of_all_lanes_share_the_fresh_processes(tmp_path):
    (tmp_path / "slow").write_text("99")
    store = write_run(
        tmp_path / "store", "base", [made_row(line_of(n), "cpu", time_us=5000) for n in range(1, 7)]
    )
    baseline = Baseline.read(store, "base", ["cpu"])
    with running("deadly:Moody", tmp_path, 2, range(1, 7), baseline, num_test=None) as lanes:
        assert [row["processes"] for row in rows_by_batch(lanes, 6).values()] == [4] * 6
    assert len(list(tmp_path.glob("started*"))) == 2 + 3
