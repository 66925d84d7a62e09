"""The cases of the `known_faults` matrix that are expected to end their worker, by a crash or a hang."""

from sweep.cases.entry import Entry
from sweep.catalogue.fault import KnownFault
from sweep.catalogue.reading import catalogue, fault_ids


def _own_faults(entry: Entry) -> list[KnownFault]:
    """Only on a fault's own case, and under its name: anywhere else the plan may be sound, or just slow."""
    names = {name for name, _ in entry.names if name in fault_ids()}
    return [
        fault
        for fault in (catalogue() if names else ())
        if fault.id in names and entry.case.spec in fault.cases
    ]


def is_known_to_kill(entry: Entry) -> bool:
    return any(fault.kills for fault in _own_faults(entry))


def known_hangs(entry: Entry) -> frozenset[str]:
    """The plans for which `timeout_s` would be minutes of waiting."""
    return frozenset(fault.plan for fault in _own_faults(entry) if fault.hangs)
