"""The axes of a matrix, and the rules that exclude some of their combinations."""

import re
import reprlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from sweep.cases.case import Case
from sweep.cases.values import PARSERS, integer, unknown
from sweep.errors import UserError

AXES = (
    *("batch", "stride", "pad", "dilation", "mode", "function", "fusion", "data"),
    *("dtype", "compute_type", "tensor_op", "layout", "packing", "alignment"),
)
"""Slowest first, so that cases which differ only in how they lie in memory are neighbours."""
SPATIAL = ("stride", "pad", "pad_post", "dilation")
"""Fields with one number for each spatial axis, or one for all."""

Axes = Mapping[str, tuple[Any, ...]]

_READERS: dict[str, Callable[[object], Any]] = PARSERS | {"batch": partial(integer, "batch", low=1)}


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where an error was found."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


def as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def key_name(key: object) -> str:
    """`Tensor Op` and `tensor-op` are `tensor_op`."""
    return re.sub(r"[\s-]+", "_", str(key).strip().lower())


def known_keys(value: object, known: Collection[str], example: str, unset: bool = False) -> dict[str, Any]:
    """A mapping whose keys are all known. With `unset`, a key with no value counts as left out."""
    if not isinstance(value, Mapping):
        raise UserError(f"expected keys with values, such as {example}, not {reprlib.repr(value)}")
    result = {}
    for key, item in value.items():
        if (name := key_name(key)) not in known:
            raise unknown("key", key, known)
        if name in result:
            raise UserError(f"{name} is given twice")
        if item is None and not unset:
            raise UserError(f"{name} has no value: give it one, or leave it out")
        result[name] = item
    return {key: item for key, item in result.items() if item is not None}


def axis_values(key: str, value: object) -> tuple[Any, ...]:
    """The distinct values of an axis that is given as one value or a list."""
    if not (values := as_list(value)):
        raise UserError(f"{key} is an empty list: give it a value, or leave it out")
    return tuple(dict.fromkeys(map(_READERS[key], values)))


@dataclass(frozen=True)
class Exclusion:
    """Matches a case in which every key has one of its values, be that a default."""

    values: Axes

    def matches(self, case: Case, packing: str) -> bool:
        unstored: dict[str, Any] = {"packing": packing, "batch": case.input[0]}
        for key, values in self.values.items():
            actual = unstored[key] if key in unstored else getattr(case, key)
            uniform = key in SPATIAL and len(set(actual)) == 1 and actual[:1] in values
            if not uniform and actual not in values:
                return False
        return True


def parse_exclusion(value: object) -> Exclusion:
    rule = known_keys(value, (*AXES, "pad_post", "groups", "input", "filter"), "{dtype: bf16}")
    if not rule:
        raise UserError("an empty rule would exclude every case")
    for key in rule.keys() & {"input", "filter"}:
        if all(isinstance(extent, int) for extent in as_list(rule[key])):
            rule[key] = [rule[key]]
    return Exclusion({key: axis_values(key, values) for key, values in rule.items()})
