"""The times of the stored run that `against=` names, as a GPU's runner looks them up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.versions import pair_versions
from sweep.cases.plan import parse_plan
from sweep.measure.task import Task
from sweep.rows.outcome import Outcome, Plan, Timing
from sweep.rows.status import Status
from sweep.store.store import Store

_COLUMNS = ("case_id", "api", "gpu_name", "cudnn_label", "plan", "is_default", "rounds_us")


@dataclass(frozen=True)
class Baseline:
    rows: pa.Table
    """Those that were timed, by rising case id."""
    labels: tuple[str, ...]

    @classmethod
    def read(cls, store: Store, run_id: str, labels: Sequence[str]) -> Self:
        wanted = (pc.field("time_us") > 0) & pc.field("cudnn_label").isin(labels)
        return cls(store.read([run_id], _COLUMNS, wanted).sort_by("case_id"), tuple(labels))

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[bytes, tuple[str, ...]]]:
        """As bytes: older releases of Ray import pandas to send a table, and an install may lack it."""
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self.rows.schema) as writer:
            writer.write_table(self.rows)
        return self._from_bytes, (sink.getvalue().to_pybytes(), self.labels)

    @classmethod
    def _from_bytes(cls, rows: bytes, labels: tuple[str, ...]) -> Self:
        return cls(pa.ipc.open_stream(rows).read_all(), labels)

    @cached_property
    def _places(self) -> dict[str, tuple[int, int]]:
        ids, counts = pc.value_counts(self.rows["case_id"]).flatten()
        places = zip(np.cumsum(counts) - counts.to_numpy(), counts.to_pylist(), strict=True)
        return dict(zip(ids.to_pylist(), places, strict=True))

    def outcomes(self, task: Task, gpu_name: str, label: str) -> list[Outcome]:
        """Of the version that `compare` would pair with `label`."""
        [(base_label, _)] = pair_versions(self.labels, [label])
        return [
            Outcome(
                Plan(parse_plan(row["plan"]), is_default=row["is_default"]),
                Status.PASSED,
                timing=Timing(tuple(row["rounds_us"]), (), 0, 0.0),
            )
            for row in self.rows.slice(*self._places.get(task.entry.case.id, (0, 0))).to_pylist()
            if (row["api"], row["gpu_name"], row["cudnn_label"]) == (task.api, gpu_name, base_label)
        ]
