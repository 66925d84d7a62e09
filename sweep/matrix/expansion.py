"""Turn a matrix into its distinct cases, one combination at a time."""

import bisect
import itertools
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from sweep.cases.entry import Entry
from sweep.cases.names import model_of
from sweep.errors import UserError
from sweep.matrix.case_set import DEFAULT_MODEL, MAX_CASES, CaseSet
from sweep.matrix.dims_entry import DimsEntry, LeftOut, parse_dims_entry
from sweep.matrix.matrix import Matrix
from sweep.readers.importer import Importer
from sweep.wording import count, either


@dataclass(frozen=True)
class Expansion:
    cases: CaseSet
    notes: list[str]
    """What the user should be told: dropped combinations, merged duplicates, unread records."""
    importer: Importer
    """It knows what the imported files left out."""


def expand(matrix: Matrix) -> Expansion:
    axes, matrix = matrix.axes, _united(matrix)
    if idle := [key for key in axes if not any(key in part.operation.axes for part in matrix.parts)]:
        names = either(dict.fromkeys(part.operation.name for part in matrix.parts))
        raise UserError(f"{idle[0]} is no axis of {names}, and the matrix has no other cases")
    return _expand(matrix)


def _united(matrix: Matrix) -> Matrix:
    """With the parts of its members as its own. A member that is a sample gives just the cases drawn."""
    parts, notes = matrix.parts, matrix.notes
    for member in map(_united, matrix.members):
        lines = _expand(member).cases.lines() if member.sample else ()
        drawn = tuple(map(parse_dims_entry, matrix.pace.watch(lines, "sampled cases read")))
        parts, notes = parts + (drawn or member.parts), notes + member.notes
    return replace(matrix, parts=parts, notes=notes, members=())


def _expand(matrix: Matrix) -> Expansion:
    _count_impossible_layers(matrix)
    size = sum(part.size for part in matrix.parts)
    notes, tally = [*matrix.importer.all_notes(), *matrix.notes], _LeftOutCount()
    if matrix.sample is not None and matrix.sample < size:
        cases = CaseSet(_sample(matrix, matrix.sample, tally))
        notes.append(f"sampled {len(cases):,} of {size:,} combinations with seed {matrix.seed}")
    elif size > MAX_CASES:
        raise UserError(
            f"the axes make {size:,} combinations, and the limit is {MAX_CASES:,} (ten million): "
            "shorten an axis, or keep some with matrix.sample=N"
        )
    else:
        cases = CaseSet(tally.cases(_combinations(matrix, size)))
    if not cases:
        raise UserError(f"no case is left: {'; '.join(tally.notes())}")
    return Expansion(cases, notes + tally.notes() + merged_note(cases), matrix.importer)


def _combinations(matrix: Matrix, size: int) -> Iterator[Entry | LeftOut]:
    return matrix.pace.watch(itertools.chain(*matrix.parts), "combinations expanded", size)


def _count_impossible_layers(matrix: Matrix) -> None:
    """So that a model does not pass on the layers that are left."""
    for part in matrix.pace.watch(matrix.parts, "shapes checked", len(matrix.parts)):
        if isinstance(part, DimsEntry) and part.names and part.is_impossible():
            for name, calls in part.names:
                model = model_of(name) or DEFAULT_MODEL
                matrix.importer.uncovered[f"layers that the axes make impossible in {model}"] += calls or 1


def merged_note(cases: CaseSet) -> list[str]:
    return [f"merged {count(cases.duplicates, 'duplicate')}"] if cases.duplicates else []


@dataclass
class _LeftOutCount:
    dropped: int = 0
    excluded: int = 0
    first_reason: str | None = None

    def cases(self, combinations: Iterable[Entry | LeftOut]) -> Iterator[Entry]:
        for combination in combinations:
            if isinstance(combination, Entry):
                yield combination
            elif combination.reason is None:
                self.excluded += 1
            else:
                self.dropped += 1
                self.first_reason = self.first_reason or combination.reason

    def notes(self) -> list[str]:
        notes = [f"excluded {count(self.excluded, 'combination')}"] if self.excluded else []
        if self.dropped:
            reason = f"{'the first: ' * (self.dropped > 1)}{self.first_reason}"
            notes.append(f"dropped {count(self.dropped, 'impossible combination')} ({reason})")
        return notes


def _sample(matrix: Matrix, wanted: int, tally: _LeftOutCount) -> Iterator[Entry]:
    """`wanted` distinct cases in the matrix's order, found without walking a matrix that may be vast."""
    starts = [0, *itertools.accumulate(part.size for part in matrix.parts)]

    def at(index: int) -> Entry | LeftOut:
        part = bisect.bisect_right(starts, index) - 1
        return matrix.parts[part].at(index - starts[part])

    patience = min(MAX_CASES, max(200_000, 100 * wanted))
    chosen: dict[str, int] = {}
    indices = _shuffled(starts[-1], random.Random(matrix.seed))
    for draws, index in enumerate(matrix.pace.watch(indices, "combinations drawn")):
        if draws == patience:
            left_out = "; ".join(tally.notes())
            raise UserError(f"sample: {draws:,} draws gave only {len(chosen):,} cases; {left_out}")
        for entry in tally.cases([at(index)]):
            chosen.setdefault(entry.case.id, index)
        if len(chosen) == wanted:
            break
    combinations = matrix.pace.watch(map(at, sorted(chosen.values())), "sampled cases made", len(chosen))
    has_extras = any(
        isinstance(part, DimsEntry) and (part.pins or part.calls or part.names) for part in matrix.parts
    )
    if has_extras and starts[-1] <= MAX_CASES:
        # A twin that was not drawn still has pins, calls and names to add to the case that was.
        combinations = _combinations(matrix, starts[-1])
    return (entry for entry in combinations if isinstance(entry, Entry) and entry.case.id in chosen)


def _shuffled(size: int, rng: random.Random) -> Iterator[int]:
    """Fisher and Yates's shuffle of `range(size)`, holding only the places that it has touched."""
    moved: dict[int, int] = {}
    for place in range(size):
        other = rng.randrange(place, size)
        yield moved.get(other, other)
        moved[other] = moved.pop(place, place)
