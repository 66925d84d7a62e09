"""Measure a hunt against the fuzzer, and a second hunt against the first. KEY=VALUE goes to all three.

Each whole command is timed, and begins with no compiled kernel in CUDA's cache.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

import sweep  # noqa: E402
from sweep.jobs.faults import find_faults  # noqa: E402
from sweep.rows.status import NOT_RUN  # noqa: E402
from sweep.store.store import Store  # noqa: E402

FUZZ_CASES_A_SECOND = 40
"""More than it gets through."""
START_S = 8
"""A sweep's `time_limit` includes its start, and a hunt's does not."""


def kernels_checked(run_id: str, results: str, *settings: str) -> set[str]:
    command = [sys.executable, "-m", "sweep", *settings, f"run_id={run_id}", f"results={results}"]
    with tempfile.TemporaryDirectory() as cache:
        start, env = time.monotonic(), os.environ | {"CUDA_CACHE_PATH": cache}
        done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
        seconds = time.monotonic() - start
    if done.returncode not in (0, 1, 3):
        raise SystemExit(f"{' '.join(settings)} exited with {done.returncode}:\n{done.stderr}")
    rows = sweep.load(run_id, results=results, columns=["status", "kernels"]).to_pylist()
    ran = [row for row in rows if row["status"] not in NOT_RUN]
    kernels = {kernel for row in ran for kernel in row["kernels"] or ()}
    faults = find_faults(Store(results), run_id)
    known = sorted(each.name for each in faults.faults if each.entry)
    print(f"{run_id}: {seconds:.0f} s, {len(ran):,} plans, {len(kernels):,} kernels")
    print(f"  {len(faults.new)} new faults, and {len(known)} of the catalogue: {' '.join(known)}", flush=True)
    return kernels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300, help="for the fuzzer, and for the first hunt")
    parser.add_argument("--second-hunt", type=int, default=60, metavar="SECONDS")
    parser.add_argument("--results", metavar="DIR", help="keep the runs in this store, which must be new")
    arguments, settings = parser.parse_known_args()
    if arguments.results and Path(arguments.results).exists():
        parser.error(f"{arguments.results} exists, and the first hunt must start from nothing")
    seconds = arguments.seconds
    with tempfile.TemporaryDirectory() as scratch:
        results = str(Path(arguments.results or scratch).resolve())
        fuzzing = "+matrix=fuzz", "plans=engines", f"matrix.fuzz.count={FUZZ_CASES_A_SECOND * seconds}"
        fuzzed = kernels_checked("fuzz", results, *settings, *fuzzing, f"time_limit={seconds}")
        hunting = *settings, "plans=hunt"
        first = kernels_checked("hunt", results, *hunting, f"time_limit={seconds - START_S}")
        print(f"  {len(first) / max(1, len(fuzzed)):.2f} times the fuzzer's kernels")
        second = kernels_checked("second-hunt", results, *hunting, f"time_limit={arguments.second_hunt}")
        print(f"  {len(second - first):,} of them the first hunt did not reach")


if __name__ == "__main__":
    main()
