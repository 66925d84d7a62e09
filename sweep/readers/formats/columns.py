"""Cases from named values: the rows of a table, or JSON objects with the same names."""

import re
import reprlib
from collections.abc import Iterator
from dataclasses import replace

from sweep.cases.case import Case
from sweep.cases.entry import PIN_KEYS, Entry, calls_of, pins_of
from sweep.cases.values import integers
from sweep.errors import UserError
from sweep.ops.attention.operation import ATTENTION
from sweep.ops.conv.case import FUNCTIONS, Convolution
from sweep.ops.conv.fields import PARSERS
from sweep.ops.conv.layouts import LANES
from sweep.ops.one_line import make_entry, parse_entry
from sweep.readers.formats.activation_column import is_slope, with_activation
from sweep.readers.formats.column_names import KEYS, NAME_KEYS, given_twice, keys_of
from sweep.readers.formats.conv_row import agrees, contradictions, conv_fields, replaced_sizes
from sweep.readers.formats.ignored_columns import hint, ignored, is_harmless
from sweep.readers.formats.row_names import models_of, with_names
from sweep.readers.formats.side_columns import (
    Row,
    calls_or_one,
    doubtful_keys,
    in_own_keys,
    other_layer,
    with_decimal_points,
    without_faulty,
)
from sweep.readers.records import Found, Item, Remark, Uncovered, in_layer

Unused = dict[str, object]
"""Keys that had no part in the case, each with what the case has in its place, if anything."""

_OF_ANY_ROW = frozenset({*PIN_KEYS, "calls", *NAME_KEYS})
_LABELS = frozenset({"model", "name", "layer"})
_MAY_BE_IDLE = frozenset({"activation", "has_bias", "alpha", "beta"})
_OF_ONE_FUNCTION = {
    "stats": (False, "sdpa_fwd"),
    "bias_grad": (True, "sdpa_bwd"),
    "deterministic": (True, "sdpa_bwd"),
}
_OF_RESULTS = frozenset({"run_id", "case_id", "api", "cudnn_label", "plan", "status", "verdict", "names"})


class Rows:
    """Reads the rows of one table, or the objects of one file, and tells of each ignored column once."""

    def __init__(self, what: str, noun: str) -> None:
        self._what, self._noun = what, noun
        self._told: set[str] = set()
        self._results: set[int] = set()

    def read(self, line: int, names: tuple[str, ...], values: list[object]) -> Found:
        """`values` has None for an empty cell."""
        keys = keys_of(names)
        given = [cell for cell in zip(names, keys, values, strict=True) if cell[2] is not None]
        doubtful = doubtful_keys({key: name for name, key, _ in given if key})
        cells = with_decimal_points({key: value for _, key, value in given if key})
        row, faults = without_faulty(cells, doubtful)
        is_labelled = not _LABELS.isdisjoint(keys)
        if kind := other_layer(row):
            return [Uncovered(kind, calls_or_one(row), next(iter(models_of(row)), None))]
        found: list[Item] = []
        unused: Unused = {}
        try:
            if twice := given_twice(tuple(key for _, key, _ in given)):
                raise UserError(f"{twice} is given twice")
            lacks_batch = not {"n", "batch", "input", "filter"}.intersection(keys)
            entries, unused = read_row({"n": 1, **row} if lacks_batch and "c" in row else row)
            if lacks_batch and "c" in row and isinstance(entries[0].case, Convolution):
                found += self._once(line, "", "no batch size is given, so it is 1", is_harmless=True)
            if is_labelled:
                entries = [entry if entry.names else in_layer(entry) for entry in entries]
            for faulty, fault in faults.items():
                text = f"{self._what} kept without its {faulty}, like any later one with this fault: {fault}"
                found += self._once(line, f"faulty {faulty}", text)
            if sizes := replaced_sizes(row, entries[0].case):
                text = f"the {self._noun} 'resolution' replaces the input's size of {sizes}"
                found += self._once(line, "replaced sizes", f"{text}: remove it if it is only a label")
            is_result = "case_spec" in row and "pins" not in keys and not _OF_RESULTS.isdisjoint(names)
            found += (entry for entry in entries if not is_result or self._is_new(entry))
        except UserError as error:
            models = models_of(row) or ("",) * is_labelled
            found.append(
                Remark(line, f"{self._what} skipped: {error}", lost=calls_or_one(row), models=models)
            )
        for name, key, value in given:
            if name not in self._told and (rest := _complaint(name, key, value, keys, unused)):
                found += self._once(line, name, ignored(self._noun, name, rest))
        return found

    def _once(self, line: int, name: str, text: str, is_harmless: bool = False) -> Found:
        if name in self._told:
            return []
        self._told.add(name)
        return [Remark(line, text, is_harmless)]

    def _is_new(self, entry: Entry) -> bool:
        """Results have a row for each plan, API and version of a case, and each row has all its calls."""
        if entry.calls is None:
            return True
        before = len(self._results)
        self._results.add(hash((entry.case.spec, entry.calls, entry.names)))
        return len(self._results) > before


