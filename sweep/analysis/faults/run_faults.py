"""The faults of one run, each of them new or known."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sweep.analysis.faults.evidence import Evidence, Investigated
from sweep.analysis.faults.grouping import Fault
from sweep.catalogue.fault import KnownFault
from sweep.errors import Exit


@dataclass(frozen=True)
class RunFault:
    name: str
    fault: Fault
    entry: KnownFault | None = None
    """Where the catalogue has it."""
    investigated_in: str | None = None
    """The other run of this store that confirmed it."""
    evidence: Evidence | None = None
    folder: Path | None = None
    """Where its script, draft and proposed entry were just written."""

    @property
    def is_new(self) -> bool:
        return not (self.entry or self.investigated_in)


@dataclass(frozen=True)
class RunFaults:
    run_id: str
    results: str
    faults: tuple[RunFault, ...]
    """The new ones first, and then by harm."""
    is_unfinished: bool

    @property
    def new(self) -> tuple[RunFault, ...]:
        return tuple(each for each in self.faults if each.is_new)

    @property
    def exit_code(self) -> Exit:
        return Exit.FINDINGS if self.new else Exit.UNFINISHED if self.is_unfinished else Exit.OK


def recognised(
    run_id: str, faults: Sequence[Fault], records: Sequence[Investigated]
) -> list[tuple[RunFault, Investigated | None]]:
    """For faults that the catalogue lacks: each with the record that an investigation would continue."""
    own = {record.name: record for record in records if run_id in record.run_ids}
    found: list[tuple[RunFault, Investigated | None]] = []
    taken = {fault.signature.name for fault in faults}
    for fault in faults:
        name, alike = (
            fault.signature.name,
            [each for each in records if each.signature.is_same(fault.signature)],
        )
        done = next((each for each in alike if each.evidence.is_complete and each.name not in own), None)
        free = [each for each in alike if each.name == name or each.name not in taken]
        record = own.get(name) or next((each for each in free if each.name in own), None)
        if done and not record:
            found.append((RunFault(done.name, fault, None, done.run_ids[-1], done.evidence), None))
        elif record := record or next(iter(free), None):
            taken.add(record.name)
            found.append((RunFault(record.name, fault, evidence=record.evidence), record))
        else:
            found.append((RunFault(name, fault), None))
    return found
