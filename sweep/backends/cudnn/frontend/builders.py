"""Processes that build plans while their worker runs others. A build takes a second and holds the GIL.

Run as a module, this is one such process. Its arguments: SOCKET LIBRARY OWNER_PID.
"""

import ctypes
import functools
import itertools
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Generic, TypeVar

import pynvml

from sweep.backends.cudnn.companions import load_companions
from sweep.backends.cudnn.library import Library
from sweep.backends.protocol import Declined, Failed
from sweep.errors import CannotRun, OwnFault

T = TypeVar("T")

MOST_BUILDERS = 8
NICE = 5
"""A worker that waited for a core would spoil a timing. Much nicer, and a build times out on a busy host."""
CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL)
PR_SET_PDEATHSIG = 1
AT_ONCE = -1
"""The rank of work that someone waits for."""


class BuilderDied(Exception):
    def __init__(self, code: int | None) -> None:
        self.is_crash = code is not None and -code in CRASHES
        super().__init__(f"a builder died of signal {-(code or 0)}, and not again")


class Job(Generic[T]):
    """`work(library)` in a builder. Lower ranks go first."""

    def __init__(self, library: Library, work: Callable[[Library], T], rank: int) -> None:
        self.work, self.future, self.claim = work, Future[T](), threading.Lock()
        self._library = library
        builders_of(library).put(self, rank)

    def result(self) -> T:
        """Work that killed its builder is done again here, where a crash is traced to its plan."""
        if not self.future.done():
            builders_of(self._library).put(self, AT_ONCE)
        try:
            return self.future.result()
        except BuilderDied as death:
            result, self.future = self.work(self._library), Future()
            self.future.set_result(result)
            if death.is_crash:
                raise Failed(str(death)) from None
            return result


def _builder_count() -> int:
    """Each GPU of the node often has two versions' workers, which need a core each."""
    try:
        pynvml.nvmlInit()
        gpus = max(1, int(pynvml.nvmlDeviceGetCount()))
    except pynvml.NVMLError:
        gpus = 1
    return max(1, min(MOST_BUILDERS, len(os.sched_getaffinity(0)) // (2 * gpus) - 1))


class Builders:
    """Each is started by a thread of its own when there is work for it."""

    def __init__(self, library: Library) -> None:
        self._library, self._numbers = library, itertools.count()
        self._jobs: queue.PriorityQueue[tuple[int, int, Job[Any]]] = queue.PriorityQueue()
        for _ in range(_builder_count()):
            threading.Thread(target=self._feed, daemon=True).start()

    def put(self, job: Job[Any], rank: int) -> None:
        self._jobs.put((rank, next(self._numbers), job))

    def _feed(self) -> None:
        builder: tuple[subprocess.Popen[bytes], Connection] | None = None
        while True:
            *_, job = self._jobs.get()
            if not job.claim.acquire(blocking=False):
                continue
            try:
                builder = builder or self._start()
                builder[1].send(job.work)
                answer = builder[1].recv()
            except (EOFError, OSError):
                builder, answer = None, BuilderDied(builder[0].wait() if builder else None)
            except Exception as error:
                answer = OwnFault.of(error)
            (job.future.set_exception if isinstance(answer, Exception) else job.future.set_result)(answer)

    def _start(self) -> tuple[subprocess.Popen[bytes], Connection]:
        ours, theirs = socket.socketpair()
        with theirs:
            arguments = map(str, (theirs.fileno(), self._library.path, os.getpid()))
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *arguments], pass_fds=[theirs.fileno()]
            )
        return process, Connection(ours.detach())


_builders_of, _starting = functools.cache(Builders), threading.Lock()


def builders_of(library: Library) -> Builders:
    with _starting:
        return _builders_of(library)


def _give_way_to(owner: int) -> None:
    """Counted from the owner's main thread, since the one that started this process may be nicer already."""
    os.nice(max(0, os.getpriority(os.PRIO_PROCESS, owner) + NICE - os.nice(0)))


def _serve(owner: Connection, path: Path) -> None:
    library = Library(path)
    load_companions(library.cuda_major)
    while True:
        work = owner.recv()
        try:
            owner.send(work(library))
        except (Declined, Failed, MemoryError, CannotRun) as error:
            owner.send(error)
        except Exception as error:
            owner.send(OwnFault.of(error))


if __name__ == "__main__":
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    _give_way_to(int(sys.argv[3]))
    if os.getppid() == int(sys.argv[3]):
        _serve(Connection(int(sys.argv[1])), Path(sys.argv[2]))
