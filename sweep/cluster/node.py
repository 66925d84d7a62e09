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
from typing import Self

from sweep.errors import CannotRun

_QUIET = {
    # Without this Ray listens on a routable address, which it finds by pointing a socket at a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",  # a head may post a report even with statistics off
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else under `uv run` every worker rebuilds the environment
    "RAY_AUTH_MODE": "token",
}

# Settings meant for the user's own cluster, which would tie this one to it or misstate its resources.
_FOREIGN = (
    "RAY_ADDRESS",
    "RAY_AUTH_TOKEN_PATH",
    "RAY_GCS_SERVER_PORT",
    "RAY_OVERRIDE_RESOURCES",
    "RAY_REDIS_ADDRESS",
)

# Ray's sockets lie some 70 characters below the node's folder, and a socket's path holds at most 107.
_LONGEST_TEMP_ROOT = 20


class Node:
    """One Ray node under a keeper process. Make one with `head` or `join`."""

    def __init__(
        self,
        *,
        head: str | None,
        client_env: Mapping[str, str],
        cpus: int | None,
        gpus: int | None,
        resources: Mapping[str, float] | None,
        env: Mapping[str, str] | None,
    ) -> None:
        self.client_env = dict(client_env)
        """What a driver needs in its environment, before it imports Ray, to attach to `address`."""
        self._joined: list[Node] = []
        self._answer: dict[str, str] | None = None
        self._reading = threading.Lock()
        try:
            self._folder = _private_folder()
        except OSError as error:
            raise CannotRun(f"Ray needs a temporary folder, and none could be made: {error}") from error
        counts = {"cpus": cpus, "gpus": gpus, "resources": dict(resources or {})}
        order = {"folder": str(self._folder), "head": head, **counts}
        try:
            (self._folder / "ray_bootstrap_config.yaml").write_text("{}\n")  # no asking cloud metadata
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", "-m", "sweep.cluster.keeper", json.dumps(order)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=_node_env(self._folder, self.client_env, env or {}),
                start_new_session=True,  # signals to the driver's group must leave it time to store rows
            )
        except OSError as error:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise CannotRun(f"Ray did not start: {error}") from error

    @classmethod
    def head(
        cls,
        *,
        cpus: int | None = None,
        gpus: int | None = None,
        resources: Mapping[str, float] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Self:
        """Begin a new cluster and return at once. `gpus=None` takes all that CUDA_VISIBLE_DEVICES allows."""
        client_env = _QUIET | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
        return cls(head=None, client_env=client_env, cpus=cpus, gpus=gpus, resources=resources, env=env)

    def join(
        self,
        *,
        cpus: int | None = None,
        gpus: int | None = 0,
        resources: Mapping[str, float] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> "Node":
        """Begin a further node of this cluster, which is up once its own `address` answers."""
        node = Node(
            head=self.address, client_env=self.client_env, cpus=cpus, gpus=gpus, resources=resources, env=env
        )
        self._joined.append(node)
        return node

    @property
    def address(self) -> str:
        """The cluster's address for `ray.init`. Waits until this node is up."""
        return self._await("address")

    @property
    def id(self) -> str:
        """Ray's id of this node. Waits until it is up."""
        return self._await("id")

    def close(self) -> None:
        """Kill this node and those that joined through it, workers included, and remove their files."""
        for node in self._joined:
            node.close()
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _await(self, key: str) -> str:
        assert self._keeper.stdout
        with self._reading:
            if self._answer is None:
                line = self._keeper.stdout.readline()
                self._answer = json.loads(line) if line else {"error": "its keeper process ended early"}
            answer = self._answer
        if "error" in answer:
            raise CannotRun(f"Ray did not start: {answer['error']}")
        return answer[key]


def _private_folder() -> Path:
    root = tempfile.gettempdir()
    short = len(os.fsencode(root)) <= _LONGEST_TEMP_ROOT
    return Path(tempfile.mkdtemp(prefix="sweep-", dir=root if short else "/tmp"))


def _node_env(folder: Path, client_env: Mapping[str, str], extra: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _FOREIGN}
    same_as_driver = {
        "SWEEP_HOME": str(Path.home()),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
    }
    return inherited | same_as_driver | dict(extra) | dict(client_env) | {"HOME": str(folder)}
