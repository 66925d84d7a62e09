"""Cases near a failing one, as a model might have them: larger, and in other types and layouts."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from sweep.cases.case import Case
from sweep.cases.shrinking import VECTOR, Counts
from sweep.catalogue.traits import traits_of_each
from sweep.errors import UserError

MOST_ELEMENTS, MOST_FLOPS = 1 << 26, 5e10
TILE = 128
Sizes = tuple[dict[str, int], ...]
"""Ways to grow, each by the names of an operation's counts."""
_BATCHES: Sizes = ({}, {"batch": 8}, {"batch": 32})
_WIDTHS: Sizes = (
    {},
    {"channels": 64, "filters": 64, "groups": 32, "kv heads": 8},
    {"channels": 256, "filters": 256, "groups": 256, "kv heads": 16},
)
_LENGTHS: Sizes = (
    {},
    {"extent": 16, "query length": 512, "key length": 512},
    {"extent": 56, "query length": 2048, "key length": 2048},
)


def nearby_cases(failing: Sequence[Case], condition: Sequence[str], api: str) -> list[Case]:
    """`failing` comes first. The others meet the condition, except that they may have any type."""
    bases = dict.fromkeys(varied for case in failing for varied in _varied(case, api))
    grown = (case for base in bases for case in _grown(base))
    cases = list(
        dict.fromkeys(each for each in grown if each.elements <= MOST_ELEMENTS and each.flops <= MOST_FLOPS)
    )
    needed = {trait for trait in condition if not trait.startswith(("dtype=", "compute_type="))}
    kept = (case for case, traits in zip(cases, traits_of_each(cases), strict=True) if needed <= traits)
    return list(dict.fromkeys([*failing, *kept]))


def _varied(case: Case, api: str) -> Iterator[Case]:
    yield case
    for variation in case.operation.variations(case, api):
        with suppress(UserError):
            yield replace(case, **variation.changes)  # type: ignore[type-var]
    if case.dtype == "fp32" and "tensor_op" in case.operation.fields:  # Other engines then lead the list.
        yield replace(case, tensor_op=False)  # type: ignore[type-var]


def _grown(case: Case) -> Iterator[Case]:
    counts = case.operation.counts(case)
    for batch, width, length in itertools.product(_BATCHES, _WIDTHS, _LENGTHS):
        if grown := case.operation.with_counts(case, _at_least(counts, batch | width | length)):
            yield grown


def _at_least(counts: Counts, wanted: dict[str, int]) -> Counts:
    """A size keeps its place in the last vector or tile. One query stays one, and so does one group."""
    grown, is_grouped = dict(counts), counts.get(("groups", 0), 1) > 1
    fixed = ("channels", "filters") if is_grouped else ("groups",)
    for (name, axis), value in counts.items():
        if value < wanted.get(name, 0) and name not in fixed and (name, value) != ("query length", 1):
            rest = value % TILE if name.endswith("length") else value % VECTOR if value > 1 else 0
            grown[name, axis] = wanted[name] + rest
    return grown
