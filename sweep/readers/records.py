"""What a reader is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar, TypeVarTuple

from sweep.cases.entry import Entry
from sweep.cases.names import clean_name
from sweep.errors import UserError

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


@dataclass(frozen=True)
class Remark:
    line: int | None
    cause: str
    is_harmless: bool = False
    """No case is missing or may be wrong because of it, so it never explains a file that gave none."""
    lost: int = 0
    """The calls that gave no case because of it; 1 where their number is not known."""
    models: tuple[str, ...] = ()
    """Whose calls those are, where the record tells. The empty name is the file's."""


@dataclass(frozen=True)
class Uncovered:
    """Work that a model gave to cuDNN, and that no case can express."""

    what: str
    """As it reads after "3 calls of", such as `batch normalization`. Equal texts are counted together."""
    calls: int = 1
    model: str | None = None
    """None for the file's."""


Item = Entry | Remark | Uncovered
Found = Sequence[Item]
Reading = Sequence[Entry | Uncovered | str]
"""The cases of one record, with a sentence for each thing that they leave out."""


class Reader:
    """Picks the records of one format out of a file's lines, which may hold any other text."""

    def feed(self, number: int, line: str) -> Found | None:
        """What this line completes, or None to leave it to the other readers."""
        raise NotImplementedError

    def finish(self) -> Found:
        """What was still open when the file ended."""
        return ()

    def why_empty(self) -> str | None:
        """Asked of a file that gave no case: the cause, if it is plainly of this reader's format."""
        return None


def in_layer(entry: Entry, layer: str = "") -> Entry:
    """Mark an entry as a model's. The file's name becomes the model's, in front of the slash."""
    return replace(entry, names=((f"/{clean_name(layer)}", entry.calls or 0),))


def attempt(line: int, what: str, read: Callable[[*Ts], Reading | Entry], *record: *Ts) -> Found:
    """The cases of the record that starts at `line`, or why it has none."""
    try:
        found = read(*record)
    except UserError as error:
        return [Remark(line, f"{what} skipped: {error}", lost=1)]
    items = [found] if isinstance(found, Entry) else found
    return [Remark(line, f"{what} {item}") if isinstance(item, str) else item for item in items]


def said_once(found: Found, said: set[str]) -> Found:
    """Without what is in `said`, which it adds to. A remark that counts lost calls always stays."""
    kept = []
    for item in found:
        if isinstance(item, Remark) and not item.lost:
            if item.cause in said:
                continue
            said.add(item.cause)
        kept.append(item)
    return kept


def required(fields: Mapping[str, T], key: str) -> T:
    if key not in fields:
        raise UserError(f"{key} is missing")
    return fields[key]
