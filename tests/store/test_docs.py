import re
from pathlib import Path

import pyarrow as pa
import pytest

from sweep.rows.status import FINDINGS, Status
from sweep.store.runs_table import RUNS_SCHEMA
from sweep.store.schema import GROUPS, SCHEMA
from sweep.store.sql import query
from tests.made_rows import made_entry, made_row, write_run

RESULTS, SQL = ((Path(__file__).parents[2] / "docs" / name).read_text() for name in ("results.md", "sql.md"))
RECIPES = dict(re.findall(r"^### ([^\n]*)\n.*?```sql\n(.*?)```", SQL, re.M | re.S))
ANSWERS = {
    "Kernels with findings": {"kernel": ["transpose", "gemm"], "plans": [2, 1], "findings": [1, 0]},
    "Statuses of the newest run": {"status": ["passed", "passed", "wrong"], "n": [2, 2, 1]},
    "Findings by engine": {"cudnn_version": ["9.19.0"], "engine": [7], "cases": [1]},
    "Cases that no plan passed": {"case_spec": [made_entry(1).case.spec], "statuses": [["wrong"]]},
    "Where the default plan is far from the best": {"best_plan": ["eng62_k2=5"], "default_over_best": [4.0]},
    "Two versions side by side": {"ratio": [2.0]},
    "3×3 filters by type and layout": {"cudnn_label": ["9.14.0", "9.19.0"], "dtype": ["fp16", "fp16"]},
    "Plans by note and knob": {"plan": ["eng62_k2=5"], "knob": ["KNOB_2"], "value": [5]},
    "Where an imported workload spends its time": {"total_ms": [3.0]},
    "Runs and their settings": {"run_id": ["old", "new"], "seed": ["0", "0"], "percent": [100, 100]},
}


def type_name(kind):
    if pa.types.is_map(kind):
        return f"map of {type_name(kind.key_type)} to {type_name(kind.item_type)}"
    if pa.types.is_list(kind):
        return f"list of {type_name(kind.value_type)}"
    word = re.match(r"\w+", str(kind))[0]
    return {"string": "text", "int64": "integer", "double": "real", "bool": "boolean"}.get(word, word)


def test_every_column_is_documented_as_the_schema_has_it():
    lines = [line for line in RESULTS.partition("\n## Columns")[2].splitlines() if line.startswith("| `")]
    columns = [column for group in GROUPS.values() for column in group.items()]
    assert lines == [
        f"| `{name}` | {type_name(SCHEMA.field(name).type)} | {meaning} |" for name, (_, meaning) in columns
    ]
    assert [name for name in RUNS_SCHEMA.names if f"`{name}`" not in SQL] == []


def test_every_status_is_documented_with_whether_it_is_a_finding():
    documented = dict(re.findall(r"^\| `(\w+)` \|.*\| (yes|no) \|$", RESULTS, re.M))
    assert documented == {status: "yes" if status in FINDINGS else "no" for status in Status}


@pytest.mark.parametrize("title", sorted(RECIPES | ANSWERS))
def test_a_recipe_gives_its_answer(disk, title):
    write_run(disk, "old", [made_row(0, "9.14.0", calls=30)])
    rows = [
        made_row(0, "9.14.0"),
        made_row(0, "9.19.0", time_us=200, kernels=["transpose", "transpose", "gemm"]),
        made_row(0, "9.19.0", time_us=50, plan="eng62_k2=5", is_default=False),
        made_row(1, "9.14.0"),
        made_row(1, "9.19.0", plan="eng7", status="wrong", kernels=["transpose"]),
    ]
    write_run(disk, "new", rows)
    assert query(disk, RECIPES[title]).select(list(ANSWERS[title])).to_pydict() == ANSWERS[title]
