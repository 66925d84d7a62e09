"""Time the driver against actors that answer at once, on a matrix and on one a tenth of its size.

usage: python scripts/bench/driver.py [CASES [CASES_AN_ANSWER [ACTORS]]]

Everything else is a real sweep: the command line, the matrix, Ray, the scheduler, the store and the merge.
A GPU that runs 47 cases a second, as each of 64 must to reach 3,000, answers with 12 cases at a time.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

sys.path.insert(0, str(Path(__file__).parents[2]))

from scripts.bench.matrix import matrix_of
from sweep.cases.case import id_of
from sweep.cli.main import exit_code
from sweep.cluster.connection import connected
from sweep.cluster.update import ActorUpdate
from sweep.jobs import run
from sweep.rows.outcome import Origin
from sweep.store.store import Store
from tests.made_rows import GPU, made_row, made_table

LABELS, SAMPLES = ("9.14.0", "9.19.0"), 15


def instant_actor(wanted: int) -> type:
    class Instant:
        """Gives a row of each version for each case, with times and hashes that do not compress."""

        def __init__(self, spec: Any, *_: object) -> None:
            self.origins = tuple(
                Origin("cudnn", label, 0, None, GPU, f"GPU-{os.getpid()}", "node", None) for label in LABELS
            )
            rows = [made_row(case, label) for case in range(wanted) for label in LABELS]
            [self.rows], self.random = made_table(rows, spec.run_id).to_batches(), np.random.default_rng()

        def exchange(self, lines: list[str], *_: object) -> ActorUpdate:
            if not lines:
                time.sleep(0.02)
                return ActorUpdate(self.origins, wanted=wanted)
            specs = [line for line in lines for _ in LABELS]
            rows, ids = self.rows.slice(0, len(specs)), pa.array(map(id_of, specs))
            times = self.random.uniform(5, 500, (len(specs), SAMPLES))
            fresh = {"case_id": ids, "input_hash": ids, "output_hash": ids, "case_spec": pa.array(specs)}
            fresh |= {"time_us": pa.array(times[:, 0]), "samples_us": pa.array(list(times))}
            for name, values in fresh.items():
                rows = rows.set_column(rows.schema.get_field_index(name), name, values)
            return ActorUpdate(self.origins, lines, rows.serialize().to_pybytes(), wanted=wanted)

    return Instant


def measure(cases: int, wanted: int, actors: int, folder: Path) -> dict[str, Any]:
    marks: list[tuple[float, float]] = []

    def mark() -> None:
        marks.append((time.monotonic(), time.process_time()))

    @contextmanager
    def with_instant_actors(*arguments: Any) -> Iterator[object]:
        mark()
        with connected(*arguments) as head:
            from sweep.cluster import actor_pool  # only now: Ray reads its settings when it is imported

            class Marking(actor_pool.ActorPool):
                def ask(
                    self, handle: actor_pool.ActorHandle, lines: list[str], seen: Sequence[int] = ()
                ) -> None:
                    if lines and len(marks) == 2:
                        mark()
                    super().ask(handle, lines, seen)

            vars(actor_pool).update(ActorPool=Marking, GpuActor=instant_actor(wanted))
            yield head
            mark()

    setattr(run, "connected", with_instant_actors)  # noqa: B010
    (folder / "matrix.yaml").write_text(json.dumps(matrix_of(cases)))
    mark()
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as said:
        code = exit_code(
            [f"+matrix={folder}/matrix.yaml", f"results={folder}", "backend=cpu", f"workers={actors}"]
        )
    mark()
    if code:
        raise SystemExit(f"the sweep exited with {code}:\n{said.getvalue()}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    [info] = (store := Store(str(folder))).runs()
    ids = store.read(columns=["case_id"])["case_id"]
    assert len(ids) == len(LABELS) * len(ids.unique()) == len(LABELS) * info.cases_expected
    return {"cases": info.cases_done, "steps": np.diff(marks, axis=0).tolist(), "peak": peak}


def main(cases: int = 1_000_000, wanted: int = 12, actors: int = 4) -> None:
    totals = []
    for size in (cases // 10, cases):
        command = [sys.executable, __file__, "--once", *map(str, (size, wanted, actors))]
        result = json.loads(subprocess.check_output(command))
        print(f"{result['cases']:,} cases, {wanted} an answer, {actors} actors")
        totals.append(np.sum(result["steps"], axis=0))
        names = "expand", "start Ray", "sweep", "merge", "in all"
        for name, (wall, cpu) in zip(names, [*result["steps"], totals[-1]], strict=True):
            pace = f"{result['cases'] / wall:8,.0f} cases a second" if name in ("sweep", "in all") else ""
            print(f"  {name:<10}{wall:7.1f} s {cpu:7.1f} s of the driver's CPU {pace}")
        print(f"  {result['peak'] / 1e6:.0f} MB at the peak", flush=True)
    wall, cpu = totals[1] / totals[0]
    print(f"ten times the cases took {wall:.1f} times the time, and {cpu:.1f} times the CPU")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--once"]:
        with tempfile.TemporaryDirectory() as name:
            size, wanted, actors = map(int, sys.argv[2:])
            print(json.dumps(measure(size, wanted, actors, Path(name))))
    else:
        main(*map(int, sys.argv[1:]))
