"""`ray job submit` and Ray's test autoscaler. They need ray[default], which `scripts/test-ray` brings."""

import ipaddress
import json
import re
import shlex
import shutil
import subprocess
from contextlib import closing, suppress

import psutil
import pytest

from sweep.errors import CannotRun
from tests.cluster.driving import ROOT, one_to
from tests.cluster.stock import RAY, StockCluster

pytest.importorskip("aiohttp", reason="needs ray[default]: run scripts/test-ray")

BOOTS = 3
"""Ray 2.46 waits a fixed 20 s for its dashboard, which on busy cores may need longer."""
STATE = """
import json, ray, sys
ray.init(sys.argv[1], logging_level="ERROR", log_to_driver=False)
groups = sorted({group["state"] for group in ray.util.placement_group_table().values()})
print(json.dumps({"gpus": ray.cluster_resources().get("GPU", 0), "requests": groups}))
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A head with no GPU. The autoscaler adds nodes of one GPU, and never removes one."""
    for tries_left in reversed(range(BOOTS)):
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
            cluster = StockCluster(tmp_path_factory.mktemp("python"))
        with closing(cluster):
            try:
                assert cluster.address
            except CannotRun:
                if tries_left:
                    continue
                raise
            yield cluster
            return


def state_of(cluster, scene):
    return json.loads(scene.start(cluster.address, program=("-c", STATE), env=cluster.client_env).ends(0).out)


def submit(cluster, scene, runtime_env, *settings, env=()):
    entrypoint = shlex.join(["env", *env, cluster.python, "-m", "sweep", *settings])
    options = f"--address={cluster.url}", f"--runtime-env-json={json.dumps(runtime_env)}"
    client = cluster.client_env | {"no_proxy": "127.0.0.1", "HOME": str(scene.folder)}
    return scene.start("job", "submit", *options, "--", "sh", "-c", entrypoint, program=RAY, env=client)


def copy_of(folder, into):
    return str(shutil.copytree(ROOT / folder, into / folder, ignore=shutil.ignore_patterns("__pycache__")))


def test_a_checkout_runs_as_the_working_folder_and_is_told_that_its_store_will_go(cluster, scene):
    """It comes first, so it runs on the head: added nodes share the head's disk, and unpack over its copy."""
    for folder in ("sweep", "conf"):
        copy_of(folder, scene.folder / "checkout")
    runtime_env = {"working_dir": str(scene.folder / "checkout")}
    job = submit(cluster, scene, runtime_env, "backend=cpu", "workers=1", "case=fwd input=1x2x5 filter=2x2x3")
    assert re.search(
        r"warning: the store is in the job's working folder.*finished: 1 case", job.ends(0).out, re.S
    )


def test_a_job_gets_new_nodes_for_its_workers_and_brings_them_the_package(cluster, scene):
    """Only the driver finds the package, and the job's own modules hold the backend."""
    lookup = subprocess.run([cluster.python, "-I", "-c", "import sweep.version"], capture_output=True)
    assert b"ModuleNotFoundError" in lookup.stderr
    assert state_of(cluster, scene)["gpus"] == 0
    copy_of("tests/cluster", scene.folder / "modules")
    _, *settings = scene.rigged(6, "OnGpus")
    settings += [f"+matrix={scene.folder}/mine.yaml", f"results={scene.folder}/results", "workers=2"]
    scene.order(gate=0)
    runtime_env = {"py_modules": [str(scene.folder / "modules/tests")]}
    job = submit(cluster, scene, runtime_env, *settings, env=[f"PYTHONPATH={ROOT}"])
    job.reaches(lambda: len(scene.workers_at(0)) == 2)
    workers = scene.workers_at(0)
    assert len({worker.parent().ppid() for worker in workers}) == 2
    for worker in workers:
        assert str(ROOT) not in worker.environ()["PYTHONPATH"].split(":")
    assert state_of(cluster, scene)["requests"] == ["REMOVED"]
    scene.order(gate=6)
    assert "Run run finished: 6 cases" in job.ends(0).out
    assert "working folder" not in job.out
    assert scene.batches(gpu_name="Fake A", status="passed") == one_to(6)
    state = state_of(cluster, scene)
    assert state["requests"] == ["REMOVED"]
    assert state["gpus"] >= 2  # For two requests the autoscaler itself sometimes adds three nodes.


def test_this_cluster_stays_on_loopback(cluster):
    hosts = set()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            ends = (end for entry in process.net_connections("inet") for end in (entry.laddr, entry.raddr))
            hosts |= {end.ip.removeprefix("::ffff:") for end in ends if end}
    assert hosts
    assert [host for host in hosts if not ipaddress.ip_address(host).is_loopback] == []
