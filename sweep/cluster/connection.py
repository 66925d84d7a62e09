"""Attach to a Ray cluster, or to an embedded one that lives as long as the `with` block."""

import atexit
import ipaddress
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import Any

from sweep.cluster import ray_job
from sweep.cluster.embedded.node import RayNode, start_head
from sweep.cluster.head import Head, HeadLost
from sweep.errors import CannotRun

EMBEDDED_WAIT_S, SHORTEST_WAIT_S = 120.0, 10.0
FIRST_RAY_WITH_TOKENS = (2, 52)


def _is_loopback(address: str) -> bool:
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS", "")
    host = address.rpartition(":")[0].strip("[]")
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _shipping_env() -> dict[str, Any]:
    """The runtime environment that gives every node the driver's copy of this package."""
    # Ray would refuse a job that has modules of its own. Told to override them, it drops those not named.
    os.environ["RAY_OVERRIDE_JOB_RUNTIME_ENV"] = "1"
    modules = [str(Path(__file__).parents[1]), *ray_job.runtime_env().get("py_modules", [])]
    return {"py_modules": modules, "excludes": ["__pycache__"]}


def embedded_head(needs_gpus: bool) -> RayNode:
    cpus = len(os.sched_getaffinity(0))  # Ray would count none under a quota of less than one
    return start_head(cpus, None if needs_gpus else 0)


@contextmanager
def connected(
    address: str | None,
    needs_gpus: bool,
    wait_s: float,
    stop: Callable[[], bool],
    note: Callable[[str], None],
    booting: RayNode | None = None,
) -> Iterator[Head]:
    """Raises CannotRun: HeadLost where the head does not answer, which `stop` makes it do sooner.

    `booting` is an `embedded_head` that the caller has started already.
    """
    with ExitStack() as stack:
        if address is None:
            node = stack.enter_context(closing(booting or embedded_head(needs_gpus)))
            os.environ.update(node.client_env)
            os.environ.pop(ray_job.CONFIG_VARIABLE, None)  # It names files that only the job's cluster has.
        elif _is_loopback(address):
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # or Ray looks for a routable one
        os.environ.setdefault("RAY_IGNORE_UNHANDLED_ERRORS", "1")
        os.environ.setdefault("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0")  # or some releases warn of it
        # Ray's handler takes SIGTERM for a crash: it prints a stack, and aborts the process 3 s later.
        os.environ["RAY_DISABLE_FAILURE_SIGNAL_HANDLER"] = "1"
        import ray  # while the embedded node boots

        if address is None and tuple(map(int, ray.__version__.split(".")[:2])) < FIRST_RAY_WITH_TOKENS:
            note(
                f"warning: Ray {ray.__version__} has no authentication, so other users of this machine can "
                "run code as you while this sweep runs. Ray 2.52 and later prevent that."
            )
        atexit.unregister(ray.shutdown)  # It sleeps, and would wait for a head that is gone.
        stack.enter_context(redirect_stdout(sys.stderr))  # where Ray tells of processes that died
        head, patience_s = Head(stop), max(wait_s, SHORTEST_WAIT_S) if address else EMBEDDED_WAIT_S
        runtime_env, address = _shipping_env() if address else None, address or node.address
        attach = partial(
            ray.init, address, runtime_env=runtime_env, logging_level=logging.ERROR, log_to_driver=False
        )
        try:
            head.call(attach, patience_s)
        except Exception as error:
            kind = HeadLost if isinstance(error, HeadLost) else CannotRun
            raise kind(f"cannot attach to Ray at {address}: {error}") from error
        # Older releases of Ray install that handler all the same, behind Python's back.
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        try:
            yield head
        finally:
            with suppress(HeadLost):
                head.call(ray.shutdown)
