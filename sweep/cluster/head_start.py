"""Start this machine's GPUs while an embedded Ray boots, which takes longer than CUDA and cuDNN do.

Each GPU gets a process that runs what its actor would, and the actor that Ray gives that GPU relays to it.
Run as a module, this is one such process. Its argument is the descriptor of the socket that it listens on.
It imports little at the top, since a relay starts sooner for it.
"""

import os
import pickle
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Client, Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from sweep.cluster.embedded.node import private_folder
from sweep.cluster.update import ActorUpdate
from sweep.workers.child_environment import child_environment

if TYPE_CHECKING:
    from sweep.workers.gpu_runner import RunSpec

EXIT_LIMIT_S = 10.0


@dataclass(frozen=True)
class HeadStart:
    folder: Path
    sockets: dict[str, str]
    """By GPU, as CUDA_VISIBLE_DEVICES names it."""

    def run(self) -> "RunSpec":
        spec: RunSpec = pickle.loads((self.folder / "run").read_bytes())
        return spec


@contextmanager
def head_start(run: "RunSpec", gpus: Sequence[str]) -> Iterator[HeadStart | None]:
    """None without GPUs, or where the processes cannot be started: actors then start by themselves."""
    with ExitStack() as stack:
        started = None
        with suppress(OSError):
            if gpus:
                stack.callback(shutil.rmtree, folder := private_folder(), ignore_errors=True)
                (folder / "run").write_bytes(pickle.dumps(run))
                sockets = {gpu: str(folder / str(number)) for number, gpu in enumerate(gpus)}
                with ExitStack() as servers:
                    for gpu, path in sockets.items():
                        servers.enter_context(_server(gpu, path))
                    stack.push(servers.pop_all())
                started = HeadStart(folder, sockets)
        yield started


@contextmanager
def _server(gpu: str, path: str) -> Iterator[None]:
    with socket.create_server(path, family=socket.AF_UNIX) as listener:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            env=child_environment() | {"CUDA_VISIBLE_DEVICES": gpu},
            start_new_session=True,
        )
    try:
        yield
    finally:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(b"\n", 2 * EXIT_LIMIT_S)
        process.kill()
        process.wait()


class RelayActor:
    """If the process is gone, as it is for an actor that replaces another, this does the work itself."""

    def __init__(self, started: HeadStart, assigned_gpus: Callable[[], Sequence[object]]) -> None:
        self._server: Connection | None = None
        with suppress(KeyError, OSError):
            self._server = Client(started.sockets[",".join(map(str, assigned_gpus()))])
        if self._server is None:
            from sweep.cluster.actor import GpuActor

            self._actor = GpuActor(started.run(), assigned_gpus)

    def exchange(self, lines: list[str], others_wait: bool = False) -> ActorUpdate:
        update: ActorUpdate = self._call("exchange", lines, others_wait)
        return update

    def retire(self) -> None:
        self._call("retire")

    def _call(self, method: str, *arguments: object) -> Any:
        if self._server is None:
            return getattr(self._actor, method)(*arguments)
        self._server.send((method, arguments))
        return self._server.recv()


def _leave() -> NoReturn:
    """The GPU is free once this process has gone."""
    import psutil

    with suppress(psutil.Error):
        workers = psutil.Process().children()
        for worker in workers:
            with suppress(psutil.Error):
                worker.kill()
        psutil.wait_procs(workers, EXIT_LIMIT_S)
    os._exit(0)


def _leave_with_the_driver(folder: Path) -> None:
    if not os.read(0, 1):  # It was killed.
        shutil.rmtree(folder, ignore_errors=True)
    _leave()


def _serve(listener: socket.socket) -> None:
    started = HeadStart(Path(listener.getsockname()).parent, {})
    threading.Thread(target=_leave_with_the_driver, args=[started.folder], daemon=True).start()
    from sweep.cluster.actor import GpuActor

    actor = GpuActor(started.run(), warms_up=True)
    with listener:
        relay = Connection(listener.accept()[0].detach())
    while True:
        method, arguments = relay.recv()
        relay.send(getattr(actor, method)(*arguments))


if __name__ == "__main__":
    try:
        _serve(socket.socket(fileno=int(sys.argv[1])))
    finally:
        _leave()
