"""Clusters of several private nodes."""

import os
import secrets
from importlib.metadata import version
from unittest.mock import patch

import pytest
from packaging.version import Version

from sweep.cluster.embedded.node import RayNode

HAS_TOKENS = Version(version("ray")) >= Version("2.52")
needs_tokens = pytest.mark.skipif(not HAS_TOKENS, reason="Ray has authentication from 2.52")


def boot_joining(head, cpus, gpus):
    """`ray start --address` refuses to stay on loopback, so this does what `ray.cluster_utils` does."""
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    params = RayParams(
        gcs_address=head,
        node_ip_address="127.0.0.1",
        temp_dir=f"{os.environ['RAY_TMPDIR']}/ray",
        num_cpus=cpus,
        num_gpus=gpus,
        object_store_memory=2**27,
        include_log_monitor=False,
        dashboard_agent_listen_port=0,
        webui="",
    )
    boot_joining.node = Node(params, head=False, shutdown_at_exit=False)
    return head


class Node(RayNode):
    """`env` is added to the environment of its processes. Closing it closes those that joined through it."""

    def __init__(self, cpus=None, gpus=None, head=None, env=()):
        self._joined = []
        boot, arguments = "sweep.cluster.embedded.boot:boot", {"cpus": cpus, "gpus": gpus}
        if head:
            boot, arguments = f"{__name__}:boot_joining", arguments | {"head": head.address}
        token = head.client_env["RAY_AUTH_TOKEN"] if head else secrets.token_hex(32)
        # Without bytecode, each worker would compile the package that the driver ships.
        with patch.dict(os.environ, env, PYTHONDONTWRITEBYTECODE=""):
            super().__init__(boot, arguments, token)

    def join(self, cpus=None, gpus=0, env=()):
        self._joined.append(Node(cpus, gpus, self, env))
        return self._joined[-1]

    def close(self):
        for node in self._joined:
            node.close()
        super().close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
