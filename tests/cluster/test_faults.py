"""Plans, GPUs and nodes that fail, met by real workers on an attached cluster."""

import json
import socket
import subprocess
import sys

import pytest

from tests.cluster.driving import have_ended, is_actor, one_to, until
from tests.cluster.nodes import Node, needs_tokens

HOST = socket.gethostname()


def impatient(module, name, value):
    """The program, with one of its waits cut short."""
    return "-c", f"import sweep.cluster.{module} as m, sweep.cli.main as cli; m.{name} = {value}; cli.main()"


@pytest.mark.parametrize("lanes", [(), ("lanes=3", "workers=1")], ids=["one lane", "three lanes"])
def test_each_fault_gets_its_status_and_costs_no_other_plan(scene, head, lanes):
    statuses = {
        "wrong": "wrong",
        "crash": "crashed",
        "hang": "timeout",
        "stray": "out_of_bounds",
        "vary": "nondeterministic",
        "crash_once": "flaky",
    }
    faults = dict(zip(range(2, 14, 2), statuses, strict=True))
    scene.order(faults=faults)
    driver = scene.start(*scene.rigged(14), "plans=engines", "timeout_s=2", *lanes, on=head).ends(1)
    expected = {(batch, engine): "passed" for batch in one_to(14) for engine in (0, 1)}
    expected |= {(batch, 1): statuses[fault] for batch, fault in faults.items()}
    assert {(row["input_dims"][0], row["engine"]): row["status"] for row in scene.rows()} == expected
    assert "6 findings" in driver.out
    assert ("in 3 lanes" if lanes else "in 1 lane\n") in driver.err
    environment = json.loads((scene.folder / "results/runs/run/_environment.json").read_text())
    assert [each["lanes"] for each in environment["lanes"]] == [3 if lanes else 1]
    assert "lost" not in driver.err
    assert "Set aside" not in driver.out


def test_each_model_gets_the_whole_matrix_and_a_sick_gpu_blames_no_plan(scene, head):
    scene.order(sick="2", gate=6, faults={3: "wrong"})
    driver = scene.start(*scene.rigged(24, "OnGpus"), "plans=engines", on=head)
    driver.says("set aside")
    scene.order(gate=24)
    driver.ends(1)
    for model in ("Fake A", "Fake B"):
        assert scene.batches(gpu_name=model, engine=0, status="passed") == one_to(24)
    assert scene.batches(status="wrong") == [3, 3]
    assert scene.store.run("run").cases_expected == 48
    assert f"Set aside:\n  Fake A on {HOST}: it fails a known-good case (wrong" in driver.out
    environment = json.loads((scene.folder / "results/runs/run/_environment.json").read_text())
    assert [each["device"] for each in environment["set_aside"]] == [f"Fake A on {HOST}"]


def test_gpu_finds_its_model_behind_another_and_so_does_a_replacement(scene, head):
    """Ray hands out a node's first free GPU, and on the larger node that is of the other model."""
    scene.order(gate=2)
    driver = scene.start(*scene.rigged(5, "OnGpus"), "gpu=fake b", on=head)
    driver.reaches(lambda: len(scene.workers_at(2)) == 2)
    workers = scene.workers_at(2)
    [second] = [worker for worker in workers if worker.environ()["CUDA_VISIBLE_DEVICES"] == "1"]
    actors = second.parent().parent()
    until(lambda: sum(is_actor(each) for each in actors.children()) == 1)
    second.parent().kill()
    driver.says("Fake B on .* is ready", times=3)
    scene.order(gate=5)
    driver.ends(0)
    assert scene.batches() == scene.batches(gpu_name="Fake B", status="passed") == one_to(5)


def test_a_version_that_one_node_cannot_load_stops_the_run_before_any_case(scene, head):
    scene.order(unloadable="Fake B")
    driver = scene.start(*scene.rigged(3, "OnGpus"), on=head).ends(4)
    assert f"error: on {HOST}: libcudnn.so.9 is not there" in driver.err
    assert scene.begun() == []
    assert scene.store.runs() == []


OTHER_JOB = """
import ray, sys
ray.init(sys.argv[1], log_to_driver=False)
group = ray.util.placement_group([{"GPU": 1}] * 4)
group.wait(60)
print("reserved", flush=True)
sys.stdin.read()
"""


