"""A cluster as a site runs it: `ray start`, the jobs API, an autoscaler, and a Python that lacks our package.

Ray's `AutoscalingCluster` is of no use here: it runs `ray stop`, which ends every Ray on the machine.
"""

import json
import os
import secrets
import socket
import subprocess
import sys
import sysconfig
import venv
from contextlib import ExitStack
from pathlib import Path

from sweep.cluster.embedded.node import RayNode

RAY = "-c", "from ray.scripts.scripts import main; main()"
PORTS = "port", "dashboard-port", "dashboard-agent-listen-port", "ray-client-server-port"
MOST_NODES = 3


def python_without_the_package(folder):
    """It finds our dependencies, but reads none of their `.pth` files, and so no editable install."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    (packages / "dependencies.pth").write_text(
        "\n".join(path for path in sys.path if Path(path).name == "site-packages")
    )
    return str(folder / "bin/python")


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def autoscaling_config(address):
    return {
        "cluster_name": "test",
        "max_workers": MOST_NODES,
        "idle_timeout_minutes": 60,
        "upscaling_speed": 1.0,
        "provider": {
            "type": "fake_multinode",
            "gcs_address": address,
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 1}, "node_config": {}, "max_workers": 0},
            "gpu": {
                "resources": {"CPU": 1, "GPU": 1, "object_store_memory": 2**27},
                "node_config": {},
                "min_workers": 0,
                "max_workers": MOST_NODES,
            },
        },
        **{key: {} for key in ("auth", "docker", "file_mounts")},
        **{f"{role}_commands": [] for role in ("initialization", "setup", "head_setup", "worker_setup")},
        **{
            key: []
            for key in ("head_start_ray_commands", "worker_start_ray_commands", "cluster_synced_files")
        },
    }


def boot(python, ports):
    """Runs under the keeper, and so with the quiet settings of the embedded Ray."""
    home, address = Path.home(), f"127.0.0.1:{ports['port']}"
    (home / "autoscaling.yaml").write_text(json.dumps(autoscaling_config(address)))
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env |= {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1", "MODELS": "Fake A"}
    env |= {"RAY_DASHBOARD_STARTUP_TIMEOUT_S": "100", "no_proxy": "127.0.0.1"}
    options = ports | {"min-worker-port": 0, "max-worker-port": 0, "autoscaling-config": "autoscaling.yaml"}
    options |= {"num-cpus": 1, "num-gpus": 0, "object-store-memory": 2**27}
    options |= {"include-dashboard": True, "include-log-monitor": False}
    flags = (f"--{name}={value}" for name, value in options.items())
    subprocess.run([python, *RAY, "start", "--head", *flags], cwd=home, env=env, check=True)
    return address


class StockCluster(RayNode):
    def __init__(self, folder):
        self.python = python_without_the_package(folder)
        ports = dict(zip(PORTS, free_ports(len(PORTS)), strict=True))
        self.url = f"http://127.0.0.1:{ports['dashboard-port']}"
        super().__init__(f"{__name__}:boot", {"python": self.python, "ports": ports}, secrets.token_hex(32))
