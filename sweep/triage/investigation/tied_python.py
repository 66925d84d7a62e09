"""Run Python in a process that ends at a deadline, or when its parent dies."""

import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress

from sweep.workers.child_environment import child_environment
from sweep.workers.process import EXIT_LIMIT_S
from sweep.workers.tied import tied_command


def run_python(words: Sequence[str], limit_s: float) -> tuple[int | None, list[str]]:
    """Its exit code, or None if the time ran out, and the lines that it printed."""
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(
            tied_command(words),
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
