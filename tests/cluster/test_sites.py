"""Clusters that are set up in other ways than ours, and what a run asks of them."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from sweep.jobs.config_values import settings_of
from tests.cluster.driving import ROOT, have_ended, is_actor, one_to, until
from tests.cluster.nodes import HAS_TOKENS, Node

HOST = socket.gethostname()
NOSET = {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}

REQUESTS = """
import ray, sys
ray.init(sys.argv[1], logging_level="ERROR", log_to_driver=False)
for _ in sys.stdin:
    groups = ray.util.placement_group_table().values()
    print(sum(group["state"] == "PENDING" for group in groups), flush=True)
"""


def job_env(address, **runtime_env):
    """What `ray job submit` gives its entrypoint."""
    config = json.dumps({"runtime_env": runtime_env, "metadata": {}})
    return NOSET | {"RAY_ADDRESS": address, "RAY_JOB_CONFIG_JSON_ENV_VAR": config}


@pytest.fixture(scope="module")
def site():
    """One node with the GPUs 3 and 5, where Ray leaves CUDA_VISIBLE_DEVICES alone."""
    env = NOSET | {"CUDA_VISIBLE_DEVICES": "3,5", "MODELS": ",".join(["Fake A"] * 6)}
    with Node(cpus=0, gpus=2, env=env) as node:
        yield node


@pytest.fixture
def requests(site, monkeypatch):
    """Counts the requests for devices that an autoscaler would see."""
    for name, value in site.client_env.items():
        monkeypatch.setenv(name, value)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", REQUESTS, site.address], text=True, **pipes) as watcher:

        def count():
            print(file=watcher.stdin, flush=True)
            return int(watcher.stdout.readline())

        yield count


def test_only_a_ray_job_joins_a_cluster_unasked(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:9")
    assert settings_of({}).ray_address is None
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    typed = {None: "auto", "local": None, "head:6379": "head:6379"}
    assert {each: settings_of({"ray": {"address": each}}).ray_address for each in typed} == typed


def test_a_job_opens_the_assigned_gpus_and_asks_for_the_rest_until_it_dies(scene, site, requests):
    scene.order(gate=0)
    driver = scene.start(*scene.rigged(8, "OnGpus"), "workers=5", env=site.client_env | job_env(site.address))
    driver.reaches(lambda: len(scene.workers_at(0)) == 2)
    workers = scene.workers_at(0)
    assert sorted(worker.environ()["CUDA_VISIBLE_DEVICES"] for worker in workers) == ["3", "5"]
    for worker in workers:
        paths = map(Path, worker.environ()["PYTHONPATH"].split(":"))
        assert any((path / "sweep/version.py").exists() for path in paths if "py_modules_files" in path.parts)
    driver.reaches(lambda: requests() == 3)
    workers[0].parent().kill()  # The requests must not keep its GPU from the next actor.
    driver.says("is ready", times=3)
    driver.reaches(lambda: requests() == 3)
    driver.process.kill()
    until(lambda: requests() == 0 and have_ended(workers))


def test_a_run_with_no_real_limit_on_workers_does_not_flood_the_head(scene, site, requests):
    scene.order(gate=0)
    driver = scene.start(*scene.rigged(2, "OnGpus"), "workers=1000000", on=site)
    driver.reaches(lambda: scene.workers_at(0) and requests() == 256)
    scene.order(gate=2)
    driver.ends(0)
    assert scene.batches(status="passed") == one_to(2)


def test_a_run_asks_for_no_more_gpus_once_it_has_met_the_wrong_model(scene, site, requests):
    driver = scene.start(*scene.rigged(1, "OnGpus"), "workers=5", "gpu=Fake B", on=site)
    driver.says("no Fake B is free")
    time.sleep(2.5)  # The driver surveys the cluster every second.
    assert requests() == 0


def test_a_job_may_still_ask_for_the_embedded_ray(scene):
    env = job_env("127.0.0.1:9", working_dir="gcs://_ray_pkg_0123456789abcdef.zip")
    driver = scene.start(*scene.rigged(1), "ray.address=local", "workers=1", env=env).ends(0)
    assert ("has no authentication" in driver.err) != HAS_TOKENS
    assert scene.batches(status="passed") == [1]


def test_a_gpu_that_ray_offers_twice_gets_one_actor(scene, site):
    scene.order(uuid="GPU-1", gate=2)
    driver = scene.start(*scene.rigged(6, "OnGpus"), on=site)
    driver.says(f"set aside Fake A GPU-1 on {HOST}: Ray offers this GPU twice")
    driver.reaches(lambda: scene.workers_at(2))
    [worker] = scene.workers_at(2)
    actors = [each for each in worker.parent().parent().children() if is_actor(each)]
    [refused] = set(actors) - {worker.parent()}
    driver.reaches(lambda: not refused.children())

    worker.parent().kill()
    driver.reaches(lambda: have_ended([refused]))
    driver.says("offers this GPU twice", times=2)
    scene.order(gate=6)
    assert "Set aside" in driver.ends(0).out
    assert scene.batches(status="passed") == one_to(6)
    assert len({pid for _, pid in scene.begun()}) == 2


def test_a_cpu_run_waits_for_a_worker_and_asks_for_one_node(scene, site, requests):
    driver = scene.start(*scene.rigged(1), "workers=3", "gpu_wait_s=3", on=site)
    driver.reaches(lambda: requests() == 1)
    assert "no worker is up; waiting up to 3 s" in driver.ends(4).err
    assert "no usable worker is available after 3 s" in driver.err
    assert "GPU" not in driver.err


def test_the_kuberay_job_waits_for_no_worker_pod_and_asks_for_all_that_it_may_have():
    job = yaml.safe_load((ROOT / "scripts/jobs/rayjob.yaml").read_text())["spec"]
    [group] = job["rayClusterSpec"]["workerGroupSpecs"]
    assert job["rayClusterSpec"]["enableInTreeAutoscaling"]
    assert group["replicas"] == group["minReplicas"] == 0
    assert f"workers={group['maxReplicas']}" in job["entrypoint"].split()
