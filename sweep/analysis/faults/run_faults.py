"""The faults of one run, each of them new or known."""

import itertools
from collections.abc import Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from sweep.analysis.faults.evidence import Evidence, Investigated
from sweep.analysis.faults.grouping import Fault
from sweep.analysis.faults.signature import slug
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
    first_seen: str | None = None
    """The other run of this store in which a new fault got its name."""
    evidence_from: str | None = None
    """The other run of this store from which a new fault's `evidence` comes."""
    resembles: str | None = None
    """An entry of the catalogue that its findings nearly fit, and how they differ."""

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
    version: str | None = None
    """The one that was asked about, of a run that has others too."""
    folder: Path | None = None
    """For the folders of new faults, unless it is the usual one."""

    @property
    def source(self) -> str:
        """As a command names it."""
        return f"{self.run_id}:{self.version}" if self.version else self.run_id

    @property
    def new(self) -> tuple[RunFault, ...]:
        return tuple(each for each in self.faults if each.is_new)

    @property
    def exit_code(self) -> Exit:
        return Exit.FINDINGS if self.new else Exit.UNFINISHED if self.is_unfinished else Exit.OK


def recognised(
    run_id: str, faults: Sequence[Fault], records: Sequence[Investigated]
) -> list[tuple[RunFault, Investigated | None]]:
    """For faults that the catalogue lacks: each with the record that an investigation would replace.

    The faults with the most cases choose their records and names first.
    """
    order = sorted(range(len(faults)), key=lambda place: -len(faults[place].signature.case_ids))
    free = sorted(records, key=lambda each: (run_id not in each.run_ids, -len(each.signature.case_ids)))
    done = [each for each in records if each.evidence.is_complete and run_id not in each.run_ids]
    free = [each for each in free if each not in done]
    found: dict[int, tuple[RunFault, Investigated | None]] = {}
    for place in order:
        fault = faults[place]
        record = next((each for each in free if _is_its_record(run_id, fault, each)), None)
        known = next((each for each in done if each.signature.is_same(fault.signature)), None)
        if known and not (record and run_id in record.run_ids):
            found[place] = RunFault(known.name, fault, None, known.source, known.evidence), None
        elif record:
            free.remove(record)
            has_evidence = record.source == run_id or record.evidence.is_complete
            found[place] = _continuing(run_id, fault, record, has_evidence), record
    taken = {each.name for each in records}
    for place in (each for each in order if each not in found):
        fault = faults[place]
        unfinished = (each for each in free if not each.evidence.is_complete)
        if record := next((each for each in unfinished if each.signature.may_be_same(fault.signature)), None):
            free.remove(record)
            found[place] = _continuing(run_id, fault, record, has_evidence=False), record
        else:
            taken.add(name := _free_name(fault, taken))
            found[place] = RunFault(name, fault), None
    return [found[place] for place in range(len(faults))]


def _is_its_record(run_id: str, fault: Fault, record: Investigated) -> bool:
    """A run that has been resumed has more cases of the fault, and may show another condition."""
    ours, theirs = fault.signature, record.signature
    has_grown = record.source == run_id and set(theirs.case_ids) <= set(ours.case_ids)
    return theirs.is_same(ours) or (has_grown and ours.shares_engine(theirs) and ours.shares_kind(theirs))


def _continuing(run_id: str, fault: Fault, record: Investigated, has_evidence: bool) -> RunFault:
    first, source = (None if each == run_id else each for each in (record.run_ids[0], record.source))
    if not has_evidence:
        return RunFault(record.name, fault, first_seen=first)
    return RunFault(record.name, fault, evidence=record.evidence, first_seen=first, evidence_from=source)


def _free_name(fault: Fault, taken: Set[str]) -> str:
    plain, traits = fault.signature.name, fault.signature.condition
    endings = itertools.chain([""], traits[:1], map(str, itertools.count(2)))
    return next(name for ending in endings if (name := slug(f"{plain} {ending}")) not in taken)