def test_gpus_that_another_job_has_reserved_are_waited_for(scene, head, monkeypatch):
    for name, value in head.client_env.items():
        monkeypatch.setenv(name, value)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    program, settings = impatient("actor_pool", "PLACEMENT_S", 0.5), scene.rigged(3, "OnGpus")
    with subprocess.Popen([sys.executable, "-c", OTHER_JOB, head.address], **pipes) as other:
        assert other.stdout.readline() == b"reserved\n"
        patient = scene.start(*settings, "workers=1", "results=patient", on=head, program=program)
        hasty = scene.start(*settings, "gpu_wait_s=2", on=head, program=program).ends(4)
        assert "no usable GPU is available after 2 s (gpu_wait_s)" in hasty.err
        assert scene.store.runs() == []
        patient.says("no GPU is free; waiting up to 120 s")
        assert scene.begun() == []
    assert patient.ends(0).err.count("is ready") == 1


def test_a_frozen_actor_is_given_up_and_its_cases_go_elsewhere(scene, head):
    scene.order(gate=2)
    driver = scene.start(*scene.rigged(6), on=head, program=impatient("actor_pool", "SILENCE_S", 3))
    driver.reaches(lambda: scene.workers_at(2))
    frozen = scene.workers_at(2)[0].parent()
    frozen.suspend()
    try:
        scene.order(gate=6)
        driver.ends(0)
    finally:
        if not have_ended([frozen]):
            frozen.kill()
    assert "no answer in 3 s; its cases go elsewhere" in driver.err
    assert scene.batches(status="passed") == one_to(6)


def test_the_loss_of_the_head_is_no_finding_and_loses_no_row(scene):
    program = impatient("head", "PATIENCE_S", 4)
    scene.order(gate=2)
    with Node(cpus=1, gpus=0) as node:
        settings = scene.rigged(4)
        left, stopped = (
            scene.start(*settings, f"run_id={name}", on=node, program=program) for name in ("left", "stopped")
        )
        left.reaches(lambda: scene.done("left") == scene.done("stopped") == 2)
    stopped.process.terminate()
    assert "python -m sweep resume=stopped" in stopped.ends(3).out
    assert "python -m sweep resume=left" in left.ends(4).err
    assert [(run.state, run.cases_done) for run in scene.store.runs()] == [("unfinished", 2)] * 2


def test_the_loss_of_the_drivers_own_node_is_no_fault_of_ours(scene):
    scene.order(gate=2)
    with Node(cpus=1, gpus=0) as node:
        driver = scene.start(*scene.rigged(4), on=node)
        driver.reaches(lambda: scene.done() == 2 and scene.workers_at(2))
        scene.workers_at(2)[0].parent().parent().kill()
        assert "python -m sweep resume=run" in driver.ends(4).err
    assert "attached to has died" in driver.err


@needs_tokens
def test_a_cluster_refuses_a_driver_without_its_token(scene, head):
    driver = scene.start(*scene.rigged(1), "gpu_wait_s=0", on=head, env={"RAY_AUTH_TOKEN": "0" * 64}).ends(4)
    assert f"cannot attach to Ray at {head.address}" in driver.err
    assert scene.store.runs() == []


def test_a_fault_of_our_own_is_exit_4_and_costs_no_other_case(scene, head):
    backend = "backend=tests.workers.deadly:Mistaken"
    driver = scene.start(*scene.rigged(5), backend, "workers=1", on=head).ends(4)
    assert "not of cuDNN, left 2 cases unchecked" in driver.err and "KeyError: 'fp8'" in driver.err
    assert scene.batches() == scene.batches(status="passed") == [1, 4, 5]


def test_against_keeps_one_slow_process_from_making_a_slowdown(scene, head):
    settings = *scene.rigged(3), "backend=tests.workers.deadly:Moody", "num_in_step=1", "workers=1"
    scene.order(slow=0)
    scene.start(*settings, "run_id=base", "tag=good", on=head).ends(0)
    for run_id, slow, code in (("once", 2, 0), ("always", 99, 1)):
        scene.order(slow=slow)
        scene.start(*settings, f"run_id={run_id}", "against=good", on=head).ends(0)
        assert [row["processes"] > 1 for row in scene.rows(run_id)] == [True] * 3
        scene.start("compare", "good", run_id).ends(code)
    assert "against: 'nope' is no run" in scene.start(*settings, "run_id=x", "against=nope").ends(2).err
