"""Cases followed over runs and versions. A year of points does not fit in memory, so they come in slices."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import numbered
from sweep.analysis.history.change_points import count_comparisons
from sweep.analysis.history.groups import subtotals, totals
from sweep.analysis.history.run_points import SERIES
from sweep.analysis.history.schemas import POINT_SCHEMA
from sweep.analysis.history.slices import Slices
from sweep.analysis.history.steps import Order, with_steps
from sweep.analysis.stack import STACK
from sweep.analysis.versions import version_order


class History:
    """How the cases fall into slices changes no verdict."""

    def __init__(self, runs: Iterable[pa.Table], effect: float) -> None:
        """Takes `points_of_run` for each run that has any."""
        starts: dict[str, float] = {}
        values: dict[str, set[str | None]] = {column: set() for column in ("cudnn_label", *STACK)}

        def noted(points: pa.Table) -> pa.Table:
            start = points["started_at"][0]
            starts[points["run_id"][0].as_py()] = start.value if start.is_valid else np.inf
            for column, seen in values.items():
                seen.update(pc.unique(points[column]).to_pylist())
            return points

        self._slices, self._effect = Slices(map(noted, runs)), effect
        labels = sorted(filter(None, values["cudnn_label"]), key=version_order)
        self._order = Order(labels, sorted(starts, key=starts.__getitem__))
        self.stack = {column: sorted(filter(None, values[column])) for column in STACK}
        """The versions that the points have of each part."""
        self.varying = [column for column in STACK if len(values[column]) > 1]
        """The parts in which the points differ, if only because some do not record them."""
        self.run_count, self.case_count, self._comparisons = len(starts), 0, 0
        for keys in self._slices.read([*SERIES, "state"]):
            self.case_count += len(pc.unique(keys["case_id"]))
            self._comparisons += count_comparisons(numbered([keys], *SERIES), np.asarray(keys["state"]))

    def slices(self) -> Iterator[pa.Table]:
        """Every point, in tables of `POINT_SCHEMA`."""
        return map(self._with_steps, self._slices.read())

    @property
    def points(self) -> pa.Table:
        """All of them in memory."""
        return _united(self.slices())

    def points_of(self, case_ids: pa.Array) -> pa.Table:
        wanted = (points.filter(pc.is_in(points["case_id"], case_ids)) for points in self._slices.read())
        return _united(map(self._with_steps, filter(len, wanted)))

    @property
    def steps(self) -> pa.Table:
        """The points that are steps."""
        return self._steps_and_groups[0]

    @property
    def groups(self) -> pa.Table:
        """Has `GROUP_SCHEMA`."""
        return self._steps_and_groups[1]

    @cached_property
    def _steps_and_groups(self) -> tuple[pa.Table, pa.Table]:
        steps, parts = [], []
        for points in self.slices():
            steps.append(only_steps(points))
            parts.append(subtotals(points))
        return _united(steps), totals(parts, self._order)

    def _with_steps(self, points: pa.Table) -> pa.Table:
        return with_steps(points, self._order, self._comparisons, self._effect)


def only_steps(points: pa.Table) -> pa.Table:
    return points.filter(pc.is_valid(points["step"]))


def _united(slices: Iterable[pa.Table]) -> pa.Table:
    return pa.concat_tables([*slices] or [POINT_SCHEMA.empty_table()])
