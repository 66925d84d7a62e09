import csv
import io
import json
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweep.report.cell_texts import Style, cell_texts, json_texts
from sweep.report.plain_values import as_text, plain_values, rounded
from sweep.report.tables import write_table, write_tables
from tests.made_rows import made_row, made_table


def written(table, format):
    out = io.StringIO()
    write_table(table, format, out)
    return out.getvalue()


def test_a_table_is_aligned_with_numbers_to_the_right():
    table = pa.table({"name": ["漢字", None], "us": [1.23456789, 1234.5]})
    assert written(table, "table") == "name       us\n----  -------\n漢字  1.23457\n       1234.5\n"


def test_control_characters_and_markup_stay_text():
    text = written(pa.table({"a\x1b": ["[red]x[/red]\x1b[2J\r\n\x9b\u202e"], "b": [["\x9b"]]}), "table")
    assert r"[red]x[/red]\x1b[2J\r\n\x9b\u202e" in text
    assert text.replace("\n", "").isprintable() and text.count("\n") == 3


def test_json_is_strict_and_keeps_every_value():
    values = [[float("nan")], [[float("inf"), 0.1 + 0.2]], [Decimal(2**70)], [None], [{"x": -float("inf")}]]
    line = written(pa.table(values, names=["a", "b", "a", "a_1", "c"]), "json")
    assert json.loads(line, parse_constant=pytest.fail) == {
        "a": "NaN",
        "b": ["Infinity", 0.1 + 0.2],
        "a_2": 2**70,
        "a_1": None,
        "c": {"x": "-Infinity"},
    }


def test_maps_are_objects_and_times_are_iso():
    row = json.loads(written(made_table([made_row(plan="eng1_k2=5")]), "json"))
    assert (row["knobs"], row["knob_numbers"]) == ({"KNOB_2": 5}, {"2": 5})
    assert (row["started_at"], row["input_dims"]) == ("2026-01-01T03:00:00+00:00", [1, 64, 56, 56])


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@a", "\t=1", " =1", "\n=1"])
def test_csv_defuses_formulas_and_leaves_numbers(text):
    rows = csv.reader(io.StringIO(written(pa.table({"=a": [text, 'x,"y"\nz'], "b": [-1.5, None]}), "csv")))
    assert list(rows) == [["'=a", "b"], [f"'{text}", "-1.5"], ['x,"y"\nz', ""]]


def test_no_rows_give_a_header_or_nothing():
    empty = pa.table({"a": pa.array([], pa.int64())})
    assert [written(empty, format) for format in ("table", "csv", "json")] == ["a\n-\n", "a\n", ""]


@pytest.mark.parametrize("format", ["table", "csv", "json"])
def test_a_table_in_pieces_prints_as_it_does_whole(format):
    table, out = pa.table({"a": ["x", None, "the widest"], "b": [[1.5], None, []]}), io.StringIO()
    write_tables(table.schema, iter([table[:1], table[:0], table[1:]]), format, out)
    assert out.getvalue() == written(table, format)


def test_a_csv_of_one_column_keeps_its_empty_cells():
    assert written(pa.table({"a": [None, -float("inf")]}), "csv") == 'a\n""\n\'-Infinity\n'


INTEGERS, REALS = st.integers(-(2**63), 2**63 - 1), st.floats() | st.floats(-1e10, 1e10)
TEXTS = st.text() | st.text('a ,"\\\n=\x7f')
CELLS = {
    pa.bool_(): st.booleans(),
    pa.int64(): INTEGERS,
    pa.float64(): REALS,
    pa.float32(): st.floats(width=32),
    pa.string(): TEXTS,
    pa.timestamp("us", tz="UTC"): st.integers(-(2**58), 2**58)
    | st.integers(0, 2**31).map(lambda s: s * 10**6),
    pa.list_(pa.float64()): st.lists(st.none() | REALS, max_size=3),
    pa.list_(pa.list_(pa.string())): st.lists(st.none() | st.lists(TEXTS, max_size=2), max_size=2),
    pa.map_(pa.int64(), pa.float64()): st.dictionaries(INTEGERS, st.none() | REALS, max_size=2),
    pa.map_(pa.string(), pa.int64()): st.dictionaries(TEXTS, INTEGERS, max_size=2),
    pa.struct({"é": pa.float64(), "b": pa.date32()}): st.tuples(REALS, st.none() | st.dates()),
}


@pytest.mark.parametrize("kind", CELLS, ids=str)
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_whole_columns_give_the_text_of_their_single_cells(kind, data):
    column = pa.array([None, *data.draw(st.lists(st.none() | CELLS[kind], min_size=1, max_size=6))], kind)[1:]
    values = plain_values(column)
    assert json_texts(column, Style(is_ascii=True)).to_pylist() == list(map(json.dumps, values))
    assert cell_texts(column, Style(is_rounded=True)).to_pylist() == [as_text(rounded(v)) for v in values]
    _, *lines = csv.reader(io.StringIO(written(pa.table({"a": column}), "csv")))
    for (cell,), text in zip(lines, map(as_text, values), strict=True):
        assert cell in (text, f"'{text}") or not text.isprintable()
