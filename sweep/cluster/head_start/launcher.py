"""The driver's part: a server for each GPU, for as long as the run lasts."""

import pickle
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sweep.cluster.embedded.node import private_folder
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
            [sys.executable, "-P", "-m", f"{__package__}.server", str(listener.fileno())],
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
