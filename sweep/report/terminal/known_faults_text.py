"""What a run of the `known_faults` matrix says of each fault."""

from collections.abc import Sequence, Set

import pyarrow as pa

from sweep.analysis.known_faults import fault_ids_among
from sweep.analysis.models.named_cases import distinct_names
from sweep.cases.entry import UNPINNED
from sweep.catalogue.fault import KnownFault, Shows
from sweep.catalogue.reading import catalogue
from sweep.rows.row import Row
from sweep.rows.status import FINDINGS, Status

_PASSING_MEANS = {Shows.ALWAYS: "absent", Shows.SOMETIMES: "not seen", Shows.NEVER: "not run"}


def known_fault_lines(named: pa.Table, present: Set[tuple[str, str]], labels: Sequence[str]) -> list[str]:
    """Empty unless a case is named after a fault. `present` has the version and id of each that showed."""
    if not fault_ids_among(distinct_names(named["names"])):
        return []
    rows = [row for row in named.to_pylist() if row["api"] != "cpu"]
    table = [["fault", *labels]]
    for fault in catalogue():
        states = ("present" if (each, fault.id) in present else _state(fault, each, rows) for each in labels)
        table.append([fault.id, *states])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in table]


def _state(fault: KnownFault, label: str, rows: Sequence[Row]) -> str:
    """Only the entry's own plan, on all its cases, clears a fault."""
    is_its_plan = "is_default" if fault.plan == UNPINNED else "is_pinned"
    own = [
        row
        for row in rows
        if row["cudnn_label"] == label and row[is_its_plan] and row["case_spec"] in fault.swept_cases
    ]
    if any(row["status"] in FINDINGS for row in own):
        return "other failure"
    passed = {row["case_spec"] for row in own if row["status"] == Status.PASSED}
    return _PASSING_MEANS[fault.shows] if passed == set(fault.swept_cases) else "not run"
