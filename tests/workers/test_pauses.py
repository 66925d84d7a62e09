"""Real processes, stopped for longer than a step's limit."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sweep.measure.options import Options
from sweep.measure.task import Task
from sweep.ops.one_line import parse_entry
from sweep.workers.group import WorkerGroup

LIMIT_S = 1.0
PASSED = ["passed"] * 2


def statuses(folder, **options):
    options = Options(plans="engines", timeout_s=LIMIT_S, num_test=1, **options)
    with WorkerGroup("tests.workers.deadly:Gated", [str(folder)], options) as group:
        task = Task(parse_entry("fwd input=1x2x5x5 filter=2x2x3x3"), "cpu")
        return [str(each.status) for each in group.supervisor(0).measure(task)]


def processes_at_gate(folder):
    """The ids of the worker and its child, once the plan runs."""
    while not (note := folder / "waiting").exists():
        time.sleep(0.01)
    return dict(zip(("worker", "child"), map(int, note.read_text().split()), strict=True))


def pause(folder, *processes):
    for process in processes:
        os.kill(process, signal.SIGSTOP)
    time.sleep(1.5 * LIMIT_S)
    for process in processes:
        os.kill(process, signal.SIGCONT)
        time.sleep(0.2)
    (folder / "open").touch()


@pytest.mark.parametrize("paused", ["worker", "child"])
def test_a_pause_of_a_worker_or_its_builder_is_not_the_plans_time(tmp_path, paused):
    with ThreadPoolExecutor() as pool:
        seen = pool.submit(statuses, tmp_path, plan_budget_s=LIMIT_S)
        pause(tmp_path, processes_at_gate(tmp_path)[paused])
        assert seen.result() == PASSED


def test_a_suspended_job_blames_no_plan(tmp_path):
    code = "import sys; from tests.workers.test_pauses import statuses; print(*statuses(sys.argv[1]))"
    command, root = [sys.executable, "-c", code, tmp_path], Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as owner:
        pause(tmp_path, owner.pid, processes_at_gate(tmp_path)["worker"])
        assert owner.stdout.read().split() == PASSED


def test_a_worker_that_is_left_stopped_is_replaced_and_blames_no_plan(tmp_path, monkeypatch):
    monkeypatch.setattr("sweep.workers.deadline.STOPPED_LIMIT_S", 0.3)
    with ThreadPoolExecutor() as pool:
        seen = pool.submit(statuses, tmp_path)
        os.kill(processes_at_gate(tmp_path)["worker"], signal.SIGSTOP)
        (tmp_path / "open").touch()
        assert seen.result() == PASSED
