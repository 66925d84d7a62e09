"""Run Python in a process that ends at a deadline, or when its parent dies."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress

from sweep.workers.child_environment import child_environment
from sweep.workers.process import EXIT_LIMIT_S

# PR_SET_PDEATHSIG with SIGKILL, which outlasts the exec. `preexec_fn` can deadlock in a parent with threads.
_TIE = (
    "import ctypes, os, sys; ctypes.CDLL(None).prctl(1, ctypes.c_ulong(9)); "
    "os.execv(sys.executable, [sys.executable, '-P', *sys.argv[1:]])"
)


def run_python(words: Sequence[str], limit_s: float) -> tuple[int | None, list[str]]:
    """Its exit code, or None if the time ran out, and the lines that it printed."""
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _TIE, *words],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=child_environment(),
            start_new_session=True,
        )
        try:
            code = child.wait(max(0.0, limit_s))
        except subprocess.TimeoutExpired:
            code = None
        finally:
            child.kill()
            with suppress(subprocess.TimeoutExpired):  # One that hangs in the driver may never end.
                child.wait(EXIT_LIMIT_S)
        log.seek(0)
        return code, log.read().decode(errors="replace").strip().splitlines()
