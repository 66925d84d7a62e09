"""Keep investigated faults in a store, and read them back."""

import json
import re
import typing
from dataclasses import asdict, fields, is_dataclass
from typing import Any

from sweep.analysis.faults.evidence import Investigated
from sweep.store.faults import load_faults, save_fault
from sweep.store.store import Store


def remember(store: Store, record: Investigated) -> None:
    save_fault(store.volume, record.name, asdict(record))


def remembered(store: Store) -> list[Investigated]:
    """A damaged file is left out with a warning, so its fault is new again."""
    records = []
    for path, content in load_faults(store.volume):
        try:
            record = _typed(Investigated, json.loads(content))
            if not (re.fullmatch("[a-z0-9-]+", record.name) and record.run_ids):  # It will name a folder.
                raise ValueError("it has no proper name, or no run")
            records.append(record)
        except (ValueError, TypeError, RecursionError) as error:
            store.warn(f"{store.volume.show(path)} is damaged ({error}); its fault counts as new")
    return records


def _typed(kind: Any, value: Any) -> Any:
    """Keys that a later release has added are passed over."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if is_dataclass(kind) and isinstance(kind, type) and isinstance(value, dict):
        return kind(
            **{each.name: _typed(each.type, value[each.name]) for each in fields(kind) if each.name in value}
        )
    if origin is tuple and isinstance(value, list):
        return tuple(_typed(arguments[0], each) for each in value)
    if origin is dict and isinstance(value, dict):
        return {key: _typed(arguments[1], each) for key, each in value.items()}
    if origin not in (tuple, dict) and isinstance(value, kind):
        return value
    raise TypeError(f"it has a {type(value).__name__} in the wrong place")
