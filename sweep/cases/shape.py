"""One `dims` entry with the axes that it is crossed with."""

import itertools
import math
import random
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sweep.cases.axes import AXES, SPATIAL, Axes, Exclusion, axis_values, known_keys
from sweep.cases.case import FUNCTIONS, Case, NoConvolution
from sweep.cases.entry import PIN_KEYS, Entry, calls_of, pins_of
from sweep.cases.fields import build_case
from sweep.cases.text import fields_of_line
from sweep.cases.values import PARSERS
from sweep.errors import UserError

ENTRY_KEYS = (*PARSERS, "batch", *PIN_KEYS, "calls")
EXAMPLE = "{input: [32, 64, 56, 56], filter: [64, 64, 3, 3], pad: 1}"
_MAX_TRIES = 2000


@dataclass(frozen=True)
class LeftOut:
    """A combination that gives no case."""

    reason: str | None
    """None where the matrix asked for that."""


@dataclass(frozen=True)
class Shape:
    fields: Mapping[str, Any]
    """What no axis can replace."""
    axes: Axes
    pins: frozenset[str] = frozenset()
    calls: int | None = None
    exclusions: tuple[Exclusion, ...] = ()
    functions: tuple[str, ...] = FUNCTIONS
    """Those that the entry was written for: its pins and calls mean nothing under another."""

    @property
    def has_strides(self) -> bool:
        return "input_stride" in self.fields or "output_stride" in self.fields

    def under(self, axes: Axes, exclusions: tuple[Exclusion, ...] = ()) -> "Shape":
        """This shape in a matrix, whose axes replace its own values."""
        kept = ("layout", "packing") if self.has_strides else ()
        return replace(
            self,
            fields={key: v for key, v in self.fields.items() if key != "pad_post" or "pad" not in axes},
            axes={**self.axes, **{key: values for key, values in axes.items() if key not in kept}},
            exclusions=self.exclusions + exclusions,
        )

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def __iter__(self) -> Iterator[Entry | LeftOut]:
        return map(self._combination, itertools.product(*self._ordered.values()))

    def at(self, index: int) -> Entry | LeftOut:
        """The combination that iterating gives at this place."""
        return self._combination(self._values_at(index))

    def require_possible(self, axes: Axes) -> None:
        """Refuse a shape that is no convolution by itself, unless the matrix's `axes` make it one."""
        problem = self._problem()
        if problem and (not isinstance(problem, NoConvolution) or self.under(axes)._problem()):
            raise problem

    def _problem(self) -> UserError | None:
        """Why no combination is a case. Of very many combinations, only some are tried."""
        places: Iterable[int] = range(size := self.size)
        if size > _MAX_TRIES:
            places = map(random.Random(0).randrange, itertools.repeat(size, _MAX_TRIES))
        first = None
        for place in places:
            try:
                self._case(dict(zip(self._ordered, self._values_at(place), strict=True)))
                return None
            except UserError as problem:
                first = first or problem
        return first

    def _values_at(self, index: int) -> tuple[Any, ...]:
        chosen = []
        for values in reversed(self._ordered.values()):
            index, place = divmod(index, len(values))
            chosen.append(values[place])
        return tuple(reversed(chosen))

    @cached_property
    def _ordered(self) -> dict[str, tuple[Any, ...]]:
        return {key: self.axes[key] for key in AXES if key in self.axes}

    def _case(self, chosen: dict[str, Any]) -> Case:
        chosen.update(self.fields)
        if "batch" in chosen and "input" in chosen:
            chosen["input"] = (chosen["batch"], *chosen["input"][1:])
        return build_case(chosen)

    def _combination(self, values: tuple[Any, ...]) -> Entry | LeftOut:
        chosen = dict(zip(self._ordered, values, strict=True))
        try:
            case = self._case(chosen)
        except UserError as problem:
            return LeftOut(str(problem))
        for rule in self.exclusions:
            if rule.matches(case, chosen.get("packing", "packed")):
                return LeftOut(None)
        if case.function in self.functions:
            return Entry(case, self.pins, self.calls)
        if self.pins:
            return LeftOut(f"a plan pinned for {' and '.join(self.functions)} is none of {case.function}")
        return Entry(case)


def parse_shape(entry: object) -> Shape:
    """Read a `dims` entry: a mapping, or a case in its one-line form."""
    given = known_keys(fields_of_line(entry) if isinstance(entry, str) else entry, ENTRY_KEYS, EXAMPLE)
    axes: dict[str, tuple[Any, ...]] = {"function": FUNCTIONS}
    fields = {}
    for key, value in given.items():
        if key in AXES:
            # In an entry `stride: [1, 2]` is height and width; in a matrix it is two values.
            axes[key] = axis_values(key, [value] if key in SPATIAL else value)
        elif key in PARSERS:
            fields[key] = PARSERS[key](value)
    return Shape(fields, axes, pins_of(given), calls_of(given), functions=axes["function"])
