"""What a run of the `known_faults` matrix says of each fault."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set

import pyarrow as pa

from sweep.analysis.known_faults import fault_ids_among
from sweep.analysis.models.named_cases import distinct_names
from sweep.cases.entry import UNPINNED
from sweep.catalogue.fault import KnownFault, Shows
from sweep.catalogue.reading import catalogue
from sweep.rows.row import Row
from sweep.rows.status import FINDINGS, Status
from sweep.wording import count, counts

States = Mapping[str, Sequence[str]]
"""By version, a word for each fault of the catalogue."""

_NOT_RUN = "not run"
_PASSING_MEANS = {Shows.ALWAYS: "absent", Shows.SOMETIMES: "not seen", Shows.NEVER: _NOT_RUN}


def fault_states(named: pa.Table, present: Set[tuple[str, str]], labels: Sequence[str]) -> States:
    """Empty unless a case is named after a fault. `present` has the version and id of each that showed."""
    if not fault_ids_among(distinct_names(named["names"])):
        return {}
    rows = [row for row in named.to_pylist() if row["api"] != "cpu"]
    return {
        label: [
            "present" if (label, each.id) in present else _state(each, label, rows) for each in catalogue()
        ]
        for label in labels
    }


def known_fault_lines(states: States) -> Iterator[str]:
    columns = [
        ["fault", *(fault.id for fault in catalogue())],
        *([label, *own] for label, own in states.items()),
    ]
    widths = [max(map(len, column)) for column in columns]
    for line in zip(*columns, strict=True):
        yield "  ".join(map(str.ljust, line, widths)).rstrip()
    for label, own in states.items():
        yield f"On {label}: {counts(dict(Counter(own).most_common()))}."


def untried_faults(states: States) -> Iterator[str]:
    """Apart from those that no sweep runs."""
    for label, own in states.items():
        shown = (
            state for fault, state in zip(catalogue(), own, strict=True) if fault.shows is not Shows.NEVER
        )
        if untried := Counter(shown)[_NOT_RUN]:
            yield f"{count(untried, 'known fault')} did not run on {label}, and may still be there"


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
    return _PASSING_MEANS[fault.shows] if passed == set(fault.swept_cases) else _NOT_RUN
