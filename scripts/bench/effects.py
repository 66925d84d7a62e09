"""Measure the effects that shape the timing method, on this machine's GPU. docs/performance.md reads it."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from itertools import permutations
from pathlib import Path
from statistics import median

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

import sweep  # noqa: E402
from scripts.bench.gpu_tools.timed_sweep import timed_sweep  # noqa: E402
from sweep.measure.timing.schedule import LONG_US, SAMPLE_US  # noqa: E402
from sweep.rows.row import Row  # noqa: E402

Timed = dict[str, Row]
"""The timed rows of a run, by case."""
MANY_CALLS = 48
INTERRUPTED_US = 200
"""A sample counts as interrupted if it took this much longer than the plan's usual one."""
TINY_US = 7
SHORT_WITH_TWO_SPEEDS, LONG_WITH_TWO_SPEEDS = {("fwd", 58), ("dgrad", 63)}, {("fwd", 67)}


def spread(values: Iterable[float], unit: str) -> str:
    middle, p95, most = np.percentile(list(values), [50, 95, 100])
    return f"{middle:.2f} {unit} at the median, {p95:.2f} at the 95th percentile, {most:.2f} at most"


def engine_of(row: Row) -> tuple[str, int]:
    return row["function"], row["engine"]


def has_one_speed(row: Row) -> bool:
    return engine_of(row) not in SHORT_WITH_TWO_SPEEDS | LONG_WITH_TWO_SPEEDS


def apart(first: Timed, second: Timed) -> str:
    return spread(
        (100 * abs(second[case]["time_us"] / row["time_us"] - 1) for case, row in first.items()), "%"
    )


def tiny_apart(first: Timed, second: Timed) -> str:
    tiny = [case for case, row in first.items() if row["time_us"] < TINY_US and has_one_speed(row)]
    gaps = [abs(second[case]["time_us"] - first[case]["time_us"]) for case in tiny]
    return f"{spread(gaps, 'us')}, over {len(tiny)} plans"


def interruptions(run: Timed) -> str:
    excess = [
        (sample - row["time_us"]) * row["calls_per_sample"]
        for row in run.values()
        for sample in row["samples_us"]
        if row["time_us"] < LONG_US
    ]
    long = [each for each in excess if each > INTERRUPTED_US]
    return f"{len(long)} of {len(excess):,}, by {median(long or [0]) / 1000:.2f} ms at the median"


def sample_cost(usual: Timed, with_many_calls: Timed) -> str:
    """A call's time is its own plus its share of the sample's cost, so two counts of calls give both."""
    costs = [
        (usual[case]["time_us"] - row["time_us"]) / (1 / usual[case]["calls_per_sample"] - 1 / MANY_CALLS)
        for case, row in with_many_calls.items()
        if has_one_speed(row)
    ]
    low, middle, high = np.percentile(costs, [25, 50, 75])
    return f"{middle:.1f} us at the median of {len(costs)} plans, with quartiles {low:.1f} and {high:.1f}"


def placement(first: Timed, second: Timed) -> str:
    """A round's number decides its placement, so only a gap that both runs show between two rounds counts."""
    gaps = []
    for case, row in first.items():
        if has_one_speed(row):
            rounds = zip(row["rounds_us"], second[case]["rounds_us"], strict=False)
            gaps.append(100 * max(min(a / c, b / d) - 1 for (a, b), (c, d) in permutations(rounds, 2)))
    return spread(gaps, "%")


def widest_round_gap(first: Timed, second: Timed) -> str:
    """Between rounds of one number, so that placement plays no part."""
    gaps = [
        (max(pair) / min(pair), f"{min(pair):.2f} and {max(pair):.2f} us: {case}")
        for case, row in first.items()
        if engine_of(row) in SHORT_WITH_TWO_SPEEDS and row["time_us"] < TINY_US
        for pair in zip(row["rounds_us"], second[case]["rounds_us"], strict=False)
    ]
    return max(gaps, default=(0, "these engines did not run"))[1]


