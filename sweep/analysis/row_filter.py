"""Turn the cases and the `KEY=VALUE` conditions that a user typed into a filter on rows."""

import difflib
import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from sweep.cases.values import integers
from sweep.errors import UserError
from sweep.ops.one_line import parse_case
from sweep.ops.registry import all_keys, operation_named, read_field, respelled
from sweep.store.derived import field
from sweep.store.schema import SCHEMA

_DIMS = pa.list_(pa.int64())
_COLUMNS = [each.name for each in SCHEMA if each.type in (pa.string(), pa.int64(), pa.bool_(), _DIMS)]
_FACTORS = ("alpha", "beta")
_ANY_TEXT = {"model": r"[^/\n]*", "name": r"[^\n]*"}
"""What `*` stands for in each key that matches a case's names."""


@dataclass(frozen=True)
class Condition:
    key: str
    rows: pc.Expression
    name_pattern: str | None = None
    """For `model` and `name`: a regular expression that fits the whole of each name asked for."""


def selected(cases: Sequence[str], conditions: Sequence[str]) -> pc.Expression | None:
    """Rows of any of the cases that meet all the conditions; None for every row."""
    parts = [parse_condition(text).rows for text in conditions]
    if cases:
        parts.append(reduce(operator.or_, map(_case, cases)))
    return all_of(parts) if parts else None


def all_of(parts: Iterable[pc.Expression]) -> pc.Expression:
    return reduce(operator.and_, parts, pc.scalar(True))


def parse_condition(text: str) -> Condition:
    key, equals, values = (part.strip() for part in text.partition("="))
    if not equals or not values:
        raise UserError(f"{text!r} is not KEY=VALUE, such as dtype=bf16 or model=unet")
    words = [values] if key == "case_spec" else [word.strip() for word in values.split(",")]
    if not all(words):
        raise UserError(f"{text!r} lacks a value beside a comma")
    if key in _ANY_TEXT:
        each = (_ANY_TEXT[key].join(re.escape(unquote(part)) for part in word.split("*")) for word in words)
        pattern = rf"(?:{'|'.join(each)})(?:/[^\n]*)?"
        names = pc.binary_join(pc.field("names"), "\n")
        return Condition(key, pc.match_substring_regex(names, f"(?m)^{pattern}$"), pattern)
    if key in _FACTORS:
        return Condition(key, field(key).isin([read_field(key, word) for word in words]))
    key = f"{key}_dims" if f"{key}_dims" in _COLUMNS else key
    if key not in _COLUMNS:
        close = difflib.get_close_matches(key, [*_ANY_TEXT, *_COLUMNS]) or ["model", "function", "dtype"]
        raise UserError(
            f"{key!r} is no column of text, whole numbers, dims or true/false; try {' or '.join(close)}"
        )
    return Condition(key, _having(key, words))


def _case(text: str) -> pc.Expression:
    if re.fullmatch(r"[0-9a-fA-F]+", text):
        return pc.starts_with(pc.field("case_id"), text.lower())
    if len(text.split()) < 2:
        raise UserError(
            f"{text!r} is neither a case id nor a one-line case. "
            "For a group of cases use --where, as in --where dtype=bf16"
        )
    return pc.field("case_id") == parse_case(text).id


def _having(key: str, words: Sequence[str]) -> pc.Expression:
    kind = SCHEMA.field(key).type
    if kind == _DIMS:
        text = pc.binary_join(pc.field(key).cast(pa.list_(pa.string())), "x")
        return pc.match_substring_regex(text, f"^(?:{'|'.join(_dims_pattern(key, word) for word in words)})$")
    if key == "case_id":
        return reduce(operator.or_, (pc.starts_with(pc.field(key), word.lower()) for word in words))
    spelled = [operation_named(word).name if key == "op" else respelled(key, word) for word in words]
    try:
        return field(key).isin(pa.array(spelled).cast(kind))
    except pa.ArrowInvalid:
        raise UserError(f"{key} holds values of type {kind}, which {','.join(words)!r} is not") from None


def _dims_pattern(key: str, word: str) -> str:
    """`*` is any size. Where a key has a value for each axis, one number stands for all, as in a case."""
    sizes = [r"\d+" if size == "*" else str(integers(key, size)[0]) for size in word.lower().split("x")]
    is_for_all = len(sizes) == 1 and key.removesuffix("_post") in all_keys("per_axis")
    return f"{sizes[0]}(?:x{sizes[0]})*" if is_for_all else "x".join(sizes)
