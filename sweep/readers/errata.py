"""Read cudnn-frontend's errata files."""

import difflib
import json
import re
import reprlib
from collections.abc import Mapping

from sweep.cases.tensor import Dims
from sweep.cases.values import integer, integers, key_name
from sweep.errors import UserError, within
from sweep.ops.conv.errata import ANY, Rule
from sweep.readers.records import required
from sweep.readers.text_file import read_text

MAX_BYTES = 16 * 2**20
OPERATIONS = {"ConvFwd": "fwd", "ConvBwdData": "dgrad", "ConvBwdFilter": "wgrad"}
_KEYS = (
    *("rule_id", "operation", "engine", "knob", "cudnn_version_start", "cudnn_version_end"),
    *("input_shape", "shape_format", "filter_shape"),
)


def read_errata(path: str) -> tuple[Rule, ...]:
    """The rules of a file that concern convolutions. The others are checked and left out."""
    return parse_errata(read_text(path, MAX_BYTES), path)


def parse_errata(text: str, path: str) -> tuple[Rule, ...]:
    """`path` names the text in messages."""
    try:
        document = json.loads(text, object_pairs_hook=_fields)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"the errata file {path} is not JSON: {error}") from None
    if not isinstance(document, dict) or not isinstance(document.get("rules"), list):
        raise UserError(f'{path} has no list of rules; errata look like {{"version": 1, "rules": [...]}}')
    if document.get("version", 1) not in (1, "1"):
        raise UserError(f"{path}: version must be 1, not {reprlib.repr(document['version'])}")
    rules = []
    for position, fields in enumerate(document["rules"], 1):
        if not isinstance(fields, dict):
            raise UserError(f"{path}: rule {position} must be an object, not {reprlib.repr(fields)}")
        name = "" if fields.get("rule_id") is None else str(fields["rule_id"])
        with within(f"{path}: rule {position}{f' ({name})' if name else ''}"):
            rules.append(_rule(name or f"rule {position}", fields))
    return tuple(rule for rule in rules if rule)


def _fields(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for key, value in pairs:
        if (name := key_name(key)) in fields and name in (*_KEYS, "rules"):
            raise UserError(f"{name} is given twice in one object")
        fields[name] = value
    return fields


def _rule(name: str, fields: Mapping[str, object]) -> Rule | None:
    # Keys for comments are common, but a misspelt condition would widen the rule unnoticed.
    for key in sorted(fields.keys() - _KEYS):
        if close := difflib.get_close_matches(key[:80], _KEYS, n=1, cutoff=0.75):
            raise UserError(f"unknown key {reprlib.repr(key)}. Did you mean {close[0]}?")
    for key in ("operation", "engine"):
        required(fields, key)
    function = _function(fields["operation"])
    start = integer("cudnn_version_start", fields.get("cudnn_version_start", 0))
    end = integer("cudnn_version_end", fields.get("cudnn_version_end", -1), low=-1)
    if 0 <= end < start:
        raise UserError(f"cudnn_version_end {end} is before cudnn_version_start {start}; -1 means no end")
    rule = Rule(
        name=name,
        function=function or "",
        engine=integer("engine", fields["engine"]),
        knobs=_knobs(fields.get("knob", [])),
        version_start=start,
        version_end=None if end == -1 else end,
        input_shape=_input_shape(fields),
        filter_shape=_shape("filter_shape", fields),
    )
    return rule if function else None


def _function(operation: object) -> str | None:
    if isinstance(operation, str):
        word = operation.strip().lower()
        for known, function in OPERATIONS.items():
            if word == known.lower():
                return function
        # `ConvFwd_Add_ReluFwd` is the tag of a graph, whose engines have numbers of their own.
        if re.fullmatch(r"(?!conv|fwd$|[dw]grad$)\w+|conv(?:fwd|bwddata|bwdfilter)_\w+", word, re.ASCII):
            return None
    raise UserError(f"unknown operation {reprlib.repr(operation)}; convolutions are {', '.join(OPERATIONS)}")


def _knobs(given: object) -> tuple[tuple[int, int], ...]:
    knobs: dict[int, int] = {}
    for item in given if isinstance(given, list) else [given]:
        for word in str(item).replace(" ", "").lower().strip("_").split("_"):
            match = re.fullmatch(r"k([0-9]{1,6})=(-?[0-9]{1,18})", word)
            if not match:
                raise UserError(f'knob takes a list such as ["k2=3"], not {reprlib.repr(item)}')
            if knobs.setdefault(int(match[1]), int(match[2])) != int(match[2]):
                raise UserError(f"knob gives k{match[1]} two values, which no plan has: write two rules")
    return tuple(sorted(knobs.items()))


def _shape(key: str, fields: Mapping[str, object]) -> Dims | None:
    if key not in fields:
        return None
    shape = integers(key, fields[key], low=ANY)
    if not 3 <= len(shape) <= 5 or 0 in shape:
        raise UserError(f"{key} takes 3 to 5 sizes, with -1 for any, not {reprlib.repr(list(shape))}")
    return shape


def _input_shape(fields: Mapping[str, object]) -> Dims | None:
    shape = _shape("input_shape", fields)
    if shape is None:
        return None
    order = str(fields.get("shape_format")).strip().upper()
    if order in ("NCW", "NCHW", "NCDHW"):
        return shape
    if order in ("NWC", "NHWC", "NDHWC"):
        return (shape[0], shape[-1], *shape[1:-1])
    given = f", not {reprlib.repr(fields['shape_format'])}" if "shape_format" in fields else ""
    raise UserError(f"input_shape needs a shape_format of NCHW or NHWC{given}")
