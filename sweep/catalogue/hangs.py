"""The plans of the `known_faults` matrix that hang, for which `timeout_s` would be minutes of waiting."""

from sweep.cases.entry import Entry
from sweep.catalogue.reading import catalogue, fault_ids
from sweep.rows.status import Status


def known_hangs(entry: Entry) -> frozenset[str]:
    """Only on a fault's own case, and under its name: anywhere else the plan may just be slow."""
    names = {name for name, _ in entry.names if name in fault_ids()}
    return frozenset(
        fault.plan
        for fault in (catalogue() if names else ())
        if fault.id in names and fault.statuses == (Status.TIMEOUT,) and entry.case.spec in fault.cases
    )
