from dataclasses import replace

import pytest

from sweep.measure.options import Options
from sweep.workers import lane_count as module
from sweep.workers.gpu_runner import RunSpec
from sweep.workers.gpus import Gpu
from sweep.workers.lane_count import HostShare, host_share, lane_count

GIB = 1 << 30
H100, HOST = Gpu(0, "H100", "GPU-a", 80 * GIB, False, 79 * GIB), HostShare(16, 128 * GIB)


@pytest.mark.parametrize(
    ("gpu", "host", "versions", "plans", "lanes"),
    [
        (H100, HOST, 2, 10_000, 4),
        (H100, HOST, 1, 18, 1),
        (H100, HOST, 4, 10_000, 2),
        (H100, HostShare(4, 128 * GIB), 1, 10_000, 2),
        (H100, HostShare(0.5, 128 * GIB), 1, 10_000, 1),
        (H100, HostShare(16, 8 * GIB), 2, 10_000, 1),
        (replace(H100, free_bytes=24 * GIB), HOST, 2, 10_000, 1),
        (replace(H100, free_bytes=None), HOST, 1, 10_000, 1),
        (None, HOST, 1, 10_000, 1),
    ],
)
def test_a_gpu_gets_the_lanes_that_there_is_work_and_room_for(gpu, host, versions, plans, lanes):
    assert lane_count(None, gpu, host, versions, plans) == lanes


def test_a_few_cases_that_compile_or_crash_fill_the_lanes():
    run = RunSpec("run", "cudnn", (None,), ("graph",), Options(), 80, "1")
    runs = run, replace(run, has_slow_plans=True)
    assert [lane_count(None, H100, HOST, 1, each.work) for each in runs] == [1, 4]
    assert [each.plans for each in runs] == [80, 80]  # Remeasuring takes this as its number of comparisons.


def test_the_setting_decides_unless_the_gpu_takes_one_process():
    gpus = H100, None, replace(H100, is_exclusive=True)
    assert [lane_count(6, gpu, HOST, 2, 1) for gpu in gpus] == [6, 6, 1]


def test_a_jobs_limits_are_shared_among_its_gpus(tmp_path, monkeypatch):
    (step := tmp_path / "job/step").mkdir(parents=True)
    files = {"own": "0::/job/step\n", "job/memory.max": "4096\n", "job/cpu.max": "50000 100000\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (step / "memory.max").write_text("max\n")
    (step / "cpu.max").write_text("max 100000\n")
    monkeypatch.setattr(module, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(module, "GROUPS", tmp_path)
    monkeypatch.setattr(module, "usable_gpus", lambda: [H100] * 2)
    assert host_share() == HostShare(0.25, 2048)
