"""A private Ray node that talks to loopback only and never outlives its owner.

This module does not import Ray, so that a driver can import it while the node boots.
"""

import contextlib
import json
import os
import secrets
import shutil
import signal
import site
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path

from sweep.cluster import ray_job
from sweep.errors import CannotRun

_QUIET = {
    # Without this Ray listens on a routable address, which it finds by pointing a socket at a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",  # a head may post a report even with statistics off
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else under `uv run` every worker rebuilds the environment
    "RAY_AUTH_MODE": "token",
    "no_grpc_proxy": "127.0.0.1",  # or ray[default] asks the user's HTTP proxy for its own metrics agent
}

_TUNING = {
    "RAY_enable_metrics_collection": "0",
    "RAY_prestart_worker_first_driver": "0",  # else the driver waits for an idle worker on every CPU
    "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "0",  # its process starts even with the dashboard off
    # ray[default] serves metrics on fixed ports, which belong to the user's own Ray.
    "AUTOSCALER_METRIC_PORT": "0",
    "DASHBOARD_METRIC_PORT": "0",
    # A dead node on loopback refuses connections at once. A busy one still has 10 s for each check.
    "RAY_health_check_initial_delay_ms": "1000",
    "RAY_health_check_period_ms": "250",
}

# Settings meant for the user's own cluster, which would tie this one to it or misstate its resources.
_FOREIGN = (
    "RAY_ADDRESS",
    "RAY_AUTH_TOKEN_PATH",
    "RAY_GCS_SERVER_PORT",
    "RAY_OVERRIDE_RESOURCES",
    "RAY_REDIS_ADDRESS",
    ray_job.CONFIG_VARIABLE,
)

# Ray's sockets lie some 70 characters below the node's folder, and a socket's path holds at most 107.
_LONGEST_TEMP_ROOT = 20


class RayNode:
    """Starts at once: a keeper process calls `boot`, a `module:function` that gives the node's address."""

    def __init__(self, boot: str, arguments: Mapping[str, object], token: str) -> None:
        self.client_env = _QUIET | {"RAY_AUTH_TOKEN": token}
        """What a driver needs in its environment, before it imports Ray, to attach to `address`."""
        self._answer: dict[str, str] | None = None
        self._reading = threading.Lock()
        try:
            self._folder = private_folder()
        except OSError as error:
            raise CannotRun(f"Ray needs a temporary folder, and none could be made: {error}") from error
        order = {"folder": str(self._folder), "boot": boot, "arguments": arguments}
        try:
            (self._folder / "ray_bootstrap_config.yaml").write_text("{}\n")  # no asking cloud metadata
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", "-m", "sweep.cluster.embedded.keeper", json.dumps(order)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=_node_env(self._folder, self.client_env),
                start_new_session=True,  # signals to the driver's group must leave it time to store rows
            )
        except OSError as error:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise CannotRun(f"Ray did not start: {error}") from error

    @property
    def address(self) -> str:
        """The cluster's address for `ray.init`. Waits until this node is up."""
        assert self._keeper.stdout
        with self._reading:
            if self._answer is None:
                line = self._keeper.stdout.readline()
                self._answer = json.loads(line) if line else {"error": "its keeper process ended early"}
            if "error" in self._answer:
                raise CannotRun(f"Ray did not start: {self._answer['error']}")
            return self._answer["address"]

    def close(self) -> None:
        """Kill this node, workers included, and remove its files."""
        assert self._keeper.stdin and self._keeper.stdout
        if not self._keeper.stdin.closed:
            # A byte as well as the end of file, since a forked child of ours may hold the pipe open.
            with contextlib.suppress(BrokenPipeError), self._keeper.stdin as pipe:
                pipe.write(b"\n")
        if self._keeper.returncode is None:
            # If the keeper itself was killed, Ray's agents linger. Unreaped, it still holds the group's id.
            with contextlib.suppress(ChildProcessError, ProcessLookupError):
                os.waitid(os.P_PID, self._keeper.pid, os.WEXITED | os.WNOWAIT)
                os.killpg(self._keeper.pid, signal.SIGKILL)
            self._keeper.wait()
        with self._reading:
            self._answer = {"error": "the node has been closed"}
            self._keeper.stdout.close()
        shutil.rmtree(self._folder, ignore_errors=True)


def start_head(cpus: int | None = None, gpus: int | None = None) -> RayNode:
    """`gpus=None` takes all that CUDA_VISIBLE_DEVICES allows."""
    return RayNode("sweep.cluster.embedded.boot:boot", {"cpus": cpus, "gpus": gpus}, secrets.token_hex(32))


def private_folder() -> Path:
    root = tempfile.gettempdir()
    short = len(os.fsencode(root)) <= _LONGEST_TEMP_ROOT
    return Path(tempfile.mkdtemp(prefix="sweep-", dir=root if short else "/tmp"))


def _node_env(folder: Path, client_env: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _FOREIGN}
    same_as_driver = {
        "SWEEP_HOME": str(Path.home()),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
    }
    # Ray opens the folder that it makes in RAY_TMPDIR to every user; ours stays shut.
    private = {"HOME": str(folder), "RAY_TMPDIR": str(folder)}
    return _TUNING | inherited | same_as_driver | dict(client_env) | private
