"""Time the embedded Ray from a cold interpreter to its actors' first answers, and its shutdown.

python scripts/bench/ray_start.py [--actors 2] [--repeats 5]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import closing


def once(actors: int) -> dict[str, float]:
    start = time.perf_counter()
    marks = {}
    from sweep.cluster.embedded.node import start_head

    with closing(start_head()) as node:
        os.environ.update(node.client_env)
        import ray

        address = node.address
        marks["node up"] = time.perf_counter() - start
        ray.init(address=address, logging_level="ERROR", log_to_driver=False)
        marks["driver attached"] = time.perf_counter() - start

        @ray.remote(num_cpus=0)
        class Echo:
            def answer(self) -> None: ...

        echoes = [Echo.remote() for _ in range(actors)]
        ray.get([echo.answer.remote() for echo in echoes])
        marks["actors answered"] = time.perf_counter() - start
        ray.shutdown()
        start = time.perf_counter()
    return marks | {"closing the node": time.perf_counter() - start}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actors", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--once", action="store_true", help="one start in this process, as JSON")
    args = parser.parse_args()
    if args.once:
        print(json.dumps(once(args.actors)))
        return
    command = [sys.executable, __file__, "--once", f"--actors={args.actors}"]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(args.repeats)]
    for mark in runs[0]:
        times = [run[mark] for run in runs]
        print(f"{mark:18} {statistics.median(times):5.2f} s  ({min(times):.2f} to {max(times):.2f})")


if __name__ == "__main__":
    main()
