"""Measure sweeps on this machine's GPU, and the same cases under other tools. docs/performance.md reads it.

NVBench needs `pip install cuda-bench`, and the PyTorch loop needs `torch`. A tool that is not there is named.
"""

import argparse
import importlib.util
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

import sweep  # noqa: E402
from scripts.bench.gpu_tools.timed_sweep import SweepTimes, timed_sweep  # noqa: E402
from sweep.measure.timing.schedule import LONG_US  # noqa: E402
from sweep.rows.row import Row  # noqa: E402

HEURISTIC = "+matrix=deepbench", "matrix.sample=60", "plans=heuristic"
BOTH_VERSIONS = "cudnn=[9.14.0,9.19.0]"
COMPILE_NOTHING = "superbench", "deepbench"
CHECK_LAUNCHES = 2
STAGED_SHARE = 5
"""One case in so many is timed by stage."""
NVBENCH_FROM_US = 80


def timed(*command: str, stdin: str = "") -> tuple[float, subprocess.CompletedProcess[str]]:
    start = time.monotonic()
    done = subprocess.run([sys.executable, *command], input=stdin, cwd=ROOT, text=True, capture_output=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return time.monotonic() - start, done


def floor_s(rows: list[Row]) -> float:
    """The GPU time of the plans' own launches: for the checks, the warm-ups and the samples."""
    total_us = 0.0
    for row in filter(lambda row: row["time_us"], rows):
        replays = len(row["samples_us"]) + len(row["rounds_us"]) * (row["time_us"] < LONG_US)
        total_us += row["time_us"] * (CHECK_LAUNCHES + replays * row["calls_per_sample"])
    return total_us / 1e6


class Benchmark:
    def __init__(self, arguments: argparse.Namespace, results: str) -> None:
        self._cudnn, self._results, self._sample = arguments.cudnn, results, arguments.sample
        self._binary = arguments.superbench and str(Path(arguments.superbench).resolve())
        self._reference = arguments.reference and Path(arguments.reference).resolve()

    def warm_up(self) -> None:
        """Compile our own kernels, and read the libraries into the page cache."""
        for number, checkout in enumerate(filter(None, (ROOT, self._reference))):
            where = f"results={self._results}", f"run_id=warm-up-{number}"
            timed_sweep(checkout, "+matrix=superbench", f"cudnn={self._cudnn}", *where, has_cache=True)

    def sweep(self, run_id: str, *settings: str, checkout: Path = ROOT) -> tuple[SweepTimes, list[Row]]:
        if not any(setting.startswith("cudnn=") for setting in settings):
            settings += (f"cudnn={self._cudnn}",)
        where = f"results={self._results}", f"run_id={run_id}", "workers=1"
        times = timed_sweep(checkout, *settings, *where, has_cache=run_id.startswith(COMPILE_NOTHING))
        rows = sweep.load(run_id, results=self._results).to_pylist()
        cases, plans = len({row["case_id"] for row in rows}), sum(row["status"] == "passed" for row in rows)
        whose = "" if checkout == ROOT else ", by the reference checkout"
        print(f"{' '.join(settings)} on {rows[0]['gpu_name']}{whose}")
        print(f"  {cases} cases, {dict(Counter(row['status'] for row in rows))}")
        print(f"  cold {times.cold_s:.1f} s, warm {times.warm_s:.2f} s, GPU busy {times.busy_percent:.0f}%")
        print(
            f"  {1000 * times.warm_s / cases:.2f} ms a case; {1000 * times.warm_s / plans:.2f} ms a plan",
            end=" ",
        )
        print(f"({plans / times.warm_s:.0f} a second); floor {1000 * floor_s(rows) / plans:.1f} ms a plan")
        return times, rows

    def beside_reference(self, run_id: str, *settings: str) -> None:
        ours, _ = self.sweep(run_id, *settings)
        if self._reference:
            theirs, _ = self.sweep(f"{run_id}-reference", *settings, checkout=self._reference)
            print(f"  ours takes {ours.warm_s / theirs.warm_s:.2f} of its warm time")

    def child(self, name: str, needs: str, lines: list[str], *arguments: str) -> tuple[float, Any]:
        """A script of gpu_tools/: one-line cases in, and a line of JSON out."""
        try:
            is_there = importlib.util.find_spec(needs) is not None
        except ModuleNotFoundError:
            is_there = False
        if not is_there:
            print(f"  {name}: not run, since {needs} is not installed")
            return 0.0, None
        seconds, done = timed("-m", f"scripts.bench.gpu_tools.{name}", *arguments, stdin="\n".join(lines))
        return seconds, json.loads(done.stdout.splitlines()[-1])

    def stages(self, rows: list[Row], plans: str) -> None:
        lines = list(dict.fromkeys(row["case_spec"] for row in rows))[::STAGED_SHARE]
        _, seconds = self.child("stages", "cupy", lines, self._cudnn, plans)
        count = sum(row["case_spec"] in lines for row in rows)
        print(
            "  ms a plan in one worker:", ", ".join(f"{k} {1000 * s / count:.2f}" for k, s in seconds.items())
        )

    def pytorch(self, rows: list[Row]) -> None:
        cold_s, loop = self.child("pytorch_loop", "torch", [row["case_spec"] for row in rows])
        if loop:
            pace = f"{1000 * loop['seconds'] / len(rows):.1f} ms a case"
            print(f"  PyTorch loop: cold {cold_s:.1f} s, warm {pace}; its check failed {loop['failed']}")

    def superbench(self) -> None:
        ours, rows = self.sweep("superbench", "+matrix=superbench")
        ours_s = ours.cold_s
        lines = [f"{row['case_spec']} algo={row['algo']}" for row in rows]
        passed = {line: row for line, row in zip(lines, rows, strict=True) if row["status"] == "passed"}
        cold_s, times = self.child("under_nvbench", "cuda.bench", list(passed), self._cudnn)
        if times:
            print(f"  NVBench: cold {cold_s:.1f} s, {cold_s / ours_s:.1f} times ours. Our time over its:")
            for kind in ("cold", "batch"):
                pairs = [(row["time_us"], times[line][kind]) for line, row in passed.items()]
                ratios = [ours / theirs for ours, theirs in pairs if theirs > NVBENCH_FROM_US]
                print(f"    {kind} GPU time, {len(ratios)} kernels over {NVBENCH_FROM_US} us:", end=" ")
                print(f"{min(ratios):.3f} to {max(ratios):.3f}")
        self.pytorch(list(passed.values()))
        if self._binary:
            cold_s, answered = self.child("under_superbench", "sweep", lines, self._binary)
            print(
                f"  SuperBench: {answered} cases timed, cold {cold_s:.1f} s, {cold_s / ours_s:.1f} times ours"
            )
        else:
            print("  SuperBench: not run, since --superbench does not name its binary")

    def deepbench(self) -> None:
        first, second = (self.sweep(f"deepbench-{n}", "+matrix=deepbench")[1] for n in (1, 2))
        again = {row["case_id"]: row["time_us"] for row in second}
        apart = [abs(again[row["case_id"]] / row["time_us"] - 1) for row in first]
        median, p95, most = 100 * np.percentile(apart, [50, 95, 100])
        print(f"  the two runs differ by {median:.2f}% (median), {p95:.2f}% (p95), {most:.1f}% (most)")
        self.stages(first, "default")
        self.pytorch(first)

    def heuristic(self) -> None:
        self.beside_reference("heuristic", *HEURISTIC)

    def _sampled(self) -> list[str]:
        return [f"matrix.sample={self._sample}"] if self._sample else []

    def full(self) -> None:
        self.beside_reference("full", "+matrix=full", BOTH_VERSIONS, *self._sampled())

    def fuzz(self) -> None:
        self.beside_reference("fuzz", "+matrix=fuzz", "plans=engines", *self._sampled())

    def attention(self) -> None:
        self.sweep("attention", "+matrix=attention", *self._sampled())


def main() -> None:
    parts = "superbench", "deepbench", "heuristic", "full", "fuzz", "attention"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--cudnn", default="wheel")
    parser.add_argument("--sample", type=int, metavar="N", help="cases of full, fuzz and attention")
    parser.add_argument("--reference", metavar="DIR", help="another checkout, to run the same sweeps")
    parser.add_argument("--superbench", metavar="PATH", help="SuperBench's cudnn_benchmark binary")
    parser.add_argument("--results", metavar="DIR", help="keep the runs in this store")
    parser.add_argument("--no-warm-up", action="store_true", help="if this machine has just run a sweep")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(arguments, str(Path(arguments.results or scratch).resolve()))
        if not arguments.no_warm_up:
            benchmark.warm_up()
        for part in arguments.only or parts:
            run: Callable[[], None] = getattr(benchmark, part)
            run()


if __name__ == "__main__":
    main()
