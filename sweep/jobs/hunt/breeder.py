"""A hunt's next cases: fresh ones, and variations of those that showed something new."""

import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from sweep.cases.case import Case
from sweep.cases.entry import Entry
from sweep.cases.operation import Operation
from sweep.errors import UserError
from sweep.jobs.hunt.knowledge import Knowledge, Subject
from sweep.ops.one_line import format_entry, parse_entry

MOST_FLOPS, MOST_ELEMENTS = 3 * 10**9, 2 * 10**7
FRESH, INHERITED = 0.4, 0.6
"""The share of cases that are drawn afresh, and of those from another release while any are left."""
RIVALS, TRIES = 3, 6
FIRST_BATCH_AFTER, BATCH, BATCH_EVERY = 100, 24, 1200
"""Cases that go through cudnn-frontend come in batches, which its builders can share out."""


class Breeder:
    def __init__(
        self,
        operations: Sequence[Operation[Any]],
        known: Sequence[Knowledge],
        rng: random.Random,
        taken: set[str],
    ) -> None:
        """It gives no case whose id is among those `taken`, and adds its own to them."""
        self._known, self._rng, self._taken = known, rng, taken
        self._quick = [each for each in operations if not each.uses_frontend]
        self._slow = [each for each in operations if each.uses_frontend]
        self._waiting: list[Entry] = []
        """Cases for the next batch."""

    def lines(self, given: Iterable[str], failed: Iterable[str], inherited: Iterable[str]) -> Iterator[str]:
        """Without end. The inherited ones are mixed in among its own."""
        entries = itertools.chain(
            map(parse_entry, given), _readable(failed), self._entries(_readable(inherited))
        )
        for entry in entries:
            if entry.case.id not in self._taken:
                self._taken.add(entry.case.id)
                yield format_entry(entry)

    def _entries(self, inherited: Iterator[Entry]) -> Iterator[Entry]:
        for number in itertools.count():
            if self._slow and number % BATCH_EVERY == FIRST_BATCH_AFTER:
                yield from self._batch()
            old = next(inherited, None) if self._rng.random() < INHERITED else None
            entry = old or (self._rng.random() >= FRESH and self._child()) or self._fresh(self._quick)
            if entry.case.operation in self._quick:
                yield entry
            elif entry.case.operation in self._slow and (old or len(self._waiting) < BATCH // 2):
                self._waiting.append(entry)

    def _batch(self) -> list[Entry]:
        batch, self._waiting = self._waiting[:BATCH], self._waiting[BATCH:]
        return batch + [self._fresh(self._slow) for _ in range(BATCH - len(batch))]

    def _fresh(self, operations: Sequence[Operation[Any]]) -> Entry:
        operation = self._rng.choice(operations)
        case = operation.build(operation.draw(self._rng))
        for _ in range(self._rng.choice((0, 1, 1, 2, 2, 3, 4))):
            case = self._varied(case) or case
        return Entry(case)

    def _child(self) -> Entry | None:
        """Of a subject that has run in few ways, and if possible in a way that it has not."""
        rng, subjects = self._rng, self._rng.choice(self._known).worth_varying
        if not subjects:
            return None
        subject: Subject = min(rng.choices(subjects, k=RIVALS), key=lambda each: len(each.lines) + each.tries)
        subject.tries += 1
        child = None
        for parent in _readable(rng.choices(sorted(set(subject.lines.values())), k=TRIES)):
            if case := self._varied(parent.case):
                is_akin = _kind(case) == _kind(parent.case)
                child = Entry(case, parent.pins if is_akin else frozenset())
                if is_akin and not subject.lines.keys() >= set(case.operation.ways(case)):
                    break
        return child

    def _varied(self, case: Case) -> Case | None:
        with suppress(UserError):
            varied: Case = case.operation.build(case.operation.vary(case, self._rng))
            if varied.flops <= MOST_FLOPS and varied.elements <= MOST_ELEMENTS:
                return varied
        return None


def _kind(case: Case) -> tuple[str, ...]:
    return case.operation.kind_of(case)


def _readable(lines: Iterable[str]) -> Iterator[Entry]:
    """An earlier hunt may have had operations that are not installed now."""
    for line in lines:
        with suppress(UserError):
            yield parse_entry(line)
