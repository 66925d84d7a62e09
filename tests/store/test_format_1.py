"""The first release wrote `format_1` and `format_1_h100`. They must always open: never regenerate them."""

import glob
import io
import json
import re
import shutil
from pathlib import Path

import polars
import pyarrow.parquet as pq

from sweep.analysis.row_filter import selected
from sweep.ops.one_line import parse_case
from sweep.report.tables import write_table
from sweep.store.schema import SCHEMA
from sweep.store.sql import query
from sweep.store.store import Store
from sweep.store.writer import resume_run
from tests.made_rows import GPU

FOLDER = Path(__file__).parent / "format_1"


def test_every_value_of_format_1_still_reads():
    store, out = Store(str(FOLDER)), io.StringIO()
    expected = [json.loads(line) for line in (FOLDER / "rows.jsonl").read_text().splitlines()]
    write_table(store.read(columns=list(expected[0])), "json", out)
    assert [json.loads(line) for line in out.getvalue().splitlines()] == expected
    (run,) = store.runs()
    assert (run.tag, run.state, run.labels, store.warnings) == (
        "baseline",
        "finished",
        ("9.14.0", "9.19.0"),
        [],
    )


def test_no_column_of_format_1_has_gone_or_changed_its_type():
    for column in pq.read_schema(FOLDER / "runs/night/part-000001.parquet"):
        assert SCHEMA.field(column.name).type == column.type


def test_a_run_of_format_1_still_resumes(tmp_path):
    with resume_run(Store(str(shutil.copytree(FOLDER, tmp_path / "store"))), "night") as writer:
        assert writer.stored() == {GPU: {parse_case(line).id for line in writer.case_lines()}}


def test_a_convolution_of_format_1_has_its_own_type_as_its_results_and_no_weights():
    store = Store(str(Path(__file__).parent / "format_1_h100"))
    half = len(store.read(filter=selected([], ["dtype=fp16"])))
    assert len(store.read(filter=selected([], ["out_dtype=half", "alpha=1", "beta=0,0.5"]))) == half > 0
    assert len(query(store, "FROM results WHERE out_dtype = 'fp16' AND alpha = 1 AND beta = 0")) == half


def test_the_exposure_that_format_1_lacks_is_worked_out_for_every_reader():
    store, columns = Store(str(Path(__file__).parent / "format_1_h100")), ["plan", "exposure"]
    expected = {"eng20_k2=6_k3=0": "default", "eng78": "autotune", "eng70": "autotune"}
    expected |= {"eng72": "forced", "eng69": "forced"}
    for rows in (
        store.read(None, columns, selected([], ["status=wrong"])),
        query(store, "SELECT plan, exposure FROM results WHERE status = 'wrong'"),
    ):
        assert dict(zip(*rows.to_pydict().values(), strict=True)) == expected
    assert len(store.read(filter=selected([], ["exposure=forced"]))) == 4


def test_polars_reads_runs_of_both_releases_as_the_docs_say(tmp_path, monkeypatch):
    root = Path(__file__).parents[2]
    plain, mixed = re.findall(r"`(polars\..*?)`", (root / "docs/results.md").read_text())
    monkeypatch.chdir(tmp_path)
    shutil.copytree(root / "results/sample", "results")
    assert len(eval(plain, {"polars": polars})) == len(Store("results").read())
    shutil.copytree(FOLDER / "runs/night", "results/runs/night")
    assert len(eval(mixed, {"polars": polars, "glob": glob})) == len(Store("results").read())
