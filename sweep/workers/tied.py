"""Start Python so that it dies with its parent, however that dies.

It starts as `python -m sweep.workers.tied PARENT_PID WORDS`, which asks the kernel for that and then becomes
`python WORDS`. `preexec_fn` would be shorter, but it can deadlock in a parent that has threads.
"""

import ctypes
import os
import signal
import sys
from collections.abc import Sequence

from sweep.errors import Exit

_PR_SET_PDEATHSIG = 1


def tied_command(words: Sequence[str]) -> list[str]:
    """For `Popen`. The thread that starts it must wait for it, since the kernel ties it to that thread."""
    return [sys.executable, "-P", "-m", "sweep.workers.tied", str(os.getpid()), *words]


if __name__ == "__main__":
    # After SIGTERM a sweep would hold its run for a while, and a restart would be refused.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != int(sys.argv[1]):
        sys.exit(Exit.UNFINISHED)
    os.execv(sys.executable, [sys.executable, "-P", *sys.argv[2:]])
