"""Ray's processes for one private node, less those that a sweep has no use for. Runs under the keeper.

`ray.init` and `ray start` offer no way to leave these out, so this uses the class that both are built on.
"""

import contextlib
import os
import socket
from collections.abc import Iterator
from typing import Any

from ray._private.node import Node
from ray._private.parameter import RayParams

_LOOPBACK = "127.0.0.1"
_OBJECT_STORE_BYTES = 256 * 2**20  # only cases and rows pass through it
_AGENT_PORTS = (
    "metrics_agent_port",
    "metrics_export_port",
    "dashboard_agent_listen_port",
    "runtime_env_agent_port",
)
_TUNING = {
    "RAY_enable_metrics_collection": "0",
    # Ray would start one worker at a time on a node of one CPU.
    "RAY_worker_maximum_startup_concurrency": str(len(os.sched_getaffinity(0))),
    # A dead node on loopback refuses connections at once. A busy one still has 10 s for each check.
    "RAY_health_check_initial_delay_ms": "1000",
    "RAY_health_check_period_ms": "250",
}


class _NodeWithoutDashboard(Node):
    def start_api_server(self, **_: Any) -> None:
        """Even with the dashboard off Ray starts its process, only to probe cloud metadata and report usage."""


@contextlib.contextmanager
def boot(
    folder: str, head: str | None, gpus: int | None, resources: dict[str, float]
) -> Iterator[dict[str, str]]:
    """Start a node that joins `head`, or is one. Gives its address and id."""
    for name, value in _TUNING.items():
        os.environ.setdefault(name, value)
    with contextlib.ExitStack() as reserved:
        # Told no ports, the node waits for its two agents to start and choose some.
        ports: dict[str, Any] = {name: _reserve_port(reserved) for name in _AGENT_PORTS}
        params = RayParams(
            gcs_address=head,
            node_ip_address=_LOOPBACK,
            temp_dir=folder,
            num_cpus=1,  # Ray starts a spare worker for each CPU; a sweep's actors ask for none
            num_gpus=gpus,
            resources=resources,
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=False,
            include_log_monitor=False,
            no_monitor=True,
            webui="",
            **ports,
        )
        node = _NodeWithoutDashboard(params, head=head is None, shutdown_at_exit=False)
        yield {"address": node.address, "id": node.node_id}


def _reserve_port(reserved: contextlib.ExitStack) -> int:
    """Bound but not listening, a port is handed to nobody else, yet a server that names it may take it."""
    holder = reserved.enter_context(socket.socket())
    holder.bind((_LOOPBACK, 0))
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return int(holder.getsockname()[1])
