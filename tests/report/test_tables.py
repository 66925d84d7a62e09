import csv
import io
import json
from decimal import Decimal

import pyarrow as pa
import pytest

from sweep.report.tables import write_table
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
