"""A run's rows as evidence for errata rules, and which of them a rule would block.

cudnn-frontend's reader differs from ours. It finds a knob as a substring of the plan's tag. It takes the
second to fifth of the dims that cuDNN reports: N, G, C/G, spatial for an input and G, K/G, C/G, spatial for a
filter. So it compares a rule's batch with the number of groups, and its channels with those of one group.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from sweep.backends.host_memory import Array
from sweep.cases.tensor import Dims
from sweep.ops.conv.case import FUNCTIONS
from sweep.ops.conv.errata import ANY, Rule
from sweep.rows.row import Row

COLUMNS = (
    *("case_id", "case_spec", "api", "gpu_name", "cudnn_label", "cudnn_version_number", "plan", "engine"),
    *(
        "op",
        "function",
        "input_dims",
        "filter_dims",
        "fusion",
        "status",
        "is_default",
        "heuristic_rank",
        "time_us",
    ),
)


Shapes = tuple[Dims, Dims]
"""Of the input and of the filter."""


def why_no_rule(row: Row) -> str | None:
    if row["function"] not in FUNCTIONS:
        return f"errata files do not reach {row['op']}"
    if row["api"] == "legacy":
        return "errata files do not reach the legacy API"
    if row["engine"] is None:
        return "no engine was reached"
    if row["fusion"] != "none":
        return "the tag of a fused graph varies with the cudnn-frontend release"
    return None


def by_engine(rows: Iterable[Row]) -> dict[tuple[str, int], list[Row]]:
    """The rows that a rule can reach."""
    groups = defaultdict(list)
    for row in rows:
        if not why_no_rule(row):
            groups[row["function"], row["engine"]].append(row)
    return dict(sorted(groups.items()))


def _at_least_2d(row: Row) -> Shapes:
    input, filter = (
        (*dims[:2], 1, dims[2]) if len(dims) == 3 else tuple(dims)
        for dims in (row["input_dims"], row["filter_dims"])
    )
    return input, filter


def our_view(row: Row) -> Shapes:
    """What `Rule.blocks` compares with a rule's 4-D shapes. Zeros match none."""
    input, filter = _at_least_2d(row)
    return (input, filter) if len(input) == 4 else ((0,) * 4, (0,) * 4)


def frontend_view(row: Row) -> Shapes:
    input, filter = _at_least_2d(row)
    groups = input[1] // filter[1]
    return (groups, filter[1], *input[2:4]), (filter[0] // groups, *filter[1:4])


class Evidence:
    """The rows of one function and one engine."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._versions = np.array([row["cudnn_version_number"] or 0 for row in rows], np.int64)
        self._plans = np.array([row["plan"] for row in rows], np.str_)
        self._has_knob: dict[tuple[int, int], Array] = {}
        views = ([view(row) for row in rows] for view in (our_view, frontend_view))
        self._views = [np.array(shapes, np.int64).reshape(-1, 8) for shapes in views]

    def blocked_by(self, rule: Rule) -> Array:
        """For each row, whether either reader blocks it."""
        blocked = self._versions >= rule.version_start
        if rule.version_end is not None:
            blocked &= self._versions < rule.version_end
        for knob in rule.knobs:
            if knob not in self._has_knob:
                self._has_knob[knob] = np.strings.find(self._plans, f"k{knob[0]}={knob[1]}") >= 0
            blocked &= self._has_knob[knob]
        pattern = np.concatenate([shape or [ANY] * 4 for shape in (rule.input_shape, rule.filter_shape)])
        ours, theirs = (((view == pattern) | (pattern == ANY)).all(axis=1) for view in self._views)
        return blocked & (ours | theirs)
