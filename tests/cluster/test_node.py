"""The private Ray. Drivers are processes of their own, since Ray reads its settings on import."""

import contextlib
import ipaddress
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from sweep.errors import CannotRun
from tests.cluster.driving import until
from tests.cluster.nodes import Node, needs_tokens

OWNER = """
import json, os, signal, sys
sys.path += [sys.argv[1], ROOT]
from tests.cluster.nodes import Node

assert "ray" not in sys.modules
head = Node(gpus=0, env={"MARK": "head"})
os.environ.update(head.client_env)
import ray

second = head.join(gpus=2, env={"MARK": "second"})
second.address
ray.init(address=head.address, log_to_driver=False)

@ray.remote(num_cpus=0)
class Probe:
    def look(self):
        import subprocess, only_on_the_drivers_path
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        node = ray.get_runtime_context().get_node_id()
        return {name: os.environ[name] for name in ("MARK", "HOME", "SWEEP_HOME")} | {"node": node}

from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On
ids = [node["NodeID"] for node in sorted(ray.nodes(), key=lambda node: node["Resources"].get("GPU", 0))]
probes = [Probe.options(scheduling_strategy=On(id, soft=False)).remote() for id in ids]
signal.signal(signal.SIGTERM, lambda *_: None)
print(json.dumps({
    "address": head.address,
    "env": head.client_env,
    "ids": ids,
    "seen": ray.get([probe.look.remote() for probe in probes]),
    "resources": ray.cluster_resources(),
}), flush=True)
for _ in sys.stdin:
    print(len(ray.get([probe.look.remote() for probe in probes])), flush=True)
""".replace("ROOT", repr(str(Path(__file__).parents[2])))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two nodes with an actor each, under an owner whose every HTTP request would reach a stand-in proxy."""
    home = tmp_path_factory.mktemp("home")
    modules = tmp_path_factory.mktemp("modules")
    (modules / "only_on_the_drivers_path.py").touch()
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("RAY_") and not name.lower().endswith("_proxy")
        }
        env.pop("CUDA_VISIBLE_DEVICES", None)
        env |= {"HOME": str(home), "http_proxy": url, "https_proxy": url, "RAY_ADDRESS": "127.0.0.1:9"}
        with subprocess.Popen(
            [sys.executable, "-c", OWNER, str(modules)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=env,
            start_new_session=True,
        ) as owner:
            yield SimpleNamespace(owner=owner, proxy=proxy, home=home, **json.loads(owner.stdout.readline()))
            owner.kill()


def requests_to(proxy):
    heard = []
    while select.select([proxy], [], [], 0)[0]:
        with proxy.accept()[0] as caller:
            heard.append(caller.recv(200) if select.select([caller], [], [], 5)[0] else b"")
    return heard


def descendants(pid):
    return psutil.Process(pid).children(recursive=True)


def survivors(processes, seconds):
    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    deadline = time.monotonic() + seconds
    while (alive := list(filter(is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return alive


@contextlib.contextmanager
def watched_head(**options):
    """A head, its keeper and its folder."""
    before = set(psutil.Process().children())
    with Node(**options) as node:
        (keeper,) = set(psutil.Process().children()) - before
        yield node, keeper, node._folder


def test_a_second_node_joins_with_its_own_resources_and_environment(cluster):
    assert [seen["node"] for seen in cluster.seen] == cluster.ids
    assert len(set(cluster.ids)) == 2
    assert [seen["MARK"] for seen in cluster.seen] == ["head", "second"]
    assert cluster.resources["GPU"] == 2


def test_workers_are_told_the_real_home_and_ray_writes_nothing_there(cluster):
    for seen in cluster.seen:
        assert seen["SWEEP_HOME"] == str(cluster.home) != seen["HOME"]
        assert Path(seen["HOME"]).stat().st_mode & 0o077 == 0
    assert list(cluster.home.iterdir()) == []


def test_it_listens_on_and_connects_to_loopback_only(cluster):
    processes = [psutil.Process(cluster.owner.pid), *descendants(cluster.owner.pid)]
    sockets = [entry for process in processes for entry in process.net_connections("inet")]
    assert {psutil.CONN_LISTEN, psutil.CONN_ESTABLISHED} <= {entry.status for entry in sockets}
    hosts = {end.ip.removeprefix("::ffff:") for entry in sockets for end in (entry.laddr, entry.raddr) if end}
    assert [host for host in hosts if not ipaddress.ip_address(host).is_loopback] == []


@needs_tokens
@pytest.mark.parametrize(
    "credentials", [{}, {"RAY_AUTH_MODE": "disabled"}, {"RAY_AUTH_TOKEN": "0" * 64}], ids=str
)
def test_only_a_client_with_the_token_is_served(cluster, credentials):
    ask = "import ray, sys; print(ray._raylet.GcsClient(sys.argv[1]).internal_kv_keys(b'', b'session'))"
    env = os.environ | cluster.env | credentials | {"RAY_py_gcs_connect_timeout_s": "2"}
    done = subprocess.run(
        [sys.executable, "-c", ask, cluster.address], env=env, capture_output=True, text=True
    )
    if credentials:
        assert done.returncode != 0
        assert "authentication" in done.stderr.lower()
    else:
        assert "session_name" in done.stdout


def test_a_signal_to_the_owners_group_leaves_ray_working(cluster):
    os.killpg(cluster.owner.pid, signal.SIGTERM)
    print(file=cluster.owner.stdin, flush=True)
    assert cluster.owner.stdout.readline() == "2\n"


def test_it_asks_no_metadata_address_or_usage_server(cluster):
    log = Path(cluster.seen[0]["HOME"], "ray/session_latest/logs/dashboard.log")
    until(lambda: log.exists() and "Usage reporting is disabled" in log.read_text())  # It asks before this.
    assert requests_to(cluster.proxy) == []


def test_killing_the_owner_leaves_no_process_and_no_file(cluster):
    """Ends the shared cluster, so it comes after the tests that use it."""
    processes = descendants(cluster.owner.pid)
    assert {"gcs_server", "raylet", "sleep"} <= {process.name() for process in processes}
    cluster.owner.kill()
    assert survivors(processes, 20) == []
    assert [seen["HOME"] for seen in cluster.seen if Path(seen["HOME"]).exists()] == []


def test_closing_leaves_no_process_and_no_file_even_under_a_long_tmpdir(tmp_path, monkeypatch):
    (deep := tmp_path / ("x" * 100)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(deep))
    with watched_head(gpus=0, env={"TMPDIR": str(deep)}) as (node, keeper, folder):
        assert node.address.startswith("127.0.0.1:")
        processes = [keeper, *descendants(keeper.pid)]
    assert survivors(processes, 0) == []
    assert not folder.exists()
    assert list(deep.iterdir()) == []
    node.close()
    with pytest.raises(CannotRun, match="closed"):
        _ = node.address


def test_a_node_can_be_closed_while_it_boots_and_each_has_a_fresh_token():
    with watched_head() as (first, keeper, folder), Node() as second:
        assert first.client_env["RAY_AUTH_TOKEN"] != second.client_env["RAY_AUTH_TOKEN"]
    assert not keeper.is_running()
    assert not folder.exists()


def test_closing_cleans_up_after_a_killed_keeper():
    with watched_head(gpus=0) as (node, keeper, folder):
        assert node.address
        processes = descendants(keeper.pid)
        keeper.kill()
    assert survivors(processes, 20) == []
    assert not folder.exists()


def test_a_failed_start_names_its_cause_and_leaves_nothing():
    with watched_head(gpus=2, env={"CUDA_VISIBLE_DEVICES": "0"}) as (node, keeper, folder):
        with pytest.raises(CannotRun, match=r"2 GPU, but CUDA_VISIBLE_DEVICES contains \['0'\]"):
            _ = node.address
        assert survivors([keeper], 20) == []
        assert not folder.exists()
