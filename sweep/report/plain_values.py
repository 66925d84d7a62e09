"""Arrow values of any type as what JSON can hold, one by one. `cell_texts` is the fast way."""

import json
import math
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import pyarrow as pa


def plain_values(column: pa.Array) -> list[Any]:
    kind = column.type.value_type if pa.types.is_list(column.type) else column.type
    if pa.types.is_string(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return list(column.to_pylist())
    if pa.types.is_floating(column.type):
        return [None if value is None else _number(value) for value in column.to_pylist()]
    return [_plain(cell) for cell in column]


def _number(value: float) -> float | str:
    """JSON has no number for NaN or infinity, and null would say that there is no value."""
    return value if math.isfinite(value) else json.dumps(value)


def _plain(cell: pa.Scalar) -> Any:
    """What JSON can hold."""
    if not cell.is_valid:
        return None
    if isinstance(cell, pa.MapScalar):
        return {as_text(_plain(pair[0])): _plain(pair[1]) for pair in cell.values}
    if isinstance(cell, pa.ListScalar):
        return plain_values(cell.values)
    if isinstance(cell, pa.StructScalar):
        names = distinct_names([field.name for field in cell.type])
        return {name: _plain(cell[index]) for index, name in enumerate(names)}
    if isinstance(cell, pa.UnionScalar | pa.DictionaryScalar):
        return _plain(cell.value)
    try:
        value = cell.as_py()
    except (OverflowError, ValueError):  # A time beyond Python's range or precision.
        return cell.cast(pa.string()).as_py()
    if isinstance(value, Decimal):  # DuckDB sums integers into these.
        return int(value) if cell.type.scale == 0 else float(value)
    if isinstance(value, float):
        return _number(value)
    if isinstance(value, datetime | date | time):
        return value.isoformat()
    if isinstance(value, pa.MonthDayNano):
        return f"P{value.months}M{value.days}DT{value.nanoseconds / 1e9:.6f}".rstrip("0").rstrip(".") + "S"
    if isinstance(value, bytes):
        return value.hex()
    return value if isinstance(value, int) else str(value)


def rounded(value: Any) -> Any:
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return float(f"{value:.6g}") if isinstance(value, float) and abs(value) < 1e6 else value


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def distinct_names(names: list[str]) -> list[str]:
    """A join can name two columns alike, and a JSON object would keep only one."""
    result: list[str] = []
    for name in names:
        unique, number = name, 0
        while unique in result or (number and unique in names):
            number += 1
            unique = f"{name}_{number}"
        result.append(unique)
    return result
