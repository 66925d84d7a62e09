"""Turn whole Arrow columns into text. It equals what `plain_values` and `json.dumps` give for each cell.

Arrow does the common cases, and Python the few cells and types that are left.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sweep.report.plain_values import as_text, distinct_names, plain_values, rounded

TEXT = pa.large_string()
"""The type of every result. A batch's lines may be longer than a plain string array can hold."""
NOT_PLAIN_ASCII = r"[^ -~]"

_END = 2**62
_UTC = pa.timestamp("us", tz="UTC")


@dataclass(frozen=True)
class Style:
    is_ascii: bool = False
    """Whether JSON escapes all other characters."""
    is_rounded: bool = False


def joined(*parts: pa.Array | str, separator: str = "") -> pa.Array:
    """Row by row. Null where a part is."""
    return pc.binary_join_element_wise(*(_text(part) for part in (*parts, separator)))


def enclosed(before: str, texts: pa.Array, after: str) -> pa.Array:
    """Three times as fast as `joined`."""
    opened = pc.binary_replace_slice(texts.cast(TEXT), 0, 0, before)
    return pc.binary_replace_slice(opened, _END, _END, after)


def rewritten(texts: pa.Array, pattern: str, rewrite: Callable[[str], str]) -> pa.Array:
    """With `rewrite` applied to the texts in which the regular expression is found."""
    found = pc.match_substring_regex(texts, pattern)
    return _patched(texts, found, texts, lambda some: [rewrite(text) for text in some.to_pylist()])


def cell_texts(column: pa.Array, style: Style) -> pa.Array:
    """Text as it is, null as the empty text, and all else as JSON."""
    if _is_text(column.type):
        texts = column.cast(TEXT)
    elif column.type == _UTC:
        texts = _times(column)
    elif pa.types.is_floating(column.type):
        texts = _reals(column, style, as_text)
    elif _is_known(column.type):
        texts = _json_or_null(column, style)
    else:
        texts = pa.array([as_text(value) for value in _values(column, style)], TEXT)
    return texts.fill_null("")


def json_texts(column: pa.Array, style: Style) -> pa.Array:
    return _json_or_null(column, style).fill_null("null")


def json_objects(names: list[str], columns: list[pa.Array], style: Style) -> pa.Array:
    parts: list[pa.Array | str] = []
    for name, column in zip(distinct_names(names), columns, strict=True):
        key = json.dumps(name, ensure_ascii=style.is_ascii)
        parts += [f"{', ' if parts else '{'}{key}: ", json_texts(column, style)]
    return joined(*parts, "}")


def _json_or_null(column: pa.Array, style: Style) -> pa.Array:
    def dumps(value: Any) -> str:
        return json.dumps(value, ensure_ascii=style.is_ascii)

    kind, exact = column.type, replace(style, is_rounded=False)
    if column.null_count == len(column):
        return pa.nulls(len(column), TEXT)
    if not _is_known(kind):
        return pa.array([dumps(value) for value in _values(column, style)], TEXT)
    if _is_text(kind):
        is_special = pc.match_substring_regex(column, r'[^ -~]|["\\]')
        quoted = enclosed('"', column, '"')
        return _patched(quoted, is_special, column, lambda some: [dumps(text) for text in some.to_pylist()])
    if pa.types.is_floating(kind):
        return _reals(column, style, dumps)
    if kind == _UTC:
        return enclosed('"', _times(column), '"')
    if pa.types.is_map(kind):
        pairs = column.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        keys, items = pairs.flatten().flatten()
        texts = joined(json_texts(keys.cast(TEXT), exact), ": ", json_texts(items, exact))
        return enclosed("{", _listed(pairs, texts), "}")
    if pa.types.is_list(kind):
        return enclosed("[", _listed(column, json_texts(column.flatten(), style)), "]")
    if pa.types.is_struct(kind):
        objects = json_objects([field.name for field in kind], column.flatten(), exact)
        return pc.if_else(column.is_valid(), objects, None)
    return column.cast(TEXT)


def _is_known(kind: pa.DataType) -> bool:
    if pa.types.is_map(kind):
        return _is_text(kind.key_type) or bool(pa.types.is_integer(kind.key_type))
    tests = pa.types.is_integer, pa.types.is_boolean, pa.types.is_floating, pa.types.is_list, _is_text
    return kind == _UTC or any(test(kind) for test in tests) or (pa.types.is_struct(kind) and len(kind) > 0)


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), TEXT)


def _listed(lists: pa.Array, texts: pa.Array) -> pa.Array:
    """`texts` are those of the flattened items."""
    ends = pc.cumulative_sum(pc.list_value_length(lists).fill_null(0).cast(pa.int64()))
    offsets = pa.concat_arrays([pa.array([0], pa.int64()), ends])
    return pc.binary_join(pa.LargeListArray.from_arrays(offsets, texts, mask=lists.is_null()), _text(", "))


def _reals(column: pa.Array, style: Style, write: Callable[[Any], str]) -> pa.Array:
    values = column.cast(pa.float64())
    if style.is_rounded:
        values = pa.array([rounded(value) for value in values.to_pylist()], pa.float64())
    texts, size = values.cast(TEXT), pc.abs(values)
    is_whole = pc.equal(pc.floor(values), values)
    if is_whole.true_count:
        texts = pc.if_else(is_whole, enclosed("", texts, ".0"), texts)
    # In this range neither Arrow nor Python writes an exponent.
    is_usual = pc.or_(pc.and_(pc.greater_equal(size, 1e-4), pc.less(size, 1e9)), pc.equal(size, 0.0))
    return _patched(texts, pc.invert(is_usual), values, lambda some: list(map(write, plain_values(some))))


def _times(column: pa.Array) -> pa.Array:
    first, last = (pa.scalar(moment.replace(tzinfo=UTC), _UTC) for moment in (datetime.min, datetime.max))
    is_rare = pc.or_(pc.less(column, first), pc.greater(column, last))
    texts = pc.replace_substring(column.cast(pa.timestamp("us")).cast(TEXT), " ", "T")
    return _patched(
        joined(pc.replace_substring(texts, ".000000", ""), "+00:00"), is_rare, column, plain_values
    )


def _patched(
    texts: pa.Array, where: pa.Array, source: pa.Array, write: Callable[[pa.Array], list[str]]
) -> pa.Array:
    """With what `write` makes of the cells of `source` in the places `where`."""
    if not where.true_count:
        return texts
    where = where.fill_null(False)
    return pc.replace_with_mask(texts, where, pa.array(write(source.filter(where)), TEXT))


def _values(column: pa.Array, style: Style) -> list[Any]:
    return list(map(rounded, plain_values(column))) if style.is_rounded else plain_values(column)


def _text(part: pa.Array | str) -> pa.Array | pa.Scalar:
    return pa.scalar(part, TEXT) if isinstance(part, str) else part.cast(TEXT)
