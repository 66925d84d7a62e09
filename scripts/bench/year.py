"""Time `history` and `query` on a year of nights, and exit 1 if a target is missed.

python scripts/bench/year.py [--nights N] [--rows N] [--keep DIR]

The rows are those of `results/sample` with all their columns, under new case ids and with new times.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

TARGET_GB, TARGET_EXPORT_S, EXPORTED_ROWS = 1, 30, 1_000_000
LABELS, FIRST_NIGHT = ("9.14.0", "9.19.0"), datetime(2026, 1, 1, 3, tzinfo=UTC)
SLOWED_ONE_IN = 100


def run_id_of(night: int) -> str:
    return f"night-{night:04}"


def write_store(folder: str, nights: int, rows: int) -> None:
    """Halfway through the year, one case in a hundred gets 30% slower on both versions."""
    # Imported only here: a child's peak memory starts from its parent's.
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    from sweep.analysis.arrays import replaced
    from sweep.store.store import Store
    from sweep.store.writer import create_run

    rng, cases = np.random.default_rng(0), rows // len(LABELS)
    wanted = pc.field("is_default") & (pc.field("status") == "passed") & (pc.field("time_us") > 10)
    case = np.repeat(np.arange(cases), len(LABELS))
    sample = Store(str(ROOT / "results/sample")).read(filter=wanted)
    first = sample.take(case % len(sample)).combine_chunks()
    ids = pa.array([rng.bytes(8).hex() for _ in range(cases)]).take(case)
    for name in ("case_id", "input_hash", "output_hash"):
        first = replaced(first, name, ids)
    first = replaced(first, "cudnn_label", pa.array(LABELS * cases))

    for night in range(nights):
        is_slowed = (case % SLOWED_ONE_IN == 0) & (night >= nights // 2)
        level = first["time_us"].to_numpy() * np.where(is_slowed, 1.3, 1)
        start = int((FIRST_NIGHT + timedelta(days=night)).timestamp() * 1e6)
        fresh = {
            "run_id": pa.repeat(run_id_of(night), len(case)),
            "started_at": pa.array(start + case * 16_001, first["started_at"].type),
            "time_us": pa.array(level * rng.lognormal(0, 0.002, len(case))),
            "build_ms": pa.array(rng.uniform(0.1, 5, len(case))),
        }
        for name in ("rounds_us", "samples_us"):
            lists = first[name].chunk(0)
            centres = level[lists.value_parent_indices()]
            values = centres * rng.lognormal(0, 0.004, len(centres))
            fresh[name] = pa.ListArray.from_arrays(lists.offsets, values)
        table = first
        for name, column in fresh.items():
            table = replaced(table, name, column)
        described = {"tag": None, "matrix": "bench", "config": {}, "case_lines": (), "cases_expected": cases}
        with create_run(Store(folder), run_id=run_id_of(night), **described) as writer:
            writer.record(labels=LABELS)
            writer.append(table)
            writer.close(finished=True)


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    lines: int
    start: bytes
    """The first megabyte of the output."""


def measure(title: str, folder: str, *words: str) -> Cost:
    command = [sys.executable, "-m", "sweep", *words, "--results", folder]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as child:
        start = child.stdout.read(2**20)
        lines, size = start.count(b"\n"), len(start)
        while block := child.stdout.read(2**20):
            lines, size = lines + block.count(b"\n"), size + len(block)
        _, status, usage = os.wait4(child.pid, 0)
    cost = Cost(time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9, lines, start)
    if status:
        sys.exit(f"{title} exited with {os.waitstatus_to_exitcode(status)}")
    print(
        f"{title:<44}{cost.seconds:6.1f} s, {usage.ru_utime + usage.ru_stime:6.1f} s of CPU, "
        f"{cost.gigabytes:.2f} GB at the peak; {lines:,} lines, {size / 1e6:,.0f} MB",
        flush=True,
    )
    return cost


def missed_targets(folder: str, nights: int, rows: int) -> list[str]:
    exported = min(nights, -(-EXPORTED_ROWS // rows))
    export = f"SELECT * FROM results WHERE run_id < '{run_id_of(exported)}'"
    last = "history", "--last", str(nights)
    summary = measure(" ".join(last), folder, *last)
    points = measure(f"{' '.join(last)} --format csv", folder, *last, "--format", "csv")
    csv = measure(f"{exported * rows:,} rows as CSV", folder, "query", export, "--format", "csv")
    json = measure(f"{exported * rows:,} rows as JSON", folder, "query", export, "--format", "json")
    measure("a count by status", folder, "query", "SELECT status, count(*) FROM results GROUP BY ALL")
    planted = len(range(0, rows // len(LABELS), SLOWED_ONE_IN)) * len(LABELS)
    checks = {
        "history finds the planted steps alone": f"{planted:,} steps: {planted:,} slower.".encode()
        in summary.start,
        "history prints every point": points.lines == nights * rows + 1,
        "query prints every row": (csv.lines - 1, json.lines) == (exported * rows,) * 2,
        f"all stay under {TARGET_GB} GB": all(c.gigabytes < TARGET_GB for c in (summary, points, csv, json)),
        f"the CSV takes under {TARGET_EXPORT_S} s": csv.seconds < TARGET_EXPORT_S,
    }
    return [claim for claim, holds in checks.items() if not holds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nights", type=int, default=365)
    parser.add_argument("--rows", type=int, default=20_000, help="of each night: its cases on two versions")
    parser.add_argument("--keep", metavar="DIR", help="for the store, which a later call then uses again")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = str(Path(args.keep or temporary).absolute())
        if not Path(folder, "runs").exists():
            spawn = multiprocessing.get_context("spawn")
            writing = spawn.Process(target=write_store, args=(folder, args.nights, args.rows))
            writing.start()
            writing.join()
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        missed = missed_targets(folder, args.nights, args.rows)
    sys.exit(f"not so: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
