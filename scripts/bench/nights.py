"""Count false alarms and missed slowdowns between separate runs, on this machine's GPU.

python scripts/bench/nights.py [--plain N] [--nights N] [--planted] [--suite MATRIX[:PLANS]] [KEY=VALUE ...]

It needs the wheel of cuDNN 9.19.0, and the GPU to itself.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

import sweep  # noqa: E402
from sweep.analysis.verdict import REGRESSIONS  # noqa: E402
from tests.gpu.slowed import is_planted, write_times  # noqa: E402


def call(module: str, *arguments: str) -> int:
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", module, *arguments]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, text=True, capture_output=True)
    if done.returncode not in (0, 1, 3):
        raise SystemExit(f"{' '.join(arguments)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.returncode


def plain_sweeps(count: int, suite: str, settings: list[str], results: str) -> None:
    matrix, _, plans = suite.partition(":")
    runs = [f"plain-{number}" for number in range(count)]
    for run in runs:
        call(
            "sweep",
            f"+matrix={matrix}",
            f"plans={plans or 'default'}",
            *settings,
            f"results={results}",
            f"run_id={run}",
        )
    pairs = []
    for base, new in itertools.permutations(runs, 2):
        rows = sweep.compare(base, new, results=results).to_pylist()
        pairs.append(Counter(row["verdict"] for row in rows))
        for row in (each for each in rows if each["verdict"] in REGRESSIONS):
            print(f"{base} to {new}: {row['verdict']} in {row['new_plan']} of {row['case_spec']}")
    alarmed = sum(not pair.keys().isdisjoint(REGRESSIONS) for pair in pairs)
    print(f"{count} plain sweeps: {alarmed} of {len(pairs)} pairs exit 1; {dict(sum(pairs, Counter()))}")


def night(name: str, suite: str, settings: list[str], results: str) -> int:
    flags = f"--suite={suite}", f"--night={name}", f"--reports={results}/reports"
    return call("sweep.cli.nightly", *flags, *settings, f"results={results}")


def planted(suite: str, settings: list[str], results: str) -> None:
    settings, times = [*settings, "backend=tests.gpu.slowed:Slowed"], Path(results, "times.json")
    runs = [f"nightly-{name}-{suite.replace(':', '-')}" for name in ("before", "after")]
    night("before", suite, [*settings, "cudnn=wheel"], results)
    before = sweep.load(runs[0], results=results).to_pylist()
    os.environ["SLOWED_TIMES"] = write_times(before, times)
    night("after", suite, [*settings, "cudnn=9.19.0"], results)
    rows = [row for row in sweep.compare(*runs, results=results).to_pylist() if row["ratio"]]
    for title, wanted in (("slowed by 10%", True), ("the others", False)):
        verdicts = Counter(row["verdict"] for row in rows if is_planted(row["case_id"]) == wanted)
        print(f"{title}: {dict(verdicts)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--plain", type=int, default=0, help="sweeps; every ordered pair is compared")
    parser.add_argument("--nights", type=int, default=0, help="nights of the nightly job, in a row")
    parser.add_argument("--planted", action="store_true", help="two nights; a third of the cases slow down")
    parser.add_argument("--suite", default="deepbench")
    parser.add_argument("--keep", metavar="DIR", help="for the runs, which are otherwise deleted")
    args, settings = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or temporary
        if args.plain:
            plain_sweeps(args.plain, args.suite, settings, f"{folder}/plain")
        if args.nights:
            codes = [
                night(f"n{number}", args.suite, settings, f"{folder}/nights") for number in range(args.nights)
            ]
            print(f"exit codes of {args.nights} nights: {codes}")
        if args.planted:
            planted(args.suite, settings, f"{folder}/planted")


if __name__ == "__main__":
    main()
