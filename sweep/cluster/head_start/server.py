"""A process that holds one GPU's lanes. Its argument is the descriptor of the socket that it listens on.

It ends with the driver, or with the actor that has taken it.
"""

import os
import shutil
import socket
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

import psutil

from sweep.cluster.actor import GpuActor
from sweep.cluster.head_start.launcher import EXIT_LIMIT_S, HeadStart


def _leave() -> NoReturn:
    """The GPU is free once this process has gone."""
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
