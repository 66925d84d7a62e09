"""Drivers that die or run out of room: `python -m tests.store.drivers SCENE ARGUMENTS`."""

import errno
import itertools
import os
import resource
import shutil
import signal
import sys
import time
from pathlib import Path

from sweep.errors import CannotRun
from sweep.store import compaction, manifest
from sweep.store.store import Store
from sweep.store.writer import resume_run
from tests.store.parts import add_part, open_run, unit


def hang(location):
    """Stores three cases, the last without getting to the manifest."""
    writer = open_run(Store(location), 2)
    manifest.save_manifest = lambda *_: (print("stored", flush=True), time.sleep(120))
    add_part(writer, unit(2))


def die_at_each_step(template, folder, can_exchange):
    """Finish copies of a run in child processes. The nth is killed before its nth change to the disk."""
    if can_exchange == "False":
        compaction._exchange = _refuse
    unit(0)  # Imports what PyArrow imports late, once for all children.
    for step in itertools.count():
        copy = shutil.copytree(template, Path(folder, f"{step:03}"))
        if (child := os.fork()) == 0:
            writer = resume_run(Store(str(copy)), "run")
            sys.setprofile(_killer(step))
            writer.close(finished=True)
            os._exit(0)
        if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(code)


def _refuse(*_):
    raise OSError(errno.EINVAL, "as on NFS")


def _killer(step):
    steps = itertools.count()

    def watch(frame, event, called):
        name = called.__name__ if event == "c_call" else frame.f_code.co_name if event == "call" else ""
        changes = ("mkdir", "link", "fsync", "unlink", "rmdir") if event == "c_call" else ()
        if name in (changes or ("write_table", "delete", "_exchange")) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    return watch


def fill(location, copy, limit):
    """Write until there is no room, then print the error and the count, and copy what is on disk."""
    store = Store(location)
    try:
        with open_run(store, 1) as writer:
            if limit == "file size":
                resource.setrlimit(resource.RLIMIT_FSIZE, (2000, resource.RLIM_INFINITY))
            for case in range(1, 1000):
                add_part(writer, unit(case))
    except CannotRun as error:
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        print(error)
    shutil.copytree(location, copy)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
