"""Put points in their order, and mark the steps among them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis import arrays
from sweep.analysis.arrays import ABSENT, flags, indices, numbered, texts
from sweep.analysis.history.change_points import ChangePoints, find_change_points
from sweep.analysis.history.run_points import COPIED, SERIES, measurements
from sweep.analysis.history.schemas import POINT_SCHEMA
from sweep.analysis.speed import Ints
from sweep.analysis.stack import STACK

_WHAT_DIFFERS = {
    "cudnn_label": "another cuDNN",
    "plan": "another plan",
    **{column: f"another {name}" for column, name in STACK.items()},
    "gpu_uuid": "another GPU of this model",
}


@dataclass(frozen=True)
class Order:
    """The versions and the runs of a whole history, both rising."""

    labels: list[str]
    run_ids: list[str]

    def places(self, table: pa.Table) -> tuple[Ints, Ints]:
        """Of each row's version, and of its run."""
        version, run = (
            np.asarray(pc.index_in(table[column], pa.array(names, pa.string())), dtype=np.int64)
            for column, names in (("cudnn_label", self.labels), ("run_id", self.run_ids))
        )
        return version, run


def with_steps(points: pa.Table, order: Order, comparisons: int, effect: float) -> pa.Table:
    """From all the points of some cases, a table of `POINT_SCHEMA`."""
    series, (version, run) = numbered([points], *SERIES), order.places(points)
    rising = np.lexsort((run, version, series))
    points, places = points.take(rising), (series[rising], version[rising], run[rising])
    steps = find_change_points(*places, measurements(points), comparisons, effect)
    columns = {name: points[name] for name in (*COPIED, "series", "started_at")}
    return pa.table(columns | _step_columns(points, steps), schema=POINT_SCHEMA)


def _step_columns(points: pa.Table, steps: ChangePoints) -> dict[str, pa.Array]:
    base = points.select([*_WHAT_DIFFERS, "run_id"]).take(indices(steps.base))
    # One bit for each thing that differs picks the sentence.
    differing = sum(
        flags(pc.not_equal(base[name], points[name])) << bit for bit, name in enumerate(_WHAT_DIFFERS)
    )
    sentences = [
        ", ".join(words for bit, words in enumerate(_WHAT_DIFFERS.values()) if bits >> bit & 1)
        or "the same cuDNN, plan, driver and GPU"
        for bits in range(1 << len(_WHAT_DIFFERS))
    ]
    return arrays.speed_columns(steps.judged, "step") | {
        "base_run_id": base["run_id"],
        "base_label": base["cudnn_label"],
        "reason": texts(sentences, np.where(steps.base == ABSENT, ABSENT, differing)),
    }
