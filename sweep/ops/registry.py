"""Find an operation, and read a value that belongs to any of them."""

import functools
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from typing import Any

from sweep.cases.case import Case
from sweep.cases.operation import Operation
from sweep.cases.values import Choice, as_list, integer, unknown
from sweep.errors import UserError
from sweep.ops.attention.operation import ATTENTION
from sweep.ops.conv.operation import CONV

ENTRY_POINTS = "cudnn_sweep.operations"


@functools.cache
def operations() -> tuple[Operation[Any], ...]:
    """Ours, then those that other installed packages declare."""
    return CONV, ATTENTION, *(point.load() for point in metadata.entry_points(group=ENTRY_POINTS))


@functools.cache
def by_function() -> dict[str, Operation[Any]]:
    return {function: operation for operation in operations() for function in operation.functions}


@functools.cache
def all_keys(attribute: str) -> tuple[str, ...]:
    """The `axes`, `fields` or `shape_keys` of all operations together."""
    return tuple(dict.fromkeys(key for each in operations() for key in getattr(each, attribute)))


def read_field(key: str, value: object) -> Any:
    """The value as the first operation that accepts it spells it."""
    if key == "batch":
        return integer(key, value, low=1)
    readers = [each.fields[key] for each in operations() if key in each.fields]
    for reader in readers:
        with suppress(UserError):
            return reader(value)
    if names := [name for reader in readers if isinstance(reader, Choice) for name in reader.names]:
        raise unknown(key, value, dict.fromkeys(names))
    return readers[0](value)


def respelled(key: str, word: str) -> str:
    """`NHWC` for `layout` gives `channels_last`. Only a field whose values are names changes."""
    is_name = any(
        isinstance(each.fields.get(key), Choice) or key in each.composed_names for each in operations()
    )
    return read_field(key, word) if is_name else word


def operation_named(name: object) -> Operation[Any]:
    known = {each.name: each for each in operations()}
    if (word := str(name).strip().lower()) not in known:
        raise unknown("op", name, known)
    return known[word]


def operation_for(fields: Mapping[str, object]) -> Operation[Any]:
    """The operation of the function, else of the keys that give the dims, else convolution."""
    for function in as_list(fields.get("function", []))[:1]:
        return by_function()[read_field("function", function)]
    return next((each for each in operations() if fields.keys() & each.shape_keys), CONV)


def make_case(**fields: object) -> Case:
    """A case from fields in any accepted spelling."""
    operation = operation_for(fields)
    for key in fields:
        if key not in operation.fields:
            raise unknown("key", key, operation.fields)
    case: Case = operation.build({key: operation.fields[key](value) for key, value in fields.items()})
    return case
