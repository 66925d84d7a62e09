"""cuDNN with a wait after each call: of no length under `wheel`, else of a tenth in a third of the cases.

That is a tenth of the case's time in the JSON file that $SLOWED_TIMES names, so that every process waits
equally long.
"""

import json
import os
from pathlib import Path

from sweep.backends.cudnn.backend import CudnnBackend

WAIT = """
extern "C" __global__ void wait(unsigned long long nanoseconds) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < nanoseconds);
}
"""
SLOWDOWN = 0.10


def is_planted(case_id):
    return int(case_id, 16) % 3 == 0


class Waiting:
    def __init__(self, executable, kernel, wait_us):
        self.executable, self.kernel, self.nanoseconds = executable, kernel, round(1000 * wait_us)
        self.workspace_bytes = executable.workspace_bytes

    def bind(self, addresses, stream):
        import cupy

        plain = self.executable.bind(addresses, stream)

        def launch():
            plain()
            self.kernel((1,), (1,), (cupy.uint64(self.nanoseconds),))

        return launch


def write_times(rows, file):
    file.write_text(json.dumps({row["case_id"]: row["time_us"] for row in rows}))
    return str(file.absolute())


class Slowed(CudnnBackend):
    def __init__(self, library):
        super().__init__("wheel")
        self.path, self.share = library, 0 if library == "wheel" else SLOWDOWN
        times = os.environ.get("SLOWED_TIMES")
        self.times_us = json.loads(Path(times).read_text()) if times else {}

    def start(self):
        import cupy

        super().start()
        self.kernel = cupy.RawKernel(WAIT, "wait")

    def problem(self, case, api):
        problem, share = super().problem(case, api), self.share * is_planted(case.id)
        build, wait_us = problem.build, share * (self.times_us.get(case.id) or 0)
        problem.build = lambda name: Waiting(build(name), self.kernel, wait_us)
        return problem
