"""The process that owns one Ray node: `python -m sweep.cluster.embedded.keeper ORDER`, started by `RayNode`.

It answers with one JSON line on standard output. When standard input ends, which happens however its
owner dies, it kills everything below it and removes the node's folder. Ray boots in a forked child, so
the keeper is ready for that at every moment.
"""

import contextlib
import ctypes
import json
import os
import pkgutil
import select
import shutil
import signal
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

import psutil

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_BOOT_LIMIT_S = 120
_KILL_LIMIT_S = 10  # a process stuck in the GPU driver may never die


def keep(order: dict[str, Any]) -> None:
    folder = Path(order["folder"])
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        # Workers start process groups of their own, so only descent tells which processes are ours.
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)
        from_child, to_keeper = os.pipe()
        if os.fork() == 0:
            _hold_node(order, to_keeper)
        os.close(to_keeper)
        ready, _, _ = select.select([0, from_child], [], [], _BOOT_LIMIT_S)
        if 0 in ready:
            return
        answer = json.loads(os.read(from_child, select.PIPE_BUF) or "{}") if ready else {}
        if "address" not in answer:
            cause = answer.get("error", "its process died" if ready else f"no answer in {_BOOT_LIMIT_S} s")
            answer = {"error": "\n".join([cause, *_last_words(folder)])}
        os.write(1, json.dumps(answer).encode() + b"\n")
        if "address" in answer:
            os.read(0, 1)
    finally:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        _kill_descendants()
        shutil.rmtree(folder, ignore_errors=True)


def _hold_node(order: dict[str, Any], to_keeper: int) -> NoReturn:
    """Boot Ray and stay: its servers die with this process, and this process with the keeper."""
    try:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        log = os.open(Path(order["folder"], "boot.log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(log, 1)
        os.dup2(log, 2)
        address = pkgutil.resolve_name(order["boot"])(**order["arguments"])
        os.write(to_keeper, json.dumps({"address": address}).encode())
        while True:
            signal.pause()
    except Exception as error:
        # Cut to fit one atomic write, however JSON escapes it.
        os.write(to_keeper, json.dumps({"error": f"{type(error).__name__}: {error}"[:330]}).encode())
    finally:
        os._exit(1)


def _last_words(folder: Path) -> list[str]:
    """The ends of the error logs, which are about to be removed."""
    lines = []
    for path in [*folder.glob("boot.log"), *sorted(folder.glob("ray/session_latest/logs/*.err"))]:
        lines += [f"  {path.name}: {line}" for line in path.read_text(errors="replace").splitlines()[-3:]]
    return lines


def _kill_descendants() -> None:
    deadline = time.monotonic() + _KILL_LIMIT_S
    while time.monotonic() < deadline:
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                process.kill()
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        time.sleep(0.005)


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


if __name__ == "__main__":
    keep(json.loads(sys.argv[1]))
