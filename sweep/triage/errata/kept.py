"""Other people's rules that a file must carry along, since only one file can be named."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sweep.errors import UserError
from sweep.ops.conv.errata import Rule
from sweep.readers.errata import MAX_BYTES, parse_errata
from sweep.readers.text_file import read_text


@dataclass(frozen=True)
class Kept:
    fields: Mapping[str, Any]
    """Written out as they came: a framework may understand what our reader does not."""
    origin: str

    @property
    def rule(self) -> Rule | None:
        """None if it is for another graph, or in a form that we cannot read. Its cost is then unknown."""
        try:
            return next(iter(parse_errata(json.dumps({"rules": [self.fields]}), self.origin)), None)
        except UserError:
            return None


def kept_from_file(path: str) -> list[Kept]:
    parse_errata(text := read_text(path, MAX_BYTES), path)
    # Our reader forgives other spellings of the keys. A framework's would crash on these, or widen the rule.
    rules = json.loads(text).get("rules")
    if rules is None or not all(
        isinstance(fields.get("operation"), str) and type(fields.get("engine")) is int for fields in rules
    ):
        raise UserError(f'{path}: a framework needs "rules", each with "operation" and a number as "engine"')
    return [Kept(fields, f"from {path}") for fields in rules]


def distinct(rules: Iterable[Kept]) -> list[Kept]:
    """The first of those that differ only in their name and comment."""
    first: dict[str, Kept] = {}
    for each in rules:
        conditions = {key: value for key, value in each.fields.items() if key not in ("rule_id", "comment")}
        first.setdefault(json.dumps(conditions, sort_keys=True), each)
    return list(first.values())
