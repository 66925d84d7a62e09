"""Attach to a Ray cluster, or to an embedded one that lives as long as the `with` block."""

import ipaddress
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from sweep.cluster.node import Node
from sweep.errors import CannotRun


def _is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _attach(address: str, wait_s: float, stop: Callable[[], bool]) -> bool:
    """In a thread, since Ray retries an address that does not answer for many minutes, deaf to signals."""
    import ray

    errors: list[Exception] = []

    def init() -> None:
        try:
            ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=init, daemon=True)
    thread.start()
    deadline = time.monotonic() + wait_s
    while thread.is_alive() and time.monotonic() < deadline:
        thread.join(0.1)
        if thread.is_alive() and stop():
            return False
    if errors or thread.is_alive():
        cause = errors[0] if errors else f"no answer in {wait_s:g} s (gpu_wait_s)"
        raise CannotRun(f"cannot attach to Ray at {address}: {cause}")
    return True


@contextmanager
def connected(
    address: str | None, needs_gpus: bool, wait_s: float, stop: Callable[[], bool]
) -> Iterator[bool]:
    """Gives False if `stop` came true first."""
    with ExitStack() as stack:
        if address is None:
            node = stack.enter_context(Node.head(gpus=None if needs_gpus else 0))
            os.environ.update(node.client_env)
        elif _is_loopback(address):
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # or Ray looks for a routable one
        os.environ.setdefault("RAY_IGNORE_UNHANDLED_ERRORS", "1")
        import ray  # while the embedded node boots

        is_attached = _attach(address or node.address, max(wait_s, 10.0) if address else 120.0, stop)
        if is_attached:
            stack.callback(ray.shutdown)
        yield is_attached