def two_speeds(runs: list[Timed]) -> str:
    """Of the case whose samples fall most clearly into a faster and a slower group."""
    found = []
    for case in (case for case, row in runs[0].items() if engine_of(row) in LONG_WITH_TWO_SPEEDS):
        times = np.sort([time for run in runs for time in run[case]["samples_us"]])
        splits = range(len(times) // 5, 4 * len(times) // 5)
        at = max(splits, key=lambda at: times[at] / times[at - 1])
        fast, slow = times[:at], times[at:]
        told = f"{median(fast):.1f} and {median(slow):.1f} us, {len(slow)} of {len(times)} slow"
        found.append((slow[0] / fast[-1], f"{told}: {runs[0][case]['case_spec']}"))
    return max(found, default=(0, "these engines did not run"))[1]


def in_fp32(halves: Timed, singles: Timed) -> str:
    ratios = [singles[as_fp32(case)]["time_us"] / row["time_us"] for case, row in halves.items()]
    return f"{min(ratios):.2f} to {max(ratios):.2f} times as long, over {len(ratios)} cases"


def as_fp32(line: str) -> str:
    return line.replace("dtype=fp16", "dtype=fp32")


class Sweeps:
    def __init__(self, cudnn: str, results: Path, scratch: Path) -> None:
        self._cudnn, self._results, self._scratch = cudnn, results, scratch

    def run(self, run_id: str, *settings: str) -> Timed:
        where = f"cudnn={self._cudnn}", f"results={self._results}", f"run_id={run_id}", "workers=1"
        timed_sweep(ROOT, *settings, *where, has_cache=True)
        rows = sweep.load(run_id, results=self._results).to_pylist()
        return {row["case_spec"]: row for row in rows if row["time_us"]}

    def run_lines(self, run_id: str, lines: Iterable[str], *settings: str) -> Timed:
        (file := self._scratch / f"{run_id}.txt").write_text("\n".join(lines))
        return self.run(run_id, f"cases={file}", *settings)


def report(sweeps: Sweeps) -> None:
    default = sweeps.run("superbench", "+matrix=superbench")
    halves = {case: row for case, row in default.items() if row["dtype"] == "fp16"}
    singles = sweeps.run_lines(
        "fp32", (f"{as_fp32(case)} algo={row['algo']}" for case, row in halves.items())
    )
    print("SuperBench's half-precision cases in fp32:", in_fp32(halves, singles))
    one, again = (sweeps.run(f"one-lane-{n}", "+matrix=deepbench", "lanes=1") for n in (1, 2))
    four = sweeps.run("four-lanes", "+matrix=deepbench", "lanes=4")
    short = [case for case, row in one.items() if row["time_us"] < SAMPLE_US / 4]
    many = sweeps.run_lines("many-calls", short, "lanes=1", f"num_in_step={MANY_CALLS}")
    print("One lane against four:", apart(one, four))
    print("One lane against one:", apart(one, again))
    print(f"The same for kernels under {TINY_US} us:", tiny_apart(one, again))
    print("Interrupted samples with four lanes:", interruptions(four))
    print("Interrupted samples with one lane:", interruptions(one))
    print("The cost of a sample:", sample_cost(one, many))
    print("A plan's slowest placement against its fastest:", placement(one, again))
    print("Two speeds of short kernels:", widest_round_gap(one, again))
    print("Two speeds of long kernels:", two_speeds([one, again, four]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cudnn", default="wheel")
    parser.add_argument("--results", metavar="DIR", help="keep the runs in this store")
    arguments = parser.parse_args()
    for tool, *words in (["turn_cost"], ["launch_cost", arguments.cudnn]):
        subprocess.run(
            [sys.executable, "-m", f"scripts.bench.gpu_tools.{tool}", *words], cwd=ROOT, check=True
        )
    with tempfile.TemporaryDirectory() as scratch:
        report(Sweeps(arguments.cudnn, Path(arguments.results or scratch).resolve(), Path(scratch)))


if __name__ == "__main__":
    main()
