"""What earlier runs say of how far a plan's time moves from run to run with nothing changed."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.compare.comparison import Pairing
from sweep.analysis.hunts import without_hunts
from sweep.analysis.speed import Reals
from sweep.analysis.stack import STACK
from sweep.store.manifest import FINISHED, RunInfo
from sweep.store.store import Store

MOST_RUNS = 10
UNCHANGED = ("case_id", "api", "gpu_name", "plan", *STACK)
"""An earlier row counts if it has the base's version and the base row's values of these."""

Wander = Callable[[pa.Table], Reals]
"""For each of some rows of the base, the logarithm of a ratio of times."""


def earlier_times(store: Store, runs: Sequence[RunInfo], pairing: Pairing) -> Wander | None:
    """From the newest runs of the base's matrix before the new run. They are read only when asked."""
    ids, label = [run.run_id for run in runs], pairing.base.label
    base, new = ids.index(pairing.base.run_id), ids.index(pairing.new.run_id)
    sweeps = without_hunts(runs[:new])
    alike = (run for run in sweeps if run.state == FINISHED and run.matrix == runs[base].matrix)
    others = [run.run_id for run in alike if label in run.labels and run is not runs[base]][-MOST_RUNS:]
    if base == new or not others:
        return None

    def wander(rows: pa.Table) -> Reals:
        wanted = (pc.field("cudnn_label") == label) & (pc.field("time_us") > 0)
        wanted &= pc.field("case_id").isin(rows["case_id"].unique())
        before, after = (defaultdict[tuple[object, ...], list[float]](list) for _ in range(2))
        # A store of its own, since damage to these runs only weakens a hint, and is no fault of the sides.
        read = Store(store.location).read(others, [*UNCHANGED, "run_id", "time_us", "disturbances"], wanted)
        is_before = set(ids[:base])
        for row in (row for batch in read.to_batches(10_000) for row in batch.to_pylist()):
            if not row["disturbances"]:
                times = before if row["run_id"] in is_before else after
                times[tuple(map(row.get, UNCHANGED))].append(row["time_us"])
        keys = zip(*(rows[name].to_pylist() for name in UNCHANGED), strict=True)
        pairs = zip(keys, rows["time_us"].to_pylist(), strict=True)
        return np.log([wander_ratio(before[key], time_us, after[key]) for key, time_us in pairs])

    return wander


def wander_ratio(before: list[float], base: float, after: list[float]) -> float:
    """The larger of how lucky the base was, and of a fall in time that has happened twice.

    A rise may be a real slowdown that has lasted, so only falls count. One odd run never counts.
    """
    luck = statistics.median_low(before) / base if len(before) > 1 else 1.0
    falls = sorted(earlier / later for earlier, later in itertools.pairwise([*before, base, *after]))
    return max(1.0, luck, *falls[-2:-1])