def _complaint(
    name: str, key: str | None, value: object, keys: tuple[str | None, ...], unused: Unused
) -> str:
    if key and key not in unused:
        return ""
    if key and (instead := unused[key]) is not None:
        shown = "x".join(map(str, instead)) if isinstance(instead, tuple) else instead
        return f": it says {reprlib.repr(value)}, but the rest of the record gives {shown}"
    # A query can name its columns anything.
    is_free = not key and "case_spec" in keys and name.lower() != "count"
    if is_free or ((not key or key in _MAY_BE_IDLE) and is_harmless(name, value)):
        return ""
    known = (*KEYS, *ATTENTION.fields) if "q" in keys else KEYS
    return hint(name, (each for each in known if each not in keys))


def read_row(row: Row) -> tuple[list[Entry], Unused]:
    """`row` has the keys that are not empty. Like a matrix, one with no function means them all."""
    read = _read_spec if "case_spec" in row else _read_attention if "q" in row else _read_convolution
    row, untaken = (row, {}) if "case_spec" in row else in_own_keys(row)
    entries, unused = read(row)
    if not row.keys().isdisjoint(NAME_KEYS):
        entries = [with_names(entry, row) for entry in entries]
    return entries, unused | untaken


def _read_convolution(row: Row) -> tuple[list[Entry], Unused]:
    fields = conv_fields(row)
    unused: Unused = dict.fromkeys(key for key in row if key in ATTENTION.fields and key not in PARSERS)
    if is_slope(row):
        unused["alpha"] = None
        del fields["alpha"]
    fused = PARSERS["fusion"](fields.get("fusion", "none")) != "none"
    is_forward = fused or PARSERS["layout"](fields.get("layout", "channels_first")) in LANES
    entries = _entries(row, {"function": "fwd" if is_forward else list(FUNCTIONS)} | fields)
    case = entries[0].case
    assert isinstance(case, Convolution)
    entries, untaken = with_activation(entries, row, fields)
    return entries, unused | dict.fromkeys(untaken) | dict(contradictions(row, fields, case))


def _read_attention(row: Row) -> tuple[list[Entry], Unused]:
    fields = {key: value for key, value in row.items() if key in ATTENTION.fields}
    for key in fields.keys() & {"q", "kv"} if "batch" in row else ():
        fields[key] = (row["batch"], *integers(key, fields[key], low=1)[1:])
    options = {key: ATTENTION.fields[key](fields[key]) for key in fields.keys() & _OF_ONE_FUNCTION}
    only = [function for key, (value, function) in _OF_ONE_FUNCTION.items() if options.get(key) == value]
    unused = row.keys() - fields.keys() - _OF_ANY_ROW - {"batch", "pins"}
    if str(row.get("layer_type")).lower() in (ATTENTION.name, "sdpa"):
        unused.remove("layer_type")
    return _entries(row, {"function": only[:1] or list(ATTENTION.functions)} | fields), dict.fromkeys(unused)


def _entries(row: Row, fields: Row) -> list[Entry]:
    """One for each function that is listed."""
    functions = fields["function"]
    if not isinstance(functions, list):
        text = str(functions).replace(", ", ",").strip("[] ")
        functions = re.split(r"[,;|/]|\s+(?=[dw]grad|fwd|sdpa)", text)
    if not functions:
        raise UserError("function is an empty list")
    pins, calls = pins_of(row) | pins_of({"plan": row.get("pins", [])}), calls_of(row)
    return [Entry(make_entry({**fields, "function": function}).case, pins, calls) for function in functions]


def _read_spec(row: Row) -> tuple[list[Entry], Unused]:
    """A row that this program wrote. In a result, `plan` is what happened to run, so it is no pin."""
    entry = parse_entry(str(row["case_spec"]))
    pins = entry.pins | pins_of({"plan": row.get("pins", [])})
    return [replace(entry, pins=pins, calls=calls_of(row) or entry.calls)], dict(_edits(row, entry.case))


def _edits(row: Row, case: Case) -> Iterator[tuple[str, object]]:
    """The columns that say something else than the case's own text."""
    for key, value in row.items():
        if key == "batch":
            if not agrees(value, batch := next(iter(case.tensors.values())).dims[:1]):
                yield key, batch
        elif key in case.operation.fields and not _means(case, key, value, getattr(case, key, None)):
            yield key, getattr(case, key, None)


def _means(case: Case, key: str, value: object, actual: object) -> bool:
    if value == actual:
        return True
    if isinstance(actual, tuple):
        return agrees(value, actual) if actual else value in ([], "[]")
    try:
        return bool(case.operation.fields[key](value) == actual)
    except UserError:
        return False
